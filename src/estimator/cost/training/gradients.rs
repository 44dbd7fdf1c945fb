//! When the weights' gradients exist, and at what size.

use crate::estimator::kernels::{GradientStorage, Kernels, Sharding};
use crate::estimator::scenario::Scenario;

#[derive(Clone, Copy)]
pub struct Gradients {
    /// They are there from the start: after an earlier micro-batch, or in the stack's own buffers.
    pub resident: bool,
    /// Each block's wait at full size until the block is done, and are then sharded or sent to the host.
    pub sharded: bool,
    /// They stay whole from one micro-batch to the next.
    pub whole: bool,
    /// DistributedDataParallel's buckets hold a second copy.
    pub bucketed: bool,
    /// The head and the embedding have one table. In a pipeline, the last stage has a copy of its own.
    pub tied: bool,
}

impl Gradients {
    pub fn of(scenario: &Scenario, kernels: &Kernels) -> Self {
        let preallocated = kernels.gradients == GradientStorage::Preallocated;
        let (deepspeed, partitioned) =
            (kernels.sharding == Sharding::DeepSpeed, scenario.zero_stage >= 2 && scenario.uses_zero());
        Self {
            resident: preallocated || scenario.gradient_accumulation > 1.0 || deepspeed && partitioned,
            // DeepSpeed moves each gradient into its bucket at once.
            sharded: partitioned && !deepspeed,
            whole: scenario.defers_sharding_gradients(),
            bucketed: !preallocated && !partitioned && !deepspeed && scenario.data_parallel > 1.0,
            tied: scenario.model.architecture.head.tied && scenario.stages() == 1,
        }
    }

    /// Whether a new gradient outlives its operator.
    pub fn stay(self) -> bool {
        !self.resident || self.sharded && !self.whole
    }
}
