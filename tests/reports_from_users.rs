//! What people ran into, from public threads on GitHub, with each thread's own arithmetic.

#[path = "support/scenarios.rs"]
mod scenarios;

use std::process::Command;

use scenarios::{GIB, assert_near, estimate, figure, held, items, model, peak, plan, says, try_estimate, with};
use serde_json::{Value, json};

fn run(model: impl Into<Value>, length: u64, changes: Value) -> Value {
    with(&json!({"model": model.into(), "sequence_length": length}), changes)
}

fn at_peak(answer: &Value, share: &str) -> f64 {
    figure(&answer["memory"]["peak_parts"], share)
}

// NVIDIA/Megatron-LM/issues/1225, NVIDIA/Megatron-LM/issues/464
#[test]
fn selective_recomputation_saves_next_to_nothing_under_a_fused_kernel() {
    let scenario = run("gpt-175b", 2048, json!({"stack": "megatron", "policy": "core-attention"}));
    let saved_share = |answer: &Value| 1.0 - held(answer) / (held(answer) + figure(answer, "memory/saved_bytes"));
    let (flash, eager) = (estimate(&scenario), estimate(&with(&scenario, json!({"attention": "eager"}))));
    assert!(saved_share(&flash) < 0.02 && figure(&flash, "flop_tax") > 1.0);
    assert!(says(&flash, "advice", "saves almost nothing") && says(&flash, "advice", "keep-attention"));
    assert_near(saved_share(&eager), 0.70, 1.0);
    assert!(!says(&eager, "advice", "saves almost nothing"));
}

// huggingface/trl/pull/6858: the loss alone took 47.55 GiB.
#[test]
fn a_plain_loss_peaks_at_twelve_bytes_a_logit_whatever_the_policy() {
    let scenario = run(model("qwen2.5-0.5b", json!({"vocab_size": 248_320})), 16384, json!({}));
    for policy in ["none", "mlp", "full"] {
        let answer = estimate(&with(&scenario, json!({"policy": policy})));
        // The rest is what the final norm keeps.
        assert_near(at_peak(&answer, "loss"), 12.0 * 16384.0 * 248_320.0, 0.5);
        assert_near(at_peak(&answer, "loss"), 47.55 * GIB, 5.0);
        assert!(says(&answer, "advice", "the largest term at the peak"));
    }
    assert!(peak(&estimate(&with(&scenario, json!({"policy": "full", "loss": "chunked"})))) < 10.0 * GIB);
}

// huggingface/transformers/pull/48444
#[test]
fn full_checkpointing_still_holds_the_layer_inputs() {
    let scenario = run("qwen3-8b", 131_072, json!({"policy": "full", "loss": "chunked"}));
    let kept = |changes| figure(&estimate(&with(&scenario, changes)), "memory/layer_activation_bytes") / GIB;
    assert_eq!(kept(json!({})), 36.0);
    assert_eq!(kept(json!({"context_parallel": 8})), 4.5);
    assert_eq!(kept(json!({"offload": true})), 0.0);
    // Under LoRA the embeddings are a leaf of the graph, which stays on the GPU.
    assert_eq!(kept(json!({"offload": true, "lora_rank": 16})), 1.0);
}

// huggingface/accelerate/pull/4175
#[test]
fn offloading_can_lower_what_is_held_and_leave_the_peak() {
    let scenario = run("llama-3.1-8b", 4096, json!({"policy": "full", "loss": "chunked"}));
    let (kept, offloaded) = (estimate(&scenario), estimate(&with(&scenario, json!({"offload": true}))));
    assert_eq!(held(&kept) - held(&offloaded), 32.0 * 4096.0 * 4096.0 * 2.0);
    assert_eq!(peak(&kept), peak(&offloaded));
    assert_eq!(offloaded["memory"]["peak_moment"], "at the end of the backward pass");
    assert!(at_peak(&offloaded, "gradients") > 10.0 * at_peak(&offloaded, "working"));
}

// gke-labs/open-rl/pull/99, AgileRL/AgileRL/pull/623
#[test]
fn lora_shrinks_the_optimizer_and_adds_activations() {
    let every_weight = run("qwen3-8b", 13312, json!({"gpu": "a100-80"}));
    let lora = with(&every_weight, json!({"lora_rank": 16}));
    let (whole, adapted) = (estimate(&every_weight), estimate(&lora));
    assert!(at_peak(&adapted, "optimizer") < 0.02 * at_peak(&whole, "optimizer"));
    assert!(held(&adapted) > held(&whole) && adapted["fits"] == false);

    let [whole, adapted] = [every_weight, lora].map(|scenario| estimate(&with(&scenario, json!({"policy": "full"}))));
    let step_over_tax = |answer: &Value| figure(answer, "extra_step_flops_percent") / figure(answer, "flop_tax");
    assert!(step_over_tax(&whole) < 1.0 / 3.0 && step_over_tax(&adapted) > 0.4);
    assert!(adapted["fits"] == true && says(&adapted, "advice", "LoRA shrinks"));
}

