//! What holds for every scenario: on seeded random ones, and at the limits of every key.

#[path = "support/random.rs"]
mod random;
#[path = "support/scenarios.rs"]
mod scenarios;

use proptest::prelude::*;
use proptest::sample::select;
use random::{MODELS, on_any_layout, on_one_gpu, scenarios, seeded};
use scenarios::{assert_near, estimate, figure, held, items, model, peak, plan, says, try_estimate, with};
use serde_json::{Value, json};

const LONGEST: u64 = 1 << 27;

fn figures(answer: &Value) -> Value {
    with(answer, json!({"scenario": null, "notes": null}))
}

/// Every figure is a number, none is negative, and the parts agree with the whole.
fn assert_sane(answer: &Value, scenario: &Value) {
    let bytes = ["held", "peak", "layer_activation", "kv_cache", "saved", "rebuilt", "offloaded"];
    let paths = bytes.map(|name| format!("memory/{name}_bytes"));
    let others = ["parameters", "flop_tax", "flops/forward", "flops/recompute", "flops/backward"];
    for path in paths.iter().map(String::as_str).chain(others) {
        assert!(figure(answer, path) >= 0.0, "{path} of {scenario}");
    }
    let parts = answer["memory"]["peak_parts"].as_object().expect("parts").values().filter_map(Value::as_f64);
    let slack = 8.0 + 1e-12 * peak(answer);
    assert!(parts.clone().all(|part| part >= -slack), "a negative part in {scenario}: {answer}");
    assert!((parts.sum::<f64>() - peak(answer)).abs() <= slack, "{scenario}");
    assert!(held(answer) <= peak(answer) + slack, "held above the peak in {scenario}");
    assert!(figure(answer, "flop_tax") <= 100.0, "recompute above forward in {scenario}");
    let times = answer["rough_time"].as_object().expect("times").values();
    assert!(times.filter_map(Value::as_f64).all(|time| time >= 0.0), "{scenario}");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn recomputation_never_exceeds_the_forward_pass(scenario in scenarios()) {
        assert_sane(&estimate(&scenario), &scenario);
    }

    #[test]
    fn nothing_falls_as_length_or_batch_grows(scenario in scenarios(), power in 0..12u32) {
        let before = estimate(&scenario);
        for (key, more) in [("sequence_length", 4 << power), ("micro_batch", 1 + power)] {
            let after = estimate(&with(&scenario, json!({key: figure(&scenario, key) + f64::from(more)})));
            let mut paths = vec!["flops/forward", "flops/backward", "memory/peak_bytes", "memory/kv_cache_bytes"];
            // A pipeline's held bytes are those of its fullest stage, which can change. In prefill, a windowed
            // layer holds its last chunk, which can be shorter in a longer prompt.
            if scenario["mode"] != "prefill" {
                paths.push("flops/recompute");
                paths.extend((figure(&before, "scenario/pipeline_parallel") == 1.0).then_some("memory/held_bytes"));
            }
            for path in paths {
                prop_assert!(figure(&after, path) >= figure(&before, path), "{} falls with {}", path, key);
            }
        }
    }

    #[test]
    fn parallel_sizes_of_one_change_nothing(scenario in on_one_gpu(), zero_stage in 0..4) {
        let layout = json!({
            "data_parallel": 1, "tensor_parallel": 1, "context_parallel": 1, "pipeline_parallel": 1,
            "virtual_stages": 1, "expert_parallel": 1, "sequence_parallel": true, "zero_stage": zero_stage,
        });
        let [alone, laid_out] = [scenario.clone(), with(&scenario, layout)].map(|scenario| estimate(&scenario));
        for part in ["memory", "flops", "rough_time"] {
            prop_assert_eq!(&alone[part], &laid_out[part]);
        }
    }

    #[test]
    fn a_layout_shares_out_the_flops_and_keeps_the_parameters(scenario in on_any_layout()) {
        let sharing = ["tensor_parallel", "context_parallel", "pipeline_parallel"];
        let alone = json!({"tensor_parallel": 1, "context_parallel": 1, "pipeline_parallel": 1, "virtual_stages": 1});
        let (shared, whole) = (estimate(&scenario), estimate(&with(&scenario, alone)));
        let gpus: f64 = sharing.iter().map(|key| figure(&scenario, key)).product();
        prop_assert_eq!(&shared["parameters"], &whole["parameters"]);
        for path in ["flops/forward", "flops/recompute", "flops/backward"] {
            assert_near(gpus * figure(&shared, path), figure(&whole, path), 1e-4);
        }
    }

    #[test]
    fn a_saved_scenario_gives_the_same_estimate(scenario in scenarios()) {
        let first = estimate(&scenario);
        let second = estimate(&first["scenario"]);
        prop_assert_eq!(figures(&first), figures(&second));
        prop_assert_eq!(&first["scenario"], &second["scenario"]);
    }

    /// The sums over chunks are in closed form. Here they are made a chunk and a token at a time.
    #[test]
    fn chunked_prefill_is_the_sum_of_its_chunks(
        (length, chunk, window, kept) in (1..400u64, 1..450u64, 1..300u64, 0.0..1.0f64),
        dense: bool,
        stack in select(&["transformers", "vllm"][..]),
    ) {
        let (hidden, width, vocabulary) = (64, 96, 100);
        let config = model("gemma-2-9b", json!({
            "num_hidden_layers": 2, "hidden_size": hidden, "intermediate_size": width, "vocab_size": vocabulary,
            "num_attention_heads": 4, "num_key_value_heads": 4, "head_dim": 16, "sliding_window": window,
        }));
        let layers_from = |first: u64| -> u64 {
            let pairs = |start: u64, window: u64| {
                let end = length.min(start + chunk);
                let causal = (start..end).map(|token| window.min(token + 1)).sum();
                if dense { (end - start) * (start.min(window - 1) + end - start) } else { causal }
            };
            let starts = (first..length).step_by(chunk as usize);
            let attention: u64 = starts.map(|start| 4 * hidden * (pairs(start, window) + pairs(start, length))).sum();
            attention + 2 * (length - first) * 2 * hidden * (4 * hidden + 3 * width)
        };
        let kept = (kept * length as f64) as u64;
        let answer = estimate(&json!({
            "model": config, "mode": "prefill", "stack": stack, "sequence_length": length, "chunk_tokens": chunk,
            "attention_flops": if dense { "dense" } else { "causal" },
            "evicted_fraction": 1.0 - kept as f64 / length as f64,
        }));
        let heads = length.div_ceil(chunk) * 2 * hidden * vocabulary;
        prop_assert_eq!(figure(&answer, "flops/forward") as u64, layers_from(0) + heads);
        prop_assert_eq!(figure(&answer, "flops/recompute") as u64, layers_from(kept));
        prop_assert_eq!(figure(&answer, "memory/kv_cache_bytes") as u64, 4 * hidden * (length + length.min(window)));
    }

    #[test]
    fn eviction_never_helps_the_prompt_itself(scenario in scenarios().prop_filter("prefill", |s| s["mode"] == "prefill")) {
        let [kept, evicted] = [0.0, 0.5].map(|share| estimate(&with(&scenario, json!({"evicted_fraction": share}))));
        prop_assert_eq!(peak(&kept), peak(&evicted));
        prop_assert_eq!(&kept["longest_prompt_tokens"], &evicted["longest_prompt_tokens"]);
    }

    #[test]
    fn a_layout_that_does_not_divide_is_refused_with_the_nearest_that_does(
        preset in select(&MODELS[..]),
        key in select(&["tensor_parallel", "pipeline_parallel", "context_parallel", "expert_parallel"][..]),
        size in 2..40i64,
    ) {
        let scenario = json!({"model": preset, "sequence_length": 6000, "data_parallel": 8});
        let sized = |size: i64| try_estimate(&with(&scenario, json!({key: size})));
        if let Err(refusal) = sized(size) {
            let nearest = nearest_in(&refusal, key);
            prop_assert!(sized(nearest).is_ok());
            let distance = (nearest - size).abs();
            prop_assert!((size - distance + 1..size + distance).all(|closer| sized(closer).is_err()));
        }
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn the_longest_context_keeps_the_margin_and_the_next_does_not(scenario in scenarios(), is_native: bool) {
        let allocator = if is_native { "native" } else { "expandable" };
        let scenario = with(&scenario, json!({"minimise": "flops", "allocator": allocator}));
        let answer = plan(&scenario);
        let size = |key: &str| scenario[key].as_f64().unwrap_or(1.0);
        let splits_tokens = scenario["sequence_parallel"] == true && scenario["mode"] != "prefill";
        let step = size("context_parallel") * if splits_tokens { size("tensor_parallel") } else { 1.0 };
        for row in items(&answer["policies"]) {
            let at = |length: f64| {
                estimate(&with(&scenario, json!({"policy": row["policy"], "every_n_layers": 1, "sequence_length": length})))
            };
            let fits = |length: f64| at(length)["fit"] == "fits";
            let is_accepted = |length: &f64| !at(*length)["warnings"].to_string().contains("needs a sequence_length that");
            let longest = row["longest_context_tokens"].as_f64().unwrap_or(0.0);
            prop_assert!(longest == 0.0 || fits(longest), "{}", row["policy"]);
            // The native allocator's loss jumps about from length to length, so there a longer one may fit too.
            let is_replayed = scenario["mode"] != "prefill" && scenario["allocator"] == "native";
            let next = || (1..).map(|steps| longest + f64::from(steps) * step).find(is_accepted).unwrap();
            prop_assert!(longest == 0.0 || is_accepted(&longest), "{}", row["policy"]);
            prop_assert!(is_replayed || longest == LONGEST as f64 || !fits(next()), "{}", row["policy"]);
        }
        // In training, the plan is at least as cheap as each named policy that keeps the margin.
        for row in items(&answer["policies"]).iter().filter(|row| row["fit"] == "fits" && scenario["mode"] != "prefill") {
            prop_assert!(figure(&answer, "best/estimate/flop_tax") <= figure(row, "flop_tax") + 1e-9);
        }
    }
}

/// The size that ends the message of a refusal about `key`.
fn nearest_in(refusal: &Value, key: &str) -> i64 {
    let [issue] = items(&refusal["issues"]) else { panic!("not one issue: {refusal}") };
    assert_eq!((issue["code"].as_str(), issue["field"].as_str()), (Some("bad-layout"), Some(key)));
    let last_word = issue["message"].as_str().and_then(|message| message.trim_end_matches('.').rsplit(' ').next());
    last_word.and_then(|word| word.parse().ok()).expect("a size")
}

#[test]
fn the_nearest_layout_is_accepted_at_the_edges_too() {
    let uneven = model("deepseek-v2-lite", json!({"intermediate_size": 10946}));
    let rows = [
        ("virtual_stages", json!({"pipeline_parallel": 2, "virtual_stages": 5})),
        ("context_parallel", json!({"sequence_length": 100_003, "context_parallel": 65536})),
        ("sequence_length", json!({"sequence_length": 1001, "tensor_parallel": 4, "sequence_parallel": true})),
        ("sequence_length", json!({"model": "gpt2", "tensor_parallel": 3, "sequence_parallel": true})),
        ("tensor_parallel", json!({"model": uneven, "tensor_parallel": 4})),
    ];
    for (key, changes) in rows {
        let scenario = with(&json!({"model": "llama-3.1-8b", "sequence_length": LONGEST}), changes);
        let nearest = nearest_in(&try_estimate(&scenario).expect_err(key), key);
        estimate(&with(&scenario, json!({key: nearest})));
    }
}

fn sized_throughout(preset: &str, size: u64, layers: u64) -> Value {
    let mut config = model(preset, json!({}));
    for (key, value) in config.as_object_mut().expect("a config") {
        match key.as_str() {
            "num_hidden_layers" | "n_layer" => *value = layers.into(),
            "first_k_dense_replace" | "decoder_sparse_step" => {}
            _ if value.as_u64().is_some_and(|whole| whole > 0) && !key.contains("rotary") => *value = size.into(),
            _ => {}
        }
    }
    config
}

#[test]
fn every_figure_is_finite_at_the_limits() {
    let most = json!({"sequence_length": LONGEST, "micro_batch": 1 << 20, "utilisation": 0.001, "reserve_gib": 1e9});
    let least = json!({"sequence_length": 1, "reserve_gib": 0, "utilisation": 1});
    let gpu = |size: f64| json!({"vram_gib": size, "tflops": size, "bandwidth_gb_per_s": size});
    let settings = [
        json!({"policy": "full", "loss": "chunked", "loss_chunk_tokens": 1, "every_n_layers": 65536, "gpu": gpu(1e-6)}),
        json!({"policy": "keep-matmuls", "attention": "eager", "precision": "bf16-autocast", "gpu": gpu(1e9)}),
        json!({"lora_rank": 65536, "lora_dropout": 0.99, "loss": "fused", "loss_chunk_tokens": LONGEST}),
        json!({"stack": "megatron", "data_parallel": 65536, "zero_stage": 3, "gradient_accumulation": 1 << 20}),
        json!({"mode": "prefill", "chunk_tokens": 1, "attention": "sdpa", "evicted_fraction": 1, "gpu": gpu(1e9)}),
        json!({"mode": "prefill", "chunk_tokens": LONGEST, "logits": "all", "latency_budget_ms": 0.001}),
        json!({"mode": "prefill", "stack": "vllm", "gpu_memory_utilization": 0.01, "evicted_fraction": 1e-9}),
    ];
    for preset in MODELS {
        for model in [sized_throughout(preset, 1, 1), sized_throughout(preset, 1 << 24, 1024)] {
            for (extreme, setting) in [&most, &least].into_iter().flat_map(|e| settings.iter().map(move |s| (e, s))) {
                let scenario = with(&with(extreme, setting.clone()), json!({"model": model}));
                assert_sane(&estimate(&scenario), &scenario);
            }
        }
    }
}

#[test]
fn there_is_a_plan_or_an_answer_at_the_limits() {
    let deep = model("gemma-2-9b", json!({"num_hidden_layers": 1024}));
    let widest = sized_throughout("deepseek-v3", 1 << 24, 1024);
    let roomy = json!({"vram_gib": 4000});
    let rows = [
        (true, json!({"model": deep, "sequence_length": 4096, "precision": "bf16-autocast", "gpu": roomy})),
        (true, json!({"model": deep, "sequence_length": 1, "pipeline_parallel": 1024, "gradient_accumulation": 9})),
        (true, json!({"model": "gpt2", "sequence_length": LONGEST, "mode": "prefill", "gpu": {"vram_gib": 9000}})),
        (true, json!({"model": sized_throughout("gpt2", 1, 1), "sequence_length": LONGEST, "loss_chunk_tokens": 1})),
        (false, json!({"model": widest, "sequence_length": LONGEST, "micro_batch": 1 << 20})),
    ];
    for (fits, scenario) in rows {
        let answer = plan(&scenario);
        assert_eq!(answer["best"].is_object(), fits, "{scenario}");
        items(&answer["policies"]).iter().for_each(|row| assert_sane(row, &scenario));
    }
}

fn llama(changes: Value) -> Value {
    with(&json!({"model": "llama-3.1-8b", "sequence_length": 4096}), changes)
}

#[test]
fn what_a_real_run_might_reject_is_computed_with_a_warning() {
    let plain = estimate(&llama(json!({"sequence_length": 131_072})));
    assert_eq!((&plain["warnings"], &plain["notes"]), (&json!([]), &json!([])));
    let rows = [
        (json!({"sequence_length": 131_073}), "past the model's own limit of 131,072"),
        (json!({"precision": "fp32"}), "do not take fp32"),
        (json!({"gpu": "t4", "precision": "bf16"}), "has no bf16"),
        (json!({"gpu": "v100-32", "attention": "flash"}), "too old for FlashAttention 2"),
        (json!({"model": "gemma-2-9b", "attention": "sdpa"}), "refuses sdpa"),
        (json!({"model": "gpt-oss-20b", "attention": "sdpa"}), "refuses sdpa"),
        (json!({"attention": "eager", "policy": "keep-attention"}), "equals full"),
    ];
    for (changes, words) in rows {
        let answer = estimate(&llama(changes));
        assert!(says(&answer, "warnings", words) && items(&answer["warnings"]).len() == 1, "{}", answer["warnings"]);
    }
}

#[test]
fn keep_attention_equals_full_under_eager() {
    let [kept, full] = ["keep-attention", "full"].map(|p| estimate(&llama(json!({"attention": "eager", "policy": p}))));
    assert_eq!((&kept["memory"], &kept["flops"]), (&full["memory"], &full["flops"]));
}

#[test]
fn a_key_without_effect_has_none_and_gets_a_note() {
    let (prefill, mlp) = (json!({"mode": "prefill"}), json!({"policy": "mlp"}));
    let rows = [
        (&prefill, "policy", json!("full")),
        (&prefill, "lora_rank", json!(8)),
        (&prefill, "loss", json!("chunked")),
        (&prefill, "gpu_memory_utilization", json!(0.5)),
        (&mlp, "chunk_tokens", json!(512)),
        (&mlp, "evicted_fraction", json!(0.5)),
        (&mlp, "reentrant", json!(true)),
        (&mlp, "offload", json!(true)),
        (&mlp, "weight_dtype", json!("nf4")),
        (&mlp, "expert_parallel", json!(2)),
        (&mlp, "zero_stage", json!(3)),
        (&mlp, "lora_dropout", json!(0.1)),
        (&mlp, "lora_targets", json!("attention")),
    ];
    for (base, key, value) in rows {
        let scenario = llama(base.clone());
        let (without, answer) = (estimate(&scenario), estimate(&with(&scenario, json!({key: value}))));
        assert_eq!((&answer["memory"], &answer["flops"]), (&without["memory"], &without["flops"]), "{key}");
        assert!(says(&answer, "notes", key), "{key}: {}", answer["notes"]);
    }
}

#[test]
fn a_scenario_that_means_nothing_is_refused_by_name() {
    let rows = [
        (json!({"micro_bach": 2}), "micro_bach", "micro_batch"),
        (json!({"policy": "keep-atention"}), "policy", "keep-attention"),
        (json!({"policy": [{"policy": "full", "layers": 33}]}), "policy", "32"),
        (json!({"stack": "vllm"}), "stack", "megatron"),
        (json!({"stack": "megatron", "mode": "prefill"}), "stack", "vllm"),
        (json!({"sequence_length": LONGEST + 1}), "sequence_length", "134,217,728"),
    ];
    for (changes, field, nearest) in rows {
        let issue = &try_estimate(&llama(changes)).expect_err(field)["issues"][0];
        assert!(issue["field"] == field && issue["message"].to_string().contains(nearest), "{issue}");
    }
}

#[test]
fn what_pytorch_refuses_on_experts_is_warned_of() {
    let warnings = |keys: &str| {
        let answer = recompute_tax::estimate(format!(r#"{{"sequence_length": 1024, {keys}}}"#).as_bytes());
        serde_json::to_value(answer).unwrap()["warnings"].to_string()
    };
    let lora = r#""model": "mixtral-8x7b", "lora_rank": 8"#;
    assert!(warnings(&format!(r#"{lora}, "lora_dropout": 0.1"#)).contains("PEFT refuses lora_dropout"));
    assert!(warnings(&format!(r#"{lora}, "policy": "keep-matmuls""#)).contains("refuses keep-matmuls"));
    assert!(warnings(r#""model": "gpt-oss-20b", "policy": "keep-matmuls""#).contains("refuses keep-matmuls"));
    assert_eq!(warnings(&format!(r#"{lora}, "policy": "keep-matmuls", "lora_targets": "attention""#)), "[]");
}

#[test]
fn vllm_keeps_no_fp32_copy_under_any_16_bit_precision() {
    let served =
        |precision: &str| estimate(&llama(json!({"mode": "prefill", "stack": "vllm", "precision": precision})));
    for (given, plain) in [("bf16-autocast", "bf16"), ("bf16-master", "bf16"), ("fp16-autocast", "fp16")] {
        assert_eq!(
            (&served(given)["memory"], &served(given)["scenario"]),
            (&served(plain)["memory"], &served(plain)["scenario"])
        );
        assert!(says(&served(given), "notes", given));
    }
}
