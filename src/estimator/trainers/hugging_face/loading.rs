//! How Trainer's and TRL's runs load, adapt and checkpoint their model, in a config, a command or a script.

use super::{adapters, fsdp, half_precision, images, reader as common};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::estimator::scenario::{Key, LoraTargets, Objective, Precision, Scenario};
use crate::estimator::trainers::reader::Reader;
use crate::estimator::trainers::scripts::{CHECKPOINTED_MODEL, GENERATION, LOADER, PROCESSOR};

/// What the trainer does unless it is told otherwise.
#[derive(Clone, Copy)]
pub struct Defaults {
    pub checkpoints: bool,
    pub is_mixed: bool,
    pub loads_fp32: bool,
}

pub const DTYPES: [&str; 4] = ["dtype", "torch_dtype", "model_init_kwargs.dtype", "model_init_kwargs.torch_dtype"];
/// TRL's name, and those that people's own scripts have.
const ADAPTS: [&str; 4] = ["use_peft", "use_lora", "lora_enable", "use_peft_lora"];

pub fn read(reader: &mut Reader, defaults: Defaults) {
    reader.model("model_name_or_path");
    // A script's own arguments may be made by code that is not followed.
    if reader.files.len() == 1 && reader.asks(Key::MicroBatch, "args") {
        reader.does_not_count("args", "the trainer's arguments, which its command or its config would give");
    }
    common::batch(reader);
    common::evaluation(reader);
    common::optimizer(reader, "optim");
    common::attention(reader, reader.either(&["attn_implementation", "model_init_kwargs.attn_implementation"]));
    checkpointing(reader, defaults);
    let adapts = reader.either(&ADAPTS);
    reader.asks(Key::LoraRank, "peft_config");
    if reader.decides(Key::LoraRank, adapts) {
        let rank = if reader.file(adapts).is_script() { 8 } else { 16 };
        reader.copy_size_or(reader.either(&["lora_r", "lora_rank"]), Key::LoraRank, rank);
        adapters::read_trained_tables(reader, "lora_modules_to_save");
    }
    if reader.has(adapts) || reader.has("peft_config") {
        reader.asks(Key::WeightDtype, "quantization_config");
        common::bitsandbytes(reader);
        reader.copy_switch("use_bnb_nested_quant", Key::DoubleQuant);
        reader.copy_switch("kbit_upcast", Key::KbitUpcast);
    }
    fsdp::argument(reader);
    common::arguments(reader);
}

/// For a script that only generates text.
pub fn read_for_generation(reader: &mut Reader) {
    reader.set(Key::Mode, "prefill", GENERATION);
    reader.model("model_name_or_path");
    reader.copy(reader.either(&DTYPES), Key::Precision);
    common::attention(reader, "attn_implementation");
    common::bitsandbytes(reader);
}

fn checkpointing(reader: &mut Reader, defaults: Defaults) {
    let switch = reader.either(&["activation_checkpointing", "gradient_checkpointing"]);
    let options = reader.either(&["activation_checkpointing_kwargs", "gradient_checkpointing_kwargs"]);
    let option = |name: &str| format!("{options}.{name}");
    let by_trainer = reader.switch(switch).unwrap_or(defaults.checkpoints);
    // PEFT's preparation of a quantised model turns it on too.
    let is_quantised = reader.is_on("load_in_4bit") || reader.is_on("load_in_8bit");
    let by_peft =
        is_quantised && reader.is_on("kbit_upcast") && reader.switch("use_gradient_checkpointing") != Some(false);
    match () {
        () if reader.is_on(CHECKPOINTED_MODEL) && !by_trainer => reader.set(Key::Policy, "full", CHECKPOINTED_MODEL),
        () if by_peft && !by_trainer => reader.set(Key::Policy, "full", "kbit_upcast"),
        () if !by_trainer => reader.set(Key::Policy, "none", switch),
        () if reader.is_on(&option("selective")) => reader.set(Key::Policy, "keep-attention", &option("selective")),
        () => reader.set(Key::Policy, "full", switch),
    }
    reader.copy_switch(&option("use_reentrant"), Key::Reentrant);
    reader.copy_size(&option("every_n_layers"), Key::EveryNLayers);
    if let Some(path) = [&option("offload"), "activation_offloading"].into_iter().find(|path| reader.is_on(path)) {
        reader.set(Key::Offload, true, path);
    }
}

