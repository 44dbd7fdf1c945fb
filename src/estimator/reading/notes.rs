//! What was read in another way than it was written, and which keys have no effect.

use crate::common::json::Json;
use crate::common::words::{listed, quoted};
use crate::estimator::scenario::{Given, Key, LoraTargets, Mode, Policies, Policy, Scenario, Stack};

pub fn spellings(json: &Json, given: &Given) -> Vec<String> {
    let respelt = |key: &Key| {
        let (typed, read) = (json.get(key.name())?.as_text()?, given.spelling(*key));
        let is_other_name = read.as_text().is_some_and(|name| name != typed);
        is_other_name.then(|| format!("{} {} was read as {}.", key.name(), quoted(typed), read.plain()))
    };
    Key::ALL.iter().filter_map(respelt).collect()
}

pub fn has_policy_in_prefill(given: &Given) -> bool {
    given.mode == Some(Mode::Prefill)
        && match &given.policy {
            Some(Policies::Named(policy)) => *policy != Policy::None,
            Some(Policies::Runs(runs)) => runs.iter().any(|&(policy, layers)| policy != Policy::None && layers > 0.0),
            None => false,
        }
}

pub fn without_effect(given: &Given, scenario: &Scenario) -> Vec<String> {
    let mut notes = Vec::new();
    let is_set = |key: Key| ![Json::Null, key.description().default].contains(&given.spelling(key));
    let of_other_mode = Key::ALL.iter().filter(|&&key| key != Key::Policy && !key.scope().includes(scenario.mode));
    let of_other_mode: Vec<&str> = of_other_mode.filter(|&&key| is_set(key)).map(|key| key.name()).collect();
    if !of_other_mode.is_empty() {
        notes.push(format!("Without effect in {}: {}.", scenario.mode, listed(&of_other_mode, "and")));
    }

    let mut note = |holds: bool, text: &str| notes.extend(holds.then(|| text.into()));
    let training = scenario.mode == Mode::Training;
    note(
        has_policy_in_prefill(given),
        "policy has no effect in prefill: there is no backward pass, so checkpointing saves nothing. The levers here \
         are chunk_tokens, kv_dtype and evicted_fraction.",
    );
    note(
        scenario.reentrant && !scenario.policies().contains(&Policy::Full),
        "reentrant has no effect: no layer has the policy full.",
    );
    note(
        scenario.offload && !scenario.offloads(),
        "offload has no effect: no layer has the policy full, keep-attention or keep-matmuls.",
    );
    note(
        training && is_set(Key::EveryNLayers) && matches!(given.policy, Some(Policies::Runs(_))),
        "every_n_layers has no effect on runs of layers.",
    );
    note(
        given.weight_dtype.flatten().is_some() && scenario.weight_dtype.is_none(),
        "weight_dtype has no effect: it is for frozen weights, and without lora_rank every weight trains.",
    );
    note(
        training
            && scenario.lora_rank.is_none()
            && (is_set(Key::LoraDropout) || given.lora_targets == Some(LoraTargets::Attention)),
        "lora_targets and lora_dropout have no effect without lora_rank.",
    );
    note(
        is_set(Key::ExpertParallel) && scenario.expert_parallel == 1.0,
        "expert_parallel has no effect: the model has no experts.",
    );
    note(
        scenario.zero_stage > 0 && scenario.replicas() == 1.0,
        "zero_stage has no effect: there is one GPU to shard over.",
    );
    note(
        scenario.sequence_parallel && scenario.tensor_parallel == 1.0,
        "sequence_parallel has no effect without tensor_parallel.",
    );
    note(
        scenario.expert_parallel > scenario.data_parallel * scenario.context_parallel,
        "expert_parallel exceeds the data- and context-parallel GPUs, so as many GPUs as it names are assumed.",
    );
    note(
        !training && is_set(Key::GpuMemoryUtilization) && scenario.stack != Stack::Vllm,
        "gpu_memory_utilization has no effect: the stack is not vllm.",
    );
    if let Some(precision) = given.precision.filter(|&precision| precision != scenario.precision) {
        notes.push(format!(
            "precision {precision} is {} here: vLLM keeps no fp32 copy of the weights.",
            scenario.precision
        ));
    }
    notes
}
