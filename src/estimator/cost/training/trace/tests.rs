//! The trace and the closed form are two routes to one peak.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Extent, Trace};
use crate::common::json::Document;
use crate::estimator::cost::breakdown::{MemoryBreakdown, MemoryPart};
use crate::estimator::cost::training::Step;
use crate::estimator::cost::{Entry, estimate};
use crate::estimator::reading;
use crate::estimator::scenario::Scenario;

/// One of the listed values for each key. Null leaves the key out.
fn scenarios(layouts: Value) -> impl Strategy<Value = Scenario> {
    let mix = json!([{"policy": "keep-attention", "layers": 3}, {"policy": "full", "layers": 2}]);
    let mut choices = json!({
        "model": ["llama-3.2-1b", "qwen3-8b", "qwen3-30b-a3b", "gemma-2-9b", "gpt2", "gpt-oss-20b", "deepseek-v2-lite",
            "mistral-7b-v0.1", "qwen3.5-0.8b", "nemotron-3-nano-30b-a3b", "lfm2-1.2b", "olmo-2-7b", "gemma-3-4b-it"],
        "sequence_length": [64, 1024, 12288, 65536], "micro_batch": [1, 2], "attention": ["flash", "sdpa", "eager"],
        "policy": ["none", "core-attention", "attention", "mlp", "keep-matmuls", "keep-attention", "full", "full", mix],
        "precision": [null, null, "bf16", "bf16-autocast", "bf16-master", "fp32"], "loss": ["plain", "chunked", "fused"],
        "reentrant": [false, true], "offload": [false, false, true], "gradient_accumulation": [1, 4],
        "optimizer": ["adamw", "adamw-foreach", "adamw-8bit", "muon", "none"], "lora_rank": [null, 16],
        "weight_dtype": [null, null, "nf4"], "objective": [null, null, null, "dpo", "grpo", "kto", "orpo"], "evaluation_batch": [null, null, 8],
        "generator": [null, null, "colocated", "sleeping"], "generation_steps": [null, 1, 8], "reference_model": [null, true],
        "completion_length": [null, 32], "offload_activations": [null, null, null, true], "lora_kernels": [null, true],
        "trained_tables": [null, null, "both"], "kernels": [null, "liger"], "mlp_tiles": [null, null, null, 4],
    });
    choices.as_object_mut().unwrap().extend(layouts.as_object().unwrap().clone());
    let member = |(key, values): (&String, &Value)| (Just(key.clone()), select(values.as_array().unwrap().clone()));
    let members: Vec<_> = choices.as_object().unwrap().iter().map(member).collect();
    members.prop_filter_map("the run must be valid", |members| {
        let keys: Value = members.into_iter().filter(|(_, value)| !value.is_null()).collect();
        Some(reading::read(&Document::read(keys.to_string().as_bytes()).unwrap().value).ok()?.scenario)
    })
}

/// The closed form's peak, the trace's at the same moment, and the trace's highest total.
fn both_ways(scenario: &Scenario) -> (MemoryBreakdown, MemoryBreakdown, f64) {
    let (closed, step) = (estimate(scenario), Step::new(scenario));
    let trace = Trace::of(&step, closed.fullest, &scenario.policies(), Extent::Whole);
    let inventory = trace.inventory(closed.memory().moment);
    let listed = MemoryPart::ALL.iter().fold(MemoryBreakdown::default(), |sum, &part| {
        sum.with(part, inventory.of_part(part).map(Entry::total_bytes).sum())
    });
    let highest = trace.timeline().iter().map(|(_, live)| live.total()).fold(0.0, f64::max);
    (closed.memory().peak, listed, highest)
}

fn assert_equal(scenario: &Scenario) {
    let (closed, listed, highest) = both_ways(scenario);
    let (rounding, run) = (1e-6 * closed.total(), scenario.to_json().compact());
    assert!((highest - closed.total()).abs() <= rounding, "{highest} against {closed:?} in {run}");
    for &part in MemoryPart::ALL {
        assert!((listed[part] - closed[part]).abs() <= rounding, "{part}: {listed:?} against {closed:?} in {run}");
    }
}

fn sharded() -> Value {
    json!({
        "trainer": ["loop", "transformers", "trl", "axolotl", "llama-factory", "torchtitan", "megatron"],
        "data_parallel": [1, 2, 8], "zero_stage": [0, 1, 2, 3, 3], "deepspeed": [null, null, true],
        "tensor_parallel": [1, 1, 2], "context_parallel": [1, 1, 2], "reshard_after_forward": [null, null, false],
        "wrap_layers": [null, null, false], "sync_each_batch": [null, true, false],
        "optimizer_offload": [null, null, true], "parameter_offload": [null, null, true],
    })
}

fn with_images() -> Value {
    json!({
        "trainer": ["trl", "unsloth", "swift"], "model": ["qwen2-vl-2b", "qwen2.5-vl-3b", "qwen3-vl-2b", "gemma-3-4b-it"],
        "images": [1, 6], "image_pixels": [null, 200704], "train_tower": [false, true], "sequence_length": [2048, 12288],
    })
}

fn pipelines() -> Value {
    json!({
        "trainer": ["loop", "torchtitan", "megatron"], "pipeline_parallel": [2, 4], "virtual_stages": [1, 1, 2],
        "gradient_accumulation": [1, 4, 16], "objective": [null],
    })
}

fn pipelines_of_like_layers() -> Value {
    json!({
        "model": ["llama-3.2-1b", "olmo-2-7b"], "trainer": ["megatron"], "pipeline_parallel": [2, 4],
        "gradient_accumulation": [16], "policy": ["none", "core-attention", "mlp", "full"], "precision": [null],
        "objective": [null], "lora_rank": [null], "attention": ["flash"],
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500, rng_seed: RngSeed::Fixed(25), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default()
    })]

    #[test]
    fn on_one_gpu_they_agree_in_every_part(run in scenarios(json!({"trainer": ["loop", "transformers", "trl", "axolotl", "unsloth", "swift"]}))) {
        assert_equal(&run);
    }

    #[test]
    fn with_images_they_agree_in_every_part(run in scenarios(with_images())) {
        assert_equal(&run);
    }

    #[test]
    fn sharded_they_agree_in_every_part(run in scenarios(sharded())) {
        assert_equal(&run);
    }

    #[test]
    fn in_a_pipeline_the_closed_form_is_never_lower(run in scenarios(pipelines())) {
        let (closed, _, highest) = both_ways(&run);
        assert!(highest <= (1.0 + 1e-6) * closed.total(), "{highest} against {closed:?} in {}", run.to_json().compact());
    }

    #[test]
    fn in_a_pipeline_of_like_layers_they_reach_the_same_peak(run in scenarios(pipelines_of_like_layers())) {
        let (closed, _, highest) = both_ways(&run);
        assert!((highest / closed.total() - 1.0).abs() <= 1e-6, "{highest} against {closed:?} in {}", run.to_json().compact());
    }
}
