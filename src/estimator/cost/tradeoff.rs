//! A scenario's estimate, alone or against the same run with no recomputation.

use super::blocks;
use super::breakdown::MemoryPart;
use super::estimate::Estimate;
use super::graph::TokenSpan;
use super::prefill;
use super::time::{Rates, Time};
use super::training::{Pipeline, Step};
use crate::estimator::scenario::{Mode, Scenario};
use crate::estimator::trainers;

pub fn estimate(scenario: &Scenario) -> Estimate {
    match scenario.mode {
        Mode::Training => Pipeline::new(&Step::new(scenario)).estimate(&scenario.policies()),
        Mode::Prefill => prefill::estimate(scenario),
    }
}

/// Whether any layer has a module that LoRA's targets name.
pub fn has_adapters(scenario: &Scenario) -> bool {
    let graph = |layer| blocks::layer(scenario, TokenSpan::whole(scenario), layer, true);
    scenario.layers().kinds().iter().any(|layer| graph(layer).weights.adapter_parameters > 0.0)
}

/// None where times are unknown.
pub fn rates(scenario: &Scenario) -> Option<Rates> {
    Rates::of(scenario, &trainers::kernels(scenario))
}

#[derive(Debug, Clone)]
pub struct Tradeoff {
    pub estimate: Estimate,
    /// What the baseline holds on its fullest stage; in prefill, with its working memory.
    pub baseline_held_bytes: f64,
    /// Negative where the policy holds more than the baseline.
    pub difference_bytes: f64,
    /// As if the baseline fitted.
    pub baseline_time: Option<Time>,
}

impl Tradeoff {
    pub fn of(scenario: &Scenario) -> Self {
        Self::between(scenario.mode, estimate(scenario), &estimate(&scenario.baseline()))
    }

    pub fn between(mode: Mode, estimate: Estimate, baseline: &Estimate) -> Self {
        let (before, after) = (baseline.memory(), &estimate.stages[baseline.fullest]);
        let (baseline_held_bytes, difference_bytes) = match mode {
            Mode::Training => (before.held_bytes, before.held_bytes - after.held_bytes),
            Mode::Prefill => {
                let spared = before.peak.total() - after.peak.total();
                (before.peak.total() - before.peak[MemoryPart::Weights], spared + estimate.serving.freed_bytes)
            }
        };
        Self { estimate, baseline_held_bytes, difference_bytes, baseline_time: baseline.time }
    }

    pub fn saved_bytes(&self) -> f64 {
        self.difference_bytes.max(0.0)
    }

    pub fn saved_percent(&self) -> f64 {
        100.0 * self.saved_bytes() / self.baseline_held_bytes
    }

    /// How much longer it takes than the baseline. In prefill that counts the wait on resuming.
    pub fn time_tax_percent(&self) -> Option<f64> {
        let seconds = self.estimate.seconds()? + self.estimate.serving.resume_seconds.unwrap_or(0.0);
        Some(100.0 * (seconds / self.baseline_time?.seconds() - 1.0))
    }

    /// In prefill, the part of the difference that is not eviction's.
    pub fn spared_by_chunking_bytes(&self) -> f64 {
        self.difference_bytes - self.estimate.serving.freed_bytes
    }
}
