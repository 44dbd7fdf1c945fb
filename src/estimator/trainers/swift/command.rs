//! The command that we write for ms-swift, and the same settings as its YAML.

use super::reader::GRPO;
use crate::common::json::Json;
use crate::estimator::scenario::{Attention, Generator, Loss, Objective, Policy, Scenario, WeightType};
use crate::estimator::trainers::deepspeed;
use crate::estimator::trainers::hugging_face::grpo::{self, Setting};
use crate::estimator::trainers::hugging_face::{self, MULTIMODAL_NOTE, adapters};
use crate::estimator::trainers::python::loader::compute_dtype;
use crate::estimator::trainers::text::Text;

/// The name of the preset that is this run's configuration, if one is.
fn preset(scenario: &Scenario) -> Option<String> {
    let offloads = match (scenario.zero_stage, scenario.optimizer_offload, scenario.parameter_offload) {
        (_, false, false) => "",
        (2, true, false) | (3, true, true) => "_offload",
        _ => return None,
    };
    (scenario.bucket_values == super::preset_bucket(scenario)).then(|| format!("zero{}{offloads}", scenario.zero_stage))
}

/// With any file that they name.
fn settings(scenario: &Scenario, out: &mut Text) -> Vec<Setting> {
    let checkpoints = scenario.policies()[0] == Policy::Full;
    let length = if scenario.generates() { scenario.prompt_tokens() } else { scenario.sequence_length };
    let attention = if scenario.attention == Attention::Flash { "flash_attn" } else { scenario.attention.name() };
    let mut settings: Vec<Setting> = vec![("model", "MODEL".into()), ("dataset", "DATASET".into())];
    settings.extend((scenario.objective != Objective::Sft).then(|| ("rlhf_type", scenario.objective.name().into())));
    settings.extend([
        ("max_length", length.into()),
        ("per_device_train_batch_size", scenario.micro_batch.into()),
        ("gradient_accumulation_steps", scenario.gradient_accumulation.into()),
        ("torch_dtype", compute_dtype(super::loaded_type(scenario)).into()),
        ("optim", hugging_face::optimizer_name(scenario).into()),
        ("attn_impl", attention.into()),
        ("gradient_checkpointing", checkpoints.into()),
    ]);
    let options = Json::object([("use_reentrant", scenario.reentrant.into())]);
    settings.extend(checkpoints.then_some(("gradient_checkpointing_kwargs", options)));
    settings.extend((scenario.loss == Loss::Fused).then(|| ("use_liger_kernel", true.into())));
    settings.extend(match scenario.evaluation_batch {
        Some(batch) => vec![("split_dataset_ratio", 0.01.into()), ("per_device_eval_batch_size", batch.into())],
        None => vec![("eval_strategy", "no".into())],
    });
    settings.extend(tuner(scenario));
    if scenario.images.is_some() {
        settings.extend(scenario.image_pixels.map(|pixels| ("max_pixels", pixels.into())));
        settings.extend(["freeze_vit", "freeze_aligner"].map(|key| (key, (!scenario.train_tower).into())));
    }
    if scenario.generates() {
        settings.push(("reward_funcs", "REWARDS".into()));
        settings.extend(grpo::settings(scenario, GRPO, u32::from(scenario.generator == Generator::Sleeping).into()));
        let offloads = ["offload_model", "offload_optimizer"].map(|key| (key, true.into()));
        settings.extend(offloads.into_iter().filter(|_| scenario.offload_while_generating));
    }
    if scenario.uses_deepspeed() {
        let name = preset(scenario).unwrap_or_else(|| {
            deepspeed::write(scenario, out);
            deepspeed::FILE.into()
        });
        settings.push(("deepspeed", name.into()));
    }
    settings
}

fn tuner(scenario: &Scenario) -> Vec<Setting> {
    let Some(rank) = scenario.lora_rank else { return vec![("tuner_type", "full".into())] };
    let mut settings: Vec<Setting> = vec![
        ("tuner_type", "lora".into()),
        ("lora_rank", rank.into()),
        ("lora_dropout", scenario.lora_dropout.into()),
        ("target_modules", Json::array(adapters::target_names(scenario).unwrap_or(vec!["all-linear"]))),
    ];
    settings.extend(adapters::trained_table_names(scenario).map(|names| ("modules_to_save", Json::array(names))));
    if scenario.uses_bitsandbytes() {
        let in_4bit = scenario.weight_dtype == Some(WeightType::Nf4);
        settings.extend([("quant_method", "bnb".into()), ("quant_bits", if in_4bit { 4u32 } else { 8 }.into())]);
        settings.extend(in_4bit.then(|| ("bnb_4bit_use_double_quant", scenario.double_quant.into())));
    }
    settings
}

pub fn write(scenario: &Scenario, out: &mut Text) {
    let gpus = scenario.world_size();
    let launcher =
        if gpus > 1.0 || scenario.uses_deepspeed() { format!("NPROC_PER_NODE={gpus} ") } else { String::new() };
    out.flag(&format!("{launcher}swift {}", if scenario.objective == Objective::Sft { "sft" } else { "rlhf" }));
    for (key, value) in settings(scenario, out) {
        let words = match &value {
            Json::Array(items) => Vec::from_iter(items.iter().map(Json::plain)).join(" "),
            Json::Object(_) => format!("'{}'", value.compact()),
            _ => value.plain(),
        };
        out.flag(&format!("  --{key} {words}"));
    }
    out.note_on_nodes(gpus);
    out.note_if(hugging_face::freezes_towers(scenario), MULTIMODAL_NOTE);
}

pub fn files(scenario: &Scenario) -> Vec<(&'static str, String)> {
    let mut out = Text::default();
    let own = Json::object(settings(scenario, &mut out)).pretty();
    [("config.yaml", own)].into_iter().chain(out.files).collect()
}
