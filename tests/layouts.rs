//! The layout search against exhaustive search, the fewest GPUs, and the same run on other GPUs.

#[path = "support/records.rs"]
mod records;
#[path = "support/scenarios.rs"]
mod scenarios;

use records::{parsed, run};
use scenarios::{GIB, assert_near, estimate, figure, items, model, peak, plan, says, with};
use serde_json::{Value, json};

const LAYERS: u32 = 4;
const LENGTH: u32 = 4096;

fn small(preset: &str, changes: Value) -> Value {
    let sizes = json!({
        "num_hidden_layers": LAYERS, "hidden_size": 2048, "intermediate_size": 8192, "num_attention_heads": 16,
        "num_key_value_heads": 4, "head_dim": 128, "vocab_size": 8192,
    });
    model(preset, with(&sizes, changes))
}

fn divisors(number: u32) -> Vec<u32> {
    (1..=number).filter(|size| number.is_multiple_of(*size)).collect()
}

/// Every combination of sizes on so many GPUs, for a step of so many sequences, whether or not it can run.
fn every_layout(gpus: u32, sequences: u32, has_experts: bool) -> Vec<Value> {
    type Sizes<'a> = &'a dyn Fn(&dyn Fn(&str) -> u32) -> Vec<Value>;
    let numbers = |sizes: Vec<u32>| sizes.into_iter().map(Value::from).collect::<Vec<_>>();
    let keys: [(&str, Sizes); 10] = [
        ("tensor_parallel", &|_| numbers(divisors(gpus))),
        ("context_parallel", &|size| numbers(divisors(gpus / size("tensor_parallel")))),
        ("pipeline_parallel", &|size| numbers(divisors(gpus / size("tensor_parallel") / size("context_parallel")))),
        ("data_parallel", &|size| {
            numbers(vec![gpus / size("tensor_parallel") / size("context_parallel") / size("pipeline_parallel")])
        }),
        ("expert_parallel", &|size| {
            numbers(divisors(if has_experts { size("data_parallel") * size("context_parallel") } else { 1 }))
        }),
        ("virtual_stages", &|size| numbers(divisors(if size("pipeline_parallel") > 1 { LAYERS } else { 1 }))),
        ("zero_stage", &|size| {
            numbers(
                (0..=3).filter(|&stage| stage == 0 || size("data_parallel") * size("context_parallel") > 1).collect(),
            )
        }),
        ("micro_batch", &|size| numbers(divisors(sequences / size("data_parallel")))),
        ("gradient_accumulation", &|size| numbers(vec![sequences / size("data_parallel") / size("micro_batch")])),
        ("sequence_parallel", &|size| {
            [false, true][..1 + usize::from(size("tensor_parallel") > 1)].iter().map(|&on| on.into()).collect()
        }),
    ];
    keys.into_iter().fold(vec![json!({})], |layouts, (key, sizes)| {
        let extended = |layout: &Value| {
            let sizes = sizes(&|known| figure(layout, known) as u32);
            sizes.into_iter().map(|size| with(layout, json!({key: size}))).collect::<Vec<_>>()
        };
        layouts.iter().flat_map(extended).collect()
    })
}

/// Whether the trainer's text for this run starts it as it is.
fn runs(scenario: &Value) -> bool {
    let scenario = with(scenario, json!({"policy": "full"})).to_string();
    let settings = run(&["settings", "-", "--json"], &scenario);
    settings.code == 0
        && items(&parsed(&settings.stdout)["missing"]).is_empty()
        && items(&records::estimate(&scenario)["warnings"]).is_empty()
}

