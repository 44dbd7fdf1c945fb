//! The smallest changes after which a run fits, or goes further.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::change::Change;
use super::ladders::{self, Ladder};
use crate::estimator::cost;
use crate::estimator::gpu::Gpu;
use crate::estimator::plan::candidate::Candidate;
use crate::estimator::plan::faults::KnownFaults;
use crate::estimator::plan::layouts::{MOST_GPUS, Space, fewest_gpus};
use crate::estimator::plan::reach::{longest_within, longest_within_latency};
use crate::estimator::plan::search::{has_plan_within, leanest, mildest_plan, roomiest};
use crate::estimator::reading::{Reading, layout_divides};
use crate::estimator::scenario::{Key, Mode, Scenario, WeightType};

/// A shorter length than this is another task, unless it is at least half of the one asked for.
const LEAST_LENGTH: f64 = 1024.0;
/// A smaller gain in length is not worth a change of plan.
const WORTHWHILE_GAIN: f64 = 1.1;
const MOST_PAIRS: usize = 3;
const MOST_SEQUENCES: u32 = 4096;

#[derive(Debug, Clone)]
pub struct Suggestion {
    /// Empty where another recomputation is enough.
    pub changes: Vec<Change>,
    /// The run after those changes alone.
    pub changed: Scenario,
    /// That run with the recomputation that it needs.
    pub plan: Scenario,
    /// No layout on fewer GPUs will do.
    pub has_fewest_gpus: bool,
}

impl Suggestion {
    /// The GPU time of a token; or, where times are unknown, the tax.
    pub fn cost(&self) -> f64 {
        let plan = Candidate::of(self.plan.clone());
        plan.throughput().map_or(plan.estimate().tax_percent(), |speed| speed.gpu_hours_per_billion_tokens)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Margin {
    Kept,
    /// Only where no change keeps it.
    Spent,
}

pub struct Search<'a> {
    /// The run as the user gave it. It tells the user's choices from the defaults.
    reading: &'a Reading,
    scenario: &'a Scenario,
    /// What the run is known to need beyond our estimate, since it has failed.
    unexplained_bytes: f64,
    faults: KnownFaults,
}

impl<'a> Search<'a> {
    pub fn new(reading: &'a Reading, scenario: &'a Scenario, unexplained_bytes: f64) -> Self {
        Self { reading, scenario, unexplained_bytes, faults: KnownFaults::of(&leanest(scenario)) }
    }

    /// Changes that keep the task and the GPUs, the least slowdown first.
    pub fn on_these_gpus(&self) -> Vec<Suggestion> {
        let mut found = self.with_margin_if_possible(|margin| self.of_settings(margin));
        found.sort_by_cached_key(|suggestion| OrderedFloat(suggestion.cost()));
        found
    }

    /// More GPUs, larger ones, or a smaller task.
    pub fn at_a_price(&self) -> Vec<Suggestion> {
        let mut found = match self.scenario.mode {
            Mode::Training => [
                self.with_margin_if_possible(|margin| self.sharded(margin)),
                self.with_margin_if_possible(|margin| self.with_context_parallel(margin)),
                self.with_margin_if_possible(|margin| self.with_adapters(margin)),
            ]
            .concat(),
            Mode::Prefill => self.climbing(&ladders::of_tensor_parallel(self.scenario)),
        };
        let lacks_only_time =
            cost::estimate(&roomiest(self.scenario)).has_room() && self.scenario.latency_budget_ms.is_some();
        let measure: fn(&Gpu) -> f64 =
            if lacks_only_time { |gpu| gpu.tflops.unwrap_or(0.0) } else { |gpu| gpu.vram_gib };
        found.extend(self.climbing(&ladders::of_gpus(self.scenario, measure)));
        found.extend(self.shorter());
        self.add_fewest_gpus(&mut found);
        found
    }

    /// How far a run that fits could go: its largest micro-batch, and the mildest change that allows a longer context.
    pub fn further(&self) -> Vec<Suggestion> {
        if self.scenario.not_counted.is_some() {
            return Vec::new();
        }
        // A longer prompt would miss the latency budget, which the largest batch already shows.
        let longer = self.scenario.latency_budget_ms.is_none().then(|| self.longer()).flatten();
        self.larger_batch().into_iter().chain(longer).collect()
    }

