//! Whether a layout divides the model and the sequence.

use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::common::words::listed;
use crate::estimator::cost::{self, SplitSize};
use crate::estimator::model::Layer;
use crate::estimator::scenario::{Key, MOST_GPUS, Mode, Scenario};
use crate::estimator::trainers;

pub fn layout_divides(scenario: &Scenario) -> bool {
    problems(scenario).is_empty()
}

pub fn problems(scenario: &Scenario) -> Vec<Problem> {
    let (layers, length) = (scenario.layers().len() as f64, scenario.sequence_length);
    let mut problems: Vec<Problem> = [
        tensor_parallel(scenario),
        must_divide(
            Key::PipelineParallel,
            scenario.pipeline_parallel,
            |size| layers % size == 0.0,
            || format!("the {layers} layers"),
        ),
        virtual_stages(scenario),
        must_divide(
            Key::ContextParallel,
            scenario.context_parallel,
            |size| length % size == 0.0,
            || format!("the {length} tokens"),
        ),
        expert_parallel(scenario),
    ]
    .into_iter()
    .flatten()
    .collect();
    if problems.is_empty() {
        problems.extend(sequence_parallel(scenario));
    }
    if scenario.virtual_stages > 1.0 && scenario.stages() == 1 {
        let message = "virtual_stages needs a pipeline. Set pipeline_parallel above 1, or virtual_stages to 1.";
        problems.push(Problem::new(Code::BadLayout, Key::VirtualStages.name(), message.into()).or_set(1u32.into()));
    }
    problems
}

fn must_divide(key: Key, size: f64, divides: impl Fn(f64) -> bool, what: impl Fn() -> String) -> Option<Problem> {
    if divides(size) {
        return None;
    }
    let mut outwards = (1..MOST_GPUS).flat_map(|step| [size - f64::from(step), size + f64::from(step)]);
    let nearest = outwards.find(|&other| (1.0..=MOST_GPUS.into()).contains(&other) && divides(other)).unwrap_or(1.0);
    let message = format!("{} {size} does not divide {}. The nearest size that does is {nearest}.", key.name(), what());
    Some(Problem::new(Code::BadLayout, key.name(), message).or_set(nearest.into()))
}

fn tensor_parallel(scenario: &Scenario) -> Option<Problem> {
    let (sizes, replicates) = (cost::split_sizes(scenario), trainers::kernels(scenario).replicates_kv_heads);
    let splits = |size: &SplitSize, gpus: f64| match *size {
        SplitSize::KvHeads(heads) => heads % gpus == 0.0 || replicates && gpus % heads == 0.0,
        SplitSize::Heads(size)
        | SplitSize::LinearHeads(size)
        | SplitSize::MambaHeads(size)
        | SplitSize::OutputGroups(size)
        | SplitSize::MlpWidth(size) => size % gpus == 0.0,
    };
    let described = |size: &SplitSize| match size {
        SplitSize::Heads(heads) => format!("{heads} heads"),
        SplitSize::KvHeads(heads) => format!("{heads} key-value heads"),
        SplitSize::LinearHeads(heads) => format!("{heads} key heads of linear attention"),
        SplitSize::MambaHeads(heads) => format!("{heads} Mamba heads"),
        SplitSize::OutputGroups(groups) => format!("{groups} groups of attention's output"),
        SplitSize::MlpWidth(width) => format!("MLP width of {width}"),
    };
    must_divide(
        Key::TensorParallel,
        scenario.tensor_parallel,
        |gpus| sizes.iter().all(|size| splits(size, gpus)),
        || format!("the {}", listed(&sizes.iter().map(described).collect::<Vec<_>>(), "and")),
    )
}

fn virtual_stages(scenario: &Scenario) -> Option<Problem> {
    let (key, size) = (Key::VirtualStages, scenario.virtual_stages);
    if scenario.stages() == 1 {
        return None;
    }
    let layers =
        Some(scenario.layers().len() as f64 / scenario.pipeline_parallel).filter(|layers| layers.fract() == 0.0)?;
    must_divide(key, size, |size| layers % size == 0.0, || format!("a stage's {layers} layers"))
}

fn expert_parallel(scenario: &Scenario) -> Option<Problem> {
    let counts: Vec<f64> =
        scenario.layers().kinds().iter().filter_map(Layer::experts).map(|experts| experts.count).collect();
    let group = scenario.data_parallel * scenario.context_parallel;
    let undivided = |size: f64| counts.iter().find(|&&count| count % size != 0.0);
    must_divide(
        Key::ExpertParallel,
        scenario.expert_parallel,
        |size| undivided(size).is_none() && (group % size == 0.0 || size % group == 0.0),
        || match undivided(scenario.expert_parallel) {
            Some(count) => format!("the {count} experts"),
            None => format!("the {group} data- and context-parallel GPUs"),
        },
    )
}

fn sequence_parallel(scenario: &Scenario) -> Option<Problem> {
    let (length, multiple) = (scenario.sequence_length, scenario.context_parallel * scenario.sequence_split());
    if length % multiple == 0.0 || scenario.mode == Mode::Prefill {
        return None;
    }
    let nearest = scenario.nearest_length(length);
    let message =
        format!("sequence_parallel needs a sequence_length that {multiple} divides. The nearest is {nearest}.");
    Some(Problem::new(Code::BadLayout, Key::SequenceLength.name(), message).or_set(nearest.into()))
}
