//! A script or a notebook for Unsloth. Its trainer's arguments are TRL's, with other defaults.

use super::{LEAST_OFFLOADED_LENGTH, checkpoints};
use crate::common::code::Code;
use crate::common::files::CallKind::Action;
use crate::common::files::{ENVIRONMENT, KnownCall};
use crate::common::words::quoted;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::{
    Generator, Key, LoraTargets, Objective, Scenario, TrainedTables, Trainer, WeightType,
};
use crate::estimator::trainers::hugging_face::{adapters, grpo, images, reader as common};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::scripts::{self, call};
use crate::estimator::trainers::{schema, trl};

pub const FORMAT: Format = Format {
    title: "Unsloth",
    trainer: Some(Trainer::Unsloth),
    schema: &[include_str!("keys.txt"), trl::reader::KEYS, schema::TRAINER],
    recognises: |file| file.has_any(&LOADERS),
    read,
    finish,
};

const LOADERS: [&str; 3] = ["@FastLanguageModel", "@FastModel", "@FastVisionModel"];
const COLLATOR: &str = "@UnslothVisionDataCollator";
const LENGTH: &str = "model_max_seq_length";
const CHECKPOINTING: &str = "use_gradient_checkpointing";
pub const TARGETS: &str = "lora_target_modules";
/// Without `resize`, the collator scales an image's width to this.
const IMAGE_SIDE: f64 = 512.0;

#[rustfmt::skip]
const fn loader(names: &'static [&'static str], sign: &'static str) -> KnownCall {
    let keys = &[
        ("model_name", "model_name_or_path"), ("max_seq_length", LENGTH), ("load_in_4bit", "load_in_4bit"),
        ("load_in_8bit", "load_in_8bit"), ("load_in_16bit", "load_in_16bit"), ("load_in_fp8", "load_in_fp8"),
        ("full_finetuning", "full_finetuning"), ("use_exact_model_name", "use_exact_model_name"), (CHECKPOINTING, CHECKPOINTING),
        ("fast_inference", "fast_inference"), ("gpu_memory_utilization", "gpu_memory_utilization"),
        ("unsloth_vllm_standby", "unsloth_vllm_standby"), ("float32_mixed_precision", "float32_mixed_precision"),
        ("offload_embedding", "offload_embedding"), ("unsloth_tiled_mlp", "unsloth_tiled_mlp"), ("qat_scheme", "qat_scheme"),
        ("num_labels", "num_labels"),
    ];
    KnownCall { positional: &["model_name", "max_seq_length"], keys, ..call(names, sign, Action) }
}

pub const ADAPTER_CALL: usize = 0;
pub const LOADER_CALL: usize = 1;

#[rustfmt::skip]
pub const CALLS: &[KnownCall] = &[
    KnownCall {
        positional: &["model", "r"],
        keys: &[
            ("r", "lora_r"), ("lora_dropout", "lora_dropout"), ("target_modules", TARGETS), (CHECKPOINTING, CHECKPOINTING),
            ("modules_to_save", "lora_modules_to_save"), ("finetune_vision_layers", "finetune_vision_layers"),
            ("finetune_mlp_modules", "finetune_mlp_modules"), ("use_dora", "use_dora"), ("qat_scheme", "qat_scheme"),
        ],
        ..call(&["FastLanguageModel.get_peft_model", "FastModel.get_peft_model", "FastVisionModel.get_peft_model"], "use_peft", Action)
    },
    loader(&["FastLanguageModel.from_pretrained"], LOADERS[0]),
    loader(&["FastModel.from_pretrained"], LOADERS[1]),
    loader(&["FastVisionModel.from_pretrained"], LOADERS[2]),
    KnownCall { keys: &[("resize", "resize")], ..call(&["UnslothVisionDataCollator"], COLLATOR, Action) },
    // Its name is a trainer's, and it is none.
    call(&["PatchDPOTrainer"], "@PatchDPOTrainer", Action),
];

const UNMODELLED: &[(&[&str], &str)] = &[
    (&["offload_embedding"], "an embedding that waits on the host"),
    (&["unsloth_tiled_mlp"], "an MLP in tiles, which takes less"),
];

