//! The modules that PEFT adapts, and those that it trains whole: read from a file, and named in our text.

use super::attention_projections;
use crate::estimator::scenario::{Key, LoraTargets, Modules, Scenario, TrainedTables};
use crate::estimator::trainers::reader::Reader;

const EMBEDDINGS: [&str; 5] = ["embed_tokens", "word_embeddings", "wte", "embed_in", "embeddings"];
const HEADS: [&str; 2] = ["lm_head", "embed_out"];
const MLPS: [&[&str]; 7] = [
    &["gate_proj", "up_proj", "down_proj"],
    &["gate_up_proj", "down_proj"],
    &["c_fc"],
    &["fc1", "fc2"],
    &["fc_in", "fc_out"],
    &["dense_h_to_4h", "dense_4h_to_h"],
    &["w1", "w2", "w3"],
];

/// A module's own name, without those of the modules around it.
fn own_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// `all` is what this trainer makes of all linear layers. A list that cannot be counted as it is counts as a larger set.
pub fn read_targets(reader: &mut Reader, path: &str, scenario: &Scenario, all: LoraTargets) {
    if reader.names(path).iter().any(|name| is_table(own_name(name))) {
        reader.does_not_count(path, "adapters on the embedding or the head");
    }
    read_targets_beside_tables(reader, path, scenario, all);
}

fn is_table(name: &str) -> bool {
    EMBEDDINGS.contains(&name) || HEADS.contains(&name)
}

/// The same, for a trainer that gives the embedding and the head no adapters.
pub fn read_targets_beside_tables(reader: &mut Reader, path: &str, scenario: &Scenario, all: LoraTargets) {
    let (listed, projections) = (reader.names(path), attention_projections(scenario));
    let mut names: Vec<&str> = listed.iter().map(|name| own_name(name)).filter(|name| !is_table(name)).collect();
    if names.is_empty() {
        // PEFT's default.
        let own = projections.iter().map(|name| own_name(name));
        names = own.filter(|name| ["q_proj", "v_proj", "c_attn", "query_key_value"].contains(name)).collect();
    }
    let has = |wanted: &&str| names.contains(&own_name(wanted));
    let is_a_pattern = listed.iter().any(|name| name.contains(['*', '|', '\\']));
    let reaches_mlps = is_a_pattern || listed.iter().any(|name| name.contains("mlp")) || MLPS.concat().iter().any(has);
    let has_attention = projections.iter().all(has);
    let is_countable =
        !(reaches_mlps && scenario.layers().has_experts()) && (reaches_mlps || projections.iter().any(has));
    let targets = match Modules::named(names.iter().copied()).filter(|_| is_countable) {
        _ if ["all", "all-linear"].iter().any(has) => all,
        _ if has_attention && MLPS.iter().any(|mlp| mlp.iter().all(has)) => all,
        _ if has_attention && names.len() == projections.len() => LoraTargets::Attention,
        Some(modules) => LoraTargets::Listed(modules),
        None => {
            let reaches_others = reaches_mlps || scenario.layers().bodies().any(|body| body.is_recurrent());
            let larger = if reaches_others && !listed.is_empty() { all } else { LoraTargets::Attention };
            reader.leaves_out(path, &format!("just these targets, which are counted as {larger}"));
            larger
        }
    };
    reader.set(Key::LoraTargets, targets.to_json(), path);
}

pub fn tables_among(modules: &[String]) -> TrainedTables {
    let has_any = |wanted: &[&str]| modules.iter().any(|name| wanted.contains(&own_name(name)));
    match (has_any(&EMBEDDINGS), has_any(&HEADS)) {
        (true, true) => TrainedTables::Both,
        (true, false) => TrainedTables::Embedding,
        (false, true) => TrainedTables::Head,
        (false, false) => TrainedTables::None,
    }
}

/// PEFT's `modules_to_save`. Norms are too small to matter.
pub fn read_trained_tables(reader: &mut Reader, path: &str) {
    let listed = reader.names(path);
    let tables = tables_among(&listed);
    if tables != TrainedTables::None {
        reader.set(Key::TrainedTables, tables.name(), path);
    }
    let is_counted = |name: &str| is_table(name) || name.contains("norm");
    if !listed.iter().all(|name| is_counted(own_name(name))) {
        reader.does_not_count(path, "further modules that train whole");
    }
}

/// None for all the linear layers, which each trainer has its own word for.
pub fn target_names(scenario: &Scenario) -> Option<Vec<&'static str>> {
    match scenario.lora_targets {
        LoraTargets::AllLinear => None,
        LoraTargets::Attention => Some(attention_projections(scenario)),
        LoraTargets::Listed(modules) => Some(modules.names().collect()),
    }
}

/// None if no table trains.
pub fn trained_table_names(scenario: &Scenario) -> Option<Vec<&'static str>> {
    let [embedding, head] = match scenario.model.family {
        "gpt2" | "gptj" => ["wte", "lm_head"],
        "gpt_neox" => ["embed_in", "embed_out"],
        "falcon" => ["word_embeddings", "lm_head"],
        "nemotron_h" => ["embeddings", "lm_head"],
        _ => ["embed_tokens", "lm_head"],
    };
    match scenario.trained_tables {
        TrainedTables::None => None,
        TrainedTables::Embedding => Some(vec![embedding]),
        TrainedTables::Head => Some(vec![head]),
        TrainedTables::Both => Some(vec![embedding, head]),
    }
}
