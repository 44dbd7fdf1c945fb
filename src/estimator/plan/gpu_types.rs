//! The same run on each type of GPU.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::candidate::Candidate;
use super::faults::faults;
use super::search::{best, unhurried};
use crate::estimator::cost;
use crate::estimator::gpu;
use crate::estimator::scenario::Scenario;

pub struct OnGpu {
    /// The run as it is, unless only another plan fits.
    pub candidate: Candidate,
    pub standing: Standing,
    /// The price of its GPU-hour at which a token costs what it does on the scenario's own GPU.
    pub equal_price: Option<f64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    AsItIs,
    WithAnotherPlan,
    TooLarge,
    /// With the reason.
    Refused(String),
}

/// Those on which it runs come first, and of them the fastest.
pub fn on_each_gpu(scenario: &Scenario) -> Vec<OnGpu> {
    let known = faults(scenario);
    let is_preset = gpu::presets().any(|gpu| *gpu == scenario.gpu);
    let on = |gpu| {
        let moved = scenario.on_gpu(gpu);
        let refusal = faults(&moved).into_iter().find(|fault| !known.contains(fault));
        let (standing, run) = match refusal {
            Some(reason) => (Standing::Refused(reason), moved),
            None if cost::estimate(&moved).fits() => (Standing::AsItIs, moved),
            None => match unhurried(&moved, best) {
                Some(plan) => (Standing::WithAnotherPlan, plan),
                None => (Standing::TooLarge, moved),
            },
        };
        OnGpu { candidate: Candidate::of(run), standing, equal_price: None }
    };
    let own_cost =
        Some(on(&scenario.gpu)).filter(OnGpu::runs).and_then(|own| own.candidate.throughput()?.cost_per_billion_tokens);
    let priced = |row: OnGpu| {
        let hours = row.candidate.throughput().map(|speed| speed.gpu_hours_per_billion_tokens);
        OnGpu { equal_price: own_cost.zip(hours).map(|(cost, hours)| cost / hours), ..row }
    };
    let all = (!is_preset).then_some(&scenario.gpu).into_iter().chain(gpu::presets().map(|gpu| -> &_ { gpu }));
    all.map(on)
        .map(priced)
        .sorted_by_cached_key(|row| {
            OrderedFloat({ row.candidate.estimate().seconds().filter(|_| row.runs()).unwrap_or(f64::MAX) })
        })
        .collect::<Vec<_>>()
}

impl OnGpu {
    pub fn runs(&self) -> bool {
        matches!(self.standing, Standing::AsItIs | Standing::WithAnotherPlan)
    }
}
