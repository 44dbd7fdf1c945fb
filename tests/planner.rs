//! The planner against exhaustive search, its suggestions, and the settings that it gives each framework.

#[path = "support/random.rs"]
mod random;
#[path = "support/scenarios.rs"]
mod scenarios;

use std::process::Command;

use proptest::prelude::*;
use scenarios::{GIB, POLICIES, assert_near, estimate, figure, items, model, peak, plan, says, with};
use serde_json::{Value, json};

/// A preset cut down until the layers' activations decide the peak.
fn small(preset: &str, layers: u32, changes: Value) -> Value {
    let sizes = json!({
        "num_hidden_layers": layers, "hidden_size": 256, "intermediate_size": 768, "num_attention_heads": 8,
        "num_key_value_heads": 2, "head_dim": 32, "vocab_size": 1500,
    });
    model(preset, with(&sizes, changes))
}

/// The scenario on a GPU where a peak of `bytes` just fits.
fn with_budget(scenario: &Value, bytes: f64) -> Value {
    // A quarter of a byte more, for the last digit that the capacity may lose on its way through JSON.
    let gpu = json!({"vram_gib": (bytes + 0.25) / GIB, "tflops": 989, "bandwidth_gb_per_s": 3350});
    with(scenario, json!({"gpu": gpu, "reserve_gib": 0}))
}

/// FLOPs first, then the bytes that are written again or moved.
fn price(answer: &Value) -> (f64, f64) {
    let moved = figure(answer, "memory/rebuilt_bytes") + figure(answer, "memory/offloaded_bytes");
    (figure(answer, "flops/recompute"), moved)
}

/// The peak and price of every plan that the planner may choose.
fn every_plan(scenario: &Value) -> Vec<(f64, (f64, f64))> {
    let config = &scenario["model"];
    let layers = config["num_hidden_layers"].as_u64().or(config["n_layer"].as_u64()).expect("layers") as u32;
    let losses = &["plain", "chunked", "fused"][..2 + usize::from(scenario["allow_fused_loss"] == true)];
    let offloads = &[false, true][..1 + usize::from(scenario["allow_offload"] == true)];
    let mut plans = Vec::new();
    for mix in 0..POLICIES.len().pow(layers) {
        let run = |layer| json!({"policy": POLICIES[mix / POLICIES.len().pow(layer) % POLICIES.len()], "layers": 1});
        let runs: Vec<Value> = (0..layers).map(run).collect();
        for loss in losses {
            for offload in offloads {
                let answer = estimate(&with(scenario, json!({"policy": runs, "loss": loss, "offload": offload})));
                plans.push((peak(&answer), price(&answer)));
            }
        }
    }
    plans
}

/// Tries each budget at which the best plan changes, and one byte less. Returns how many plans are ever best.
fn compare_with_every_plan(scenario: &Value) -> usize {
    let mut plans = every_plan(scenario);
    plans.sort_by(|a, b| a.partial_cmp(b).expect("numbers"));
    // Of the plans in order of their peaks, those that are cheaper than all before.
    plans.dedup_by(|next, kept| next.1 >= kept.1);
    let cheapest_in = |budget: f64| plans.iter().rfind(|plan| plan.0 <= budget).map(|plan| plan.1);
    for budget in plans.iter().flat_map(|plan| [plan.0, plan.0 - 1.0]).chain([1e15]) {
        let best = &plan(&with_budget(scenario, budget))["best"];
        let found = (!best.is_null()).then(|| estimate(&best["scenario"]));
        assert_eq!(found.as_ref().map(price), cheapest_in(budget), "in {budget} bytes: {}", best["scenario"]);
        assert!(found.is_none_or(|found| found["fits"] == true && peak(&found) == peak(&best["estimate"])));
    }
    plans.len()
}

