use super::{IMAGE_PIXELS, WITHOUT_LIGER};
use crate::common::code::Code;
use crate::estimator::scenario::{Key, Objective, Precision, Scenario, Trainer};
use crate::estimator::trainers::hugging_face::{adapters, fsdp, images, linear_modules, reader as common};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::schema;
use crate::estimator::trainers::{hugging_face, liger};

pub const FORMAT: Format = Format {
    title: "LLaMA-Factory",
    trainer: Some(Trainer::LlamaFactory),
    schema: &[include_str!("keys.txt"), schema::TRAINER, schema::FSDP],
    recognises: |file| {
        file.program().starts_with("llamafactory")
            || file.has("finetuning_type")
            || file.is_yaml() && file.has("cutoff_len")
            || file.has("model_name_or_path") && file.has_any(&["stage", "template"])
    },
    read,
    finish,
};

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["use_unsloth"], "Unsloth's kernels, which take less"),
    (&["use_galore", "use_apollo", "use_badam", "use_adam_mini"], "an optimizer with less state than the one that is counted"),
    (&["use_v1_kernels", "use_kt", "shift_attn", "mixture_of_depths", "fp8"], "other kernels"),
    (&["use_llama_pro", "freeze_language_model"], "frozen layers; all are counted alike"),
    (&["ref_model_quantization_bit"], "a quantised reference model, which takes less"),
];

fn read(reader: &mut Reader) {
    reader.model("model_name_or_path");
    reader.copy_size_or("cutoff_len", Key::SequenceLength, 2048);
    common::batch(reader);
    common::evaluation(reader);
    match reader.text("stage").as_deref() {
        None | Some("sft" | "pt") => reader.set(Key::Objective, "sft", "stage"),
        Some("dpo") => reader.set(Key::Objective, "dpo", "stage"),
        Some(_) => common::refuse_objective(reader, "stage"),
    }
    if reader.text("pref_loss").is_some_and(|loss| ["orpo", "simpo"].contains(&&loss[..])) {
        reader.leaves_out("pref_loss", "a loss with no reference model; one is counted");
    }
    match reader.is_on("use_muon") {
        true => reader.set(Key::Optimizer, "muon", "use_muon"),
        false => common::optimizer(reader, "optim"),
    }
    match reader.text("flash_attn").as_deref() {
        Some("disabled" | "false") => reader.set(Key::Attention, "eager", "flash_attn"),
        Some("true") => reader.set(Key::Attention, "flash", "flash_attn"),
        _ => common::attention(reader, "flash_attn"),
    }
    let policy = if reader.is_on("disable_gradient_checkpointing") { "none" } else { "full" };
    reader.set(Key::Policy, policy, "disable_gradient_checkpointing");
    reader.copy_switch("use_reentrant_gc", Key::Reentrant);
    reader.copy_switch("use_unsloth_gc", Key::Offload);
    adapter(reader);
    fsdp::argument(reader);
    common::arguments(reader);
    reader.leaves_out_any(UNMODELLED);
}

fn adapter(reader: &mut Reader) {
    match reader.text("finetuning_type").as_deref() {
        Some("full") => return,
        Some("freeze") => return reader.leaves_out("finetuning_type", "frozen layers; all are counted as training"),
        Some("oft") => reader.does_not_count("finetuning_type", "another kind of adapter than LoRA"),
        None | Some("lora") => {}
        Some(_) => reader.refuse(Code::UnknownValue, "finetuning_type", "must be lora, oft, freeze or full."),
    }
    reader.copy_size_or("lora_rank", Key::LoraRank, 8);
    reader.copy("lora_dropout", Key::LoraDropout);
    adapters::read_trained_tables(reader, "additional_target");
    reader.copy_switch("double_quantization", Key::DoubleQuant);
    let Some(bits) = reader.size("quantization_bit") else { return };
    reader.set(Key::WeightDtype, if bits > 4.0 { "int8" } else { "nf4" }, "quantization_bit");
    let method = reader.text("quantization_method");
    if ![4.0, 8.0].contains(&bits) || method.is_some_and(|method| !["bnb", "bitsandbytes"].contains(&&method[..])) {
        reader.leaves_out("quantization_bit", "this quantiser, which is counted as bitsandbytes");
    }
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    common::finish(reader, scenario);
    if images::read(reader, scenario, &["image_max_pixels", "freeze_vision_tower", "freeze_multi_modal_projector"]) {
        images::read_pixels(reader, &[("image_max_pixels", 1.0)]);
        reader.default(Key::ImagePixels, IMAGE_PIXELS);
        let trains =
            ["freeze_vision_tower", "freeze_multi_modal_projector"].map(|path| reader.switch(path) == Some(false));
        reader.set(Key::TrainTower, trains.contains(&true), "freeze_vision_tower");
    }
    let (has_lora, half) = (scenario.lora_rank.is_some(), common::half(reader));
    let (precision, path) = match half {
        _ if reader.is_on("pure_bf16") => (Precision::Bf16, "pure_bf16"),
        Some((half, path)) if scenario.uses_zero() => (half.with_master_copy(), path),
        Some((half, path)) => (if has_lora { half } else { half.with_autocast() }, path),
        // It loads frozen weights in 16 bits.
        None => (if has_lora { hugging_face::half_precision(scenario) } else { Precision::Fp32 }, "bf16"),
    };
    reader.set(Key::Precision, precision.name(), path);
    if reader.is_on("enable_liger_kernel") && liger::patches(scenario) && !scenario.model.is_one_of(WITHOUT_LIGER) {
        reader.set(Key::Kernels, "liger", "enable_liger_kernel");
        let fuses = scenario.objective == Objective::Sft && liger::has_fused_loss(scenario);
        reader.set(Key::Loss, if fuses { "fused" } else { "plain" }, "enable_liger_kernel");
    }
    if has_lora && reader.is_set("lora_target") {
        adapters::read_targets(reader, "lora_target", scenario, linear_modules(scenario));
    }
}
