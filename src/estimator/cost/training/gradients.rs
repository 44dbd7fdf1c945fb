//! When the weights' gradients exist, and at what size.

use crate::estimator::cost::graph::Weights;
use crate::estimator::kernels::{ChunkedLoss, GradientStorage, Kernels, Sharding};
use crate::estimator::scenario::{Loss, Scenario, TrainedTables};

#[derive(Clone, Copy)]
pub struct Gradients {
    pub arrival: Arrival,
    /// Each block's wait at full size until the block is done, and are then sharded or sent to the host.
    pub sharded: bool,
    /// They stay whole from one micro-batch to the next.
    pub whole: bool,
    /// DistributedDataParallel's buckets hold a second copy.
    pub bucketed: bool,
    /// The head and the embedding have one table. In a pipeline, the last stage has a copy of its own.
    pub tied: bool,
    /// The table's two gradients are summed into a third. Autograd adds in place only to one that is no view.
    pub sums_tied_apart: bool,
}

/// When the storage for them comes to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// They are in the stack's own buffers, which are never freed.
    Permanent,
    /// An earlier micro-batch has left them.
    Accumulated,
    /// DeepSpeed's ZeRO 2 makes its whole shard when the first of them is reduced.
    AfterHead,
    BlockByBlock,
}

impl Gradients {
    pub fn of(scenario: &Scenario, kernels: &Kernels) -> Self {
        let preallocated = kernels.gradients == GradientStorage::Preallocated;
        let (deepspeed, partitioned) =
            (kernels.sharding == Sharding::DeepSpeed, scenario.zero_stage >= 2 && scenario.uses_zero());
        let arrival = match () {
            () if preallocated || deepspeed && scenario.zero_stage == 3 => Arrival::Permanent,
            () if scenario.gradient_accumulation > 1.0 => Arrival::Accumulated,
            () if deepspeed && partitioned => Arrival::AfterHead,
            () => Arrival::BlockByBlock,
        };
        let stay_tied = kernels.ties_trained_tables && scenario.trained_tables == TrainedTables::Both;
        let trains_copies =
            scenario.lora_rank.is_some() && scenario.trained_tables != TrainedTables::None && !stay_tied;
        let is_one_kernel = scenario.loss == Loss::Fused
            || scenario.loss == Loss::Chunked && kernels.chunked_loss == ChunkedLoss::Tiled;
        let tied = scenario.model.architecture.head.tied && scenario.stages() == 1 && !trains_copies;
        Self {
            arrival,
            // DeepSpeed moves each gradient into its bucket at once.
            sharded: partitioned && !deepspeed,
            whole: scenario.defers_sharding_gradients(),
            bucketed: !preallocated && !partitioned && !deepspeed && scenario.data_parallel > 1.0,
            tied,
            sums_tied_apart: tied && !is_one_kernel,
        }
    }

    /// Whether they are there from the start of a micro-batch.
    pub fn are_resident(self) -> bool {
        matches!(self.arrival, Arrival::Permanent | Arrival::Accumulated)
    }

    /// What stays of them from one micro-batch to the next.
    pub fn kept_bytes(self, weights: &Weights) -> f64 {
        if self.whole { weights.full_gradient_bytes } else { weights.stored_gradient_bytes }
    }

    /// Whether a new gradient outlives its operator.
    pub fn stay(self) -> bool {
        self.arrival == Arrival::BlockByBlock || self.sharded && !self.whole
    }
}
