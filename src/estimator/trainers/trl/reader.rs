//! The YAML file of `trl sft --config` and `trl dpo --config`.

use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::files::Syntax;
use crate::estimator::scenario::{
    Key, LoraTargets, Objective, Policies, Policy, Precision, Scenario, Trainer, WeightType,
};
use crate::estimator::trainers::hugging_face::{adapters, fsdp, reader as common};
use crate::estimator::trainers::python::loader::compute_dtype;
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::schema;
use crate::estimator::trainers::text::Text;
use crate::estimator::trainers::{accelerate, deepspeed, hugging_face, liger};

pub const FORMAT: Format = Format {
    title: "TRL",
    trainer: Some(Trainer::Trl),
    syntax: Syntax::Yaml,
    schema: &[schema::TRL, schema::TRAINER],
    recognises: |file| file.has("model_name_or_path") || file.has("per_device_train_batch_size") && !file.has("model"),
    read,
    finish,
};

const OLDER_LENGTH: &str = "max_seq_length";

/// Its files do not name their trainer, so keys that only one has must tell.
const OF_DPO: [&str; 5] =
    ["beta", "max_prompt_length", "precompute_ref_log_probs", "f_divergence_type", "sync_ref_model"];
#[rustfmt::skip]
const DPO_LOSSES: [&str; 16] = [
    "sigmoid", "sigmoid_norm", "hinge", "ipo", "exo_pair", "nca_pair", "robust", "bco_pair", "sppo_hard", "aot", "aot_pair",
    "aot_unpaired", "apo_zero", "apo_down", "discopop", "kto_pair",
];
const OF_OTHER_TRAINERS: [&str; 6] = [
    "num_generations",
    "reward_funcs",
    "use_vllm",
    "desirable_weight",
    "reward_model_path",
    "teacher_model_name_or_path",
];

const UNMODELLED: &[(&[&str], &str)] = &[
    (&["precompute_ref_log_probs"], "a reference model that need not stay on the GPU"),
    (&["kernel_config", "use_kernels"], "other kernels, which usually take less"),
];

fn read(reader: &mut Reader) {
    reader.model("model_name_or_path");
    let length = reader.either(&["max_length", OLDER_LENGTH]);
    reader.copy_size(length, Key::SequenceLength);
    // With null it cuts no sequence, and the length stays a question.
    if !reader.file.has(length) {
        reader.default(Key::SequenceLength, 1024u32);
    }
    common::batch(reader);
    common::evaluation(reader);
    if let Some(path) = OF_OTHER_TRAINERS.into_iter().find(|path| reader.file.has(path)) {
        reader.refuse(
            Code::UnsupportedFile,
            path,
            "belongs to a trainer of TRL's other than SFT and DPO, which alone are estimated.",
        );
    }
    let has_dpo_loss = reader.names("loss_type").iter().any(|loss| DPO_LOSSES.contains(&&loss[..]));
    match OF_DPO.into_iter().find(|path| reader.file.has(path)).or(has_dpo_loss.then_some("loss_type")) {
        Some(path) => reader.set(Key::Objective, "dpo", path),
        None => reader.default(Key::Objective, "sft"),
    }
    common::optimizer(reader, "optim");
    common::attention(reader, "attn_implementation");
    checkpointing(reader);
    let liger = reader.either(&["use_liger_kernel", "use_liger"]);
    if reader.is_on(liger) {
        reader.set(Key::Kernels, "liger", liger);
    }
    if is_older(reader) {
        let (loss, path) = if reader.is_on(liger) { ("fused", liger) } else { ("plain", OLDER_LENGTH) };
        reader.set(Key::Loss, loss, path);
    }
    if reader.is_on("use_peft") {
        reader.copy_size_or("lora_r", Key::LoraRank, 16);
        common::bitsandbytes(reader);
        reader.copy_switch("use_bnb_nested_quant", Key::DoubleQuant);
        adapters::read_trained_tables(reader, "lora_modules_to_save");
    }
    fsdp::argument(reader);
    common::arguments(reader);
    reader.leaves_out_any(UNMODELLED);
}

/// Releases up to 0.19 build all the logits, and neither checkpoint nor turn bf16 on unless they are told to.
fn is_older(reader: &Reader) -> bool {
    reader.file.has(OLDER_LENGTH)
}