    fn with_margin_if_possible(&self, search: impl Fn(Margin) -> Vec<Suggestion>) -> Vec<Suggestion> {
        let found = search(Margin::Kept);
        if found.is_empty() { search(Margin::Spent) } else { found }
    }

    /// The highest peak that will do for a changed run, whose GPU may be another.
    fn budget(&self, changed: &Scenario, margin: Margin) -> f64 {
        let most = changed.usable_bytes() - self.unexplained_bytes;
        if margin == Margin::Kept { most.min(changed.roomy_bytes()) } else { most }
    }

    fn after(&self, changes: &[Change]) -> Scenario {
        self.scenario.changed(|scenario| changes.iter().for_each(|change| change.apply(scenario)))
    }

    /// Whether some plan then fits, and the trainer's text starts it.
    fn is_enough(&self, changes: &[Change], margin: Margin) -> bool {
        let changed = self.after(changes);
        layout_divides(&changed)
            && has_plan_within(&changed, self.budget(&changed, margin))
            && self.faults.cover(&roomiest(&changed))
    }

    fn suggestion(&self, changes: Vec<Change>, margin: Margin) -> Option<Suggestion> {
        let changed = self.is_enough(&changes, margin).then(|| self.after(&changes))?;
        let plan = mildest_plan(&changed, self.budget(&changed, margin))?;
        let own_faults = || KnownFaults::of(self.scenario);
        let runs = self.faults.cover(&plan) || own_faults().cover(&plan);
        (runs && plan != *self.scenario).then_some(Suggestion { changes, changed, plan, has_fewest_gpus: false })
    }

    /// The first step of the ladder that is enough, beside `others`.
    fn first_step(&self, others: &[Change], ladder: &[Change], margin: Margin) -> Option<Suggestion> {
        ladder.iter().find_map(|step| self.suggestion([std::slice::from_ref(step), others].concat(), margin))
    }

    fn climbing(&self, ladder: &[Change]) -> Vec<Suggestion> {
        self.with_margin_if_possible(|margin| Vec::from_iter(self.first_step(&[], ladder, margin)))
    }

