//! The script that we write for Unsloth, and the same settings as the keys that its reader finds in a script.

use super::checkpoints;
use super::reader::{ADAPTER_CALL, CALLS, LOADER_CALL, TARGETS};
use crate::common::json::Json;
use crate::estimator::scenario::{Generator, LoraTargets, Objective, Policy, Scenario, WeightType};
use crate::estimator::trainers::hugging_face::grpo::{self, Setting};
use crate::estimator::trainers::hugging_face::{self, adapters};
use crate::estimator::trainers::python::{call, keyword};
use crate::estimator::trainers::text::{Text, torchrun};
use crate::estimator::trainers::trl;

const ALL_LINEAR: [&str; 7] = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"];

fn checkpointing(scenario: &Scenario) -> Setting {
    let value = if scenario.offloads() { "unsloth".into() } else { (scenario.policies()[0] == Policy::Full).into() };
    ("use_gradient_checkpointing", value)
}

fn loader(scenario: &Scenario) -> Vec<Setting> {
    let mut settings = vec![
        ("max_seq_length", scenario.sequence_length.into()),
        ("load_in_4bit", (scenario.weight_dtype == Some(WeightType::Nf4)).into()),
        checkpointing(scenario),
    ];
    let is_plain = scenario.unquantised_share < checkpoints::own_share(scenario);
    let switches = [
        ("load_in_8bit", scenario.weight_dtype == Some(WeightType::Int8)),
        ("full_finetuning", scenario.lora_rank.is_none()),
        ("use_exact_model_name", is_plain),
    ];
    settings.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| (name, true.into())));
    if scenario.has_colocated_vllm() {
        settings.extend([("fast_inference", true.into()), ("gpu_memory_utilization", scenario.vllm_share.into())]);
        settings.push(("unsloth_vllm_standby", (scenario.generator == Generator::Sleeping).into()));
        settings.extend(scenario.lora_rank.map(|rank| ("max_lora_rank", rank.into())));
    }
    settings
}

fn adapter(scenario: &Scenario) -> Vec<Setting> {
    let Some(rank) = scenario.lora_rank else { return Vec::new() };
    let mut settings =
        vec![("r", rank.into()), ("lora_dropout", scenario.lora_dropout.into()), checkpointing(scenario)];
    if scenario.lora_targets != LoraTargets::AllLinear || super::has_own_code(scenario) {
        settings.push(("target_modules", Json::array(adapters::target_names(scenario).unwrap_or(ALL_LINEAR.into()))));
    }
    settings.extend(adapters::trained_table_names(scenario).map(|names| ("modules_to_save", Json::array(names))));
    settings.extend(
        scenario.model.checkpoint.multimodal.then(|| ("finetune_vision_layers", scenario.trains_tower().into())),
    );
    settings
}

fn arguments(scenario: &Scenario) -> Vec<Setting> {
    let mut settings = vec![
        ("per_device_train_batch_size", scenario.micro_batch.into()),
        ("gradient_accumulation_steps", scenario.gradient_accumulation.into()),
        ("optim", hugging_face::optimizer_name(scenario).into()),
    ];
    match scenario.objective {
        Objective::Grpo => settings.extend(grpo::batch_settings(scenario)),
        _ => settings.push(("max_length", scenario.sequence_length.into())),
    }
    settings.extend((super::can_pack(scenario) && !scenario.padding_free).then(|| ("padding_free", false.into())));
    if let Some(batch) = scenario.evaluation_batch {
        settings.extend([("eval_strategy", "epoch".into()), ("per_device_eval_batch_size", batch.into())]);
    }
    settings
}

/// The collator scales the longer side of an image to this.
fn image_side(scenario: &Scenario) -> Json {
    scenario.image_pixels.map_or("max".into(), |pixels| pixels.sqrt().floor().into())
}

fn class(scenario: &Scenario) -> &'static str {
    match () {
        () if scenario.images.is_some() => "FastVisionModel",
        () if scenario.takes_lora_kernels() && !scenario.lora_kernels => "FastModel",
        () => "FastLanguageModel",
    }
}

