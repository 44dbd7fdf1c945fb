//! A key that a scenario does not have is refused, with the key that is meant where that is certain.

use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::parse_switch;
use crate::common::repair::Repair;
use crate::common::spelling::{alike, mistyped};
use crate::common::words::quoted;
use crate::estimator::scenario::{Key, Policy};

/// What other tools call our keys.
pub const KEY_SYNONYMS: [(Key, &[&str]); 13] = [
    (Key::Model, &["model_name", "model_name_or_path", "base_model"]),
    (
        Key::SequenceLength,
        &["length", "seq_len", "seq_length", "sequence_len", "context_length", "max_seq_length", "max_length"],
    ),
    (Key::MicroBatch, &["batch", "batch_size", "micro_batch_size", "per_device_train_batch_size"]),
    (Key::Attention, &["attn_implementation"]),
    (Key::ChunkTokens, &["max_num_batched_tokens"]),
    (Key::KvDtype, &["kv_cache_dtype"]),
    (Key::Reentrant, &["use_reentrant"]),
    (Key::Precision, &["dtype", "torch_dtype"]),
    (Key::GradientAccumulation, &["gradient_accumulation_steps"]),
    (Key::LoraRank, &["lora_r"]),
    (Key::DataParallel, &["dp", "data_parallel_size"]),
    (Key::TensorParallel, &["tp", "tensor_parallel_size", "tensor_model_parallel_size"]),
    (Key::PipelineParallel, &["pp", "pipeline_parallel_size", "pipeline_model_parallel_size"]),
];

/// Other tools' switches for what is a policy here.
pub const CHECKPOINTING_KEYS: [&str; 2] = ["gradient_checkpointing", "activation_checkpointing"];

const MOST_LISTED: usize = 20;

pub fn problems(scenario: &Json) -> Vec<Problem> {
    let unknown = scenario.members().iter().filter(|(name, _)| Key::named(name).is_none());
    unknown.take(MOST_LISTED).map(|(name, value)| problem(scenario, name, value)).collect()
}

fn problem(scenario: &Json, name: &str, value: &Json) -> Problem {
    let is_free = |key: Key| scenario.member(key.name()).is_none();
    let (advice, repair) = if CHECKPOINTING_KEYS.iter().any(|key| alike(key, name)) {
        let policy = parse_switch(&value.plain()).map(|on| if on { Policy::Full } else { Policy::None });
        let repair = policy.map(|policy| Repair::Replace(name.into(), Key::Policy.name().into(), policy.name().into()));
        ("Gradient checkpointing is the policy full.".into(), repair.filter(|_| is_free(Key::Policy)))
    } else if ["producer", "quantization"].contains(&name) && scenario.get("quantization").is_some_and(Json::is_object)
    {
        (
            "If this is an hf_quant_config.json, put its object under quantization_config in the model's config."
                .into(),
            None,
        )
    } else if let Some(key) = meant(name) {
        (
            format!("The nearest is {}.", key.name()),
            is_free(key).then(|| Repair::Rename(name.into(), key.name().into())),
        )
    } else {
        ("Remove it; `recompute-tax schema scenario` lists the keys.".into(), None)
    };
    let problem = Problem::new(Code::UnknownKey, name, format!("{} is not a scenario key. {advice}", quoted(name)));
    Problem { repairs: repair.into_iter().chain([Repair::Remove(name.into())]).collect(), ..problem }
}

fn meant(name: &str) -> Option<Key> {
    let synonym = KEY_SYNONYMS.iter().find(|(_, synonyms)| synonyms.iter().any(|synonym| alike(synonym, name)));
    let names: Vec<&str> = Key::ALL.iter().map(|key| key.name()).collect();
    synonym.map(|(key, _)| *key).or_else(|| Key::named(mistyped(name, &names)?))
}
