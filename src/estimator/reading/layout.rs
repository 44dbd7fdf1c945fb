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

/// The values among `sizes` that `key` may take while the scenario's other sizes stay.
pub fn sizes_that_divide(scenario: &Scenario, key: Key, sizes: &[f64]) -> Vec<f64> {
    let rule = rules(scenario).into_iter().find(|rule| rule.key == key);
    sizes.iter().copied().filter(|&size| rule.as_ref().is_none_or(|rule| (rule.divides)(size))).collect()
}

pub fn problems(scenario: &Scenario) -> Vec<Problem> {
    let mut problems: Vec<Problem> = rules(scenario).iter().filter_map(Rule::problem).collect();
    if problems.is_empty() {
        problems.extend(sequence_parallel(scenario));
    }
    if scenario.virtual_stages > 1.0 && scenario.stages() == 1 {
        let message = "virtual_stages needs a pipeline. Set pipeline_parallel above 1, or virtual_stages to 1.";
        problems.push(Problem::new(Code::BadLayout, Key::VirtualStages.name(), message.into()).or_set(1u32.into()));
    }
    problems
}

/// What the size of one kind of parallelism must divide.
struct Rule {
    key: Key,
    size: f64,
    what: String,
    divides: Box<dyn Fn(f64) -> bool>,
}

impl Rule {
    fn new(key: Key, size: f64, what: String, divides: impl Fn(f64) -> bool + 'static) -> Self {
        Self { key, size, what, divides: Box::new(divides) }
    }

    fn problem(&self) -> Option<Problem> {
        let Self { key, size, what, divides } = self;
        if divides(*size) {
            return None;
        }
        let mut outwards = (1..MOST_GPUS).flat_map(|step| [size - f64::from(step), size + f64::from(step)]);
        let nearest =
            outwards.find(|&other| (1.0..=MOST_GPUS.into()).contains(&other) && divides(other)).unwrap_or(1.0);
        let message = format!("{} {size} does not divide {what}. The nearest size that does is {nearest}.", key.name());
        Some(Problem::new(Code::BadLayout, key.name(), message).or_set(nearest.into()))
    }
}

fn rules(scenario: &Scenario) -> Vec<Rule> {
    let (layers, length) = (scenario.layers().len() as f64, scenario.sequence_length);
    let dividing =
        |key: Key, size: f64, whole: f64, what: String| Rule::new(key, size, what, move |size| whole % size == 0.0);
    let mut rules = vec![
        tensor_parallel(scenario),
        dividing(Key::PipelineParallel, scenario.pipeline_parallel, layers, format!("the {layers} layers")),
    ];
    let on_stage = layers / scenario.pipeline_parallel;
    if scenario.stages() > 1 && on_stage.fract() == 0.0 {
        rules.push(dividing(
            Key::VirtualStages,
            scenario.virtual_stages,
            on_stage,
            format!("a stage's {on_stage} layers"),
        ));
    }
    rules.push(dividing(Key::ContextParallel, scenario.context_parallel, length, format!("the {length} tokens")));
    rules.push(expert_parallel(scenario));
    rules
}

fn tensor_parallel(scenario: &Scenario) -> Rule {
    let (sizes, replicates) = (cost::split_sizes(scenario), trainers::kernels(scenario).replicates_kv_heads);
    let splits = move |size: &SplitSize, gpus: f64| match *size {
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
    let what = format!("the {}", listed(&sizes.iter().map(described).collect::<Vec<_>>(), "and"));
    let divides = move |gpus| sizes.iter().all(|size| splits(size, gpus));
    Rule::new(Key::TensorParallel, scenario.tensor_parallel, what, divides)
}

fn expert_parallel(scenario: &Scenario) -> Rule {
    let counts: Vec<f64> =
        scenario.layers().kinds().iter().filter_map(Layer::experts).map(|experts| experts.count).collect();
    let group = scenario.data_parallel * scenario.context_parallel;
    let undivided = move |size: f64| counts.iter().copied().find(|count| count % size != 0.0);
    let what = match undivided(scenario.expert_parallel) {
        Some(count) => format!("the {count} experts"),
        None => format!("the {group} data- and context-parallel GPUs"),
    };
    let divides = move |size| undivided(size).is_none() && (group % size == 0.0 || size % group == 0.0);
    Rule::new(Key::ExpertParallel, scenario.expert_parallel, what, divides)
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