pub fn write(scenario: &Scenario, out: &mut Text) {
    let (class, objective) = (class(scenario), scenario.objective.title());
    let with = |first: &str, settings: Vec<Setting>| {
        Vec::from_iter([first.into()].into_iter().chain(settings.iter().map(keyword)))
    };
    let rewards = if scenario.generates() { " rewards are your reward functions." } else { "" };
    let held_out = if scenario.evaluation_batch.is_some() { " held_out has more such rows." } else { "" };
    out.launch = format!(
        "# You provide MODEL, a Hub id or a folder, and dataset, in one of TRL's formats.{rewards}{held_out}\n"
    );
    if scenario.generates() && scenario.generator == Generator::Sleeping {
        out.launch += "import os\n\nos.environ[\"UNSLOTH_VLLM_STANDBY\"] = \"1\"\n";
    }
    let collator = if scenario.images.is_some() { ", UnslothVisionDataCollator" } else { "" };
    let module = if scenario.objective == Objective::Orpo { "trl.experimental.orpo" } else { "trl" };
    out.launch += &format!(
        "from unsloth import {class}{collator}\nfrom {module} import {objective}Config, {objective}Trainer\n\n"
    );

    out.code = call(&format!("model, tokenizer = {class}.from_pretrained"), &with("MODEL", loader(scenario)));
    if scenario.lora_rank.is_some() {
        out.code += &call(&format!("model = {class}.get_peft_model"), &with("model", adapter(scenario)));
    }
    let mut own = arguments(scenario);
    let mut given = vec!["model=model, processing_class=tokenizer, args=arguments, train_dataset=dataset".to_owned()];
    given.extend(scenario.generates().then(|| "reward_funcs=rewards".into()));
    given.extend(scenario.evaluation_batch.map(|_| "eval_dataset=held_out".into()));
    if scenario.images.is_some() && scenario.objective == Objective::Sft {
        own.push(("remove_unused_columns", false.into()));
        own.push(("dataset_kwargs", Json::object([("skip_prepare_dataset", true.into())])));
        let resize = keyword(&("resize", image_side(scenario)));
        given.push(format!(
            "data_collator=UnslothVisionDataCollator(model, tokenizer, {resize}, resize_dimension=\"max\")"
        ));
    }
    out.code += &call(&format!("arguments = {objective}Config"), &with("output_dir=\"output\"", own));
    out.train = call(&format!("trainer = {objective}Trainer"), &given) + "trainer.train()\n";
    let gpus = scenario.world_size();
    out.command = format!("{} script.py", if gpus > 1.0 { torchrun(gpus) } else { "python".into() });
    out.note_if(
        scenario.unquantised_share > 0.0,
        "Given a Hub id, it loads its own 4-bit checkpoint, which keeps some matrices in 16 bits.",
    );
}

/// In YAML.
pub fn as_keys(scenario: &Scenario) -> String {
    let renamed = |call: usize, settings: Vec<Setting>| {
        let keys = CALLS[call].keys;
        settings.into_iter().filter_map(|(name, value)| Some((keys.iter().find(|(own, _)| *own == name)?.1, value)))
    };
    let mut keys =
        Json::object([("model_name_or_path", "MODEL".into()), ("use_peft", scenario.lora_rank.is_some().into())]);
    let calls = renamed(LOADER_CALL, loader(scenario)).chain(renamed(ADAPTER_CALL, adapter(scenario)));
    let of_images = scenario.images.map(|_| ("resize", image_side(scenario)));
    calls
        .chain(arguments(scenario))
        .chain(of_images)
        .chain(trl::objective_keys(scenario.objective))
        .for_each(|(key, value)| keys.set(key, value));
    // A user's own list may have the tables in it too, and then needs this one in its place.
    let has_usual_names = hugging_face::attention_projections(scenario) == ALL_LINEAR[..4];
    if scenario.lora_rank.is_some() && has_usual_names && keys.get(TARGETS).is_none() {
        keys.set(TARGETS, Json::array(ALL_LINEAR));
    }
    keys.pretty()
}
