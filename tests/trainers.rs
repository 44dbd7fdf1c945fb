//! The run that a trainer launches: its defaults, its levers, what it refuses, and the planner within it.

#[path = "support/scenarios.rs"]
mod scenarios;

use scenarios::{assert_near, estimate, figure, items, peak, plan, says, try_estimate, with};
use serde_json::{Value, json};

const GIB: f64 = (1 << 30) as f64;
const TRAINERS: [&str; 6] = ["transformers", "trl", "axolotl", "llama-factory", "torchtitan", "megatron"];

fn run(model: &str, length: u32, keys: Value) -> Value {
    with(&json!({"model": model, "sequence_length": length}), keys)
}

fn llama(keys: Value) -> Value {
    run("llama-3.1-8b", 8192, keys)
}

fn gib(scenario: &Value) -> f64 {
    peak(&estimate(scenario)) / GIB
}

#[test]
fn absent_keys_take_the_trainers_defaults_and_the_notes_say_so() {
    let fsdp = json!({"data_parallel": 8, "zero_stage": 3});
    for (trainer, keys, defaults) in [
        ("transformers", fsdp.clone(), json!({"precision": "bf16-master", "attention": "sdpa"})),
        ("trl", json!({}), json!({"precision": "bf16-autocast", "policy": "full", "loss": "chunked"})),
        ("llama-factory", json!({}), json!({"precision": "bf16-autocast", "policy": "full", "reentrant": true})),
        ("axolotl", json!({"lora_rank": 8, "weight_dtype": "nf4"}), json!({"double_quant": true})),
        (
            "torchtitan",
            json!({"tensor_parallel": 2}),
            json!({"sequence_parallel": true, "policy": "keep-alternate-matmuls"}),
        ),
        ("megatron", json!({}), json!({"precision": "bf16-master"})),
    ] {
        let answer = estimate(&llama(with(&keys, json!({"trainer": trainer}))));
        assert_eq!(estimate(&answer["scenario"])["notes"], answer["notes"], "{trainer}, spelt out");
        for (key, value) in defaults.as_object().unwrap() {
            assert_eq!(&answer["scenario"][key], value, "{trainer}");
            assert!(
                says(&answer, "notes", &format!("{key} {}", value.to_string().trim_matches('"'))),
                "{trainer} {key}"
            );
        }
    }
    let titan = plan(&llama(json!({"trainer": "torchtitan"})));
    assert_eq!(
        (items(&titan["policies"]).len(), &titan["trainer_policies"][0]["policy"]),
        (7, &json!("keep-alternate-matmuls"))
    );
    let given = estimate(&llama(json!({"trainer": "trl", "precision": "bf16", "policy": "none"})));
    assert_eq!([&given["scenario"]["precision"], &given["scenario"]["policy"]], ["bf16", "none"]);
    assert_eq!(estimate(&llama(json!({"trainer": "vllm"})))["scenario"]["mode"], "prefill");
    assert!(try_estimate(&llama(json!({"trainer": "trl", "mode": "prefill"}))).is_err());
}

#[test]
fn deepspeed_and_megatron_have_their_master_weights() {
    // 2 bytes a parameter whole; and in shards 12 of state, 2 of gradient and 4 of its fp32 copy.
    let zero2 = run("llama-3.1-8b", 2048, json!({"data_parallel": 4, "zero_stage": 2, "policy": "full"}));
    assert_near(peak(&estimate(&zero2)), 8_030_261_248.0 * (2.0 + 18.0 / 4.0), 0.01);
    assert_near(gib(&llama(json!({"stack": "megatron", "policy": "full"}))), 142.6, 1.0);
}

#[test]
fn fsdp_holds_whole_gradients_unless_it_syncs_each_batch_and_the_plan_turns_that_on() {
    let keys = json!({"trainer": "axolotl", "data_parallel": 16, "zero_stage": 3, "gradient_accumulation": 4});
    let scenario = run("llama-3.1-70b", 8192, with(&keys, json!({"policy": "full"})));
    assert_near(gib(&scenario), 184.0, 1.0);
    assert_near(gib(&with(&scenario, json!({"sync_each_batch": true}))), 60.6, 1.0);
    assert_eq!(plan(&scenario)["best"]["scenario"]["sync_each_batch"], true);
}

#[test]
fn bitsandbytes_leaves_experts_as_they_are() {
    let qlora =
        run("qwen3-30b-a3b", 1024, json!({"lora_rank": 16, "lora_targets": "attention", "weight_dtype": "nf4"}));
    let weights = |keys| figure(&estimate(&with(&qlora, keys)), "memory/peak_parts/weights") / GIB;
    assert_near(weights(json!({})), 55.7, 0.5);
    assert_near(weights(json!({"trainer": "axolotl", "quantise_experts": true, "double_quant": false})), 16.9, 0.5);
}

