//! When the weights' gradients exist, and at what size.

use crate::estimator::cost::kernels::{GradientStorage, Kernels};
use crate::estimator::scenario::Scenario;

#[derive(Clone, Copy)]
pub struct Gradients {
    /// They are there from the start: after an earlier micro-batch, or in the stack's own buffers.
    pub resident: bool,
    pub sharded: bool,
    /// DistributedDataParallel's buckets hold a second copy.
    pub bucketed: bool,
    /// The head and the embedding have one table. In a pipeline, the last stage has a copy of its own.
    pub tied: bool,
}

impl Gradients {
    pub fn of(scenario: &Scenario) -> Self {
        let preallocated = Kernels::of(scenario).gradients == GradientStorage::Preallocated;
        let sharded = scenario.zero_stage >= 2 && scenario.replicas() > 1.0;
        Self {
            resident: preallocated || scenario.gradient_accumulation > 1.0,
            sharded,
            bucketed: !preallocated && !sharded && scenario.data_parallel > 1.0,
            tied: scenario.model.architecture.head.tied && scenario.stages() == 1,
        }
    }

    /// Whether a new gradient outlives its operator. A sharded one waits at full size until its block is done.
    pub fn stay(self) -> bool {
        !self.resident || self.sharded
    }
}
