//! The layouts that a search may try. A size that the input gives stays as it is.

use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::common::quantity::print::count;
use crate::common::repair::Repair;
use crate::common::words::listed;
use crate::estimator::plan::faults::KnownFaults;
use crate::estimator::reading::{Reading, decided, sizes_that_divide};
use crate::estimator::scenario::{BATCH_TOLERANCE, Given, Key, MOST_IN_A_BATCH, Mode, Policy, Scenario};
use crate::estimator::trainers::StartedRun;

#[rustfmt::skip]
const SIZES: [Key; 8] = [
    Key::DataParallel, Key::TensorParallel, Key::ContextParallel, Key::PipelineParallel, Key::ExpertParallel,
    Key::VirtualStages, Key::SequenceParallel, Key::ZeroStage,
];

/// The keys that a search chooses.
pub fn layout_keys(has_global_batch: bool) -> Vec<Key> {
    let batch = [Key::MicroBatch, Key::GradientAccumulation].into_iter().filter(|_| has_global_batch);
    SIZES.into_iter().chain(batch).collect()
}

/// How one copy of the model is split, and how the copies share their state.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Split {
    pub tensor: f64,
    pub context: f64,
    pub pipeline: f64,
    pub expert: f64,
    pub sequence_parallel: bool,
    /// None leaves it to the trainer.
    pub zero_stage: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Layout {
    pub split: Split,
    pub data: f64,
    pub virtual_stages: f64,
    pub micro_batch: f64,
    pub accumulation: f64,
}

impl Split {
    /// Two that differ only in sequence parallel are not worth showing side by side.
    pub fn is_like(self, other: Self) -> bool {
        Self { sequence_parallel: other.sequence_parallel, ..self } == other
    }

    /// The number of GPUs in one data-parallel copy.
    pub fn gpus(&self) -> f64 {
        self.tensor * self.context * self.pipeline
    }
}

pub struct Space {
    given: Given,
    /// The run before any size is chosen.
    pub(super) scenario: Scenario,
    faults: KnownFaults,
}

impl Space {
    pub fn of(reading: &Reading) -> Self {
        let scenario = reading.scenario.clone();
        Self { given: reading.given.clone(), faults: KnownFaults::of(&scenario.with_policy(Policy::Full)), scenario }
    }

    /// The space in which every parallel size is open, even one that the user has given.
    pub fn freed(reading: &Reading) -> Self {
        let mut space = Self::of(reading);
        layout_keys(reading.scenario.global_batch_tokens.is_some()).into_iter().for_each(|key| space.given.remove(key));
        space
    }

    /// The run with this layout. Other keys take the defaults that follow from it.
    pub(super) fn scenario(&self, layout: &Layout) -> Scenario {
        let Layout { split, data, virtual_stages, micro_batch, accumulation } = *layout;
        let sizes = Given {
            data_parallel: Some(data),
            tensor_parallel: Some(split.tensor),
            context_parallel: Some(split.context),
            pipeline_parallel: Some(split.pipeline),
            expert_parallel: Some(split.expert),
            virtual_stages: Some(virtual_stages),
            sequence_parallel: Some(split.sequence_parallel),
            zero_stage: split.zero_stage,
            micro_batch: Some(micro_batch),
            gradient_accumulation: Some(accumulation),
            gpus: self.scenario.gpus.map(|_| Some(data * split.gpus())),
            ..Given::default()
        };
        decided(sizes.or(self.given.clone())).expect("the input had the required keys")
    }

    /// Whether the trainer's text starts this run, as far as it starts the input.
    pub(super) fn runs(&self, scenario: &Scenario) -> bool {
        self.faults.cover(&scenario.with_policy(Policy::Full))
    }

