//! How much of a GPU a run's tensors may take.

use super::choices::{Allocator, Mode};
use super::keys::Scenario;
use super::trainer::Trainer;
use crate::common::quantity::GIB;

pub const EXPANDABLE_SETTING: &str = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";
/// The share of the peak that expandable segments lose, in pages that are partly filled.
pub const EXPANDABLE_LOSS: f64 = 0.01;

/// The share of the GPU that older releases of vLLM take unless they are told.
pub const OLDER_VLLM_SHARE: f64 = 0.9;

/// The CUDA context with the libraries' kernels, and cuBLAS's workspaces.
const CONTEXT_BYTES: f64 = 0.75 * GIB;
/// NCCL's buffers for a run's first group of GPUs, and for each further one. Both are assumed.
const FIRST_GROUP_BYTES: f64 = GIB;
const FURTHER_GROUP_BYTES: f64 = 0.5 * GIB;

/// A run that leaves less than this share of the GPU free is tight. It is about our error on one GPU in training, and
/// more where fewer runs stand behind the estimate.
const MARGIN_ON_ONE_GPU: f64 = 0.04;
const MARGIN_ELSEWHERE: f64 = 0.075;

impl Scenario {
    pub fn has_default_reserve(&self) -> bool {
        self.reserve_gib == (self.mode == Mode::Prefill).then(|| self.gpu.prefill_reserve_gib())
    }

    /// Whether the allocator's loss depends on the order of the run's requests, and so takes a replay to find.
    pub fn needs_replay(&self) -> bool {
        self.reserve_gib.is_none() && self.allocator == Allocator::Native
    }

    /// With expandable segments, where that changes the reserve.
    pub fn with_best_allocator(&self) -> Self {
        self.changed(|s| s.allocator = if s.needs_replay() { Allocator::Expandable } else { s.allocator })
    }

    /// What the process holds outside PyTorch's allocator.
    pub fn outside_allocator_bytes(&self) -> f64 {
        let sizes = [
            self.replicas(),
            self.tensor_parallel,
            self.context_parallel,
            self.pipeline_parallel,
            self.expert_parallel,
        ];
        let groups = sizes.into_iter().filter(|&size| size > 1.0).count() as f64;
        CONTEXT_BYTES + if groups > 0.0 { FIRST_GROUP_BYTES + (groups - 1.0) * FURTHER_GROUP_BYTES } else { 0.0 }
    }

    /// What is left for the tensors and the allocator's loss. A reserve that is given stands for that loss too.
    pub fn room_bytes(&self) -> f64 {
        let reserve = self.reserve_gib.map_or_else(|| self.outside_allocator_bytes(), |gib| gib * GIB);
        self.gpu.capacity() - (reserve + (1.0 - self.share_of_gpu()) * self.gpu.capacity())
    }

    /// vLLM heeds no share once its cache has a set size, and SGLang's is only for the weights and the cache.
    pub fn share_of_gpu(&self) -> f64 {
        if self.kv_cache_gib.is_some() || self.trainer == Trainer::Sglang { 1.0 } else { self.gpu_memory_utilization }
    }

    /// The size of a cache that does not depend on the requests, on a GPU with these weights.
    pub fn set_cache_bytes(&self, weight_bytes: f64) -> Option<f64> {
        // SGLang takes its share of what is free before the weights are loaded.
        let share = || {
            (self.gpu_memory_utilization * (self.gpu.capacity() - self.outside_allocator_bytes()) - weight_bytes)
                .max(0.0)
        };
        self.kv_cache_gib.map(|gib| gib * GIB).or((self.trainer == Trainer::Sglang).then(share))
    }

    /// The share of the peak that even the best allocator loses.
    pub fn least_loss(&self) -> f64 {
        if self.reserve_gib.is_some() { 0.0 } else { EXPANDABLE_LOSS }
    }

    /// The largest peak that fits with the best allocator. The planner's budgets start from this.
    pub fn usable_bytes(&self) -> f64 {
        self.room_bytes() / (1.0 + self.least_loss())
    }

    /// A run with less than this to spare is tight.
    pub fn tight_bytes(&self) -> f64 {
        let is_best_known = self.mode == Mode::Training && self.world_size() == 1.0;
        self.gpu.capacity() * if is_best_known { MARGIN_ON_ONE_GPU } else { MARGIN_ELSEWHERE }
    }

    /// The largest peak that keeps the margin of plans, with the best allocator.
    pub fn roomy_bytes(&self) -> f64 {
        let margin = self.margin_percent.map_or(self.tight_bytes(), |percent| self.gpu.capacity() * percent / 100.0);
        (self.room_bytes() - margin) / (1.0 + self.least_loss())
    }
}
