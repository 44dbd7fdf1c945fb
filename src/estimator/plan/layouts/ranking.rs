//! The best layouts on so many GPUs, and what holds each back.

use super::search::{Freedom, best_layouts, work};
use super::space::{Layout, Space};
use crate::estimator::cost::TimePart;
use crate::estimator::plan::candidate::Candidate;
use crate::estimator::scenario::{Mode, Scenario};

/// How many layouts a ranking lists.
pub const SHOWN: usize = 5;

/// A layout with its best recomputation.
pub struct Ranked {
    /// The run in this layout, with the recomputation that the user gave.
    pub laid_out: Scenario,
    pub plan: Candidate,
    /// What costs it the most time against the winner. None for the winner, and where times are unknown.
    pub setback: Option<Setback>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setback {
    Recomputation,
    Part(TimePart),
}

impl Setback {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recomputation => "recomputation",
            Self::Part(part) => part.name(),
        }
    }

    pub fn described(self) -> &'static str {
        match self {
            Self::Recomputation => "recomputation",
            Self::Part(part) => part.described(),
        }
    }
}

/// At most so many, the winner first. They differ in a parallel size or in their sharding. They miss a latency
/// budget only if all do.
pub fn ranked(space: &Space, gpus: f64, wanted: usize) -> Vec<Ranked> {
    let found = with_best_plans(space, gpus, wanted);
    let unexplained =
        |(layout, plan)| Ranked { laid_out: space.scenario(&layout), plan: Candidate::of(plan), setback: None };
    let mut ranked: Vec<Ranked> = found.into_iter().map(unexplained).collect();
    if let [winner, others @ ..] = &mut ranked[..] {
        others.iter_mut().for_each(|other| other.setback = setback(&other.plan, &winner.plan));
    }
    ranked
}

pub(super) fn with_best_plans(space: &Space, gpus: f64, wanted: usize) -> Vec<(Layout, Scenario)> {
    let found = best_layouts(space, gpus, wanted, Freedom::Planned);
    let may_be_late = found.is_empty() && space.scenario.latency_budget_ms.is_some();
    if may_be_late { best_layouts(space, gpus, wanted, Freedom::Unhurried) } else { found }
}

fn setback(plan: &Candidate, winner: &Candidate) -> Option<Setback> {
    let losses = costs(plan)?.into_iter().zip(costs(winner)?).map(|((setback, own), (_, best))| (setback, own - best));
    let (setback, seconds) = losses.max_by(|one, other| one.1.total_cmp(&other.1))?;
    (seconds > 0.0).then_some(setback)
}

/// The fastest layout in which the run fits with its own recomputation.
pub(super) fn fastest_as_it_is(space: &Space, gpus: f64) -> Option<Scenario> {
    best_layouts(space, gpus, 1, Freedom::AsItIs).pop().map(|(_, scenario)| scenario)
}

/// What a plan's time is made of, in the measure that ranks it.
fn costs(plan: &Candidate) -> Option<Vec<(Setback, f64)>> {
    let (own, share) = (plan.estimate().time?, 1.0 / work(&plan.scenario));
    let plain = if plan.scenario.mode == Mode::Training { plan.tradeoff.baseline_time? } else { own };
    let parts = TimePart::ALL.iter().map(|&part| (Setback::Part(part), plain[part] * share));
    Some(parts.chain([(Setback::Recomputation, (own.seconds() - plain.seconds()) * share)]).collect())
}