    /// The splits whose sizes are all among `sizes`, and that take at most `most` GPUs.
    pub(super) fn splits(&self, sizes: &[f64], most: f64) -> Vec<Split> {
        let (given, scenario) = (&self.given, &self.scenario);
        let held_experts = if scenario.layers().has_experts() { given.expert_parallel } else { Some(1.0) };
        let tensors = self.axis(Key::TensorParallel, given.tensor_parallel, sizes, |s| &mut s.tensor_parallel);
        let contexts = self.axis(Key::ContextParallel, given.context_parallel, sizes, |s| &mut s.context_parallel);
        let pipelines = self.axis(Key::PipelineParallel, given.pipeline_parallel, sizes, |s| &mut s.pipeline_parallel);
        let experts = self.axis(Key::ExpertParallel, held_experts, sizes, |s| &mut s.expert_parallel);
        let scattered = self.sharded().changed(|s| (s.tensor_parallel, s.sequence_parallel) = (2.0, true));
        let can_scatter = scenario.mode == Mode::Training && StartedRun::usual(&scattered).scenario.sequence_parallel;

        let mut splits = Vec::new();
        for &tensor in &tensors {
            for &context in &contexts {
                let divides = scenario.sequence_length % (tensor * context) == 0.0;
                let is_wanted =
                    |on: &bool| given.sequence_parallel.map_or(!on || can_scatter && tensor > 1.0, |own| own == *on);
                let scatterings = [true, false].into_iter().filter(is_wanted).filter(|on| divides || !on);
                for sequence_parallel in scatterings {
                    for &pipeline in pipelines.iter().filter(|&&pipeline| tensor * context * pipeline <= most) {
                        let split =
                            Split { tensor, context, pipeline, expert: 1.0, sequence_parallel, zero_stage: None };
                        splits.extend(experts.iter().map(|&expert| Split { expert, ..split }));
                    }
                }
            }
        }
        splits
    }

    /// Every trainer that has a kind of parallelism has it beside FSDP.
    fn sharded(&self) -> Scenario {
        self.scenario.changed(|s| {
            (s.tensor_parallel, s.context_parallel, s.pipeline_parallel, s.expert_parallel) = (1.0, 1.0, 1.0, 1.0);
            (s.data_parallel, s.virtual_stages, s.sequence_parallel, s.zero_stage) = (1.0, 1.0, false, 3);
        })
    }

    /// The sizes that one kind of parallelism may have.
    fn axis(&self, key: Key, given: Option<f64>, sizes: &[f64], field: fn(&mut Scenario) -> &mut f64) -> Vec<f64> {
        let halved = self.sharded().changed(|s| *field(s) = 2.0);
        match given {
            Some(size) => vec![size],
            None if *field(&mut StartedRun::usual(&halved).scenario) == 1.0 => vec![1.0],
            None => sizes_that_divide(&self.sharded(), key, sizes),
        }
    }

    /// The ZeRO stages to try, from the most sharded to the least.
    pub(super) fn zero_stages(&self, replicas: f64) -> Vec<Option<u32>> {
        let is_free = self.given.zero_stage.is_none() && self.scenario.mode == Mode::Training && replicas > 1.0;
        if is_free { (0..=3).rev().map(Some).collect() } else { vec![None] }
    }

    /// Under DPO, pairs of them.
    fn sequences_in_a_step(&self) -> Option<f64> {
        let scenario = &self.scenario;
        Some(scenario.global_batch_tokens? / (scenario.sequence_length * scenario.sequences() / scenario.micro_batch))
    }

    /// The micro-batches that go with so many copies, each with its accumulation, the smallest first. A server's copies
    /// share its users.
    pub(super) fn batches(&self, split: &Split, data: f64) -> Vec<(f64, f64)> {
        let (given, scenario) = (&self.given, &self.scenario);
        if (data * split.context) % split.expert != 0.0 || given.data_parallel.is_some_and(|own| own != data) {
            return Vec::new();
        }
        if scenario.mode == Mode::Prefill {
            return vec![((scenario.users() / data).ceil(), scenario.gradient_accumulation)];
        }
        let Some(sequences) = self.sequences_in_a_step() else {
            return vec![(scenario.micro_batch, scenario.gradient_accumulation)];
        };
        let each = (sequences / data).round().max(1.0);
        let tolerance = if sequences.fract() == 0.0 { 0.0 } else { BATCH_TOLERANCE };
        if (each * data / sequences - 1.0).abs() > tolerance {
            return Vec::new();
        }
        let is_wanted = |&(size, accumulation): &(f64, f64)| {
            given.micro_batch.is_none_or(|own| own == size)
                && given.gradient_accumulation.is_none_or(|own| own == accumulation)
                && size.max(accumulation) <= MOST_IN_A_BATCH.into()
        };
        divisors(each).into_iter().map(|size| (size, each / size)).filter(is_wanted).collect()
    }