fn read(reader: &mut Reader) {
    let loader = reader.either(&LOADERS);
    if reader.files[0].is_script() && !scripts::TRAINERS.iter().any(|trainer| reader.has(trainer)) {
        return reader.refuse(Code::UnsupportedFile, loader, "loads a model, and the script gives it to no trainer.");
    }
    reader.model("model_name_or_path");
    reader.copy_size_or("per_device_train_batch_size", Key::MicroBatch, 4);
    reader.copy_size_or("gradient_accumulation_steps", Key::GradientAccumulation, 2);
    let objective = trl::reader::objective(reader);
    length(reader, objective);
    if objective != Objective::Grpo && ["eval_strategy", "evaluation_strategy"].iter().any(|path| reader.is_set(path)) {
        reader.copy_size_or("per_device_eval_batch_size", Key::EvaluationBatch, 4);
    }
    if reader.has("optim") {
        common::optimizer(reader, "optim");
    }
    checkpointing(reader);
    if reader.has("data_collator") || reader.switch("padding_free") == Some(false) {
        reader.set(Key::PaddingFree, false, if reader.has("padding_free") { "padding_free" } else { "data_collator" });
    }
    if !reader.is_on("full_finetuning") && reader.decides(Key::LoraRank, "use_peft") {
        reader.copy_size_or("lora_r", Key::LoraRank, 16);
        reader.copy("lora_dropout", Key::LoraDropout);
        reader.set(Key::LoraKernels, loader == LOADERS[0], loader);
        weights(reader);
    }
    reader.leaves_out_any(UNMODELLED);
}

/// The model's own limit holds unless the trainer has a shorter one.
fn length(reader: &mut Reader, objective: Objective) {
    reader.copy_size_or(LENGTH, Key::SequenceLength, 2048);
    let limit = reader.found.get(Key::SequenceLength).and_then(|length| length.value.as_f64());
    let path = reader.either(&["max_seq_length", "max_length", "max_prompt_length"]);
    let mut own = reader.size_if_known(path);
    if objective == Objective::Grpo {
        own = own.zip(generation(reader)).map(|(prompt, completion)| prompt + completion);
    }
    if let Some(own) = own.filter(|&own| Some(own) < limit || !reader.has(LENGTH)) {
        reader.overrule(Key::SequenceLength, own, path);
    }
}

/// The loader starts vLLM, whatever the trainer's arguments say.
fn generation(reader: &mut Reader) -> Option<f64> {
    let has_older_loss = reader.text("loss_type").is_some_and(|loss| !["dapo", "dr_grpo"].contains(&&loss[..]));
    let completion = grpo::read(reader, grpo::Dialect { has_reference: has_older_loss, ..grpo::TRL });
    if reader.decides(Key::Generator, "fast_inference") {
        let variable = format!("{ENVIRONMENT}.UNSLOTH_VLLM_STANDBY");
        let sleeps = reader.is_set(&variable) || reader.is_on("unsloth_vllm_standby");
        let generator = if sleeps { Generator::Sleeping } else { Generator::Colocated };
        reader.overrule(Key::Generator, generator.name(), "fast_inference");
        reader.copy("gpu_memory_utilization", Key::VllmShare);
    }
    completion
}

fn checkpointing(reader: &mut Reader) {
    reader.asks(Key::Policy, CHECKPOINTING);
    let offloads = reader.text(CHECKPOINTING).is_none_or(|kind| kind == "unsloth");
    let checkpoints = offloads || reader.is_on(CHECKPOINTING);
    reader.set(Key::Policy, if checkpoints { "full" } else { "none" }, CHECKPOINTING);
    reader.set(Key::Offload, offloads, CHECKPOINTING);
}