// pytorch/torchtitan/issues/341, AI-Hypercomputer/maxtext/pull/1988
#[test]
fn the_flop_convention_is_stated_and_a_claim_under_the_other_is_recognised() {
    let scenario = run("llama-3.1-8b", 131_072, json!({"policy": "full"}));
    let (causal, dense) = (estimate(&scenario), estimate(&with(&scenario, json!({"attention_flops": "dense"}))));
    assert_eq!([&causal, &dense].map(|answer| &answer["flops"]["convention"]), ["causal", "dense"]);
    let masked_pairs = 131_072.0 * 131_071.0 / 2.0;
    assert_eq!(figure(&dense, "flops/forward") - figure(&causal, "flops/forward"), 32.0 * 4.0 * 4096.0 * masked_pairs);

    let record = json!({
        "population": "synthetic", "observedAt": "2026-10-08", "scenario": scenario, "total_vram_gb": 85,
        "forward_flops_tflops": figure(&dense, "flops/forward") / 1e12, "max_allowed_flop_tax_percent": 100,
        "recompute_flops_tflops": figure(&dense, "flops/recompute") / 1e12,
        "activation_memory_saved_gb": figure(&dense, "memory/saved_bytes") / 1e9,
    });
    let audit: Value = serde_json::from_str(&recompute_tax::check(record.to_string().as_bytes()).to_string()).unwrap();
    let explains =
        |issue: &Value| issue["code"] == "scenario-mismatch" && issue["message"].to_string().contains("dense");
    assert!(items(&audit["issues"]).iter().any(explains), "{audit}");
}

// RahulSChand/gpu_poor/issues/3
#[test]
fn no_default_is_hidden() {
    let answer = estimate(&run("llama-2-7b", 4096, json!({})));
    let output = Command::new(env!("CARGO_BIN_EXE_recompute-tax")).args(["schema", "scenario"]).output().unwrap();
    let schema: Value = serde_json::from_slice(&output.stdout).unwrap();
    let of_lora = [
        "lora_targets",
        "lora_dropout",
        "kbit_upcast",
        "double_quant",
        "quantise_experts",
        "trained_tables",
        "shard_quantised",
        "lora_kernels",
        "unquantised_share",
    ];
    let of_grpo = [
        "generations",
        "generator",
        "vllm_share",
        "vllm_tensor_parallel",
        "offload_while_generating",
        "reference_model",
    ];
    let of_other_runs =
        [&["evicted_fraction", "logits", "gpu_memory_utilization", "train_tower"][..], &of_lora, &of_grpo].concat();
    for (key, property) in schema["properties"].as_object().unwrap() {
        let has_default = property.get("default").is_some() && !of_other_runs.contains(&key.as_str());
        assert!(!has_default || !answer["scenario"][key].is_null(), "{key}");
    }
    assert_near(figure(&answer, "memory/reserve_bytes") - figure(&answer, "memory/allocator_bytes"), 0.75 * GIB, 1e-6);
}

// jranaraki/vllm-fit/issues/31, alvarobartt/hf-mem/pull/26, alvarobartt/hf-mem/pull/38
#[test]
fn a_nested_config_is_read_and_no_dimension_is_defaulted_in_silence() {
    let gemma = json!({"model_type": "gemma3", "vision_config": {"hidden_size": 1152}, "text_config": {
        "model_type": "gemma3_text", "hidden_size": 5376, "intermediate_size": 21504, "num_hidden_layers": 62,
        "num_attention_heads": 32, "num_key_value_heads": 16, "head_dim": 128, "sliding_window": 1024,
    }});
    let answer = estimate(&run(gemma, 4096, json!({})));
    assert_eq!(answer["parameters"], 27_009_346_304_u64);
    assert!(says(&answer, "notes", "multimodal") && says(&answer, "notes", "vocab_size = 262208"));

    let incomplete = model("llama-3.1-8b", json!({"intermediate_size": null}));
    let refusal = try_estimate(&run(incomplete, 4096, json!({}))).unwrap_err();
    assert_eq!(refusal["issues"][0]["field"], "model.intermediate_size");
}

// LMCache/LMCache/issues/688: Qwen3-4B's heads are 128 wide, not 2,560 ÷ 32.
#[test]
fn the_head_size_is_head_dim() {
    let qwen = model("qwen3-8b", json!({"hidden_size": 2560, "intermediate_size": 9728}));
    let answer = estimate(&run(qwen, 1, json!({"mode": "prefill"})));
    assert_eq!(answer["memory"]["kv_cache_bytes"], 36 * 2 * 8 * 128 * 2);
}

