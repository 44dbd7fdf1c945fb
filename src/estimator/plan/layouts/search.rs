//! A best-first search. Each layout waits in a queue under a lower bound on its time. When it comes to the front it
//! gets a closer bound, and the next time its plan. The search ends when no bound beats the plans that it has.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use super::space::{Layout, Space, Split};
use crate::estimator::cost::{self, Estimate, OperatorBound, Schedule, Step, StepBound};
use crate::estimator::plan::search::{MARGINS, best_within, budget_with, kept_within, unhurried, usable_policies};
use crate::estimator::plan::variants::variants;
use crate::estimator::scenario::{Minimise, Mode, Policy, Scenario, Stack};

/// What the search may change beside the layout.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Freedom {
    AsItIs,
    Planned,
    /// The best plan's time, ignoring the latency budget.
    Unhurried,
}

impl Freedom {
    fn variants(self, scenario: Scenario) -> Vec<Scenario> {
        if self == Self::AsItIs { vec![scenario] } else { variants(&scenario) }
    }

    fn plan(self, scenario: &Scenario, budget: f64) -> Option<Scenario> {
        match self {
            Self::AsItIs => cost::estimate(scenario).is_within(budget).then(|| scenario.clone()),
            Self::Planned => best_within(scenario, budget),
            Self::Unhurried => unhurried(scenario, |scenario| best_within(scenario, budget)),
        }
    }
}

/// Training is ranked by the time for a token, since its steps may differ in size, and prefill by the wait.
pub(super) fn work(scenario: &Scenario) -> f64 {
    if scenario.mode == Mode::Training { scenario.tokens_per_step() } else { 1.0 }
}

/// The lower, the better.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Score {
    /// Zero unless the tax comes first.
    tax_percent: f64,
    seconds: f64,
}

impl Score {
    fn of(scenario: &Scenario, estimate: &Estimate) -> Self {
        let by_tax = scenario.minimise == Minimise::Flops || estimate.time.is_none();
        Self {
            tax_percent: if by_tax { (1e9 * estimate.tax_percent()).round() / 1e9 } else { 0.0 },
            seconds: estimate.seconds().unwrap_or(0.0) / work(scenario),
        }
    }
}

/// At most so many, each with its plan, the best first. One that keeps the margin beats any that does not.
pub(super) fn best_layouts(space: &Space, gpus: f64, wanted: usize, freedom: Freedom) -> Vec<(Layout, Scenario)> {
    let policies = match freedom {
        Freedom::AsItIs => space.scenario.policies().into_iter().unique().collect::<Vec<_>>(),
        Freedom::Planned | Freedom::Unhurried => usable_policies(&space.scenario),
    };
    let layouts = space.runnable_layouts(gpus);
    let mut search =
        Search { space, wanted, freedom, policies, closer: layouts.iter().map(|_| None).collect(), layouts };
    let first_bounds = search.operator_bounds();
    let within = |margin| {
        let found = search.within(margin, &first_bounds).into_iter();
        let kept = |plan: Scenario| {
            let budget = budget_with(&plan, margin);
            kept_within(plan, budget)
        };
        Some(found.map(|(_, layout, plan)| (layout, kept(plan))).collect_vec()).filter(|found| !found.is_empty())
    };
    MARGINS.into_iter().find_map(within).unwrap_or_default()
}

struct Search<'a> {
    space: &'a Space,
    wanted: usize,
    freedom: Freedom,
    /// The policies that a plan may use.
    policies: Vec<Policy>,
    /// Layouts with the same split are next to each other.
    layouts: Vec<Layout>,
    /// A cache of tighter bounds, by layout: one bound for each variant, and one of the variants.
    closer: Vec<Option<(Vec<StepBound>, Scenario)>>,
}

fn schedule(layout: &Layout) -> Schedule {
    Schedule {
        stages: layout.split.pipeline,
        virtual_stages: layout.virtual_stages,
        micro_batches: layout.accumulation,
    }
}