fn checkpointing(reader: &mut Reader) {
    let switch = reader.either(&["activation_checkpointing", "gradient_checkpointing"]);
    let options = reader.either(&["activation_checkpointing_kwargs", "gradient_checkpointing_kwargs"]);
    let option = |name: &str| format!("{options}.{name}");
    match (reader.switch(switch), reader.is_on(&option("selective"))) {
        (Some(false), _) => reader.set(Key::Policy, "none", switch),
        (None, _) if is_older(reader) => reader.set(Key::Policy, "none", OLDER_LENGTH),
        (_, true) => reader.set(Key::Policy, "keep-attention", &option("selective")),
        (_, false) => reader.set(Key::Policy, "full", switch),
    }
    reader.copy_switch(&option("use_reentrant"), Key::Reentrant);
    reader.copy_size(&option("every_n_layers"), Key::EveryNLayers);
    if let Some(path) = [&option("offload"), "activation_offloading"].into_iter().find(|path| reader.is_on(path)) {
        reader.set(Key::Offload, true, path);
    }
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    common::finish(reader, scenario);
    if scenario.has_4bit_under_fsdp() {
        let is_floating = reader.text("bnb_4bit_quant_storage").is_some_and(|storage| storage.contains("float"));
        reader.set(Key::ShardQuantised, is_floating, "bnb_4bit_quant_storage");
    }
    let path = reader.either(&["dtype", "torch_dtype"]);
    let loaded = match reader.text(path) {
        Some(name) => Precision::spelt(&name),
        // With auto it is the checkpoint's, which is 16-bit in every preset.
        None if reader.file.all(path).iter().any(|value| value.plain() == "auto") => Some(Precision::Bf16),
        None => Some(Precision::Fp32),
    };
    let Some(loaded) = loaded else {
        return reader.refuse(Code::UnknownValue, path, "must be auto, bfloat16, float16 or float32.");
    };
    let is_mixed = reader.switch("bf16").unwrap_or(!is_older(reader)) || reader.is_on("fp16");
    let (half, switch) = common::half_or_default(reader, scenario);
    let precision = match loaded {
        _ if !is_mixed => loaded,
        Precision::Fp32 => half.with_autocast(),
        _ if scenario.uses_zero() => half.with_master_copy(),
        _ => loaded,
    };
    reader.set(Key::Precision, precision.name(), reader.either(&[path, switch]));
    if reader.is_on("use_peft") {
        adapters::read_targets(reader, "lora_target_modules", scenario, LoraTargets::AllLinear);
        if scenario.objective == Objective::Dpo && reader.switch("disable_dropout") != Some(false) {
            return reader.set(Key::LoraDropout, 0u32, "disable_dropout");
        }
        reader.copy("lora_dropout", Key::LoraDropout);
        reader.default(Key::LoraDropout, 0.05);
    }
}

/// Its own file and accelerate's, if settings alone give the run. Our usual text for TRL is a script, which can do more.
pub fn files(scenario: &Scenario) -> Option<Vec<(&'static str, String)>> {
    let is_as_loaded =
        scenario.weight_dtype.is_none() && !scenario.unpacks_checkpoint() || scenario.follows_checkpoint();
    let has_weights = is_as_loaded || scenario.uses_bitsandbytes() || !scenario.has_frozen_weights();
    if super::checkpointing(scenario).is_none() || scenario.splits_layers() || scenario.kbit_upcast || !has_weights {
        return None;
    }
    let Scenario { sequence_length, micro_batch, gradient_accumulation, precision, .. } = *scenario;
    let (mut out, is_mixed) = (Text::default(), hugging_face::is_mixed_precision(scenario));
    out.line(&format!(
        "model_name_or_path: MODEL\nmax_length: {sequence_length}\nper_device_train_batch_size: {micro_batch}\n\
         gradient_accumulation_steps: {gradient_accumulation}"
    ));
    out.line_if(scenario.objective == Objective::Dpo, "beta: 0.1\ndisable_dropout: false");
    match scenario.evaluation_batch {
        Some(batch) => out.line(&format!("eval_strategy: epoch\nper_device_eval_batch_size: {batch}")),
        None => out.line("eval_strategy: 'no'"),
    }
    let dtype = if precision.is_autocast() { "float32" } else { compute_dtype(precision) };
    out.line(&format!("dtype: {dtype}"));
    out.line(&format!("bf16: {}\nfp16: {}", is_mixed && precision.is_bf16(), is_mixed && !precision.is_bf16()));
    out.line(&format!("optim: {}", hugging_face::optimizer_name(scenario)));
    out.line(&format!("attn_implementation: {}", hugging_face::attention_name(scenario)));
    out.line(&format!("gradient_checkpointing: {}", scenario.policy != Policies::Named(Policy::None)));
    out.line(&format!(
        "gradient_checkpointing_kwargs:\n  use_reentrant: {}\n  every_n_layers: {}\n  offload: {}\n  selective: {}",
        scenario.reentrant,
        scenario.every_n_layers,
        scenario.offload,
        scenario.policy == Policies::Named(Policy::KeepAttention)
    ));
    out.line_if(liger::has_layer_kernels(scenario), "use_liger_kernel: true");
    let syncs = scenario.accumulates_under_fsdp() && scenario.sync_each_batch;
    out.line_if(syncs, "accelerator_config:\n  gradient_accumulation_kwargs:\n    sync_each_batch: true");
    if accelerate::names_deepspeed_file(scenario) {
        deepspeed::write(scenario, &mut out);
    }
    if let Some(rank) = scenario.lora_rank {
        let list = |names: Vec<&str>| format!("[{}]", names.join(", "));
        let targets = adapters::target_names(scenario).map_or("all-linear".into(), list);
        if let Some(tables) = adapters::trained_table_names(scenario) {
            out.line(&format!("lora_modules_to_save: {}", list(tables)));
        }
        out.line_if(
            scenario.has_4bit_under_fsdp() && scenario.shard_quantised,
            &format!("bnb_4bit_quant_storage: {dtype}"),
        );
        out.line(&format!(
            "use_peft: true\nlora_r: {rank}\nlora_dropout: {}\nlora_target_modules: {targets}",
            scenario.lora_dropout
        ));
        let in_4bit = format!("load_in_4bit: true\nuse_bnb_nested_quant: {}", scenario.double_quant);
        out.line_if(scenario.weight_dtype == Some(WeightType::Nf4), &in_4bit);
        out.line_if(
            scenario.weight_dtype == Some(WeightType::Int8) && scenario.uses_bitsandbytes(),
            "load_in_8bit: true",
        );
    }
    let launcher = ("accelerate.yaml", accelerate::text(scenario));
    Some([("config.yaml", out.code), launcher].into_iter().chain(out.files).collect())
}