// vllm-project/vllm/issues/34076
#[test]
fn a_quarter_of_a_million_tokens_need_24_gib_of_cache() {
    let scenario = run("qwen3-30b-a3b", 262_144, json!({"mode": "prefill", "stack": "vllm"}));
    let answer = estimate(&scenario);
    assert_eq!(figure(&answer, "memory/kv_cache_bytes"), 24.0 * GIB);
    assert_eq!(answer["fits"], false);
    let room = 24.0 * GIB + figure(&answer, "memory/headroom_bytes");
    let whole_pages = (room / (24.0 * GIB / 262_144.0) / 64.0).floor();
    let to_the_brim = estimate(&with(&scenario, json!({"margin_percent": 0})));
    assert_eq!(figure(&to_the_brim, "longest_prompt_tokens"), 64.0 * whole_pages);
    assert_eq!(plan(&scenario)["best"]["scenario"]["kv_dtype"], "fp8");
}

// vllm-project/vllm/pull/10511: of 79.22 GiB × 0.90, weights 14.96, other 1.79, activations 1.26 and cache 53.29.
#[test]
fn vllms_budget_line_by_line() {
    let server = json!({
        "mode": "prefill", "stack": "vllm", "gpu": {"vram_gib": 79.22}, "gpu_memory_utilization": 0.9,
        "reserve_gib": 1.79, "chunk_tokens": 8192, "max_num_seqs": 256,
    });
    let scenario = run("llama-3.1-8b", 8192, server);
    let answer = estimate(&scenario);
    assert_near(at_peak(&answer, "weights"), 14.96 * GIB, 0.05);
    assert_near(figure(&answer, "memory/reserve_bytes"), (0.1 * 79.22 + 1.79) * GIB, 1e-6);
    // The estimate has 0.91 GiB, for the tensors of one chunk. That release's sampler sorted the logits, and took more.
    assert_near(at_peak(&answer, "working"), 1.26 * GIB, 30.0);
    assert_near(at_peak(&answer, "cache") + figure(&answer, "memory/headroom_bytes"), 53.29 * GIB, 1.0);

    // Not everything divides by the tensor-parallel size.
    let halved = estimate(&with(&scenario, json!({"tensor_parallel": 2})));
    assert_near(at_peak(&halved, "weights"), at_peak(&answer, "weights") / 2.0, 0.01);
    assert_eq!(at_peak(&halved, "cache"), at_peak(&answer, "cache") / 2.0);
    assert!(at_peak(&halved, "working") > 0.6 * at_peak(&answer, "working"));
    assert_eq!(halved["memory"]["reserve_bytes"], answer["memory"]["reserve_bytes"]);
}

// openvinotoolkit/openvino/issues/37501: one allocation of 39,713 × 202,048 × 4 bytes.
#[test]
fn the_logits_of_every_position_can_outweigh_the_cache() {
    let wide = model("llama-3.1-8b", json!({"vocab_size": 202_048}));
    let scenario = run(wide, 39713, json!({"mode": "prefill", "precision": "fp32", "attention": "sdpa"}));
    let all = estimate(&with(&scenario, json!({"logits": "all"})));
    assert_eq!(at_peak(&all, "loss"), 32_095_728_896.0 + 39713.0 * 4096.0 * 4.0);
    assert!(says(&all, "advice", "outweigh the cache") && !says(&estimate(&scenario), "advice", "outweigh"));
}

// tenstorrent/tt-xla/issues/5501: one allocation of 32 × 2,048 × 14,336 × 2 bytes.
#[test]
fn prefills_working_memory_follows_the_tokens_in_flight_and_the_mlps_width() {
    let working = |width: u64, chunk: u64| {
        let llama = model("llama-3.1-8b", json!({"intermediate_size": width}));
        let prefill = json!({"mode": "prefill", "micro_batch": 32, "chunk_tokens": chunk});
        at_peak(&estimate(&run(llama, 2048, prefill)), "working")
    };
    // A gated MLP has three such tensors at once.
    assert_eq!(working(2 * 14336, 2048) - working(14336, 2048), 3.0 * 1_879_048_192.0);
    assert_eq!(working(14336, 512), working(14336, 2048) / 4.0);
}

// microsoft/MInference/issues/84
#[test]
fn one_utilisation_gives_three_minutes_at_300k_tokens_and_thirty_at_a_million() {
    for (length, minutes) in [(300_000, 3.0), (1_000_000, 30.0)] {
        let answer = estimate(&run("llama-3.1-8b", length, json!({"mode": "prefill", "gpu": "a100-80"})));
        assert_near(figure(&answer, "rough_time/first_token_ms"), minutes * 60_000.0, 10.0);
    }
}

// alvarobartt/hf-mem/pull/70
#[test]
fn windows_are_per_layer_and_what_is_held_beyond_them_stands_apart() {
    let answer = estimate(&run("gpt-oss-20b", 8192, json!({"mode": "prefill", "micro_batch": 32})));
    assert_near(figure(&answer, "memory/kv_cache_bytes"), 6.09 * GIB, 0.1);
    assert_eq!(held(&answer), 12.0 * GIB);
}