    /// No change, and each that is enough alone. Then, of the others, the mildest pairs; or else as many as it takes.
    fn of_settings(&self, margin: Margin) -> Vec<Suggestion> {
        let mut found = Vec::from_iter(self.suggestion(Vec::new(), margin));
        let mut too_weak = Vec::new();
        for ladder in self.usable_settings() {
            let mut steps = ladder.iter().filter_map(|step| self.suggestion(vec![step.clone()], margin)).peekable();
            if steps.peek().is_none() {
                too_weak.push(ladder.clone());
            }
            // A mild step may be enough only with a plan that is on offer by itself, and a harsher one without it.
            let new = steps.find(|step| !self.repeats(step, &found));
            found.extend(new);
        }
        let pairs = (0..too_weak.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
        let pairs = pairs.filter_map(|pair| self.together(&pair.map(|index| &too_weak[index]), margin));
        found.extend(pairs.take(MOST_PAIRS));
        if found.is_empty() {
            found.extend(self.fewest_of(too_weak.iter().collect(), margin));
        }
        self.without_repeats(found)
    }

    fn usable_settings(&self) -> Vec<Ladder> {
        let is_usable = |change: &Change| self.faults.cover(&leanest(&change.applied(self.scenario)));
        let usable = ladders::of_settings(self.scenario)
            .into_iter()
            .map(|ladder| ladder.into_iter().filter(is_usable).collect_vec());
        usable.filter(|ladder| !ladder.is_empty()).collect()
    }

    /// One step of each ladder, as mild as the others allow.
    fn together(&self, ladders: &[&Ladder], margin: Margin) -> Option<Suggestion> {
        let mut changes = Some(harshest(ladders)).filter(|changes| self.is_enough(changes, margin))?;
        for (index, ladder) in ladders.iter().enumerate().filter(|(_, ladder)| ladder.len() > 1) {
            for step in ladder.iter() {
                changes[index] = step.clone();
                if self.is_enough(&changes, margin) {
                    break;
                }
            }
        }
        self.suggestion(changes, margin)
    }

    /// Takes ladders until a plan fits, and then drops each that it can do without, the harshest first.
    fn fewest_of(&self, mut ladders: Vec<&Ladder>, margin: Margin) -> Option<Suggestion> {
        let enough = (1..=ladders.len()).find(|&count| self.is_enough(&harshest(&ladders[..count]), margin))?;
        ladders.truncate(enough);
        for index in (0..enough).rev() {
            let fewer = [&ladders[..index], &ladders[index + 1..]].concat();
            if self.is_enough(&harshest(&fewer), margin) {
                ladders = fewer;
            }
        }
        self.together(&ladders, margin)
    }

    /// Whether it changes all the keys that one of the others does.
    fn repeats(&self, suggestion: &Suggestion, others: &[Suggestion]) -> bool {
        let keys = self.keys_of(suggestion);
        others.iter().any(|other| self.keys_of(other).iter().all(|key| keys.contains(key)))
    }

    fn keys_of(&self, suggestion: &Suggestion) -> Vec<Key> {
        suggestion.plan.keys_differing_from(self.scenario)
    }

    fn without_repeats(&self, found: Vec<Suggestion>) -> Vec<Suggestion> {
        let mut kept = Vec::new();
        for suggestion in found.into_iter().sorted_by_cached_key(|suggestion| self.keys_of(suggestion).len()) {
            if !self.repeats(&suggestion, &kept) {
                kept.push(suggestion);
            }
        }
        kept
    }

    fn sharded(&self, margin: Margin) -> Vec<Suggestion> {
        let least = self.scenario.data_parallel.max(2.0) as u32;
        let ladder: Ladder = (least..=MOST_GPUS).map(|copies| Change::Sharding(copies.into())).collect();
        let too_few = ladder.partition_point(|change| {
            let changed = change.applied(self.scenario);
            !has_plan_within(&changed, self.budget(&changed, margin))
        });
        Vec::from_iter(self.first_step(&[], &ladder[too_few..ladder.len().min(too_few + 64)], margin))
    }

    /// Alone, and over fewer GPUs with the layers' inputs offloaded.
    fn with_context_parallel(&self, margin: Margin) -> Vec<Suggestion> {
        let ladder = ladders::of_context_parallel(self.scenario, MOST_GPUS);
        let Some(alone) = self.first_step(&[], &ladder, margin) else { return Vec::new() };
        let fewer = &ladder[..ladder.iter().take_while(|step| !alone.changes.contains(step)).count()];
        let offloaded = (!self.is_enough(&[Change::OffloadInputs], margin))
            .then(|| self.first_step(&[Change::OffloadInputs], fewer, margin));
        [Some(alone), offloaded.flatten()].into_iter().flatten().collect()
    }

    /// LoRA and then QLoRA, for a run in which every weight trains.
    fn adapters(&self) -> Vec<Vec<Change>> {
        match self.scenario.has_frozen_weights() {
            true => Vec::new(),
            false => vec![vec![Change::Lora], vec![Change::Lora, Change::Weights(WeightType::Nf4)]],
        }
    }

    fn with_adapters(&self, margin: Margin) -> Vec<Suggestion> {
        Vec::from_iter(self.adapters().into_iter().find_map(|changes| self.suggestion(changes, margin)))
    }

    /// The longest length that keeps the margin. If none is of use, then the longest with lighter weights.
    fn shorter(&self) -> Option<Suggestion> {
        let quantised = self.scenario.has_frozen_weights().then(|| vec![Change::Weights(WeightType::Nf4)]);
        let mut with_others = [Vec::new()].into_iter().chain(self.adapters()).chain(quantised);
        let least = LEAST_LENGTH.min(self.scenario.sequence_length / 2.0);
        with_others.find_map(|others| {
            let changed = self.after(&others);
            // Under a latency budget the run as it is may go further, since its chunks are larger.
            let plans = [Some(roomiest(&changed)), changed.latency_budget_ms.map(|_| changed.clone())];
            let length = plans.iter().flatten().filter_map(|plan| self.longest(plan)).reduce(f64::max)?;
            let changes = [others, vec![Change::Length(length)]].concat();
            (least..self.scenario.sequence_length).contains(&length).then(|| self.suggestion(changes, Margin::Kept))?
        })
    }

    /// A round length that keeps the margin and the latency budget, and that the GPUs split evenly twice over.
    fn longest(&self, plan: &Scenario) -> Option<f64> {
        let estimate = cost::estimate(plan);
        let mut length = longest_within(plan, &estimate, self.budget(plan, Margin::Kept))?;
        if estimate.time.and(estimate.budget_seconds).is_some() {
            length = length.min(longest_within_latency(plan, &estimate)?);
        }
        let split = 2.0 * plan.context_parallel * plan.tensor_parallel;
        let unit = [512.0, 64.0, 8.0].into_iter().find(|unit| 16.0 * unit * split <= length).unwrap_or(1.0) * split;
        Some(length - length % unit).filter(|&length| length > 0.0)
    }

    /// It comes before the changes that take more GPUs, unless one of them takes just so many.
    fn add_fewest_gpus(&self, found: &mut Vec<Suggestion>) {
        let Some(fewest) = fewest_gpus(&Space::freed(self.reading)) else { return };
        let (gpus, sizes) = (fewest.world_size(), fewest.parallel_sizes());
        let is_same = |one: &&mut Suggestion| match gpus == self.scenario.world_size() {
            true => one.plan.parallel_sizes() == sizes && sizes != self.scenario.parallel_sizes(),
            false => one.plan.world_size() == gpus,
        };
        if let Some(same) = found.iter_mut().find(is_same) {
            same.has_fewest_gpus = true;
            return;
        }
        let change = [Change::FewestGpus(Box::new(fewest))];
        let place = found.iter().position(|one| one.plan.world_size() > gpus.max(self.scenario.world_size()));
        if let Some(suggestion) = self.climbing(&change).pop() {
            found.insert(place.unwrap_or(found.len()), Suggestion { has_fewest_gpus: true, ..suggestion });
        }
    }

    fn larger_batch(&self) -> Option<Suggestion> {
        // Under a global batch, the search of layouts chooses it. A server's most users are a figure of their own.
        let has_most_users = self.scenario.mode == Mode::Prefill && self.scenario.latency_budget_ms.is_none();
        if self.scenario.global_batch_tokens.is_some() || has_most_users {
            return None;
        }
        let accumulation = self.scenario.gradient_accumulation;
        let sizes = self.scenario.micro_batch as u32 + 1..=MOST_SEQUENCES;
        let ladder: Ladder = sizes.map(|size| Change::MicroBatch { size: size.into(), accumulation }).collect();
        let fitting = ladder.partition_point(|change| {
            let estimate = cost::estimate(&change.applied(self.scenario));
            estimate.is_within(self.budget(self.scenario, Margin::Kept)) && !estimate.is_late()
        });
        let change = ladder[..fitting].last()?;
        let changed = change.applied(self.scenario);
        Some(Suggestion { changes: vec![change.clone()], plan: changed.clone(), changed, has_fewest_gpus: false })
    }

    fn longer(&self) -> Option<Suggestion> {
        let now = self.longest(self.scenario).unwrap_or(0.0).max(self.scenario.sequence_length);
        let settings = if self.scenario.mode == Mode::Training { self.usable_settings() } else { Vec::new() };
        let steps = settings.into_iter().filter_map(|mut ladder| ladder.pop());
        let steps = steps.filter(|step| !matches!(step, Change::MicroBatch { .. })).map(|step| vec![step]);
        [Vec::new()].into_iter().chain(steps).find_map(|mut changes| {
            let plan = roomiest(&self.after(&changes));
            let length = self.longest(&plan).filter(|&length| length >= WORTHWHILE_GAIN * now)?;
            changes.push(Change::Length(length));
            let (changed, plan) = (self.after(&changes), Change::Length(length).applied(&plan));
            Some(Suggestion { changes, changed, plan, has_fewest_gpus: false })
        })
    }
}

fn harshest(ladders: &[&Ladder]) -> Vec<Change> {
    ladders.iter().filter_map(|ladder| ladder.last().cloned()).collect()
}
