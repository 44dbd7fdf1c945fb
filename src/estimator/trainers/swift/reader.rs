//! A command of ms-swift's, or the YAML that it takes in place of its flags.

use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::files::{ConfigFile, ENVIRONMENT, PROGRAM};
use crate::estimator::model::Vision;
use crate::estimator::scenario::{Generator, Key, Objective, Precision, Scenario, Trainer};
use crate::estimator::trainers::hugging_face::{self, adapters, grpo, images, reader as common};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::{deepspeed, liger, schema};

pub const FORMAT: Format = Format {
    title: "ms-swift",
    trainer: Some(Trainer::Swift),
    schema: &[include_str!("keys.txt"), schema::TRAINER],
    recognises,
    read,
    finish,
};

pub const GRPO: grpo::Dialect = grpo::Dialect { sleeps: "sleep_level", has_reference: true, ..grpo::TRL };

/// Release 4 renamed the second.
const TUNER: [&str; 2] = ["tuner_type", "train_type"];
/// Most of its examples set this limit.
const USUAL_LENGTH: f64 = 2048.0;
/// Without a number of steps to accumulate, it makes a step of this many samples.
const SAMPLES_IN_A_STEP: f64 = 16.0;

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["use_galore", "lisa_activated_layers"], "an optimizer with less state than the one that is counted"),
    (&["freeze_parameters", "freeze_parameters_regex", "freeze_parameters_ratio", "freeze_llm"], "frozen layers; all are counted alike"),
    (&["sequence_parallel_size"], "sequences that are split between GPUs; each is counted whole"),
    (&["deepspeed_autotp_size"], "DeepSpeed's tensor parallel, which takes less"),
    (&["device_map"], "a model that is spread by device_map; each GPU is counted with all of it"),
];

fn recognises(file: &ConfigFile) -> bool {
    let has_its_keys = file.has("model") && (file.has_any(&TUNER) || file.has("rlhf_type") || file.has("dataset"));
    file.program().starts_with("swift") || !file.is_script() && has_its_keys
}

fn read(reader: &mut Reader) {
    let verb = reader.file(PROGRAM).program().strip_prefix("swift ");
    if verb.is_some_and(|verb| !["sft", "pt", "rlhf"].contains(&verb)) {
        return reader.refuse(
            Code::UnsupportedFile,
            PROGRAM,
            "does not train. Only swift sft, pt and rlhf are estimated.",
        );
    }
    reader.model("model");
    reader.copy_size_or("per_device_train_batch_size", Key::MicroBatch, 1);
    reader.copy_size("gradient_accumulation_steps", Key::GradientAccumulation);
    let objective = objective(reader, verb == Some("rlhf"));
    length(reader, objective);
    let has_data =
        reader.is_set("val_dataset") || reader.is_set("cached_val_dataset") || reader.is_set("split_dataset_ratio");
    if has_data && reader.text("eval_strategy").is_none_or(|when| when != "no") && objective != Objective::Grpo {
        reader.copy_size_or("per_device_eval_batch_size", Key::EvaluationBatch, 1);
    }
    common::optimizer(reader, "optim");
    common::attention(reader, "attn_impl");
    let policy = if reader.switch("gradient_checkpointing") == Some(false) { "none" } else { "full" };
    reader.set(Key::Policy, policy, "gradient_checkpointing");
    reader.copy_switch("gradient_checkpointing_kwargs.use_reentrant", Key::Reentrant);
    tuner(reader);
    sharding(reader);
    reader.leaves_out_any(UNMODELLED);
}

fn objective(reader: &mut Reader, is_rlhf: bool) -> Objective {
    if reader.text("task_type").is_some_and(|task| task != "causal_lm") {
        common::refuse_objective(reader, "task_type");
    }
    let objective = match reader.text("rlhf_type").as_deref() {
        None if is_rlhf => Objective::Dpo,
        None => Objective::Sft,
        // These have pairs and no reference model too.
        Some("cpo" | "simpo") => Objective::Orpo,
        Some(name) => Objective::spelt(name).unwrap_or_else(|| {
            common::refuse_objective(reader, "rlhf_type");
            Objective::Sft
        }),
    };
    reader.set(Key::Objective, objective.name(), "rlhf_type");
    objective
}

/// Under GRPO its limit is the prompt's.
fn length(reader: &mut Reader, objective: Objective) {
    if objective != Objective::Grpo {
        let packs = reader.is_on("packing") && reader.has("packing_length");
        reader.copy_size(if packs { "packing_length" } else { "max_length" }, Key::SequenceLength);
    } else {
        let completion = grpo::read(reader, GRPO);
        let served = reader.size_if_known("vllm_max_model_len");
        let own = reader.size_if_known("max_length").zip(completion).map(|(prompt, completion)| prompt + completion);
        if let Some(length) = own.into_iter().chain(served).reduce(f64::min) {
            reader.set(
                Key::SequenceLength,
                length,
                if Some(length) == own { "max_length" } else { "vllm_max_model_len" },
            );
        }
    }
    if reader.found.get(Key::SequenceLength).is_none() && !reader.has("max_length") {
        let completion = reader.found.get(Key::CompletionLength).and_then(|tokens| tokens.value.as_f64());
        let reason = "Without max_length, ms-swift takes any that the model allows";
        reader.assumes_length(USUAL_LENGTH + completion.unwrap_or(0.0), reason, "max_length");
    }
}

