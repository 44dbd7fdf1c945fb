//! What to type in each framework.

#[path = "support/scenarios.rs"]
mod scenarios;

use std::process::Command;

use scenarios::says;
use serde_json::{Value, json};

/// What `settings` gives for Llama-3.1-8B at 8,192 tokens, with these flags.
fn settings(framework: &str, flags: &str) -> Value {
    let output = Command::new(env!("CARGO_BIN_EXE_recompute-tax"))
        .args(["settings", "--json", "--sequence-length", "8k"])
        .args([if flags.contains("--stack transformers") { "--framework" } else { "--trainer" }, framework])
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
        &[
            r#"dtype="float32""#,
            r#"attn_implementation="sdpa""#,
            "bf16=True",
            "fsdp=True",
            "cp_size=4, dp_shard_size=2",
        ],
    );
    check("--tensor-parallel 2", &["DistributedConfig(tp_size=2)"]);
    check("--tensor-parallel 2 --data-parallel 4 --zero-stage 3 --precision bf16", &["(tp_size=2, fsdp_size=4)"]);
    check("--model gemma-3-27b-it --attention flash", &["ImageTextToText", r#"{"text_config": "flash_attention_2"}"#]);
    check("--lora-rank 8 --weight-dtype nf4 --data-parallel 2 --zero-stage 3", &[r#"quant_storage="bfloat16""#]);
    check("--model gpt2 --lora-rank 8 --lora-targets attention", &[r#"["attn.c_attn", "attn.c_proj"]"#]);
    // It refuses an ep_size that is no multiple of tp_size, or does not divide fsdp_size × tp_size.
    check(
        "--model mixtral-8x7b --tensor-parallel 2 --data-parallel 8 --zero-stage 3 --expert-parallel 4",
        &["DistributedConfig(tp_size=2, fsdp_size=8, ep_size=8, fsdp_mixed_precision=True)"],
    );
    check("--loss fused --lora-rank 8", &["use_liger_kernel=True", "r=8,", r#""all-linear""#]);
    check("--mode prefill --chunk-tokens 512", &[".split(512, dim=1)", "logits_to_keep=1"]);
}

#[test]
fn settings_for_megatron() {
    let check = |flags, parts: &[&str]| assert_types("megatron", flags, parts);
    check("--policy full", &["--recompute-granularity full --recompute-method uniform --recompute-num-layers 1"]);
    check("--policy core-attention", &["--recompute-granularity selective --recompute-modules core_attn \\"]);
    check("", &["--no-create-attention-mask-in-dataloader", "--bf16"]);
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
        "--policy full --reentrant false --data-parallel 8",
        &["mode full", "--activation_checkpoint.early_stop", "data_parallel_shard_degree 8", "global_batch_size 8"],
    );
    check(
        "--pipeline-parallel 2 --micro-batch 2 --gradient-accumulation 4 --data-parallel 3",
        &["local_batch_size 8", "microbatch_size 2", "global_batch_size 24", "first_stage_less_layers 0"],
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
    check("--model qwen3-30b-a3b --lora-rank 8 --weight-dtype nf4 --quantise-experts true", &["quantize_moe_experts"]);
    check("--model qwen3-30b-a3b --data-parallel 2 --zero-stage 3 --expert-parallel 2", &["FULL_STATE_DICT"]);
    check("--model deepseek-v2-lite --lora-rank 8", &["[q_proj, kv_a_proj_with_mqa, kv_b_proj, o_proj]"]);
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
        ("transformers", "--pipeline-parallel 2 --data-parallel 2 --zero-stage 3", "a pipeline"),
        ("megatron", "--policy keep-attention", "keep-attention"),
        ("megatron", "--policy full --every-n-layers 2", "full"),
        ("megatron", "--policy full --offload true", "offloading"),
        ("megatron", "--loss fused", "fused loss"),
        ("torchtitan", "--policy keep-matmuls", "keep-matmuls"),
        ("torchtitan", "--policy full --every-n-layers 2", "full"),
        ("torchtitan", "--data-parallel 2 --zero-stage 1", "ZeRO 1"),
        ("torchtitan", "--tensor-parallel 2 --sequence-parallel false", "without sequence parallel"),
        ("transformers", "--context-parallel 2", "without FSDP"),
        ("trl", "--loss plain", "plain loss"),
        ("llama-factory", "--policy mlp", "mlp"),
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
        ("transformers", "--model gemma-3-27b-it", "vision tower"),
        ("vllm", "--mode prefill --weight-dtype int8", "checkpoint that is int8"),
    ];
    for (framework, flags, note) in rows {
        let answer = settings(framework, flags);
        assert!(says(&answer, "notes", note), "{flags}: {answer}");
    }
}

#[test]
fn another_trainers_text_has_the_peak_of_its_own_run() {
    let (foreign, own) = (settings("megatron", "--stack transformers"), settings("megatron", ""));
    assert!(says(&foreign, "missing", "the transformers stack") && says(&foreign, "missing", "bf16-master"));
    assert_eq!([&foreign["peak_bytes"], &foreign["fits"]], [&own["peak_bytes"], &json!(false)]);
    assert!(
        settings("vllm", "--mode prefill")["code"].as_str().expect("text").contains("--gpu-memory-utilization 0.9")
    );
    let share = settings("vllm", "--mode prefill --stack transformers --gpu-memory-utilization 0.8");
    assert!(share["code"].as_str().expect("text").contains("--gpu-memory-utilization 0.8"));
}

#[test]
fn linear_attentions_kernels_are_installed_except_for_vllm_which_has_them() {
    let installs = |(trainer, model): (&str, &str)| {
        settings(trainer, &format!("--model {model}")).to_string().contains("pip install flash-linear-attention")
    };
    let runs = [("loop", "qwen3.5-0.8b"), ("axolotl", "qwen3.5-0.8b"), ("vllm", "qwen3.5-0.8b"), ("loop", "qwen3-8b")];
    assert_eq!(runs.map(installs), [true, true, false, false]);
}

#[test]
fn a_hybrids_policies_find_each_kind_of_attention_and_the_mlp() {
    let code = |policy: &str| settings("loop", &format!("--model qwen3.5-0.8b --policy {policy}")).to_string();
    assert!(code("attention").contains("attention_of(layer).forward = "));
    assert!(code("attention").contains("or layer.linear_attn"));
    assert!(code("mlp").contains("layer.mlp.forward = "));
}