fn assert_optimal(model: Value, changes: Value) {
    let scenario = with(&json!({"model": model, "sequence_length": 2048, "loss_chunk_tokens": 256}), changes);
    assert!(compare_with_every_plan(&scenario) >= 5, "few plans are ever best, which tests little");
}

proptest! {
    #![proptest_config(random::seeded(8))]

    #[test]
    fn optimal_on_random_models_of_two_layers(
        scenario in random::scenarios().prop_filter("training", |scenario| scenario["mode"] != "prefill"),
    ) {
        let preset = scenario["model"].as_str().expect("a preset");
        let sizes = json!({"num_hidden_layers": 2, "n_layer": 2, "vocab_size": 8000, "first_k_dense_replace": 1});
        compare_with_every_plan(&with(&scenario, json!({
            "model": model(preset, sizes), "policy": null, "loss": null, "offload": null, "virtual_stages": null,
            "pipeline_parallel": scenario["pipeline_parallel"].as_u64().map(|stages| stages.min(2)),
            "allow_offload": scenario["offload"], "allow_fused_loss": scenario["loss"] == "fused",
        })));
    }
}

#[test]
fn optimal_with_offload_and_the_fused_loss() {
    assert_optimal(small("llama-3.1-8b", 3, json!({})), json!({"allow_offload": true, "allow_fused_loss": true}));
}

#[test]
fn optimal_under_autocast_whose_cached_weights_last_through_the_forward_pass() {
    let changes = json!({"precision": "bf16-autocast", "sequence_length": 512, "optimizer": "none"});
    assert_optimal(small("qwen3-8b", 3, json!({"vocab_size": 3000})), changes);
}

#[test]
fn optimal_with_eager_attention_and_two_masks() {
    assert_optimal(
        small("gemma-2-9b", 3, json!({"sliding_window": 64})),
        json!({"attention": "eager", "sequence_length": 256, "micro_batch": 4}),
    );
}

#[test]
fn optimal_when_only_the_windowed_layers_have_a_mask() {
    let model = small("gemma-3-27b-it", 3, json!({"sliding_window": 512, "sliding_window_pattern": 2}));
    assert_optimal(model, json!({"attention": "sdpa", "sequence_length": 8192}));
}

#[test]
fn optimal_under_lora_where_the_first_layer_differs() {
    let model = model("gpt2", json!({"n_layer": 3, "n_embd": 192, "n_inner": 768, "vocab_size": 1500}));
    assert_optimal(model, json!({"lora_rank": 8, "lora_dropout": 0.1, "reentrant": true}));
}

#[test]
fn optimal_with_experts_after_a_dense_layer() {
    let experts = json!({"n_routed_experts": 8, "moe_intermediate_size": 64, "kv_lora_rank": 64});
    assert_optimal(small("deepseek-v2-lite", 3, experts), json!({}));
}

#[test]
fn optimal_under_fsdp_and_tensor_parallel() {
    let model = small("llama-3.2-1b", 3, json!({"num_attention_heads": 6, "num_key_value_heads": 3}));
    let layout = json!({"data_parallel": 4, "zero_stage": 3, "tensor_parallel": 3, "allow_offload": true});
    assert_optimal(model, layout);
}

#[test]
fn optimal_under_megatron_whose_loss_peaks_in_the_forward_pass() {
    assert_optimal(small("qwen2.5-7b", 3, json!({"vocab_size": 6000})), json!({"stack": "megatron", "lora_rank": 16}));
}

#[test]
fn optimal_in_a_pipeline() {
    assert_optimal(small("llama-3.1-8b", 4, json!({})), json!({"pipeline_parallel": 2, "gradient_accumulation": 4}));
}

