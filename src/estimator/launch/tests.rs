//! What we print reads back as the same run, and the files of one run can be changed into another's.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::common::json::{Document, Json};
use crate::estimator::cost;
use crate::estimator::reading::{self, Warning, warnings};
use crate::estimator::scenario::{Key, Mode, Scenario, Trainer, WeightType};
use crate::estimator::trainers::StartedRun;
use crate::estimator::trainers::formats::printed;

/// Trainer's own files are TRL's.
fn trainers() -> impl Iterator<Item = Trainer> {
    Trainer::ALL.iter().copied().filter(|&trainer| trainer.reads_files() && trainer != Trainer::Transformers)
}

/// What a plan or a fix may change. Null leaves a key out.
const LEVERS: &str = r#"{
    "micro_batch": [1, 2, 4], "gradient_accumulation": [1, 4], "attention": [null, "flash", "sdpa", "eager"],
    "policy": [null, "none", "full", "full", "keep-attention", "mlp", "core-attention", [{"policy": "full", "layers": 2}]],
    "every_n_layers": [null, null, null, 2], "reentrant": [null, true, false], "offload": [false, false, true],
    "loss": [null, "fused"], "kernels": [null, "liger"], "mlp_tiles": [1, 1, 4], "sync_each_batch": [null, true],
    "optimizer": [null, "adamw-foreach", "adamw-8bit", "paged-adamw", "paged-adamw-8bit", "adafactor", "muon", "sgd"],
    "chunk_tokens": [null, 512, 4096], "kv_dtype": [null, "fp8"], "max_num_seqs": [null, 16],
    "generator": [null, "colocated", "sleeping", "server"], "vllm_share": [null, 0.6], "generation_steps": [null, 8],
    "offload_while_generating": [null, true], "train_tower": [false, true], "image_pixels": [200704, 802816],
    "reshard_after_forward": [true, true, false], "wrap_layers": [true, true, false], "shard_quantised": [true, false]
}"#;
const RUNS: &str = r#"{
    "model": ["llama-3.2-1b", "qwen3-30b-a3b", "gpt-oss-20b", "gemma-3-4b-it", "gpt2", "qwen3.5-0.8b", "Qwen/Qwen3-30B-A3B-FP8"],
    "sequence_length": [1024, 8000], "gpu": ["h100-sxm", "a100-40", "t4"], "objective": ["sft", "sft", "dpo", "grpo", "kto"],
    "completion_length": [512], "generations": [2, 4], "reference_model": [null, true], "images": [null, 2],
    "precision": [null, null, "bf16", "fp16", "fp32", "bf16-autocast", "bf16-master"], "lora_rank": [null, 16],
    "lora_targets": [null, "attention", ["q_proj", "v_proj"]], "trained_tables": [null, null, "both", "head"], "lora_dropout": [0, 0.1], "weight_dtype": [null, null, "nf4", "int8", "fp8"],
    "double_quant": [null, false, true], "quantise_experts": [false, true], "gpu_memory_utilization": [1, 0.9],
    "data_parallel": [1, 4], "zero_stage": [0, 1, 2, 3, 3], "deepspeed": [null, true], "tensor_parallel": [1, 1, 2],
    "optimizer_offload": [false, false, true], "parameter_offload": [false, false, false, true],
    "sequence_parallel": [false, true], "context_parallel": [1, 1, 2], "pipeline_parallel": [1, 1, 2],
    "evaluation_batch": [null, 2], "bucket_values": [null, 1e6], "virtual_stages": [1, 1, 1, 2], "expert_parallel": [1, 1, 2, 4]
}"#;

fn one_of_each(choices: &str) -> impl Strategy<Value = Vec<(String, Json)>> + use<> {
    let choices = Document::read(choices.as_bytes()).unwrap().value;
    let member = |(key, values): &(String, Json)| (Just(key.clone()), select(values.items().to_vec()));
    choices.members().iter().map(member).collect::<Vec<_>>()
}