#[test]
fn offloaded_state_moves_to_the_host() {
    let (parameters, host) = (8_030_261_248.0, |answer: &Value| figure(answer, "memory/host_bytes"));
    let deepspeed = estimate(&llama(json!({"optimizer_offload": true, "policy": "full"})));
    assert_eq!((host(&deepspeed), figure(&deepspeed, "memory/peak_parts/optimizer")), (16.0 * parameters, 0.0));
    let fsdp = estimate(&llama(json!({"parameter_offload": true, "data_parallel": 2, "policy": "full"})));
    assert_eq!((host(&fsdp), figure(&fsdp, "memory/peak_parts/weights")), (8.0 * parameters / 2.0, 0.0));
    assert_near(host(&estimate(&llama(json!({"optimizer": "paged-adamw"})))), 8.0 * parameters, 0.01);
}

/// Each is a run that its authors published, in GiB. A figure that includes reserved memory is above the live tensors.
#[test]
fn published_runs() {
    // fms-acceleration's benchmarks: all of Mistral-7B under FSDP with bf16=True, and that release's AdamW.
    let keys = json!({"trainer": "transformers", "attention": "flash", "optimizer": "adamw-foreach", "policy": "full"});
    let fsdp = with(&keys, json!({"micro_batch": 4, "data_parallel": 2, "zero_stage": 3}));
    assert_near(gib(&run("mistral-7b-v0.1", 4096, fsdp)), 67.5, 1.0);

    // pytorch/torchtitan pull 1690: 43.5 reserved, which is the tensors with the allocator's loss and its idle cache.
    let titan =
        json!({"trainer": "torchtitan", "micro_batch": 16, "data_parallel": 4, "tensor_parallel": 8, "policy": "full"});
    let titan = estimate(&run("qwen3-32b", 4096, titan));
    assert_near((peak(&titan) + figure(&titan, "memory/allocator_bytes")) / GIB, 43.5, 15.0);

    // Axolotl's example for gpt-oss ran on GPUs of 24. Its 21 are reserved memory, which is only an upper bound, since
    // the cache grows until the GPU is full. Its loss, cut cross-entropy, is fused too.
    let keys = json!({
        "trainer": "axolotl", "attention": "flash", "loss": "fused", "policy": "full", "data_parallel": 2,
        "parameter_offload": true, "gpu": "rtx-3090",
    });
    let offloaded = estimate(&run("gpt-oss-20b", 4096, keys));
    assert!(offloaded["fit"] == "fits" && peak(&offloaded) <= 21.0 * GIB);

    // torchtune's README: 8-bit AdamW takes the peak from 21.8 to 17.6. It also steps during the backward pass, which
    // we do not describe, so only the 25.4 of plain AdamW is ours to lower, by about two bytes a parameter.
    let tune = |optimizer| {
        gib(&run(
            "llama-3.2-3b",
            4096,
            json!({"micro_batch": 2, "policy": "full", "loss": "chunked", "optimizer": optimizer}),
        ))
    };
    assert_near(tune("adamw") - tune("adamw-8bit"), 3_212_749_824.0 * (4.0 - 2.0 * 1.015625) / GIB, 0.1);

    // huggingface/trl pulls 6845 and 6846: 60.8 with offloaded state. Its MLP's tiles have no checkpoint each, so going
    // back they keep what a whole MLP does.
    let keys = json!({"trainer": "trl", "context_parallel": 8, "parameter_offload": true, "offload": true});
    assert_near(gib(&run("qwen3-32b", 1 << 20, keys)), 60.8, 10.0);

    // huggingface/trl/issues/3168, before TRL's loss went without full logits: out of memory.
    let dpo = json!({"objective": "dpo", "micro_batch": 8, "precision": "fp32", "attention": "sdpa", "gpu": "a100-80"});
    assert_eq!(estimate(&run("qwen2.5-0.5b", 1024, dpo))["fits"], false);
}

#[test]
fn what_a_trainer_refuses_is_a_warning() {
    for (keys, words) in [
        (
            json!({"trainer": "torchtitan", "zero_stage": 0, "data_parallel": 2, "tensor_parallel": 2}),
            "without FSDP beside",
        ),
        (
            json!({"trainer": "torchtitan", "pipeline_parallel": 4, "gradient_accumulation": 2}),
            "at least 4 micro-batches",
        ),
        (json!({"trainer": "torchtitan", "model": "gemma-2-9b"}), "no implementation"),
        (json!({"trainer": "megatron", "pipeline_parallel": 4, "virtual_stages": 2}), "that 4 divides"),
        (json!({"stack": "megatron", "context_parallel": 2, "sequence_length": 8190}), "that 4 divides"),
        (
            json!({"trainer": "trl", "model": "mistral-7b-v0.1", "context_parallel": 2, "zero_stage": 3}),
            "sliding windows",
        ),
        (json!({"trainer": "transformers", "pipeline_parallel": 2}), "leaves out a pipeline"),
        (json!({"trainer": "vllm", "model": "gemma-2-9b", "precision": "fp16"}), "refuses fp16"),
        (json!({"trainer": "vllm", "model": "gpt-oss-20b", "weight_dtype": "fp8"}), "quantised already"),
        (json!({"kernels": "liger", "policy": "keep-matmuls"}), "wrong gradients"),
    ] {
        let answer = estimate(&llama(keys));
        assert!(says(&answer, "warnings", words), "{words}: {}", answer["warnings"]);
    }
}