#[test]
fn every_suggestion_gives_a_plan() {
    let scenarios = [
        json!({"model": "llama-3.1-8b", "sequence_length": "128k", "optimizer": "adamw-foreach"}),
        json!({"model": "llama-3.1-8b", "sequence_length": "16k", "attention": "eager", "micro_batch": 2}),
        json!({"model": "qwen3-8b", "sequence_length": "1M", "data_parallel": 8, "zero_stage": 3}),
        json!({"model": "qwen2.5-7b", "sequence_length": 4096, "precision": "bf16-autocast", "gpu": "a100-80"}),
        json!({"model": "mixtral-8x7b", "sequence_length": 6000, "data_parallel": 4, "expert_parallel": 4}),
        json!({"model": "gpt-22b", "sequence_length": 2048, "stack": "megatron", "precision": "bf16-master"}),
        json!({"model": "llama-3.1-70b", "sequence_length": "128k", "mode": "prefill", "stack": "vllm"}),
        json!({"model": "gemma-2-9b", "sequence_length": "64k", "mode": "prefill", "gpu": "l4", "micro_batch": 4}),
    ];
    for scenario in scenarios {
        let answer = plan(&scenario);
        assert!(answer["best"].is_null() && !items(&answer["suggestions"]).is_empty(), "{scenario}");
        for suggestion in items(&answer["suggestions"]) {
            let changed = plan(&with(&scenario, suggestion["changes"].clone()));
            assert_eq!(changed["best"]["estimate"]["fits"], true, "{suggestion} for {scenario}");
        }
    }
}

#[test]
fn the_suggested_fsdp_size_is_the_smallest() {
    let scenario = json!({"model": "qwen3-32b", "sequence_length": "32k"});
    let answer = plan(&scenario);
    let is_fsdp = |suggestion: &&Value| suggestion["label"].as_str().is_some_and(|label| label.starts_with("FSDP"));
    let changes = &items(&answer["suggestions"]).iter().find(is_fsdp).expect("FSDP")["changes"];
    let one_less = with(changes, json!({"data_parallel": figure(changes, "data_parallel") - 1.0}));
    assert!(plan(&with(&scenario, one_less))["best"].is_null());
}

#[test]
fn prefill_takes_the_fastest_chunk_that_fits_and_an_fp8_cache_only_if_it_must() {
    for stack in ["transformers", "vllm"] {
        let scenario = json!({"model": "qwen3-30b-a3b", "sequence_length": "64k", "mode": "prefill", "stack": stack});
        let chunked = |power: u32| estimate(&with(&scenario, json!({"chunk_tokens": 1 << power})));
        let settings: Vec<Value> = (8..=16).map(chunked).collect();
        let time = |answer: &Value| figure(answer, "rough_time/first_token_ms");
        for budget in settings.iter().map(peak) {
            let best = &plan(&with_budget(&scenario, budget))["best"];
            let fastest = settings.iter().filter(|other| peak(other) <= budget).map(time).fold(f64::MAX, f64::min);
            assert_near(time(&best["estimate"]), fastest, 0.6);
            assert!(peak(&best["estimate"]) <= budget && best["scenario"]["kv_dtype"].is_null());
        }
        let too_little = plan(&with_budget(&scenario, peak(&settings[0]) - 1.0));
        assert_eq!(too_little["best"]["scenario"]["kv_dtype"], "fp8");
    }
}

/// What `settings` gives for Llama-3.1-8B at 8,192 tokens, with these flags.
fn settings(framework: &str, flags: &str) -> Value {
    let output = Command::new(env!("CARGO_BIN_EXE_recompute-tax"))
        .args(["settings", "--json", "--sequence-length", "8k", "--framework", framework])
        .args(if flags.contains("--model") { &[][..] } else { &["--model", "llama-3.1-8b"] })
        .args(flags.split_whitespace())
        .output()
        .expect("a run");
    assert!(output.status.success(), "{flags}: {}", String::from_utf8_lossy(&output.stdout));
    serde_json::from_slice(&output.stdout).expect("JSON")
}