/// The run that our text for this trainer starts, if the trainer does not refuse it.
fn started(trainer: Trainer, keys: &[&Vec<(String, Json)>]) -> Option<Scenario> {
    let mut json = Json::Object(keys.iter().copied().flatten().cloned().collect());
    json.set("trainer", trainer.name().into());
    let run = StartedRun::of(&reading::read(&json).ok()?.scenario, trainer).scenario;
    let run = reading::read(&run.to_json()).ok()?.scenario;
    Some(run).filter(|run| !warnings(run).iter().any(Warning::is_refusal))
}

/// With what no file says.
fn launch(run: &Scenario) -> Option<Launch> {
    let mut answers = vec![
        (Key::Model, run.value(Key::Model)),
        (Key::Gpu, run.value(Key::Gpu)),
        (Key::Gpus, run.world_size().into()),
    ];
    answers.extend((run.mode == Mode::Prefill).then(|| (Key::MicroBatch, run.micro_batch.into())));
    // These are facts of the data.
    let of_data = [
        (Key::Images, run.images.is_some()),
        (Key::CompletionLength, run.completion_length.is_some() && !run.generates()),
        (Key::SequenceLength, run.generates() && run.trainer == Trainer::Trl),
    ];
    answers.extend(of_data.into_iter().filter(|(_, applies)| *applies).map(|(key, _)| (key, run.value(key))));
    // For int8, vLLM's text asks for a checkpoint of that type.
    let is_asked_for = run.mode == Mode::Prefill && run.weight_dtype == Some(WeightType::Int8);
    answers.extend(is_asked_for.then(|| (Key::WeightDtype, run.value(Key::WeightDtype))));
    Some(Launch {
        files: printed(run)?,
        mentions: Json::Null,
        answers: Json::object(answers.into_iter().map(|(key, value)| (key.name(), value))),
    })
}

/// The first 150 of each trainer's random cases that `check` can use. It gives what is wrong, if anything is.
fn for_each_trainer(check: impl Fn(Scenario, Option<Scenario>) -> Option<Result<(), String>>) {
    let (mut runner, keys) =
        (TestRunner::deterministic(), (one_of_each(RUNS), one_of_each(LEVERS), one_of_each(LEVERS)));
    let mut failures = Vec::new();
    for trainer in trainers() {
        let cases = (0..5000).filter_map(|_| {
            let (run, levers, others) = keys.new_tree(&mut runner).unwrap().current();
            check(started(trainer, &[&run, &levers])?, started(trainer, &[&run, &others]))
        });
        let outcomes: Vec<_> = cases.take(150).collect();
        assert_eq!(outcomes.len(), 150, "{trainer}");
        failures.extend(outcomes.into_iter().filter_map(Result::err).map(|failure| format!("{trainer}: {failure}")));
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

fn difference(one: &Scenario, other: &Scenario) -> String {
    let changed = |(key, value): (Key, Json)| format!("{} {} → {}", key.name(), one.value(key).plain(), value.plain());
    format!(
        "{} ({}): {:?}",
        one.describe_run(),
        one.describe_layout(),
        other.changes_from(one).into_iter().map(changed).collect::<Vec<_>>()
    )
}

#[test]
fn reading_what_we_print_gives_the_same_estimate() {
    for_each_trainer(|run, _| {
        let figures = |run: &Scenario| {
            let estimate = cost::estimate(run);
            (estimate.peak_bytes(), estimate.host_bytes(), estimate.recompute.total(), estimate.seconds())
        };
        Some(match launch(&run)?.gather().reading {
            Ok(read) if figures(&read.scenario) == figures(&run) => Ok(()),
            Ok(read) => Err(difference(&run, &read.scenario)),
            Err(problems) => Err(problems[0].message.clone()),
        })
    });
}

#[test]
fn a_diff_leads_from_any_plan_to_any_other() {
    for_each_trainer(|run, other| {
        let other = other.filter(|other| {
            printed(other).is_some() && (run.mode == Mode::Training || other.micro_batch == run.micro_batch)
        })?;
        Some(launch(&run)?.rewritten(&run, &other).map(drop).ok_or_else(|| difference(&run, &other)))
    });
}
