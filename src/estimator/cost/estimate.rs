//! What the cost model says about a scenario.

use std::sync::Arc;

use super::breakdown::{MemoryBreakdown, Moment, first_highest};
use super::graph::Weights;
use super::time::Time;
use super::walk::FlopsByPart;
use crate::common::choice::choices;
use crate::estimator::scenario::Scenario;

#[derive(Debug, Clone, Default)]
pub struct Estimate {
    /// For the whole model.
    pub weights: Weights,
    pub stages: Vec<StageMemory>,
    /// The stage with the highest peak, which the memory figures describe.
    pub fullest: usize,
    pub capacity_bytes: f64,
    /// The capacity less the reserve.
    pub usable_bytes: f64,
    /// The largest peak that is not tight.
    pub safe_bytes: f64,
    /// What the run has beside all that is counted.
    pub not_counted: Option<Arc<str>>,
    /// FLOPs of one micro-batch on one GPU.
    pub forward: FlopsByPart,
    pub recompute: FlopsByPart,
    pub backward_flops: f64,
    /// The part of that in which a fused attention kernel makes its scores again.
    pub rescoring_flops: f64,
    /// What recomputation writes again, for one micro-batch through every layer.
    pub rebuilt_bytes: f64,
    /// What is sent to the host, likewise.
    pub offloaded_bytes: f64,
    /// A step, or the wait for the first token. Unknown without the GPU's rates.
    pub time: Option<Time>,
    /// The longest that the first token may take.
    pub budget_seconds: Option<f64>,
    pub serving: Serving,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct StageMemory {
    pub held_bytes: f64,
    /// The layers' part of that.
    pub layer_bytes: f64,
    pub peak: MemoryBreakdown,
    pub moment: Moment,
    /// Micro-batches' worth of the stage's activations.
    pub in_flight: f64,
    pub kv_cache_bytes: f64,
    /// The weights, gradients and optimizer state that are on the host, or may be paged there.
    pub host_state_bytes: f64,
}

/// Figures that only prefill has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Serving {
    pub chunks: f64,
    /// The cache that eviction frees for other requests.
    pub freed_bytes: f64,
    pub resume_seconds: Option<f64>,
    pub seconds_per_token: Option<f64>,
}

choices! {
    pub enum Fit {
        Fits = "fits",
        /// It fits, with so little to spare that a real run may fail.
        Tight = "tight",
        DoesNotFit = "does not fit",
        /// What is counted fits, and the run has more.
        Unknown = "unknown",
    }
}

impl Estimate {
    pub(super) fn new(scenario: &Scenario, weights: Weights, stages: Vec<StageMemory>) -> Self {
        Self {
            weights,
            fullest: first_highest(0..stages.len(), |&rank| stages[rank].peak.total()).unwrap_or(0),
            stages,
            capacity_bytes: scenario.gpu.capacity(),
            usable_bytes: scenario.usable_bytes(),
            safe_bytes: scenario.safe_bytes(),
            not_counted: scenario.not_counted.clone(),
            budget_seconds: scenario.latency_budget_ms.map(|budget| budget / 1000.0),
            ..Self::default()
        }
    }

    pub fn memory(&self) -> &StageMemory {
        &self.stages[self.fullest]
    }

    pub fn peak_bytes(&self) -> f64 {
        self.memory().peak.total()
    }

    pub fn reserve_bytes(&self) -> f64 {
        self.capacity_bytes - self.usable_bytes
    }

    pub fn headroom_bytes(&self) -> f64 {
        self.usable_bytes - self.peak_bytes()
    }

    /// Written again or sent to the host. These cost time even where they cost no FLOPs.
    pub fn moved_bytes(&self) -> f64 {
        self.rebuilt_bytes + self.offloaded_bytes
    }

    /// What one GPU needs on the host.
    pub fn host_bytes(&self) -> f64 {
        self.host_activation_bytes() + self.host_state_bytes()
    }

    /// For the GPU with the most micro-batches in flight.
    pub fn host_activation_bytes(&self) -> f64 {
        self.offloaded_bytes * self.stages[0].in_flight / self.stages.len() as f64
    }

    pub fn host_state_bytes(&self) -> f64 {
        self.stages.iter().map(|stage| stage.host_state_bytes).fold(0.0, f64::max)
    }

    /// Whether all that is counted fits.
    pub fn has_room(&self) -> bool {
        self.headroom_bytes() >= 0.0
    }

    pub fn fits(&self) -> bool {
        matches!(self.fit(), Fit::Fits | Fit::Tight)
    }

    pub fn fit(&self) -> Fit {
        match self.has_room() {
            false => Fit::DoesNotFit,
            true if self.not_counted.is_some() => Fit::Unknown,
            true if self.peak_bytes() > self.safe_bytes => Fit::Tight,
            true => Fit::Fits,
        }
    }

    pub fn tax_percent(&self) -> f64 {
        100.0 * self.recompute.total() / self.forward.total()
    }

    pub fn extra_step_flops_percent(&self) -> f64 {
        100.0 * self.recompute.total() / (self.forward.total() + self.backward_flops)
    }

    pub fn seconds(&self) -> Option<f64> {
        self.time.map(|time| time.seconds())
    }

    /// Whether the first token is known to miss its budget.
    pub fn is_late(&self) -> bool {
        self.seconds().zip(self.budget_seconds).is_some_and(|(seconds, budget)| seconds > budget)
    }
}
