//! ms-swift's commands and YAML. `virtual_gpu.rs` holds its figures to real runs.

#[path = "support/launches.rs"]
mod launches;
#[path = "support/records.rs"]
mod records;
#[path = "support/scenarios.rs"]
mod scenarios;

use launches::{ask, changed_lines, first_diff, refusal, trainer};
use scenarios::{estimate, items, peak, says};
use serde_json::json;

#[test]
fn a_command_its_yaml_and_its_scenario_are_one_run() {
    let run = json!({
        "trainer": "swift", "model": "qwen2.5-7b", "sequence_length": 8192, "gradient_accumulation": 4, "data_parallel": 4,
        "zero_stage": 2,
    });
    let yaml =
        "model: Qwen/Qwen2.5-7B\ntuner_type: full\nmax_length: 8192\ndeepspeed: zero2\ndataset:\n  - mine.jsonl\n";
    let launcher = "NPROC_PER_NODE=4 swift sft run.yaml";
    for files in [&[&trainer("swift.sh")[..]][..], &[yaml, launcher]] {
        let answer = ask("estimate", files);
        assert_eq!(answer["memory"], estimate(&run)["memory"], "{answer}");
        assert_eq!(answer["scenario"]["bucket_values"], 200_000_000);
    }
}

#[test]
fn its_presets_give_the_stage_and_what_is_offloaded() {
    for (preset, expected) in [
        ("zero1", json!([1, false, false])),
        ("zero2_offload", json!([2, true, false])),
        ("zero3_offload", json!([3, true, true])),
    ] {
        let scenario = &ask("estimate", &[&trainer("swift.sh").replace("zero2", preset)])["scenario"];
        assert_eq!(
            json!([scenario["zero_stage"], scenario["optimizer_offload"], scenario["parameter_offload"]]),
            expected
        );
    }
}

#[test]
fn a_plan_is_a_diff_of_the_command() {
    let plans = ask("plan --gpu h100-sxm", &[&trainer("swift.sh")]);
    assert!(changed_lines(first_diff(&plans)).iter().any(|line| line.contains("--use_liger_kernel")), "{plans}");
}

#[test]
fn without_max_length_it_is_not_said_to_fit_until_the_length_is_given() {
    let command = "swift sft --model Qwen/Qwen2.5-0.5B --dataset mine.jsonl";
    let assumed = ask("estimate", &[command]);
    assert_eq!([&assumed["fit"], &assumed["scenario"]["gradient_accumulation"]], [&json!("unknown"), &json!(16)]);
    assert_eq!(ask("estimate --sequence-length 2048", &[command])["fit"], "fits");
}

#[test]
fn other_work_is_refused_by_name() {
    for (command, words) in [
        ("swift deploy --model Qwen/Qwen3-4B --infer_backend pt", "does not train"),
        ("swift rlhf --rlhf_type gkd --model Qwen/Qwen3-4B --max_length 512", "\"gkd\""),
        ("swift sft --task_type embedding --model Qwen/Qwen3-4B --max_length 512", "\"embedding\""),
    ] {
        assert!(refusal("estimate", &[command]).contains(words), "{command}");
    }
    let fp16 = ask(
        "estimate",
        &["swift sft --model Qwen/Qwen2.5-0.5B --tuner_type full --torch_dtype float16 --max_length 512"],
    );
    assert!(says(&fp16, "warnings", "gradient scaler refuses fp16 weights"));
}

/// ms-swift issue 6329.
#[test]
fn zero_3_on_one_gpu_shards_nothing() {
    let command = "swift pt --model /models/Qwen3-8B --train_type full --deepspeed zero3 --max_length 3000 --attn_impl flash_attn";
    assert_eq!(ask("estimate --gpu h20 --gpus 1", &[command])["fit"], "does not fit");
}

#[test]
fn lora_under_zero_3_gathers_the_whole_model_until_its_checkpoints_are_not_reentrant() {
    let command = "NPROC_PER_NODE=8 swift sft --model Qwen/Qwen2.5-32B --deepspeed zero3 --max_length 2048";
    let error = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 270.00 MiB. GPU 0 has a total capacity of 39.49 GiB";
    assert!(peak(&ask("estimate --gpu a100-40", &[command])) > 62e9);
    let answer = ask("diagnose --gpu a100-40", &[error, command]);
    let fix = items(&answer["fixes"]).iter().find(|fix| fix["changes"]["reentrant"] == false).unwrap();
    assert!(fix["diff"].as_str().unwrap().contains("use_reentrant"), "{fix}");
}

#[test]
fn bits_without_a_method_quantise_nothing_and_a_diff_gives_both() {
    let command = "swift sft --model Qwen/Qwen2.5-7B --max_length 4096";
    let bits_alone = ask("estimate", &[&format!("{command} --quant_bits 4")]);
    assert_eq!(peak(&bits_alone), peak(&ask("estimate", &[command])));
    assert!(bits_alone.to_string().contains("nothing without quant_method"));
    let answer =
        ask("diagnose --gpu t4", &["torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.32 GiB.", command]);
    let fix = items(&answer["fixes"]).iter().find(|fix| fix["changes"]["weight_dtype"] == "nf4").unwrap();
    let diff = fix["diff"].as_str().unwrap();
    assert!(diff.contains("--quant_bits 4") && diff.contains("--quant_method bnb"), "{diff}");
}

#[test]
fn lora_under_zero_3_keeps_fp32_adapters_and_the_inputs_of_frozen_layers() {
    let held = |trainer: &str, stage: u32| {
        let run = json!({
            "trainer": trainer, "model": "qwen3-4b", "sequence_length": 2048, "lora_rank": 16, "lora_dropout": 0.05,
            "policy": "none", "data_parallel": 4, "deepspeed": true, "zero_stage": stage,
        });
        estimate(&run)["memory"]["layer_activation_bytes"].as_f64().unwrap()
    };
    // Those of attention, its output projection, the MLP and its down projection.
    let inputs = 36.0 * 2048.0 * (2560.0 + 4096.0 + 2560.0 + 9728.0) * 2.0;
    assert!(held("swift", 3) - held("swift", 2) > 1.5 * inputs);
    assert!((0.5..=1.0).contains(&((held("trl", 3) - held("trl", 2)) / inputs)));
}
