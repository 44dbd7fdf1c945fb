//! How a run is spread over GPUs.

use num_integer::Integer;

use super::choices::Stack;
use super::keys::Scenario;
use crate::common::quantity::MAX_TOKENS;

impl Scenario {
    /// What tells two layouts apart: the parallel sizes, and the sharding where there is anything to shard over.
    pub fn parallel_sizes(&self) -> ([f64; 6], bool, u32) {
        let sizes = [
            self.data_parallel,
            self.tensor_parallel,
            self.context_parallel,
            self.pipeline_parallel,
            self.expert_parallel,
            self.virtual_stages,
        ];
        (sizes, self.sequence_parallel, if self.replicas() > 1.0 { self.zero_stage } else { 0 })
    }

    /// The GPUs that hold the same weights, over which ZeRO shards them.
    pub fn replicas(&self) -> f64 {
        (self.data_parallel * self.context_parallel).max(self.expert_parallel)
    }

    /// All the GPUs of the run.
    pub fn world_size(&self) -> f64 {
        self.replicas() * self.tensor_parallel * self.pipeline_parallel
    }

    pub fn gpus_per_micro_batch(&self) -> f64 {
        self.tensor_parallel * self.context_parallel * self.pipeline_parallel
    }

    /// Whether a layer's weights are split between GPUs while it works.
    pub fn splits_layers(&self) -> bool {
        self.tensor_parallel * self.expert_parallel > 1.0
    }

    pub fn is_fully_sharded(&self) -> bool {
        self.zero_stage == 3 && self.uses_zero()
    }

    /// Whether a ZeRO stage has something to do: GPUs to shard over, or state to move to the host. DeepSpeed, if it is
    /// asked for, keeps its own state even on one GPU.
    pub fn uses_zero(&self) -> bool {
        let is_deepspeeds = self.deepspeed && self.stack == Stack::Transformers && !self.splits_layers();
        let offloads = self.optimizer_offload || self.parameter_offload;
        self.zero_stage > 0 && (self.replicas() > 1.0 || offloads || is_deepspeeds)
    }

    /// FSDP has only stage 3, and cannot offload the optimizer alone.
    pub fn uses_deepspeed(&self) -> bool {
        let needs_it = self.zero_stage < 3 || self.optimizer_offload && !self.parameter_offload;
        self.stack == Stack::Transformers && self.uses_zero() && (self.deepspeed || needs_it)
    }

    pub fn uses_fsdp(&self) -> bool {
        self.is_fully_sharded() && !self.uses_deepspeed()
    }

    /// Only then has `sync_each_batch` an effect.
    pub fn accumulates_under_fsdp(&self) -> bool {
        self.uses_fsdp() && self.gradient_accumulation > 1.0
    }

    /// Whether FSDP holds every gradient whole from one micro-batch to the next.
    pub fn defers_sharding_gradients(&self) -> bool {
        self.accumulates_under_fsdp() && !self.sync_each_batch
    }

    pub fn has_optimizer_on_host(&self) -> bool {
        self.optimizer_offload || self.parameter_offload && self.uses_fsdp()
    }

    /// The requests that a server holds at once, over all its copies.
    pub fn users(&self) -> f64 {
        self.micro_batch * self.data_parallel
    }

    /// The number of sequences in one forward pass.
    pub fn sequences(&self) -> f64 {
        self.micro_batch * if self.objective.has_pairs() { 2.0 } else { 1.0 }
    }

    /// The ways that tokens are split between a layer's tensor-parallel parts.
    pub fn sequence_split(&self) -> f64 {
        if self.sequence_parallel { self.tensor_parallel } else { 1.0 }
    }

    /// `length` or a little less, as people would type it and the GPUs can split it.
    pub fn round_length(&self, length: f64) -> f64 {
        let split = self.context_parallel * self.sequence_split();
        let steps = [1024.0, 128.0].map(|round: f64| (split as u64).lcm(&(round as u64)) as f64);
        steps.into_iter().find(|step| 16.0 * step <= length).map_or(length, |step| length - length % step)
    }

    /// The length nearest to `length` that the GPUs can split evenly.
    pub fn nearest_length(&self, length: f64) -> f64 {
        let multiple = self.context_parallel * self.sequence_split();
        (length / multiple).round().min((f64::from(MAX_TOKENS) / multiple).floor()).max(1.0) * multiple
    }

    /// What all the GPUs read in one step.
    pub fn tokens_per_step(&self) -> f64 {
        self.sequences() * self.sequence_length * self.gradient_accumulation * self.replicas() / self.context_parallel
    }

    pub fn stages(&self) -> usize {
        self.pipeline_parallel as usize
    }

    /// The layers of one virtual stage.
    pub fn layers_per_chunk(&self) -> usize {
        self.model.architecture.layers.len() / self.stages() / self.virtual_stages as usize
    }

    /// With virtual stages, a GPU has every `pipeline_parallel`-th chunk of layers.
    pub fn layers_on_stage(&self, rank: usize) -> Vec<usize> {
        let (layers, chunk) = (self.model.architecture.layers.len(), self.layers_per_chunk());
        (rank * chunk..layers).step_by(self.stages() * chunk).flat_map(|start| start..start + chunk).collect()
    }
}
