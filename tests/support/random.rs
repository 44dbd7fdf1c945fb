//! Seeded random scenarios.

#![allow(dead_code)]

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::scenarios::{POLICIES, items, try_estimate, with};

/// Families whose presets can be cut down by their number of layers alone.
pub const MODELS: [&str; 14] = [
    "llama-3.2-1b",
    "mistral-7b-v0.1",
    "mixtral-8x7b",
    "qwen2.5-7b",
    "qwen3-8b",
    "qwen3-30b-a3b",
    "gemma-2-9b",
    "gemma-3-27b-it",
    "phi-3-mini-128k",
    "pythia-1.4b",
    "gpt-oss-20b",
    "deepseek-v2-lite",
    "deepseek-v3",
    "gpt2",
];

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(2205), failure_persistence: None, ..ProptestConfig::default() }
}

/// An object with one of the listed values for each key; null leaves the key out.
fn one_of_each(choices: Value) -> impl Strategy<Value = Value> {
    let member = |(key, values): (&String, &Value)| (Just(key.clone()), select(items(values).to_vec()));
    let members: Vec<_> = choices.as_object().expect("an object").iter().map(member).collect();
    members.prop_map(|members| members.into_iter().filter(|(_, value)| !value.is_null()).collect())
}

pub fn on_one_gpu() -> impl Strategy<Value = Value> {
    let either = one_of_each(json!({
        "model": MODELS, "micro_batch": [1, 1, 2, 5], "attention": ["flash", "sdpa", "eager"],
        "attention_flops": ["causal", "dense"], "precision": ["bf16", "bf16-autocast", "fp16-master", "fp32"],
        "weight_dtype": [null, null, "nf4", "fp8"], "gpu": ["h200", "b200", {"vram_gib": 4000.5}],
    }));
    let runs = json!([{"policy": "keep-attention", "layers": 3}, {"policy": "full", "layers": 2}]);
    let training = one_of_each(json!({
        "stack": ["transformers", "transformers", "megatron"],
        "policy": POLICIES.map(Value::from).into_iter().chain([runs]).collect::<Value>(),
        "every_n_layers": [1, 1, 3], "reentrant": [false, true], "offload": [false, true],
        "loss": ["plain", "chunked", "fused"], "loss_chunk_tokens": [null, 300], "gradient_accumulation": [1, 3, 16],
        "optimizer": ["adamw", "adamw-foreach", "none"], "lora_rank": [null, null, 16],
        "lora_targets": ["all-linear", "attention"], "lora_dropout": [0, 0.05],
    }));
    let prefill = one_of_each(json!({
        "mode": ["prefill"], "stack": ["transformers", "vllm"], "chunk_tokens": [null, 1, 100, 4096],
        "kv_dtype": [null, "fp8"], "logits": ["last", "all"], "evicted_fraction": [0, 0.3, 1],
        "gpu_memory_utilization": [1, 0.9],
    }));
    // Lengths are spread evenly over their orders of magnitude, and every layout below divides them.
    let length = (0.0..15.0f64).prop_map(|power| json!({"sequence_length": 4 * power.exp2() as u64}));
    (either, prop_oneof![2 => training, 1 => prefill], length).prop_map(|(a, b, c)| with(&with(&a, b), c))
}

pub fn on_any_layout() -> impl Strategy<Value = Value> {
    let layout = one_of_each(json!({
        "data_parallel": [1, 4, 6], "zero_stage": [0, 1, 2, 3], "tensor_parallel": [1, 2],
        "sequence_parallel": [false, true], "context_parallel": [1, 2], "pipeline_parallel": [1, 1, 2, 4],
        "virtual_stages": [1, 1, 1, 2], "expert_parallel": [1, 2],
    }));
    let divides = |(scenario, layout): (Value, Value)| {
        let scenario = with(&scenario, layout);
        try_estimate(&scenario).is_ok().then_some(scenario)
    };
    (on_one_gpu(), layout).prop_filter_map("the layout must divide the model", divides)
}

pub fn scenarios() -> impl Strategy<Value = Value> {
    prop_oneof![on_one_gpu(), on_any_layout()]
}
