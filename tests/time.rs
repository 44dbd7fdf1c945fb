//! Times against measurements, and what each part of the time model must do.

#[path = "support/reference.rs"]
mod reference;
#[path = "support/scenarios.rs"]
mod scenarios;
#[path = "support/times.rs"]
mod times;

use scenarios::{assert_near, estimate, figure, items, plan, with};
use serde_json::{Value, json};
use times::{Timed, median_error, on_h100, ranked_pairs, timed};

fn misses(runs: &[Timed], percent: f64) -> Vec<String> {
    let missed = runs.iter().filter(|run| run.error().abs() > percent);
    missed.map(|run| format!("{}: {:+.0} %", run.case.label(), run.error())).collect()
}

#[test]
fn published_steps_on_a100s_are_within_15_percent() {
    let runs = timed("published-times");
    assert_eq!((runs.len(), misses(&runs, 15.0)), (21, vec![]));
}

#[test]
fn long_steps_on_an_h100_are_within_10_percent_at_the_median() {
    let (long, _) = on_h100();
    assert!(long.len() >= 50 && median_error(&long) <= 10.0, "{} runs, {} %", long.len(), median_error(&long));
}

#[test]
fn policies_whose_measured_times_differ_are_ranked_rightly() {
    let runs = timed("h100");
    let pairs = ranked_pairs(&runs);
    assert!(pairs.len() >= 80, "{}", pairs.len());
    for (fast, slow) in pairs {
        assert!(fast.estimated_ms < slow.estimated_ms, "{} against {}", fast.case.label(), slow.case.label());
    }
}

/// The estimate's own words on its errors name these.
#[test]
fn the_known_misses_are_as_large_as_we_say() {
    let known = [
        "torchtitan, Llama 3.1 8B, 2 × 8k, FSDP on 8 H100s of 96 GB: -26 %",
        "torchtitan, Llama 3.1 8B, 2 × 8k, FSDP on 128 H100s of 96 GB: -29 %",
        "torchtitan, Qwen3-32B, 16 × 4k, FSDP 4 × TP 8 on H100s of 96 GB: -35 %",
        "torchtitan, Qwen3-32B, 32 × 4k, FSDP 4 × TP 8 on H100s of 96 GB: -35 %",
        "torchtitan, Qwen3-32B, 32 × 4k, FSDP 8 × TP 8 on H100s of 96 GB: -35 %",
        "SGLang, first token of Llama 3.1 70B in AWQ, 16k on an RTX A6000: +63 %",
    ];
    assert_eq!(misses(&timed("reported-times"), 15.0), known);
    assert_eq!([misses(&on_h100().1, 40.0), misses(&timed("h200"), 40.0)].concat(), [""; 0]);
}

/// A run's length is its prompt and half of the tokens that it generated.
#[test]
fn decoding_speeds_are_as_far_off_as_we_say() {
    let runs = reference::cases("published-decoding");
    let range = |gpu: &str| {
        let error = |run: &reference::Case| {
            100.0
                * (figure(&run.estimate, "speed/decoded_tokens_per_second")
                    / run.reference("tokens_per_second").unwrap()
                    - 1.0)
        };
        let errors: Vec<i32> =
            runs.iter().filter(|run| run.line["scenario"]["gpu"] == gpu).map(|run| error(run).round() as i32).collect();
        (errors.len(), *errors.iter().min().unwrap(), *errors.iter().max().unwrap())
    };
    assert_eq!([range("a100-80"), range("h20")], [(20, -2, 25), (8, -25, 82)]);
}

fn llama(keys: Value) -> Value {
    with(&json!({"model": "llama-3.1-8b", "sequence_length": 8192}), keys)
}

fn step_ms(keys: Value) -> f64 {
    figure(&estimate(&llama(keys)), "rough_time/step_ms")
}

fn part_ms(keys: Value, part: &str) -> f64 {
    figure(&estimate(&llama(keys))["speed"]["parts_ms"], part)
}

fn first_token_ms(scenario: &Value) -> f64 {
    figure(&estimate(scenario), "rough_time/first_token_ms")
}