fn weights(reader: &mut Reader) {
    reader.asks(Key::WeightDtype, "load_in_4bit");
    let others =
        [("load_in_8bit", Some(WeightType::Int8)), ("load_in_fp8", Some(WeightType::Fp8)), ("load_in_16bit", None)];
    let (path, weight_type) = others
        .into_iter()
        .find(|(path, _)| reader.is_set(path))
        .unwrap_or_else(|| ("load_in_4bit", (reader.switch("load_in_4bit") != Some(false)).then_some(WeightType::Nf4)));
    // Without 4 bits, it loads the original of a 4-bit checkpoint that is named.
    reader.set(Key::WeightDtype, weight_type.map_or("unquantised", WeightType::name), path);
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    if scenario.sequence_length < LEAST_OFFLOADED_LENGTH {
        reader.overrule(Key::Offload, false, LENGTH);
    }
    if scenario.lora_rank.is_some() {
        targets(reader, scenario);
        checkpoint(reader, scenario);
    } else if reader.is_on("float32_mixed_precision") {
        reader.set(Key::Precision, scenario.precision.with_autocast().name(), "float32_mixed_precision");
    }
    if scenario.generates() {
        grpo::finish(reader, scenario, grpo::TRL);
        if scenario.generation_steps.is_none()
            && !reader.has("generation_batch_size")
            && !scenario.generates_whole_groups()
        {
            // It raises the batch, where TRL would refuse it.
            reader.overrule(Key::MicroBatch, scenario.generations, "num_generations");
        }
    }
    if images::read(reader, scenario, &[LOADERS[2], COLLATOR, "resize"]) {
        image_size(reader);
        let trains = scenario.lora_rank.is_none() || reader.switch("finetune_vision_layers") != Some(false);
        reader.set(Key::TrainTower, trains, "finetune_vision_layers");
    }
}

fn image_size(reader: &mut Reader) {
    let sides: Vec<f64> = reader.names("resize").iter().filter_map(|side| side.parse().ok()).collect();
    match sides.last() {
        Some(last) => reader.set(Key::ImagePixels, sides[0] * last, "resize"),
        None if reader.has(COLLATOR) && reader.text("resize").as_deref() != Some("max") => {
            let question = "How many pixels has an image at most? The collator makes it 512 wide, and these figures are for a square.";
            reader.assumes(Key::ImagePixels, IMAGE_SIDE * IMAGE_SIDE, question);
        }
        None => {}
    }
}

/// An embedding or a head among the targets trains whole.
fn targets(reader: &mut Reader, scenario: &Scenario) {
    adapters::read_trained_tables(reader, "lora_modules_to_save");
    let listed = reader.names(TARGETS);
    if reader.switch("finetune_mlp_modules") == Some(false) {
        reader.set(Key::LoraTargets, LoraTargets::Attention.to_json(), "finetune_mlp_modules");
    } else if !listed.is_empty() {
        adapters::read_targets_beside_tables(reader, TARGETS, scenario, LoraTargets::AllLinear);
    }
    if adapters::tables_among(&listed) != TrainedTables::None {
        let tables = adapters::tables_among(&[listed, reader.names("lora_modules_to_save")].concat());
        reader.overrule(Key::TrainedTables, tables.name(), TARGETS);
    }
}

/// Which 4-bit checkpoint it loads for the name that the script gives.
fn checkpoint(reader: &mut Reader, scenario: &Scenario) {
    let is_exact = reader.is_on("use_exact_model_name");
    let name = reader.found.model.clone().map(|(name, _)| name).unwrap_or_default();
    let (lower, preset) =
        (name.to_lowercase(), catalogue::find(&name).map_or(&scenario.model.name[..], |found| found.preset.name));
    let is_folder = name.starts_with(['/', '.', '~']) || name.matches('/').count() > 1;
    let is_plain =
        is_exact || is_folder || lower.contains("bnb") || lower.contains("coder") || !checkpoints::has_own(preset);
    // A config.json of the checkpoint itself lists its 16-bit matrices.
    let is_listed = scenario.follows_checkpoint() && scenario.model.name != preset;
    let is_own = lower.ends_with("-unsloth-bnb-4bit") && !scenario.model.is_one_of(&["gpt_oss"]) || !is_plain;
    match checkpoints::known_share(preset) {
        _ if scenario.weight_dtype != Some(WeightType::Nf4) => {}
        _ if is_listed || !is_own => {
            reader.set(Key::UnquantisedShare, 0u32, reader.either(&["use_exact_model_name", "model_name_or_path"]))
        }
        Some(share) => reader.set(Key::UnquantisedShare, share, "model_name_or_path"),
        None => {
            let question = format!(
                "How much of Unsloth's 4-bit checkpoint for {} is in 16 bits? Its config.json says. These figures are for the most that we know of in another.",
                quoted(&name)
            );
            reader.assumes(Key::UnquantisedShare, checkpoints::ASSUMED_SHARE, &question);
        }
    }
}
