//! GRPO's settings under TRL's names, which Unsloth, ms-swift and Axolotl take over.

use crate::common::json::Json;
use crate::estimator::scenario::{Generator, Key, Scenario};
use crate::estimator::trainers::reader::Reader;
use crate::estimator::trainers::run::StartedRun;

/// A key of a trainer's with its value.
pub type Setting = (&'static str, Json);

/// Where a trainer has each setting, and what it does without it.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// What the keys that keep TRL's names stand under.
    pub prefix: &'static str,
    pub sleeps: &'static str,
    pub share: &'static str,
    pub tensor_parallel: &'static str,
    pub is_colocated: bool,
    pub has_reference: bool,
    pub completion_tokens: f64,
}

pub const TRL: Dialect = Dialect {
    prefix: "",
    sleeps: "vllm_enable_sleep_mode",
    share: "vllm_gpu_memory_utilization",
    tensor_parallel: "vllm_tensor_parallel_size",
    is_colocated: true,
    has_reference: false,
    completion_tokens: 512.0,
};

/// Gives the limit of a completion, if the text has it.
pub fn read(reader: &mut Reader, dialect: Dialect) -> Option<f64> {
    let path = |name: &str| format!("{}{name}", dialect.prefix);
    reader.copy_size(&path("num_generations"), Key::Generations);
    reader.copy_size(&path("steps_per_generation"), Key::GenerationSteps);
    let beta = path("beta");
    let is_given = reader.value(&beta).is_some();
    let has_reference = if is_given { reader.is_set(&beta) } else { dialect.has_reference };
    reader.set(Key::ReferenceModel, has_reference, &beta);
    if reader.decides(Key::Generator, &path("use_vllm")) {
        let mode = reader.text(&path("vllm_mode"));
        let generator = match mode.map_or(dialect.is_colocated, |mode| mode == "colocate") {
            true if reader.is_set(dialect.sleeps) => Generator::Sleeping,
            true => Generator::Colocated,
            false => Generator::Server,
        };
        reader.set(Key::Generator, generator.name(), &path("use_vllm"));
        if generator.is_colocated() {
            reader.copy(dialect.share, Key::VllmShare);
            reader.copy_size(dialect.tensor_parallel, Key::VllmTensorParallel);
        }
    }
    let limit = path("max_completion_length");
    let tokens = if reader.has(&limit) { reader.size_if_known(&limit)? } else { dialect.completion_tokens };
    reader.set(Key::CompletionLength, tokens, &limit);
    Some(tokens)
}

/// A batch of all the GPUs' completions gives the micro-batches that are generated at once.
pub fn finish(reader: &mut Reader, scenario: &Scenario, dialect: Dialect) {
    let path = format!("{}generation_batch_size", dialect.prefix);
    if let Some(size) = scenario.generates().then(|| reader.size(&path)).flatten() {
        reader.overrule(Key::GenerationSteps, (size / scenario.micro_batch / scenario.replicas()).ceil(), &path);
    }
}

pub fn restrict(run: &mut StartedRun) {
    if run.scenario.generates() {
        run.lacks("context parallel in GRPO", |s| s.context_parallel = 1.0);
        run.lacks("evaluation in GRPO", |s| s.evaluation_batch = None);
    }
}

/// Those that do not depend on the generator.
pub fn batch_settings(scenario: &Scenario) -> Vec<Setting> {
    let mut settings = vec![
        ("num_generations", scenario.generations.into()),
        ("max_completion_length", scenario.completion_tokens().into()),
        ("beta", if scenario.reference_model { 0.04 } else { 0.0 }.into()),
    ];
    settings.extend(scenario.generation_steps.map(|steps| ("steps_per_generation", steps.into())));
    settings
}

/// `sleeps` is how the trainer's key for that says so.
pub fn settings(scenario: &Scenario, dialect: Dialect, sleeps: Json) -> Vec<Setting> {
    let mut settings = batch_settings(scenario);
    settings.push(("use_vllm", (scenario.generator != Generator::Transformers).into()));
    match scenario.generator {
        Generator::Transformers => {}
        Generator::Server => settings.push(("vllm_mode", "server".into())),
        Generator::Colocated | Generator::Sleeping => settings.extend([
            ("vllm_mode", "colocate".into()),
            (dialect.sleeps, sleeps),
            (dialect.share, scenario.vllm_share.into()),
            (dialect.tensor_parallel, scenario.vllm_tensor_parallel.into()),
        ]),
    }
    settings
}

/// A trainer needs a limit. Without one from the user, half of the length is the completion.
pub fn needs_completion_length(run: &mut StartedRun) {
    let is_open = |s: &Scenario| s.generates() && s.completion_tokens() >= s.sequence_length;
    let half = |s: &mut Scenario| s.completion_length = Some((s.sequence_length / 2.0).ceil());
    run.lacks_if(is_open, "completions that may take the whole length (it gives them half)", half);
}