    /// The fewest first.
    pub(super) fn virtual_stages(&self, split: &Split) -> Vec<f64> {
        let interleaves = split.pipeline > 1.0 && self.scenario.mode == Mode::Training;
        let all = divisors(if interleaves { self.scenario.layers().len() as f64 / split.pipeline } else { 1.0 });
        let given = self.given.virtual_stages.filter(|_| self.scenario.mode == Mode::Training);
        all.into_iter().filter(|&size| given.is_none_or(|own| own == size)).collect()
    }

    /// Every layout that uses exactly this many GPUs, whether or not the trainer can run it.
    pub(super) fn layouts(&self, gpus: f64) -> Vec<Layout> {
        let mut layouts = Vec::new();
        for split in self.splits(&divisors(gpus), gpus).into_iter().filter(|split| gpus % split.gpus() == 0.0) {
            let data = gpus / split.gpus();
            let (batches, chunks) = (self.batches(&split, data), self.virtual_stages(&split));
            for zero_stage in self.zero_stages(data * split.context) {
                let split = Split { zero_stage, ..split };
                for &virtual_stages in &chunks {
                    let layout = |&(micro_batch, accumulation): &(f64, f64)| Layout {
                        split,
                        data,
                        virtual_stages,
                        micro_batch,
                        accumulation,
                    };
                    layouts.extend(batches.iter().map(layout));
                }
            }
        }
        layouts
    }

    /// Those that the trainer runs. A server gets more copies than it has users only where nothing else takes the GPUs.
    pub(super) fn runnable_layouts(&self, gpus: f64) -> Vec<Layout> {
        let mut layouts = self.layouts(gpus);
        layouts.retain(|layout| self.runs(&self.scenario(layout)));
        let is_busy = |layout: &Layout| self.scenario.mode == Mode::Training || layout.data <= self.scenario.users();
        if layouts.iter().any(is_busy) {
            layouts.retain(is_busy);
        }
        layouts
    }

    /// The first that the trainer runs on so many GPUs, which is the plainest. If there is none, why.
    pub fn plainest(&self, gpus: f64) -> Result<Scenario, Problem> {
        let mut scenarios = self.layouts(gpus).into_iter().map(|layout| self.scenario(&layout));
        scenarios.find(|scenario| self.runs(scenario)).ok_or_else(|| {
            let mut keys = layout_keys(self.scenario.global_batch_tokens.is_some());
            keys.push(Key::GlobalBatchTokens);
            let held: Vec<Key> = keys.into_iter().filter(|&key| self.given.has(key)).collect();
            let given: Vec<String> =
                held.iter().map(|&key| format!("{} {}", key.name(), self.given.spelling(key).plain())).collect();
            let message = format!(
                "No layout that the trainer runs takes exactly {} GPUs{}.{} Change gpus, or leave the others out.",
                count(gpus),
                if given.is_empty() { String::new() } else { format!(" with {}", listed(&given, "and")) },
                self.sequences_in_a_step().map_or(String::new(), |sequences| format!(
                    " The data-parallel copies must share the step's {} sequences evenly.",
                    count(sequences.round().max(1.0))
                )),
            );
            let repairs = held.into_iter().map(|key| Repair::Remove(key.name().into())).collect();
            Problem { repairs, ..Problem::new(Code::BadLayout, Key::Gpus.name(), message) }
        })
    }
}

/// The divisors in rising order.
pub(super) fn divisors(number: f64) -> Vec<f64> {
    let small: Vec<f64> = (1..=number.sqrt() as u32).map(f64::from).filter(|size| number % size == 0.0).collect();
    let large = small.iter().rev().map(|size| number / size).filter(|size| size * size != number);
    small.iter().copied().chain(large).collect()
}
