//! The phases of GRPO, its files and its fixes. `virtual_gpu.rs` holds its figures to real runs.

#[path = "support/launches.rs"]
mod launches;
#[path = "support/records.rs"]
mod records;
#[path = "support/scenarios.rs"]
mod scenarios;

use launches::{ask, changed_lines, fixture};
use records::parsed;
use scenarios::{assert_near, estimate, figure, items, peak, says, with};
use serde_json::{Value, json};

const ERROR: &str =
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total capacity of 39.49 GiB";

fn grpo(changes: Value) -> Value {
    estimate(&with(&parsed(&fixture("scenarios/grpo.json")), changes))
}

fn config(more: &str) -> String {
    format!(
        "model_name_or_path: Qwen/Qwen3-4B\ndtype: bfloat16\nuse_peft: true\nnum_generations: 16\nmax_completion_length: 3072\n\
         per_device_train_batch_size: 4\ngradient_accumulation_steps: 16\n{more}"
    )
}

fn fixes(file: &str) -> Vec<Value> {
    items(&ask("diagnose --gpu a100-40 --sequence-length 4096", &[ERROR, file])["fixes"]).to_vec()
}

#[test]
fn generation_sets_the_peak_with_the_cache_of_a_whole_steps_completions() {
    let answer = grpo(json!({}));
    assert_eq!(answer["memory"]["peak_moment"], "while the completions are generated");
    // 64 completions, and 36 layers with 8 key-value heads of 128.
    assert_eq!(figure(&answer, "memory/peak_parts/cache"), 64.0 * 4096.0 * 36.0 * 2.0 * 8.0 * 128.0 * 2.0);
    assert_eq!(figure(&answer, "memory/peak_parts/gradients"), 0.0);
    assert!(figure(&grpo(json!({"generation_steps": 8})), "memory/peak_parts/gradients") > 0.0);
}

#[test]
fn vllm_counts_beside_the_update_only_while_it_is_awake() {
    let [awake, asleep, elsewhere] =
        ["colocated", "sleeping", "server"].map(|generator| grpo(json!({"generator": generator})));
    let share = 0.3 * figure(&awake, "memory/capacity_bytes");
    assert_near(peak(&awake) - peak(&elsewhere), share, 1e-6);
    assert_eq!(asleep["memory"]["peak_moment"], "while the completions are generated");
    assert!(peak(&elsewhere) < peak(&asleep) && peak(&asleep) < peak(&awake));
}

#[test]
fn a_share_that_cannot_hold_vllms_weights_does_not_fit() {
    let answer = grpo(json!({"generator": "colocated", "vllm_share": 0.1}));
    assert_eq!(answer["fit"], "does not fit");
    assert!(says(&answer, "advice", "vllm_share"), "{}", answer["advice"]);
}

#[test]
fn only_full_training_with_a_beta_has_a_second_model() {
    let weights = |rank: Value, reference: bool| {
        figure(&grpo(json!({"lora_rank": rank, "reference_model": reference})), "memory/peak_parts/weights")
    };
    assert_eq!(weights(Value::Null, true), 2.0 * weights(Value::Null, false));
    assert!(weights(json!(16), true) < 1.02 * weights(json!(16), false));
}

#[test]
fn fewer_completions_at_once_stay_whole_groups() {
    let all = fixes(&config(""));
    let fix = all.iter().find(|fix| fix["changes"]["generation_steps"].is_number()).unwrap();
    assert!(changed_lines(&fix["diff"]).contains(&"+steps_per_generation: 8"), "{fix}");
    assert!(all.iter().all(|fix| !says(&estimate(&fix["scenario"]), "warnings", "no multiple")));
    assert!(says(
        &grpo(json!({"generation_steps": 1})),
        "warnings",
        "4 completions at once, which is no multiple of the 8"
    ));
}

#[test]
fn a_colocated_vllm_is_put_to_sleep_or_given_less() {
    let all = fixes(&config("use_vllm: true\nvllm_gpu_memory_utilization: 0.7\n"));
    let diffs: Vec<&str> = all.iter().filter_map(|fix| fix["diff"].as_str()).collect();
    for line in ["+vllm_enable_sleep_mode: true", "+vllm_gpu_memory_utilization: 0."] {
        assert!(diffs.iter().any(|diff| diff.contains(line)), "{line} in {diffs:?}");
    }
}

#[test]
fn prompts_that_nothing_cuts_leave_the_verdict_unknown() {
    assert_eq!(ask("estimate --gpu h200", &[&config("")])["fit"], "unknown");
    assert_eq!(ask("estimate --gpu h200 --sequence-length 4096", &[&config("")])["fit"], "fits");
}

/// trl issue 3456. A limit on the prompts shows an older release, which has a reference model and no checkpoints.
#[test]
fn an_older_file_has_that_releases_defaults() {
    let file = "model_name_or_path: Qwen/Qwen3-4B\nper_device_train_batch_size: 4\nnum_generations: 4\n\
                max_prompt_length: 2048\nmax_completion_length: 1024\n";
    let answer = ask("estimate --gpu a100-80", &[file]);
    assert_eq!(
        json!([answer["fit"], answer["scenario"]["sequence_length"], answer["scenario"]["reference_model"]]),
        json!(["does not fit", 3072, true])
    );
    assert!(says(&answer, "notes", "Only older releases of TRL take max_prompt_length"));
    assert_eq!(ask("estimate --gpu a100-80 --model qwen3-0.6b", &[file])["fit"], "fits");
}

#[test]
fn each_trainers_file_gives_the_same_phases() {
    let files = [
        "swift rlhf --rlhf_type grpo --model Qwen/Qwen3-4B --max_length 1024 --max_completion_length 3072 --num_generations 4 \
         --per_device_train_batch_size 4 --use_vllm true --vllm_mode colocate --sleep_level 1 --vllm_gpu_memory_utilization 0.4",
        "base_model: Qwen/Qwen3-4B\nrl: grpo\nsequence_len: 1024\nmicro_batch_size: 4\ntrl:\n  max_completion_length: 3072\n  num_generations: 4\n  \
         use_vllm: true\n  vllm_mode: colocate\n  vllm_enable_sleep_mode: true\nvllm:\n  gpu_memory_utilization: 0.4\n",
        "import os\nos.environ['UNSLOTH_VLLM_STANDBY'] = '1'\nfrom unsloth import FastLanguageModel\n\
         model, _ = FastLanguageModel.from_pretrained('Qwen/Qwen3-4B', 4096, fast_inference=True, gpu_memory_utilization=0.4)\n\
         GRPOTrainer(model, args=GRPOConfig(max_completion_length=3072, num_generations=4))",
    ];
    for file in files {
        let run = &ask("estimate", &[file])["scenario"];
        let keys = ["objective", "sequence_length", "completion_length", "generations", "generator", "vllm_share"];
        assert_eq!(json!(keys.map(|key| &run[key])), json!(["grpo", 4096, 3072, 4, "sleeping", 0.4]), "{file}");
    }
}

#[test]
fn offloading_on_the_one_gpu_keeps_the_answer() {
    let file = "model_name_or_path: Qwen/Qwen3-4B\nnum_generations: 4\nmax_completion_length: 1024\n";
    let answer = ask("estimate --zero-stage 3 --parameter-offload true --optimizer-offload true", &[file]);
    assert_eq!(answer["scenario"]["data_parallel"], 1);
}