#[test]
fn the_parts_add_up_and_speed_and_cost_follow_from_the_step() {
    let keys = json!({"data_parallel": 4, "tensor_parallel": 2, "gradient_accumulation": 3, "price_per_gpu_hour": 2.5});
    let (plain, full) = (estimate(&llama(keys.clone())), estimate(&llama(with(&keys, json!({"policy": "full"})))));
    // The step has four digits.
    let seconds = |answer: &Value| figure(answer, "rough_time/step_ms") / 1e3;
    let parts: f64 = full["speed"]["parts_ms"].as_object().unwrap().values().flat_map(Value::as_f64).sum();
    assert_near(parts / 1e3, seconds(&full), 0.05);
    let rate = 4.0 * 3.0 * 8192.0 / seconds(&full);
    assert_near(figure(&full, "speed/tokens_per_second"), rate, 0.05);
    assert_near(figure(&full, "speed/cost_per_billion_tokens"), 1e9 / rate / 3600.0 * 8.0 * 2.5, 0.05);
    assert_near(figure(&full, "speed/time_tax_percent"), 100.0 * (seconds(&full) / seconds(&plain) - 1.0), 0.3);
    assert!(estimate(&llama(json!({})))["speed"]["cost_per_billion_tokens"].is_null());

    // Recomputed FLOPs are no use of the GPU. Eager attention has none among its backward FLOPs.
    let alone = estimate(&llama(json!({"policy": "full", "attention": "eager"})));
    let useful = figure(&alone, "flops/forward") + figure(&alone, "flops/backward");
    assert_near(figure(&alone, "speed/mfu_percent"), 100.0 * useful / seconds(&alone) / 989e12, 0.1);
}

#[test]
fn a_gpu_without_rates_has_no_time() {
    let answer = estimate(&llama(json!({"gpu": {"vram_gib": 80}})));
    assert!(answer["speed"].is_null() && answer["rough_time"]["step_ms"].is_null());
}

#[test]
fn utilisation_sets_the_rate_of_every_product() {
    let keys = json!({"utilisation": 0.25, "memory_gb_per_s": 1e9, "launch_us": 0, "optimizer": "none"});
    let answer = estimate(&llama(keys));
    let flops = figure(&answer, "flops/forward") + figure(&answer, "flops/backward");
    // The fused kernel also computes its scores again, which the count leaves out.
    assert_near(figure(&answer, "rough_time/step_ms"), 1e3 * flops / (0.25 * 989e12), 3.0);
}

#[test]
fn tensor_parallel_pays_for_its_all_reduces_and_a_replay_pays_again() {
    let keys = json!({"tensor_parallel": 4, "stack": "megatron", "sequence_parallel": false, "link_gb_per_s": 100, "hop_us": 0});
    let all_reduce_ms = 1e3 * 2.0 * (3.0 / 4.0) * 8192.0 * 4096.0 * 2.0 / 100e9;
    let (plain, full) =
        (part_ms(keys.clone(), "tensor_parallel"), part_ms(with(&keys, json!({"policy": "full"})), "tensor_parallel"));
    // A layer has two in its forward pass. Those of the backward pass partly overlap.
    assert!((2.0..=4.1).contains(&(plain / all_reduce_ms / 32.0)), "{plain}");
    assert_near(full - plain, 32.0 * 2.0 * all_reduce_ms, 0.1);
}

#[test]
fn the_network_is_slower_than_a_node() {
    for (keys, part) in [
        (json!({"tensor_parallel": 8}), "tensor_parallel"),
        (json!({"context_parallel": 8}), "context_parallel"),
        (json!({"data_parallel": 8, "zero_stage": 3}), "data_parallel"),
        (
            json!({"model": "qwen3-30b-a3b", "stack": "megatron", "data_parallel": 8, "expert_parallel": 8}),
            "expert_parallel",
        ),
    ] {
        let apart = part_ms(with(&keys, json!({"gpus_per_node": 1})), part);
        assert!(apart > 1.5 * part_ms(keys, part) && apart > 0.0, "{part}");
    }
}

#[test]
fn context_parallel_64_is_slower_than_fsdp_on_a_short_sequence() {
    let rate = |keys| figure(&estimate(&llama(with(&keys, json!({"zero_stage": 3})))), "speed/tokens_per_second");
    assert!(rate(json!({"context_parallel": 64})) < 0.25 * rate(json!({"data_parallel": 64})));
}

