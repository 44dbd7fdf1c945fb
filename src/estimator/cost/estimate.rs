//! What the cost model says about a scenario.

use std::sync::Arc;

use super::allocator::Loss;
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
    /// What is left of that for the tensors and the allocator's loss.
    room_bytes: f64,
    pub(super) allocator_loss: Loss,
    /// What the best allocator would lose, as a share of the peak.
    least_loss: f64,
    /// With less than this to spare it is tight.
    pub tight_bytes: f64,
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
    /// What a cache of a set size lacks.
    pub cache_shortfall_bytes: f64,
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
    /// The least that each later token can take, and what it is likely to.
    pub seconds_per_token: Option<f64>,
    pub decoding_seconds: Option<f64>,
}

choices! {
    pub enum Fit {
        Fits = "fits",
        /// It fits by less than our error.
        Tight = "tight",
        DoesNotFit = "does not fit",
        /// What is counted fits, and the run has more.
        Unknown = "unknown",
    }
}

fn most_cache_shortfall(stages: &[StageMemory]) -> f64 {
    stages.iter().map(|stage| stage.cache_shortfall_bytes).fold(0.0, f64::max)
}

impl Estimate {
    pub(super) fn new(scenario: &Scenario, weights: Weights, stages: Vec<StageMemory>) -> Self {
        let fullest = first_highest(0..stages.len(), |&rank| stages[rank].peak.total()).unwrap_or(0);
        let shortfall_bytes = most_cache_shortfall(&stages);
        // A cache of a set size cannot grow into what the GPU has to spare.
        let allowed_bytes =
            if shortfall_bytes > 0.0 { stages[fullest].peak.total() - shortfall_bytes } else { f64::MAX };
        Self {
            weights,
            fullest,
            stages,
            capacity_bytes: scenario.gpu.capacity(),
            room_bytes: scenario.room_bytes().min(allowed_bytes),
            allocator_loss: Loss::Known(scenario.least_loss()),
            least_loss: scenario.least_loss(),
            tight_bytes: scenario.tight_bytes(),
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

    /// The share of the peak that the allocator needs beside it.
    pub fn allocator_loss(&self) -> f64 {
        self.allocator_loss.share()
    }

    /// For one who has had the replay made elsewhere.
    pub fn with_allocator_loss(&self, share: f64) -> Self {
        Self { allocator_loss: Loss::Known(share), ..self.clone() }
    }

    /// Of a run that is too large, only the part that the GPU could hold counts.
    pub fn allocator_bytes(&self) -> f64 {
        self.lost_bytes(self.allocator_loss())
    }

    fn lost_bytes(&self, share: f64) -> f64 {
        share * self.peak_bytes().min(self.room_bytes / (1.0 + share)).max(0.0)
    }

    /// The capacity less the reserve.
    pub fn usable_bytes(&self) -> f64 {
        self.room_bytes - self.allocator_bytes()
    }

    pub fn reserve_bytes(&self) -> f64 {
        self.capacity_bytes - self.usable_bytes()
    }

    /// The peak that would need as much with the best allocator, which is what a planner's budget limits.
    pub fn budgeted_bytes(&self) -> f64 {
        self.budgeted_at(self.allocator_loss())
    }

    fn budgeted_at(&self, share: f64) -> f64 {
        self.peak_bytes() * ((1.0 + share) / (1.0 + self.least_loss))
    }

    pub fn is_within(&self, budget: f64) -> bool {
        !self.outgrows_its_cache() && self.decide(|share| self.budgeted_at(share) <= budget)
    }

    /// What is left of `budget` with the best allocator. A cache of a set size that is too small leaves less than nothing.
    pub fn slack_bytes(&self, budget: f64) -> f64 {
        if self.outgrows_its_cache() { -self.cache_shortfall_bytes() } else { budget - self.peak_bytes() }
    }

    pub fn outgrows_its_cache(&self) -> bool {
        self.cache_shortfall_bytes() > 0.0
    }

    pub fn cache_shortfall_bytes(&self) -> f64 {
        most_cache_shortfall(&self.stages)
    }

    /// Replays the run only if the allocator's loss decides the question.
    fn decide<T: PartialEq>(&self, question: impl Fn(f64) -> T) -> T {
        self.without_replay(&question).unwrap_or_else(|| question(self.allocator_loss()))
    }

    fn without_replay<T: PartialEq>(&self, question: impl Fn(f64) -> T) -> Option<T> {
        let [at_best, at_worst] = self.allocator_loss.bounds().map(question);
        (at_best == at_worst).then_some(at_best)
    }

    fn spare_bytes(&self, share: f64) -> f64 {
        self.room_bytes - self.lost_bytes(share) - self.peak_bytes()
    }

    pub fn headroom_bytes(&self) -> f64 {
        self.spare_bytes(self.allocator_loss())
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
        self.decide(|share| self.spare_bytes(share) >= 0.0)
    }

    pub fn fits(&self) -> bool {
        matches!(self.fit(), Fit::Fits | Fit::Tight)
    }

    pub fn fit(&self) -> Fit {
        self.decide(|share| self.fit_at(share))
    }

    /// The verdict, if no replay could change it.
    pub fn certain_fit(&self) -> Option<Fit> {
        self.without_replay(|share| self.fit_at(share))
    }

    fn fit_at(&self, share: f64) -> Fit {
        match self.spare_bytes(share) {
            ..0.0 => Fit::DoesNotFit,
            _ if self.not_counted.is_some() => Fit::Unknown,
            spare if spare < self.tight_bytes => Fit::Tight,
            _ => Fit::Fits,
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