/// The framework can do all that `flags` ask for, with settings that have each of `parts`.
#[track_caller]
fn assert_types(framework: &str, flags: &str, parts: &[&str]) {
    let answer = settings(framework, flags);
    let typed = ["launch", "code"].map(|part| answer[part].as_str().expect("text")).concat();
    parts.iter().for_each(|part| assert!(typed.contains(part), "no {part} in:\n{typed}"));
    assert_eq!(answer["missing"], json!([]));
}

#[test]
fn settings_for_transformers() {
    let check = |flags, parts: &[&str]| assert_types("transformers", flags, parts);
    check(
        "--policy full --every-n-layers 2 --offload true",
        &[r#"activation_checkpointing_enable({"use_reentrant": False}, every_n_layers=2, offload=True)"#],
    );
    check(
        r#"--policy [{"policy":"keep-attention","layers":8},{"policy":"mlp","layers":4}]"#,
        &["layers[0:8]:  # keep-attention", "layers[8:12]:  # mlp\n    layer.mlp.forward = recomputed("],
    );
    check(
        "--data-parallel 2 --context-parallel 4 --zero-stage 3 --precision bf16-autocast",
        &[r#"dtype="float32", attn_implementation="sdpa""#, "bf16=True", "fsdp=True", "cp_size=4, dp_shard_size=2"],
    );
    check("--tensor-parallel 2", &["DistributedConfig(tp_size=2)"]);
    // It refuses an ep_size that is no multiple of tp_size, or does not divide fsdp_size × tp_size.
    check(
        "--model mixtral-8x7b --tensor-parallel 2 --data-parallel 8 --zero-stage 3 --expert-parallel 4",
        &["DistributedConfig(tp_size=2, fsdp_size=8, ep_size=8)"],
    );
    check("--loss fused --lora-rank 8", &["use_liger_kernel=True", "r=8,", r#""all-linear""#]);
    check("--mode prefill --chunk-tokens 512", &["input_ids.split(512, dim=1)", "logits_to_keep=1"]);
}

#[test]
fn settings_for_megatron() {
    let check = |flags, parts: &[&str]| assert_types("megatron", flags, parts);
    check("--policy full", &["--recompute-granularity full --recompute-method uniform --recompute-num-layers 1"]);
    check("--policy core-attention", &["--recompute-granularity selective --recompute-modules core_attn \\"]);
    check("--policy mlp --model mixtral-8x7b", &["--recompute-modules mlp moe"]);
    // Its blocks count from the start of each virtual stage, here of four layers.
    check(
        "--policy full --every-n-layers 4 --pipeline-parallel 4 --virtual-stages 2 --gradient-accumulation 8",
        &["--recompute-method block --recompute-num-layers 1", "--num-virtual-stages-per-pipeline-rank 2"],
    );
    check(
        "--micro-batch 2 --gradient-accumulation 3 --data-parallel 5 --context-parallel 2 --zero-stage 1",
        &["--micro-batch-size 2 --global-batch-size 30", "--context-parallel-size 2", "--use-distributed-optimizer"],
    );
    check("--data-parallel 2 --zero-stage 3", &["optim_grads_params --ckpt-format fsdp_dtensor", "--hidden-dropout 0"]);
}

#[test]
fn settings_for_torchtitan() {
    let check = |flags, parts: &[&str]| assert_types("torchtitan", flags, parts);
    // Its default is selective, so none must be said.
    check("--policy none", &["--activation_checkpoint.mode none"]);
    check(
        "--policy full --data-parallel 8 --zero-stage 3",
        &["mode full", "--activation_checkpoint.early_stop", "data_parallel_shard_degree 8", "global_batch_size 8"],
    );
    check(
        "--pipeline-parallel 2 --micro-batch 2 --gradient-accumulation 4 --data-parallel 3",
        &["local_batch_size 8", "microbatch_size 2", "global_batch_size 24", "data_parallel_replicate_degree 3"],
    );
}

#[test]
fn settings_for_axolotl() {
    let check = |flags, parts: &[&str]| assert_types("axolotl", flags, parts);
    check(
        "--policy keep-attention --offload true --reentrant true",
        &["use_reentrant: false", "selective_checkpointing: true", "activation_offloading: hidden_states"],
    );
    check("--policy keep-attention --model mistral-7b-v0.1", &["save_sliding_window: true"]);
    check("--lora-rank 16 --weight-dtype nf4", &["adapter: qlora\nload_in_4bit: true", "lora_r: 16"]);
    check(
        "--loss fused --context-parallel 2 --zero-stage 3",
        &["liger_fused_linear_cross_entropy: true", "fsdp_version: 2", "context_parallel_size: 2"],
    );
}

#[test]
fn settings_for_vllm() {
    let check =
        |flags: &str, parts: &[&str]| assert_types("vllm", &format!("--mode prefill --stack vllm {flags}"), parts);
    // It reads 8k as 8,000, so lengths are in digits.
    check("--gpu a100-80", &["--max-model-len 8192", "--max-num-batched-tokens 2048"]);
    check("--chunk-tokens 256", &["--max-num-batched-tokens 256", "--max-num-seqs 256"]);
    check(
        "--kv-dtype fp8 --weight-dtype fp8 --tensor-parallel 2 --gpu-memory-utilization 0.9",
        &["--kv-cache-dtype fp8", "fp8_per_tensor", "--tensor-parallel-size 2", "--gpu-memory-utilization 0.9"],
    );
}

#[test]
fn what_a_framework_cannot_do_is_named() {
    let rows = [
        ("transformers", "--tensor-parallel 2 --sequence-parallel true", "sequence parallel"),
        ("transformers", "--mode prefill --kv-dtype fp8", "fp8 cache"),
        ("transformers", "--pipeline-parallel 2 --data-parallel 2 --zero-stage 3", "a pipeline with FSDP"),
        ("megatron", "--policy keep-attention", "keep-attention"),
        ("megatron", "--policy full --every-n-layers 2", "full"),
        ("megatron", "--policy full --offload true", "offloading"),
        ("megatron", "--loss fused", "fused loss"),
        ("torchtitan", "--policy keep-matmuls", "keep-matmuls"),
        ("torchtitan", "--policy full --every-n-layers 2", "full"),
        ("torchtitan", "--data-parallel 2 --zero-stage 1", "ZeRO 1"),
        ("axolotl", "--loss chunked", "chunked loss"),
        ("axolotl", "--pipeline-parallel 2", "pipeline"),
        ("axolotl", "--loss fused --tensor-parallel 2", "the fused loss with tensor parallel"),
        ("axolotl", "--model mixtral-8x7b --expert-parallel 2 --tensor-parallel 2", "expert with tensor parallel"),
        ("vllm", "--mode prefill --evicted-fraction 0.5", "eviction"),
    ];
    for (framework, flags, missing) in rows {
        let answer = settings(framework, flags);
        assert!(says(&answer, "missing", missing), "{flags}: {answer}");
    }
}

#[test]
fn what_else_a_framework_needs_is_noted() {
    let rows = [
        ("megatron", "--tensor-parallel 2", "CUDA_DEVICE_MAX_CONNECTIONS=1"),
        ("torchtitan", "--tensor-parallel 2", "sequence parallel"),
        ("transformers", "--context-parallel 2", "needs FSDP"),
        ("vllm", "--mode prefill --weight-dtype int8", "int8 checkpoint"),
    ];
    for (framework, flags, note) in rows {
        let answer = settings(framework, flags);
        assert!(says(&answer, "notes", note), "{flags}: {answer}");
    }
}

#[test]
fn the_fit_is_unverified_for_another_stack() {
    assert!(says(&settings("megatron", ""), "notes", "unverified for Megatron-LM"));
    assert!(!says(&settings("megatron", "--stack megatron"), "notes", "unverified"));
}