pub fn finish(reader: &mut Reader, scenario: &Scenario, defaults: Defaults) {
    common::finish(reader, scenario);
    if scenario.has_4bit_under_fsdp() {
        let is_floating = reader.text("bnb_4bit_quant_storage").is_some_and(|storage| storage.contains("float"));
        reader.set(Key::ShardQuantised, is_floating, "bnb_4bit_quant_storage");
    }
    precision(reader, scenario, defaults);
    if scenario.world_size() > 1.0 && reader.is_automatic("device_map") {
        reader.leaves_out("device_map", "a model that is spread by device_map; each GPU is counted with all of it");
    }
    let adapts = reader.either(&ADAPTS);
    if images::read(reader, scenario, &[PROCESSOR, "max_pixels"]) {
        images::read_pixels(reader, &[("max_pixels", 1.0)]);
        let trains = !reader.is_on(adapts) || images::targets_reach_tower(reader, "lora_target_modules", scenario);
        reader.set(Key::TrainTower, trains, reader.either(&["lora_target_modules", adapts]));
    }
    if !reader.is_on(adapts) {
        return;
    }
    // Without them, a script that is not given may adapt any layer.
    if adapts == ADAPTS[0] || reader.has("lora_target_modules") {
        adapters::read_targets(reader, "lora_target_modules", scenario, LoraTargets::AllLinear);
    }
    if !matches!(scenario.objective, Objective::Sft | Objective::Grpo)
        && reader.switch("disable_dropout") != Some(false)
    {
        return reader.set(Key::LoraDropout, 0u32, "disable_dropout");
    }
    reader.copy("lora_dropout", Key::LoraDropout);
    reader.default(Key::LoraDropout, if reader.file(adapts).is_script() { 0.0 } else { 0.05 });
}

fn precision(reader: &mut Reader, scenario: &Scenario, defaults: Defaults) {
    let path = reader.either(&DTYPES);
    let loaded = match reader.text(path) {
        Some(name) => Precision::spelt(&name),
        None if reader.file(path).is_script() && reader.is_automatic(path) => Some(half_precision(scenario)),
        // With auto it is the checkpoint's, which is 16-bit in every preset.
        None if reader.is_automatic(path) => Some(Precision::Bf16),
        None if defaults.loads_fp32 => Some(Precision::Fp32),
        None => Some(half_precision(scenario)),
    };
    let Some(loaded) = loaded else {
        return reader.refuse(Code::UnknownValue, path, "must be auto, bfloat16, float16 or float32.");
    };
    let is_left_to_gpu = reader.file("bf16").is_script() && reader.is_automatic("bf16");
    let is_mixed = reader.switch("bf16").unwrap_or(defaults.is_mixed || is_left_to_gpu) || reader.is_on("fp16");
    let (half, switch) = common::half_or_default(reader, scenario);
    let precision = match loaded {
        _ if !is_mixed => loaded,
        Precision::Fp32 => half.with_autocast(),
        _ if scenario.uses_zero() => half.with_master_copy(),
        // Autocast decides the type of the products.
        _ if scenario.uses_bitsandbytes() => half,
        _ => loaded,
    };
    reader.set(Key::Precision, precision.name(), reader.either(&[path, switch]));
}

/// Whether the script's own `from_pretrained` takes the checkpoint's type, as it does from transformers 5 on.
pub fn loads_as_saved(reader: &Reader) -> bool {
    let is_older = ["evaluation_strategy", "tokenizer", "max_seq_length"].iter().any(|path| reader.has(path));
    // A quantised model was never loaded in fp32.
    reader.has(LOADER) && (!is_older || reader.has("load_in_4bit") || reader.has("load_in_8bit"))
}