fn tuner(reader: &mut Reader) {
    let path = reader.either(&TUNER);
    reader.asks(Key::LoraRank, path);
    match reader.text(path).as_deref() {
        Some("full") => return,
        None | Some("lora") => {}
        Some("lora_llm") => reader.does_not_count(path, "a tower that trains whole beside the adapters"),
        Some(_) => reader.does_not_count(path, "another kind of adapter than LoRA"),
    }
    reader.copy_size_or("lora_rank", Key::LoraRank, 8);
    reader.copy("lora_dropout", Key::LoraDropout);
    adapters::read_trained_tables(reader, "modules_to_save");
    reader.copy_switch("bnb_4bit_use_double_quant", Key::DoubleQuant);
    let (method, Some(bits)) = (reader.text("quant_method"), reader.size("quant_bits")) else { return };
    let Some(method) = method else {
        return reader.leaves_out("quant_bits", "it does nothing without quant_method");
    };
    reader.set(Key::WeightDtype, if bits > 4.0 { "int8" } else { "nf4" }, "quant_bits");
    if ![4.0, 8.0].contains(&bits) || method != "bnb" {
        reader.leaves_out("quant_bits", "this quantiser, which is counted as bitsandbytes");
    }
}

/// `deepspeed` and `fsdp` each take a preset's name or a file's.
fn sharding(reader: &mut Reader) {
    let name = reader.text("deepspeed").unwrap_or_default();
    let (stage, offloads) = name.strip_suffix("_offload").map_or((&name[..], false), |stage| (stage, true));
    match stage.strip_prefix("zero").and_then(|digit| digit.parse::<u32>().ok()).filter(|&stage| stage <= 3) {
        Some(stage) => {
            reader.set(Key::ZeroStage, stage, "deepspeed");
            reader.set(Key::OptimizerOffload, offloads, "deepspeed");
            reader.set(Key::ParameterOffload, offloads && stage == 3, "deepspeed");
        }
        None => deepspeed::reader::named_by(reader, "deepspeed"),
    }
    if reader.is_set("fsdp") {
        reader.set(Key::ZeroStage, 3u32, "fsdp");
        reader.set(Key::Deepspeed, false, "fsdp");
        if reader.text("fsdp").is_some_and(|name| name != "fsdp2") {
            reader.does_not_count("fsdp", "FSDP's settings in another file");
        }
    }
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    deepspeed::reader::finish(reader, scenario, "deepspeed.");
    if scenario.zero_stage == 0 && scenario.lora_rank.is_none() && reader.text("deepspeed").as_deref() == Some("zero0")
    {
        reader.does_not_count("deepspeed", "DeepSpeed's own state without ZeRO");
    }
    let filling = (SAMPLES_IN_A_STEP / scenario.micro_batch / scenario.data_parallel).ceil();
    reader.default(Key::GradientAccumulation, if scenario.generates() { 1.0 } else { filling });
    let loaded =
        reader.text("torch_dtype").map_or(Some(hugging_face::half_precision(scenario)), |name| Precision::spelt(&name));
    match loaded {
        Some(loaded) => reader.set(Key::Precision, super::precision(scenario, loaded).name(), "torch_dtype"),
        None => reader.refuse(Code::UnknownValue, "torch_dtype", "must be bfloat16, float16 or float32."),
    }
    if reader.is_on("use_liger_kernel") && liger::patches(scenario) {
        reader.set(Key::Kernels, "liger", "use_liger_kernel");
    }
    if scenario.lora_rank.is_some() && reader.is_set("target_modules") {
        adapters::read_targets(reader, "target_modules", scenario, hugging_face::linear_modules(scenario));
    }
    grpo::finish(reader, scenario, GRPO);
    if scenario.generates() && scenario.generator == Generator::Sleeping {
        let offloads =
            reader.is_on("offload_model") && (reader.is_on("offload_optimizer") || scenario.lora_rank.is_some());
        reader.set(Key::OffloadWhileGenerating, offloads, "offload_model");
    }
    read_images(reader, scenario);
}

fn read_images(reader: &mut Reader, scenario: &Scenario) {
    let [pixels, tokens] = ["MAX_PIXELS", "IMAGE_MAX_TOKEN_NUM"].map(|name| format!("{ENVIRONMENT}.{name}"));
    if !images::read(reader, scenario, &["max_pixels", "freeze_vit", "freeze_aligner", &pixels, &tokens]) {
        return;
    }
    let per_token = scenario.model.checkpoint.vision.and_then(Vision::pixels_per_token).unwrap_or(1.0);
    images::read_pixels(reader, &[("max_pixels", 1.0), (&pixels, 1.0), (&tokens, per_token)]);
    let trains = ["freeze_vit", "freeze_aligner"].map(|path| reader.switch(path) == Some(false));
    reader.set(Key::TrainTower, trains.contains(&true), "freeze_vit");
    let checkpoints = reader.switch("gradient_checkpointing") != Some(false);
    if trains[0] && checkpoints && reader.switch("vit_gradient_checkpointing") == Some(false) {
        reader.does_not_count("vit_gradient_checkpointing", "a tower without checkpoints beside layers that have them");
    }
}