#[test]
fn a_plan_or_a_suggestion_stays_within_its_trainer() {
    for trainer in TRAINERS {
        let mut plans = 0;
        for (length, gpus) in [(4096, 8), (32768, 8), (65536, 32), (32768, 1)] {
            let keys = json!({"trainer": trainer, "data_parallel": gpus, "zero_stage": 3, "allow_offload": true});
            let scenario = run("llama-3.1-8b", length, keys);
            let answer = plan(&scenario);
            let suggested =
                items(&answer["suggestions"]).iter().map(|one| plan(&with(&scenario, one["changes"].clone())));
            for answer in suggested.chain(answer["best"].is_object().then(|| answer.clone())) {
                let best = estimate(&answer["best"]["scenario"]);
                assert_eq!([&best["fits"], &best["warnings"]], [&json!(true), &json!([])], "{}", best["scenario"]);
                plans += 1;
            }
        }
        assert!(plans >= 4, "{trainer}");
    }
}

#[test]
fn suggestions_combine_levers_and_offer_nothing_useless() {
    let answer = plan(&run("qwen2.5-7b", 32768, json!({"lora_rank": 16, "gpu": "rtx-4090", "margin_percent": 0})));
    let is_combined = |one: &Value| one["changes"]["offload"] == true && one["changes"]["weight_dtype"] == "nf4";
    assert!(items(&answer["suggestions"]).iter().any(is_combined), "{}", answer["suggestions"]);

    let sharded = estimate(&run("llama-3.1-405b", 8192, json!({"data_parallel": 16, "zero_stage": 3})));
    assert!(says(&sharded, "advice", "more GPUs") && !says(&sharded, "advice", "shard them"));

    // So little room is left beside the weights that only a few hundred tokens fit.
    let lora = run("llama-3.1-8b", 256, json!({"lora_rank": 16, "policy": "full", "loss": "chunked"}));
    let cramped = with(&lora, json!({"sequence_length": 32768, "reserve_gib": 0, "gpu": {"vram_gib": gib(&lora)}}));
    assert!(!plan(&cramped)["suggestions"].to_string().contains("Use a length of"));
}

#[test]
fn a_plan_keeps_the_fused_loss_and_a_suggestion_says_what_it_changes() {
    let fused = run("llama-3.2-1b", 2048, json!({"trainer": "axolotl", "loss": "fused", "minimise": "flops"}));
    assert_eq!(plan(&fused)["best"]["scenario"]["loss"], "fused");
    let qlora = json!({"trainer": "axolotl", "lora_rank": 8, "weight_dtype": "nf4", "gpu": "rtx-4090"});
    for (scenario, words) in [
        (run("gpt-oss-20b", 4096, qlora), "uantise the experts too"),
        (run("llama-3.1-70b", 8192, json!({"trainer": "trl", "gpu": "rtx-4090"})), "GiB of host memory"),
        (run("llama-3.1-8b", 131_072, json!({"trainer": "torchtitan", "data_parallel": 8})), "se a length of"),
    ] {
        let suggestions = plan(&scenario)["suggestions"].to_string();
        assert!(suggestions.contains(words), "{suggestions}");
    }
}

#[test]
fn a_policy_is_without_effect_when_the_trainer_brings_prefill() {
    let is_noted = |keys: Value| says(&estimate(&llama(keys)), "notes", "policy has no effect in prefill");
    assert!(is_noted(json!({"trainer": "vllm", "policy": "full"})));
    assert!(!is_noted(json!({"trainer": "vllm"})));
    assert!(!is_noted(json!({"trainer": "trl", "policy": "full"})));
}

#[test]
fn offload_adds_nothing_to_the_reference_models_pass() {
    let keys = json!({"objective": "dpo", "lora_rank": 16, "attention": "eager", "loss": "chunked"});
    let dpo = run("qwen3-30b-a3b", 8000, keys);
    assert_eq!(estimate(&dpo)["memory"]["peak_moment"], "in the reference model's forward pass");
    assert_eq!(gib(&with(&dpo, json!({"offload": true}))), gib(&dpo));
}