#[test]
fn a_pipelines_bubble_shrinks_with_micro_batches_and_virtual_stages() {
    // With a small vocabulary and free links, the stages are alike and the bubble is (p - 1) / (v m) of their work.
    let model = scenarios::model("llama-3.1-8b", json!({"vocab_size": 128}));
    for (batches, chunks) in [(4.0, 1.0), (16.0, 1.0), (16.0, 4.0)] {
        let keys = json!({
            "model": model, "stack": "megatron", "pipeline_parallel": 4, "gradient_accumulation": batches,
            "virtual_stages": chunks, "link_gb_per_s": 1e9, "hop_us": 0, "optimizer": "none",
        });
        let bubble = part_ms(keys.clone(), "pipeline");
        assert_near(bubble / (step_ms(keys) - bubble), 3.0 / (batches * chunks), 1.0);
    }
}

#[test]
fn a_larger_micro_batch_hides_the_host() {
    let per_sequence = |size: f64| step_ms(json!({"sequence_length": 128, "micro_batch": size})) / size;
    assert!(per_sequence(32.0) < 0.25 * per_sequence(1.0));
}

#[test]
fn offloading_dequantising_and_the_optimizer_take_time() {
    let offloaded = estimate(&llama(json!({"policy": "full", "offload": true, "host_gb_per_s": 10})));
    let there_and_back = 2.0 * figure(&offloaded, "memory/offloaded_bytes") / 10e9;
    assert_near(figure(&offloaded, "speed/parts_ms/offloading"), 1e3 * there_and_back, 0.1);
    assert!(part_ms(json!({"lora_rank": 8, "weight_dtype": "nf4"}), "dequantising") > 0.0);
    assert_eq!(part_ms(json!({"lora_rank": 8}), "dequantising"), 0.0);
    // Fused AdamW in bf16 reads a weight, its gradient and two moments, and writes all but the gradient.
    assert_near(part_ms(json!({"memory_gb_per_s": 1000}), "optimizer"), 1e3 * 14.0 * 8_030_261_248.0 / 1000e9, 0.1);
}

fn served(keys: Value) -> Value {
    let scenario = json!({"model": "llama-3.1-70b", "sequence_length": "8k", "mode": "prefill", "stack": "vllm"});
    with(&scenario, keys)
}

#[test]
fn fp8_brings_the_first_token_sooner_only_where_the_gpu_multiplies_in_it() {
    let gain = |gpu: &str| {
        let keys = json!({"gpu": gpu, "tensor_parallel": 4});
        first_token_ms(&served(keys.clone())) / first_token_ms(&served(with(&keys, json!({"weight_dtype": "fp8"}))))
    };
    assert!(gain("h100-sxm") > 1.15 && gain("a100-80") < 1.01, "{} and {}", gain("h100-sxm"), gain("a100-80"));
}

#[test]
fn a_plan_meets_the_latency_budget_or_names_the_fewest_gpus_that_do() {
    let scenario = served(json!({"sequence_length": "128k", "tensor_parallel": 4, "latency_budget_ms": 10_000}));
    let (late, answer) = (estimate(&scenario), plan(&scenario));
    assert!(late["fits"] == true && late["speed"]["within_latency_budget"] == false);
    assert!(answer["best"].is_null() && !items(&answer["suggestions"]).is_empty());
    for suggestion in items(&answer["suggestions"]) {
        let best = &plan(&with(&scenario, suggestion["changes"].clone()))["best"];
        assert!(figure(best, "estimate/rough_time/first_token_ms") <= 10_000.0, "{suggestion}");
    }
    let fewest = figure(&answer, "fewest_gpus") as u32;
    let is_met = |gpus: u32| {
        let free = with(&scenario, json!({"tensor_parallel": null, "gpus": gpus})).to_string();
        recompute_tax::plan(free.as_bytes()).exit_code() == 0
    };
    assert_eq!((1..=fewest).find(|&gpus| is_met(gpus)), Some(fewest));
}

#[test]
fn fewer_prompts_meet_the_budget_than_the_cache_holds() {
    let scenario = served(json!({"tensor_parallel": 4, "latency_budget_ms": 3000}));
    let answer = estimate(&scenario);
    let in_time = figure(&answer, "prompts_within_latency_budget");
    assert!(in_time >= 2.0 && in_time < figure(&answer, "prompts_at_once"));
    let wait = |prompts: f64| first_token_ms(&with(&scenario, json!({"micro_batch": prompts})));
    assert!(wait(in_time) <= 3000.0 && wait(in_time + 1.0) > 3000.0);
}