/// On GPUs of several sizes, the search's ranking must be that of planning every layout.
fn assert_exhaustive(keys: Value, gpus: u32, sequences: u32) {
    let scenario = with(&json!({"model": small("llama-3.1-8b", json!({})), "sequence_length": LENGTH}), keys);
    let layouts = every_layout(gpus, sequences, scenario["model"].get("num_experts").is_some());
    let layouts: Vec<Value> = layouts.into_iter().filter(|layout| runs(&with(&scenario, layout.clone()))).collect();
    assert!(layouts.len() >= 10, "only {} layouts", layouts.len());
    let mut winners = Vec::new();
    for gib in [80.0, 5.0, 3.5, 2.5] {
        let gpu = json!({"vram_gib": gib, "tflops": 989, "bandwidth_gb_per_s": 3350});
        let scenario = with(&scenario, json!({"gpu": gpu, "reserve_gib": 0, "margin_percent": 0}));
        let timed = |layout: &Value| {
            let best = &plan(&with(&scenario, layout.clone()))["best"];
            // A ranking shows each split once, in its best form.
            let form = json!({"micro_batch": null, "gradient_accumulation": null, "virtual_stages": null, "sequence_parallel": null});
            Some((best["estimate"]["rough_time"]["step_ms"].as_f64()?, with(layout, form)))
        };
        let mut all: Vec<(f64, Value)> = layouts.iter().filter_map(timed).collect();
        all.sort_by(|one, other| one.0.total_cmp(&other.0));
        let is_first =
            |(index, (_, split)): &(usize, &(f64, Value))| all[..*index].iter().all(|(_, other)| other != split);
        let expected: Vec<f64> = all.iter().enumerate().filter(is_first).map(|(_, (time, _))| *time).take(5).collect();

        let searched = with(&scenario, json!({"gpus": gpus, "global_batch_tokens": sequences * LENGTH}));
        let answer = plan(&searched);
        let time = |answer: &Value| figure(answer, "rough_time/step_ms");
        let found: Vec<f64> = items(&answer["layouts"]).iter().map(|row| time(&row["estimate"])).collect();
        assert_eq!(found, expected, "in {gib} GiB");
        for row in items(&answer["layouts"]) {
            let applied = estimate(&with(&searched, row["changes"].clone()));
            assert!(time(&applied) == time(&row["estimate"]) && peak(&applied) <= gib * GIB, "{row}");
        }
        winners.extend(found.first().copied());
    }
    winners.dedup();
    assert!(winners.len() >= 2, "memory never changes the winner, which tests little");
}

#[test]
fn the_search_is_exhaustive_for_hand_written_code() {
    assert_exhaustive(json!({}), 4, 8);
}

#[test]
fn the_search_is_exhaustive_for_megatron_across_nodes() {
    assert_exhaustive(json!({"trainer": "megatron", "gpus_per_node": 2}), 4, 16);
}

