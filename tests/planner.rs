//! The planner against exhaustive search, and its suggestions.

#[path = "support/random.rs"]
mod random;
#[path = "support/scenarios.rs"]
mod scenarios;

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

/// The scenario on a GPU where a peak of `bytes` just fits, with no margin.
fn with_budget(scenario: &Value, bytes: f64) -> Value {
    // A quarter of a byte more, for the last digit that the capacity may lose on its way through JSON.
    let gpu = json!({"vram_gib": (bytes + 0.25) / GIB, "tflops": 989, "bandwidth_gb_per_s": 3350});
    with(scenario, json!({"gpu": gpu, "reserve_gib": 0, "margin_percent": 0}))
}

/// What the plans minimise: the time; or FLOPs first, then the bytes that are written again or moved.
fn price(answer: &Value) -> (f64, f64) {
    if answer["scenario"]["minimise"] == "time" {
        return (figure(answer, "rough_time/step_ms"), 0.0);
    }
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
                // A plan's fused loss has Liger's own chunks.
                let chunk = scenario.get("loss_chunk_tokens").filter(|_| *loss != "fused");
                let keys = json!({"policy": runs, "loss": loss, "loss_chunk_tokens": chunk, "offload": offload});
                let answer = estimate(&with(scenario, keys));
                if !says(&answer, "warnings", "refuses keep-matmuls") {
                    plans.push((peak(&answer), price(&answer)));
                }
            }
        }
    }
    plans
}

