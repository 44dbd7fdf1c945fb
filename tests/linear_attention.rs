//! Gated DeltaNet hybrids: what the traces in fixtures/reference do not cover.

#[path = "support/scenarios.rs"]
mod scenarios;

use scenarios::{estimate, figure, model, says, try_estimate, with};
use serde_json::{Value, json};

fn run(changes: Value) -> Value {
    estimate(&with(&json!({"model": "qwen3.5-27b", "sequence_length": 4096}), changes))
}

fn all_linear() -> Value {
    model("qwen3.5-27b", json!({"num_hidden_layers": 3}))
}

#[test]
fn a_layers_flops_are_its_products_its_convolution_and_three_passes_over_its_state() {
    let (hidden, values, channels) = (5120.0, 48.0 * 128.0, (16.0 + 16.0 + 48.0) * 128.0);
    let products = hidden * (channels + values + 2.0 * 48.0) + values * hidden + 3.0 * hidden * 17408.0;
    let layer = 2.0 * products + 2.0 * 4.0 * channels + 6.0 * values * 128.0;
    let forward = figure(&run(json!({"model": all_linear()})), "flops/forward");
    assert_eq!(forward, 4096.0 * (3.0 * layer + 2.0 * hidden * 248_320.0));
}

#[test]
fn no_policy_singles_out_the_delta_rules_kernel() {
    let figures = |policy: &str| {
        let answer = run(json!({"model": all_linear(), "policy": policy}));
        [figure(&answer, "memory/held_bytes"), figure(&answer, "flops/recompute")]
    };
    assert_eq!(figures("core-attention"), figures("none"));
    assert_eq!(figures("keep-attention"), figures("full"));
    assert_ne!(figures("full"), figures("none"));
}

#[test]
fn a_linear_layer_has_a_fixed_state_and_a_full_one_a_cache() {
    let cache = |changes: Value| figure(&run(with(&json!({"mode": "prefill"}), changes)), "memory/kv_cache_bytes");
    let (tokens, state, column) = (16.0 * 4096.0 * 2.0 * 4.0 * 256.0 * 2.0, 48.0 * 128.0 * 128.0, 10240.0 * 2.0);
    assert_eq!(cache(json!({})), tokens + 48.0 * (4.0 * state + 4.0 * column));
    assert_eq!(cache(json!({"sequence_length": 8192})) - cache(json!({})), tokens);

    let served = tokens + 48.0 * (4.0 * state + 3.0 * column);
    assert_eq!(cache(json!({"stack": "vllm"})), served);
    assert_eq!(cache(json!({"stack": "vllm", "tensor_parallel": 2})), served / 2.0);
    let narrow = model("qwen3.5-27b", json!({"mamba_ssm_dtype": "bfloat16"}));
    assert_eq!(cache(json!({"stack": "vllm", "model": narrow})), served - 48.0 * 2.0 * state);
}

#[test]
fn the_parameters_do_not_depend_on_the_stack_or_the_layout() {
    for (preset, parameters) in [
        ("qwen3.5-0.8b", 752_393_024.0),
        ("qwen3.5-35b-a3b", 34_660_610_688.0),
        ("qwen3-next-80b-a3b", 79_674_391_296.0),
    ] {
        for stack in ["transformers", "megatron"] {
            let layout = json!({"model": preset, "stack": stack, "tensor_parallel": 2, "sequence_parallel": true});
            assert_eq!(figure(&run(layout), "parameters"), parameters, "{preset} in {stack}");
        }
    }
}

#[test]
fn context_parallel_is_warned_of_where_the_state_does_not_travel() {
    let warns = |trainer: &str| {
        says(&run(json!({"trainer": trainer, "context_parallel": 2})), "warnings", "a recurrent layer's state")
    };
    assert_eq!(["loop", "trl", "axolotl", "megatron"].map(warns), [true, true, false, false]);
}

#[test]
fn the_estimate_names_its_kernels_and_claims_no_run_on_a_gpu() {
    let answer = run(json!({})).to_string();
    assert!(answer.contains("Without that package, transformers takes far more memory"));
    assert!(!answer.contains("runs on an H100"));
}

#[test]
fn a_config_that_transformers_could_not_run_is_refused() {
    for (changes, cause) in [
        (json!({"linear_num_value_heads": 40}), "must divide the 40 value heads"),
        (json!({"layer_types": ["linear_attention"]}), "must list all 64 layers"),
        (json!({"num_hidden_layers": 1, "layer_types": ["sliding_attention"]}), "linear_attention or full_attention"),
        (json!({"linear_key_head_dim": null}), "has no linear_key_head_dim"),
    ] {
        let refused = try_estimate(&json!({"model": model("qwen3.5-27b", changes), "sequence_length": 4096}));
        assert!(format!("{refused:?}").contains(cause), "{refused:?}");
    }
}