impl Search<'_> {
    /// The best first, and one for each split.
    fn within(&mut self, margin: f64, first_bounds: &[f64]) -> Vec<(Score, Layout, Scenario)> {
        // A time is never negative, so its bits are in its order.
        let entry = |seconds: f64, index: usize, is_close: bool| Reverse((seconds.to_bits(), index, is_close));
        let mut queue: BinaryHeap<_> =
            first_bounds.iter().zip(0..).map(|(&seconds, index)| entry(seconds, index, false)).collect();
        let (mut found, mut too_large) = (Vec::<(Score, Layout, Scenario)>::new(), Vec::new());
        while let Some(Reverse((bits, index, is_close))) = queue.pop() {
            let layout = self.layouts[index];
            let rival =
                found.iter().find(|(_, other, _)| other.split.is_like(layout.split)).or(found.get(self.wanted - 1));
            let to_beat = rival.map(|(score, ..)| *score);
            let wins = |score: Score| to_beat.is_none_or(|to_beat| score < to_beat);
            if !wins(Score { tax_percent: 0.0, seconds: f64::from_bits(bits) }) {
                continue;
            }
            if !is_close {
                if !too_large.iter().any(|other| takes_no_less(&layout, other)) {
                    match self.closer_bound(index, margin) {
                        Some(seconds) => queue.push(entry(seconds, index, true)),
                        None => too_large.push(layout),
                    }
                }
                continue;
            }
            let scenario = self.space.scenario(&layout);
            let Some(plan) = self.freedom.plan(&scenario, budget_with(&scenario, margin)) else { continue };
            let score = Score::of(&plan, &cost::estimate(&plan));
            if wins(score) {
                found.retain(|(_, other, _)| !other.split.is_like(layout.split));
                found.insert(found.partition_point(|(other, ..)| *other <= score), (score, layout, plan));
                found.truncate(self.wanted);
            }
        }
        found
    }

    /// The least time for a token in each layout, from its operators and its bubble.
    fn operator_bounds(&self) -> Vec<f64> {
        if self.space.scenario.mode == Mode::Prefill {
            return vec![0.0; self.layouts.len()];
        }
        // A sequence never takes longer in a larger micro-batch.
        let micro_batch = self.layouts.iter().map(|layout| layout.micro_batch).fold(1.0, f64::max);
        let quickest = if let [only] = self.policies[..] { only } else { Policy::None };
        let mut known: Vec<(Split, Vec<OperatorBound>, f64)> = Vec::new();
        let mut bound = |layout: &Layout| {
            // Sharding changes no operator, except where it decides between DeepSpeed's precision and FSDP's.
            let zero_stage = layout.split.zero_stage.filter(|_| self.space.scenario.stack == Stack::Transformers);
            let (split, stages) = (Split { pipeline: 1.0, zero_stage, ..layout.split }, layout.split.pipeline);
            let index = known.iter().rposition(|(other, ..)| *other == split).unwrap_or_else(|| {
                let flat =
                    Layout { split, data: layout.data * stages, virtual_stages: 1.0, micro_batch, accumulation: 1.0 };
                let mut variants = self.freedom.variants(self.space.scenario(&flat));
                // Offloading and syncing only add time.
                let plainest = (variants[0].offload, variants[0].sync_each_batch);
                variants.retain(|variant| (variant.offload, variant.sync_each_batch) == plainest);
                let bounds = variants.iter().map(|variant| OperatorBound::new(&Step::new(variant), quickest));
                known.push((split, bounds.collect(), variants[0].tokens_per_step()));
                known.len() - 1
            });
            let (_, bounds, tokens) = &known[index];
            let seconds = bounds.iter().map(|bound| bound.seconds(schedule(layout))).fold(f64::MAX, f64::min);
            seconds * stages / (tokens * layout.accumulation)
        };
        self.layouts.iter().map(&mut bound).collect()
    }

    /// The least time for a token, of any plan that keeps this share of the margin. None if there is none.
    fn closer_bound(&mut self, index: usize, margin: f64) -> Option<f64> {
        if self.space.scenario.mode == Mode::Prefill {
            return Some(0.0);
        }
        let (layout, layers) = (self.layouts[index], self.space.scenario.layers());
        // Where all layers are alike, one bound serves for any number of virtual stages.
        let is_twin = |other: &Layout| other.micro_batch == layout.micro_batch && layers.kinds().len() == 1;
        let earlier = (0..index).rev().take_while(|&other| self.layouts[other].split == layout.split);
        let first = earlier.filter(|&other| is_twin(&self.layouts[other])).last().unwrap_or(index);
        let (bounds, run) = self.closer[first].get_or_insert_with(|| {
            let variants = self.freedom.variants(self.space.scenario(&layout));
            let bounds = variants.iter().filter_map(|variant| StepBound::new(&Step::new(variant), &self.policies));
            (bounds.collect(), variants[0].clone())
        });
        let budget = budget_with(run, margin);
        let seconds = bounds.iter().filter_map(|bound| bound.seconds(schedule(&layout), budget)).reduce(f64::min)?;
        Some(seconds / run.tokens_per_step())
    }
}

/// A larger micro-batch takes more memory, unless it ends the accumulation, whose gradients stay.
fn takes_no_less(layout: &Layout, other: &Layout) -> bool {
    (layout.split, layout.virtual_stages) == (other.split, other.virtual_stages)
        && layout.micro_batch > other.micro_batch
        && layout.accumulation > 1.0
}
