//! What a reader should know about a scenario that is computed all the same.

use super::{Attention, Mode, Policy, Precision, Scenario, Stack};
use crate::json::Json;
use crate::model::{LayerKind, Router};
use crate::quantity::print::count;
use crate::words::listed;

pub fn warnings(scenario: &Scenario) -> Vec<String> {
    let Scenario { model, attention, precision, layout, training, .. } = scenario;
    let mut warnings = Vec::new();
    if let Some(limit) = model.max_length.filter(|&limit| scenario.length > limit) {
        let (length, limit) = (count(scenario.length), count(limit));
        warnings.push(format!("{length} tokens is past the model's own limit of {limit}."));
    }
    if *attention == Attention::Flash && *precision == Precision::Fp32 {
        warnings.push("flash attention kernels do not take fp32. A real run needs sdpa or a 16-bit precision.".into());
    }
    if precision.is_bf16() && !scenario.gpu.bf16 {
        warnings.push(format!("{} has no bf16. A real run needs fp16 or fp32.", scenario.gpu.name));
    }
    let refuses_sdpa = model.capped_scores || model.family.attention_sinks;
    if *attention == Attention::Sdpa && refuses_sdpa && scenario.stack == Stack::Transformers {
        warnings.push(format!("transformers refuses sdpa for {}. A real run needs flash or eager.", model.family.name));
    }
    if *attention == Attention::Eager && training.policies.contains(&Policy::KeepAttention) {
        warnings.push("eager attention has no fused kernel to keep, so keep-attention equals full.".into());
    }
    if *attention != Attention::Flash && scenario.stack == Stack::Vllm {
        warnings.push(format!("vLLM has only fused attention kernels, not {}.", attention.name()));
    }
    if *attention == Attention::Eager && layout.context > 1.0 {
        warnings.push("Context parallel needs a fused attention kernel in the frameworks we checked.".into());
    }
    if scenario.stack == Stack::Megatron && model.experts.is_some() && layout.tensor > 1.0 && !layout.sequence {
        warnings.push("Megatron-LM refuses experts under tensor parallel without sequence_parallel.".into());
    }
    if scenario.adapts_experts() && training.lora.is_some_and(|lora| lora.dropout > 0.0) {
        warnings.push("PEFT refuses lora_dropout for adapters on experts.".into());
    }
    if scenario.keep_matmuls_fails() {
        warnings.push("PyTorch refuses keep-matmuls here: the experts change a kept product in place.".into());
    }
    warnings
}

impl Scenario {
    fn adapts_experts(&self) -> bool {
        let on_all = self.training.lora.is_some_and(|lora| !lora.attention_only);
        on_all && self.model.experts.is_some() && self.model.family.router != Router::TopKFirst
    }

    /// gpt-oss adds its experts' biases in place, and PEFT scales a router's update in place.
    pub fn keep_matmuls_fails(&self) -> bool {
        let in_place = self.adapts_experts() || self.model.family.router == Router::TopKFirst;
        let on_experts = |(policy, layer): (&Policy, &LayerKind)| *policy == Policy::KeepMatmuls && layer.sparse;
        self.stack == Stack::Transformers
            && in_place
            && self.training.policies.iter().zip(&self.model.layers).any(on_experts)
    }
}

/// `idle` lists the keys of the other mode that were set.
pub fn notes(scenario: &Scenario, json: &Json, idle: &[&str]) -> Vec<String> {
    let Scenario { layout, training, .. } = scenario;
    let mut notes = scenario.model.notes.clone();
    if !idle.is_empty() {
        notes.push(format!("Without effect in {}: {}.", scenario.mode.name(), listed(idle, "and")));
    }
    let above_one = |key: &str| json.get(key).and_then(Json::as_f64).is_some_and(|value| value > 1.0);
    let below_one = |key: &str| json.get(key).and_then(Json::as_f64).is_some_and(|value| value < 1.0);
    let quantised =
        json.get("weight_dtype").and_then(Json::as_text).is_some_and(|name| super::WeightType::NAMES.contains(&name));
    let lora_options = json.get("lora_dropout").and_then(Json::as_f64).is_some_and(|share| share > 0.0)
        || json.get("lora_targets").and_then(Json::as_text) == Some("attention");
    let in_training = scenario.mode == Mode::Training;
    let remarks = [
        (
            scenario.prefill.idle_policy,
            "policy has no effect in prefill: there is no backward pass, so checkpointing saves nothing. The levers \
             here are chunk_tokens, kv_dtype and evicted_fraction.",
        ),
        (
            training.reentrant && !training.policies.contains(&Policy::Full),
            "reentrant has no effect: no layer has the policy full.",
        ),
        (
            training.offload && !training.policies.iter().any(|policy| policy.spans_layer()),
            "offload has no effect: no layer has the policy full, keep-attention or keep-matmuls.",
        ),
        (
            in_training && above_one("every_n_layers") && matches!(json.get("policy"), Some(Json::Array(_))),
            "every_n_layers has no effect on runs of layers.",
        ),
        (
            quantised && scenario.weight_type.is_none(),
            "weight_dtype has no effect: it is for frozen weights, and without lora_rank every weight trains.",
        ),
        (
            in_training && training.lora.is_none() && lora_options,
            "lora_targets and lora_dropout have no effect without lora_rank.",
        ),
        (
            above_one("expert_parallel") && layout.expert == 1.0,
            "expert_parallel has no effect: the model has no experts.",
        ),
        (
            layout.zero_stage > 0 && layout.replicas() == 1.0,
            "zero_stage has no effect: there is one GPU to shard over.",
        ),
        (layout.sequence && layout.tensor == 1.0, "sequence_parallel has no effect without tensor_parallel."),
        (
            layout.expert > layout.data * layout.context,
            "expert_parallel exceeds the data- and context-parallel GPUs, so as many GPUs as it names are assumed.",
        ),
        (
            !in_training && below_one("gpu_memory_utilization") && scenario.stack != Stack::Vllm,
            "gpu_memory_utilization has no effect: the stack is not vllm.",
        ),
    ];
    notes.extend(remarks.into_iter().filter(|remark| remark.0).map(|remark| remark.1.to_owned()));
    notes
}