/// Tries each budget at which the best plan changes, and one byte less. Returns how many plans are ever best.
fn compare_with_every_plan(scenario: &Value) -> usize {
    let scenario = &with(&json!({"minimise": "flops"}), scenario.clone());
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
fn optimal_on_hybrids_with_mamba_or_convolutions() {
    let mamba = json!({"mamba_num_heads": 8, "n_groups": 2, "n_routed_experts": 8, "moe_intermediate_size": 128});
    let mamba = with(&mamba, json!({"hybrid_override_pattern": "M*E", "moe_shared_expert_intermediate_size": 256}));
    assert_optimal(small("nemotron-3-nano-30b-a3b", 3, mamba), json!({}));
    assert_optimal(small("lfm2-1.2b", 3, json!({"full_attn_idxs": [1], "block_ff_dim": 1024})), json!({}));
}

#[test]
fn optimal_where_layers_share_keys_or_choose_them() {
    let shared = json!({
        "layer_types": ["sliding_attention", "full_attention", "full_attention"], "num_kv_shared_layers": 1,
        "global_head_dim": 64, "hidden_size_per_layer_input": 32, "vocab_size_per_layer_input": 1500,
    });
    assert_optimal(small("gemma-4-e2b", 3, shared), json!({}));
    let sparse = json!({
        "n_routed_experts": 8, "moe_intermediate_size": 128, "index_n_heads": 1, "q_lora_rank": 64, "o_lora_rank": 64,
        "compress_ratios": [0, 4, 128],
    });
    assert_optimal(small("deepseek-v4-flash", 3, sparse), json!({}));
}

#[test]
fn optimal_on_hybrids_of_linear_and_full_attention() {
    let sizes = json!({"full_attention_interval": 2, "linear_num_key_heads": 2, "linear_num_value_heads": 4});
    assert_optimal(small("qwen3.5-27b", 3, sizes.clone()), json!({}));
    assert_optimal(small("qwen3-next-80b-a3b", 3, with(&sizes, json!({"num_experts": 12}))), json!({"lora_rank": 8}));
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
fn the_fastest_plan_is_optimal_too() {
    let hurried = |keys| with(&json!({"minimise": "time", "micro_batch": 64}), keys);
    let llama = |layers| small("llama-3.1-8b", layers, json!({}));
    assert_optimal(llama(3), hurried(json!({"allow_offload": true, "allow_fused_loss": true})));
    assert_optimal(llama(3), hurried(json!({"data_parallel": 16, "zero_stage": 3, "tensor_parallel": 2})));
    assert_optimal(llama(4), hurried(json!({"pipeline_parallel": 2, "gradient_accumulation": 4})));
}

#[test]
fn the_fastest_plan_is_not_the_cheapest_where_the_host_sets_the_pace() {
    let scenario = json!({"model": "llama-3.2-1b", "sequence_length": 2048, "loss": "chunked"});
    let tight = with_budget(&scenario, peak(&estimate(&with(&scenario, json!({"policy": "keep-matmuls"})))));
    let [cheapest, fastest] =
        ["flops", "time"].map(|goal| plan(&with(&tight, json!({"minimise": goal})))["best"].clone());
    assert_eq!(plan(&tight)["best"]["estimate"], fastest["estimate"]);
    assert!(figure(&cheapest, "estimate/flop_tax") < figure(&fastest, "estimate/flop_tax"));
    assert!(figure(&cheapest, "estimate/rough_time/step_ms") > figure(&fastest, "estimate/rough_time/step_ms"));
}

#[test]
fn a_plan_keeps_its_margin_unless_nothing_would_fit() {
    let scenario = json!({"model": "llama-3.1-8b", "sequence_length": "32k", "data_parallel": 8, "zero_stage": 3});
    let headroom = |percent: f64| {
        figure(&plan(&with(&scenario, json!({"margin_percent": percent}))), "best/estimate/memory/headroom_bytes") / GIB
    };
    assert!(headroom(0.0) < 2.0 && headroom(10.0) >= 7.918 && headroom(100.0) >= 0.0);
}

#[test]
fn by_default_a_plan_is_tight_only_if_every_plan_is_and_no_length_on_offer_is() {
    let (mut plans, mut lengths) = (0, 0);
    for model in ["llama-3.2-3b", "qwen3-8b", "gemma-2-9b"] {
        for (gpu, length) in [("h100-sxm", "8k"), ("h100-sxm", "48k"), ("a100-40", "16k"), ("rtx-4090", "64k")] {
            let answer = plan(&json!({"model": model, "gpu": gpu, "sequence_length": length, "lora_rank": 16}));
            if let Some(roomiest) = items(&answer["plans"]).last() {
                assert_eq!(answer["best"]["estimate"]["fit"], roomiest["estimate"]["fit"], "{model} on {gpu}");
                plans += 1;
            }
            for shorter in items(&answer["suggestions"]).iter().filter(|one| one["changes"]["sequence_length"].is_u64())
            {
                assert_eq!(shorter["estimate"]["fit"], "fits", "{shorter}");
                lengths += 1;
            }
        }
    }
    assert!(plans > 5 && lengths > 1, "{plans} and {lengths}");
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
    let scenario = json!({"model": "qwen3-32b", "sequence_length": "32k", "margin_percent": 0});
    let answer = plan(&scenario);
    let is_fsdp = |suggestion: &&Value| suggestion["label"].as_str().is_some_and(|label| label.starts_with("Use FSDP"));
    let changes = &items(&answer["suggestions"]).iter().find(is_fsdp).expect("FSDP")["changes"];
    let one_less = with(changes, json!({"data_parallel": figure(changes, "data_parallel") - 1.0}));
    assert!(plan(&with(&scenario, one_less))["best"].is_null());
}

#[test]
fn prefill_takes_the_fastest_chunk_that_fits_and_an_fp8_cache_only_if_it_must() {
    for stack in ["transformers", "vllm"] {
        let scenario = json!({"model": "qwen3-30b-a3b", "sequence_length": "64k", "mode": "prefill", "stack": stack, "max_num_seqs": 1024});
        let chunked = |power: u32| estimate(&with(&scenario, json!({"chunk_tokens": 1 << power})));
        let settings: Vec<Value> = (0..=16).map(chunked).collect();
        let time = |answer: &Value| figure(answer, "rough_time/first_token_ms");
        for budget in settings.iter().map(peak) {
            let best = &plan(&with_budget(&scenario, budget))["best"];
            let fastest = settings.iter().filter(|other| peak(other) <= budget).map(time).fold(f64::MAX, f64::min);
            assert_near(time(&best["estimate"]), fastest, 0.6);
            assert!(peak(&best["estimate"]) <= budget && best["scenario"]["kv_dtype"].is_null());
        }
        let least = settings.iter().map(peak).fold(f64::MAX, f64::min);
        let too_little = plan(&with_budget(&scenario, least - 1.0));
        assert_eq!(too_little["best"]["scenario"]["kv_dtype"], "fp8");
    }
}

#[test]
fn prefill_finds_a_chunk_of_under_256_tokens() {
    let scenario = json!({"model": "llama-3.1-8b", "sequence_length": "32k", "mode": "prefill", "kv_dtype": "fp8", "logits": "all"});
    let budget = peak(&estimate(&with(&scenario, json!({"chunk_tokens": 256})))) - 1.0;
    assert_eq!(plan(&with_budget(&scenario, budget))["best"]["scenario"]["chunk_tokens"], 128);
}

#[test]
fn smaller_loss_chunks_are_suggested_where_they_are_enough() {
    let scenario =
        json!({"model": "gemma-2-9b", "sequence_length": 1024, "lora_rank": 8, "policy": "full", "loss": "chunked"});
    let budget = peak(&estimate(&with(&scenario, json!({"loss_chunk_tokens": 512}))));
    let suggestions = &plan(&with_budget(&scenario, budget))["suggestions"];
    assert!(items(suggestions).iter().any(|one| one["changes"] == json!({"loss_chunk_tokens": 512})), "{suggestions}");
}

#[test]
fn a_plan_under_eager_attention_fits_with_the_softmaxs_temporary() {
    let answer = plan(&json!({"model": "llama-3.2-1b", "attention": "eager", "sequence_length": "11k"}));
    // Going back through the softmax there are four fp32 score matrices, of 32 heads each.
    let best = &answer["best"]["estimate"];
    assert!(peak(best) > 4.0 * 32.0 * 11264.0 * 11264.0 * 4.0 && best["fits"] == true);
    assert!(!answer.to_string().contains("would not fit"));
}

/// The warnings that say a run will not start.
fn refusals(answer: &Value) -> Vec<&Value> {
    let harmless =
        |warning: &&Value| ["own limit", "equals full"].iter().any(|words| warning.to_string().contains(words));
    items(&answer["warnings"]).iter().filter(|warning| !harmless(warning)).collect()
}

/// Neither the plan nor the plan after any suggestion is refused for a reason that the user's own choices lack.
fn assert_nothing_offered_is_refused(scenario: &Value) {
    let own = estimate(&with(scenario, json!({"policy": null})));
    let answer = plan(scenario);
    let suggested = items(&answer["suggestions"]).iter().map(|one| plan(&with(scenario, one["changes"].clone())));
    for best in suggested.chain([answer.clone()]).map(|answer| answer["best"].clone()).filter(|best| !best.is_null()) {
        let offered = estimate(&best["scenario"]);
        assert!(refusals(&offered).iter().all(|refusal| refusals(&own).contains(refusal)), "{offered} for {scenario}");
    }
}

#[test]
fn nothing_that_is_known_to_be_refused_is_offered() {
    let gpt_oss = json!({"model": "gpt-oss-20b", "lora_rank": 16, "sequence_length": "8k"});
    let answer = plan(&gpt_oss);
    assert!(!answer["best"].is_null() && answer["policies"][4]["refused"] == true);
    for scenario in [
        gpt_oss,
        // The next GPUs in size are an RTX 5090, which is too small, and a V100, which has no bf16.
        json!({"model": "gemma-2-9b", "lora_rank": 16, "sequence_length": "12k", "gpu": "rtx-4090"}),
        json!({"model": "gemma-2-9b", "lora_rank": 16, "sequence_length": "12k", "gpu": "rtx-5090", "reserve_gib": 1}),
        json!({"model": "llama-3.2-1b", "sequence_length": "32k", "attention": "eager", "precision": "fp32"}),
        json!({"model": "llama-3.2-1b", "sequence_length": "8k", "attention": "eager", "precision": "fp16", "gpu": "t4"}),
    ] {
        assert_nothing_offered_is_refused(&scenario);
    }
}

proptest! {
    #![proptest_config(random::seeded(60))]

    #[test]
    fn no_plan_or_suggestion_is_known_to_be_refused(
        scenario in random::scenarios(),
        gpu in proptest::sample::select(&["t4", "rtx-4090", "rtx-5090", "a100-80", "b200"][..]),
    ) {
        assert_nothing_offered_is_refused(&with(&scenario, json!({"gpu": gpu})));
    }
}

#[test]
fn a_plans_remarks_are_about_the_plan() {
    let scenario = json!({"model": "llama-3.2-3b", "sequence_length": "64k", "allow_fused_loss": true, "offload": true, "minimise": "flops"});
    let answer = plan(&scenario);
    let best = estimate(&answer["best"]["scenario"]);
    assert_eq!([&best["scenario"]["loss"], &best["scenario"]["offload"]], [&json!("fused"), &json!(true)]);
    for key in ["evidence", "advice", "warnings", "notes"] {
        assert_eq!(answer[key], best[key], "{key}");
    }
    assert!(
        !says(&answer, "notes", "offload has no effect")
            && says(&estimate(&scenario), "notes", "offload has no effect")
    );
}

#[test]
fn each_of_the_plans_fits_and_is_the_best_at_what_it_is_named_for() {
    let scenario = json!({"model": "llama-3.1-8b", "sequence_length": "32k", "data_parallel": 8, "zero_stage": 3, "minimise": "flops"});
    let answer = plan(&scenario);
    let [simplest, least_tax, roomiest] = items(&answer["plans"]) else { panic!("three plans") };
    let merits = [simplest, least_tax, roomiest].map(|pick| pick["merits"].clone());
    assert_eq!(merits, [json!(["simplest"]), json!(["least-tax"]), json!(["most-headroom"])]);
    assert_eq!(least_tax["estimate"], answer["best"]["estimate"]);
    for pick in [simplest, least_tax, roomiest] {
        let taken = estimate(&with(&scenario, pick["changes"].clone()));
        assert_eq!((&taken["memory"], &taken["fits"]), (&pick["estimate"]["memory"], &json!(true)));
        assert!(figure(roomiest, "estimate/memory/peak_bytes") <= figure(&taken, "memory/peak_bytes"));
        assert!(figure(least_tax, "estimate/flop_tax") <= figure(&taken, "flop_tax"));
    }
}

#[test]
fn prefill_does_not_keep_its_margin_with_tiny_chunks() {
    let scenario = json!({"model": "qwen3-30b-a3b", "sequence_length": "256k", "trainer": "vllm"});
    let wait = |percent: f64| {
        figure(&plan(&with(&scenario, json!({"margin_percent": percent}))), "best/estimate/rough_time/first_token_ms")
    };
    assert!(wait(7.5) <= 1.1 * wait(0.0));
}