#[test]
fn the_search_is_exhaustive_with_experts() {
    let model =
        small("qwen3-30b-a3b", json!({"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 1024}));
    assert_exhaustive(json!({"trainer": "megatron", "model": model}), 4, 8);
}

#[test]
fn the_search_is_exhaustive_for_torchtitan_and_axolotl() {
    assert_exhaustive(json!({"trainer": "torchtitan"}), 4, 8);
    assert_exhaustive(json!({"trainer": "axolotl", "network_gb_per_s": 5, "gpus_per_node": 2}), 4, 16);
}

#[test]
fn a_size_that_is_given_stays_and_every_layout_has_the_gpus_and_the_batch() {
    let scenario = json!({
        "model": "llama-3.1-70b", "sequence_length": "8k", "trainer": "megatron", "gpus": 64,
        "global_batch_tokens": "4M", "tensor_parallel": 8, "minimise": "time",
    });
    let answer = plan(&scenario);
    let layouts = items(&answer["layouts"]);
    assert!(layouts.len() == 5 && layouts[0]["loses_to"].is_null() && layouts[1]["loses_to"].is_string());
    assert_eq!(answer["best"]["estimate"], layouts[0]["estimate"]);
    for row in layouts {
        let run = estimate(&with(&scenario, row["changes"].clone()));
        let product = |keys: [&str; 3]| keys.iter().map(|key| figure(&run["scenario"], key)).product::<f64>();
        assert_eq!(run["scenario"]["tensor_parallel"], 8);
        assert_eq!(product(["data_parallel", "context_parallel", "pipeline_parallel"]), 8.0);
        assert_eq!(product(["data_parallel", "micro_batch", "gradient_accumulation"]), 512.0);
    }
}

#[test]
fn a_number_of_gpus_that_no_layout_takes_is_refused_with_the_cause() {
    let scenario = json!({"model": "llama-3.1-8b", "sequence_length": "8k", "gpus": 7, "global_batch_tokens": "64k"});
    let refused = run(&["plan", "-"], scenario.to_string());
    assert!(refused.code == 2 && refused.stderr.contains("7 GPUs with global_batch_tokens"), "{}", refused.stderr);
    assert!(refused.stderr.contains("8 sequences"), "{}", refused.stderr);
}

#[test]
fn the_fewest_gpus_are_the_fewest() {
    for scenario in [
        json!({"model": "qwen3-32b", "sequence_length": "32k"}),
        json!({"model": "llama-3.1-8b", "sequence_length": "256k", "trainer": "megatron"}),
        json!({"model": "llama-3.1-70b", "sequence_length": "64k", "mode": "prefill", "stack": "vllm", "gpu": "l40s"}),
    ] {
        let fewest = figure(&plan(&scenario), "fewest_gpus") as u32;
        let fits = |gpus: u32| {
            recompute_tax::plan(with(&scenario, json!({"gpus": gpus})).to_string().as_bytes()).exit_code() == 0
        };
        assert_eq!((1..=fewest).find(|&gpus| fits(gpus)), Some(fewest), "{scenario}");
    }
}

#[test]
fn deepseek_v3_gets_a_suggestion_that_fits() {
    let scenario = json!({"model": "deepseek-v3", "sequence_length": "4k"});
    let answer = plan(&scenario);
    let gpus = figure(&answer, "fewest_gpus");
    // Its weights, gradients and AdamW's moments take 8 bytes a parameter.
    assert!((671e9 * 8.0 / (79.18 * GIB)..128.0).contains(&gpus), "{gpus}");
    assert_eq!(plan(&with(&scenario, answer["suggestions"][0]["changes"].clone()))["best"]["estimate"]["fits"], true);
}

#[test]
fn each_gpu_types_row_is_the_estimate_of_its_changes() {
    let scenario = json!({"model": "llama-3.1-8b", "sequence_length": "8k", "lora_rank": 16, "policy": "mlp", "price_per_gpu_hour": 3});
    let answer = parsed(&run(&["compare-gpus", "-", "--json"], scenario.to_string()).stdout);
    let own_cost = figure(&plan(&scenario), "best/estimate/speed/cost_per_billion_tokens");
    let (running, others): (Vec<_>, Vec<_>) = items(&answer["gpus"]).iter().partition(|row| row["runs"] == true);
    assert!(running.is_sorted_by_key(|row| figure(row, "estimate/rough_time/step_ms")));
    assert!(running.iter().any(|row| row["changes"].get("policy").is_some()));
    assert!(others.iter().any(|row| row["gpu"] == "t4"));
    let in_bf16 = with(&scenario, json!({"precision": "bf16"})).to_string();
    let refusing = parsed(&run(&["compare-gpus", "-", "--json"], in_bf16).stdout);
    assert!(items(&refusing["gpus"]).iter().any(|row| row["gpu"] == "t4" && row["refusal"].is_string()));
    for row in running {
        let priced = with(&row["changes"], json!({"price_per_gpu_hour": row["equal_cost_price"]}));
        let there = estimate(&with(&scenario, priced));
        assert!(there["fits"] == true && there["rough_time"] == row["estimate"]["rough_time"], "{row}");
        assert_near(figure(&there, "speed/cost_per_billion_tokens"), own_cost, 0.01);
    }
}

#[test]
fn gpu_types_are_compared_in_the_best_layout_and_ones_own_has_its_own_price() {
    let scenario = json!({"model": "qwen3-32b", "sequence_length": "8k", "gpus": 16, "price_per_gpu_hour": ".5"});
    let answer = parsed(&run(&["compare-gpus", "-", "--json"], scenario.to_string()).stdout);
    let price =
        |gpu: &str| figure(items(&answer["gpus"]).iter().find(|row| row["gpu"] == gpu).unwrap(), "equal_cost_price");
    assert_near(price("h100-sxm"), 0.5, 1e-9);
    assert!(price("h200") >= 0.5);
}

#[test]
fn layouts_that_fit_are_ranked_even_if_all_are_late() {
    let scenario = json!({"model": "llama-3.1-70b", "trainer": "vllm", "sequence_length": "128k", "gpus": 8});
    let (free, late) = (plan(&scenario), plan(&with(&scenario, json!({"latency_budget_ms": 5000}))));
    assert!(late["best"].is_null() && late["layouts"][0]["label"] == free["layouts"][0]["label"]);
    assert_eq!(late["layouts"][0]["estimate"]["speed"]["within_latency_budget"], false);
}

#[test]
fn where_communication_hides_recomputation_the_fastest_plan_has_none() {
    let scenario = json!({
        "model": "qwen3-30b-a3b", "sequence_length": "4k", "trainer": "transformers", "data_parallel": 64,
        "zero_stage": 3, "minimise": "time",
    });
    assert!(says(&estimate(&with(&scenario, json!({"policy": "core-attention"}))), "advice", "takes no time here"));
    assert_eq!(plan(&scenario)["best"]["estimate"]["flop_tax"], 0);
    assert!(!run(&["plan", "-"], scenario.to_string()).stdout.contains("0.0000"));
}
