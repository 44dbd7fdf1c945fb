//! What a block's parameters take on one GPU and its host: themselves, their gradients and the optimizer's state.

use super::numerics::Numerics;
use super::optimizer::{self, Updated};
use super::tensor::{Dtype, TensorId};
use crate::estimator::kernels::{Kernels, Reference, Sharding};
use crate::estimator::model::Experts;
use crate::estimator::scenario::{Mode, Optimizer, Scenario};

#[derive(Debug, Clone, Copy, Default, derive_more::AddAssign)]
pub struct Weights {
    /// Counted for the whole model, without adapters.
    pub parameters: f64,
    /// Those that one token passes through.
    pub active_parameters: f64,
    pub adapter_parameters: f64,
    /// With the reference model's.
    pub stored_bytes: f64,
    /// The reference model's part of that.
    pub reference_bytes: f64,
    /// The part of `stored_bytes` that is routed experts.
    pub expert_bytes: f64,
    /// What FSDP gathers before the block can run.
    pub gathered_bytes: f64,
    /// Unsharded, in the type that they are reduced in.
    pub full_gradient_bytes: f64,
    /// As they are kept after any sharding.
    pub stored_gradient_bytes: f64,
    pub optimizer_bytes: f64,
    pub optimizer_scratch_bytes: f64,
    /// What the optimizer needs for the one weight that needs most.
    pub largest_scratch: Largest,
    /// The values that this GPU's optimizer updates.
    pub updated_values: f64,
    pub host_bytes: f64,
    /// What comes from the host for each pass, what goes there for each micro-batch, and what crosses for each step.
    pub fetched_bytes: f64,
    pub sent_bytes: f64,
    pub exchanged_bytes: f64,
    /// What the optimizer reads and writes in one update, on the GPU and on the host, and its FLOPs.
    pub update_bytes: f64,
    pub host_update_bytes: f64,
    pub update_flops: f64,
    /// Of all the weights but the routed experts, and of those.
    pub synced: Synced,
    pub synced_experts: Synced,
}

/// What the GPUs that have the same weights pass between them, at its whole size.
#[derive(Debug, Clone, Copy, Default, derive_more::AddAssign)]
pub struct Synced {
    /// Sharded weights, before each use.
    pub gathered_bytes: f64,
    pub gradient_bytes: f64,
    /// Weights of which each GPU has updated a share.
    pub updated_bytes: f64,
}

/// Bytes of which a sum takes the most.
#[derive(Debug, Clone, Copy, Default)]
pub struct Largest(pub f64);

impl std::ops::AddAssign for Largest {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.max(other.0);
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WeightKind {
    /// A norm, a bias, a router, an embedding or the head.
    Plain,
    Linear,
    Adapter,
    /// PEFT's copy of the embedding or the head, which trains beside the adapters.
    TrainedTable,
    /// The table that it was copied from, which stays on the GPU unused.
    ReplacedTable,
    /// What a multimodal model has outside its language model, but for layers that train.
    Towers {
        train: bool,
    },
}

/// One parameter tensor.
#[derive(Clone, Copy)]
pub struct Weight<'a> {
    pub kind: WeightKind,
    /// Its values in the whole model, and those that tensor and expert parallel leave this GPU.
    pub whole: f64,
    pub local: f64,
    /// The rows and columns of one of its matrices on this GPU, if it is not a vector.
    pub sides: Option<[f64; 2]>,
    /// It is a stack with a part for each of these.
    pub experts: Option<&'a Experts>,
    /// Those of a value with its share of the scales, if it is quantised.
    pub bits: Option<f64>,
    /// The table that tokens are looked up in.
    pub is_embedding: bool,
}

impl Weight<'_> {
    pub fn trains(&self, scenario: &Scenario) -> bool {
        let is_adapted = scenario.lora_rank.is_some();
        let is_frozen = self.kind == WeightKind::Towers { train: false };
        scenario.mode == Mode::Training && !is_frozen && (self.is_added() || !is_adapted)
    }

    /// Whether PEFT has added it to the model's own.
    fn is_added(&self) -> bool {
        matches!(self.kind, WeightKind::Adapter | WeightKind::TrainedTable)
    }

    /// As the model's code sees it.
    pub fn dtype(&self, numerics: &Numerics) -> Dtype {
        match self.kind {
            WeightKind::Plain | WeightKind::Towers { .. } => numerics.plain,
            WeightKind::Linear | WeightKind::ReplacedTable => numerics.linear,
            WeightKind::TrainedTable => numerics.trained_table,
            WeightKind::Adapter => numerics.adapter,
        }
    }

    /// As it rests between uses.
    fn stored_dtype(&self, numerics: &Numerics, trains: bool) -> Dtype {
        match numerics.shards {
            None => self.dtype(numerics),
            Some(shards) if self.kind == WeightKind::Adapter => shards.adapter,
            Some(shards) if trains => shards.trained,
            Some(shards) => shards.frozen,
        }
    }

    fn bytes_per_value(&self, dtype: Dtype) -> f64 {
        self.bits.map_or(dtype.bytes(), |bits| bits / 8.0)
    }

    /// The bytes that stay whole on every GPU, and the rest of the weight. bitsandbytes' scales are no parameter, and
    /// FSDP passes over 4-bit values too unless they are stored as a floating type.
    fn less_what_fsdp_ignores(self, scenario: &Scenario) -> (f64, Self) {
        let Some(bits) = self.bits.filter(|_| scenario.has_4bit_under_fsdp()) else { return (0.0, self) };
        let sharded_bits = if scenario.shard_quantised { bits.min(4.0) } else { 0.0 };
        ((self.local * (bits - sharded_bits) / 8.0).ceil(), Self { bits: Some(sharded_bits), ..self })
    }

    /// The values left here by ZeRO, which shards the optimizer's state from stage 1, the gradients from 2, and the
    /// weights from 3.
    fn shard_from_stage(&self, scenario: &Scenario, stage: u32) -> f64 {
        let replicas = scenario.replicas() / if self.experts.is_some() { scenario.expert_parallel } else { 1.0 };
        if scenario.zero_stage >= stage { self.local / replicas } else { self.local }
    }
}

impl Weights {
    pub fn add(&mut self, scenario: &Scenario, kernels: &Kernels, numerics: &Numerics, weight: Weight) {
        let Weight { kind, whole, experts, .. } = weight;
        if weight.is_added() {
            self.adapter_parameters += whole;
        } else if !matches!(kind, WeightKind::Towers { .. }) {
            self.parameters += whole;
            self.active_parameters += experts.map_or(whole, |experts| whole / experts.count * experts.per_token);
        }
        self.add_values(scenario, kernels, numerics, weight);
        if weight.trains(scenario) {
            self.add_gradient(scenario, kernels, numerics, weight);
            self.add_optimizer_state(scenario, kernels, numerics, weight);
        }
    }

    fn add_values(&mut self, scenario: &Scenario, kernels: &Kernels, numerics: &Numerics, weight: Weight) {
        let (unsharded_bytes, weight) = weight.less_what_fsdp_ignores(scenario);
        self.stored_bytes += unsharded_bytes;
        let stored = weight.shard_from_stage(scenario, 3);
        let copy = |trains: bool| stored * weight.bytes_per_value(weight.stored_dtype(numerics, trains));
        let own = copy(weight.trains(scenario));
        let copies_adapter = weight.is_added() && kernels.reference == Reference::OneUnit;
        let has_reference = scenario.has_reference() && (scenario.lora_rank.is_none() || copies_adapter);
        let bytes = (own + if has_reference { copy(false) } else { 0.0 }).ceil();
        if scenario.parameter_offload {
            self.host_bytes += bytes;
            self.fetched_bytes += own;
        } else {
            self.stored_bytes += bytes;
            self.reference_bytes += bytes - own.ceil();
        }
        if weight.experts.is_some() {
            self.expert_bytes += own;
        }
        let is_gathered = stored < weight.local || scenario.parameter_offload || numerics.shards.is_some();
        if is_gathered && !matches!(weight.kind, WeightKind::Towers { .. }) {
            let whole = weight.local * weight.bytes_per_value(weight.dtype(numerics));
            self.gathered_bytes += whole;
            self.synced_for(weight).gathered_bytes += if stored < weight.local { whole } else { 0.0 };
        }
    }

    fn synced_for(&mut self, weight: Weight) -> &mut Synced {
        if weight.experts.is_some() { &mut self.synced_experts } else { &mut self.synced }
    }

    fn add_gradient(&mut self, scenario: &Scenario, kernels: &Kernels, numerics: &Numerics, weight: Weight) {
        let fp32_or = |wide: bool, dtype: Dtype| if wide { Dtype::Fp32 } else { dtype };
        let reduces_in_fp32 = numerics.fp32_gradients || kernels.fsdp().is_some_and(|fsdp| fsdp.reduces_in_fp32);
        let whole = weight.local * fp32_or(reduces_in_fp32, weight.dtype(numerics)).bytes();
        self.full_gradient_bytes += whole;
        self.synced_for(weight).gradient_bytes += whole;
        if matches!(scenario.zero_stage, 1 | 2) {
            self.synced_for(weight).updated_bytes += weight.local * weight.dtype(numerics).bytes();
        }

        let dtype = fp32_or(numerics.fp32_gradients, weight.stored_dtype(numerics, true));
        let bytes = (weight.shard_from_stage(scenario, 2) * dtype.bytes()).ceil();
        if !scenario.has_optimizer_on_host() {
            self.stored_gradient_bytes += bytes;
            return;
        }
        // The host's optimizer has a gradient for each of its own weights. Sharded ones go there as they are made.
        let updated = weight.shard_from_stage(scenario, 1);
        self.host_bytes += updated * fp32_or(numerics.master_copy, dtype).bytes();
        if scenario.zero_stage >= 2 && kernels.sharding != Sharding::Ideal {
            self.sent_bytes += bytes;
        } else {
            self.stored_gradient_bytes += bytes;
            self.exchanged_bytes += updated * dtype.bytes();
        }
        if !scenario.parameter_offload {
            self.exchanged_bytes += updated * weight.dtype(numerics).bytes();
        }
    }

    fn add_optimizer_state(&mut self, scenario: &Scenario, kernels: &Kernels, numerics: &Numerics, weight: Weight) {
        if scenario.optimizer == Optimizer::None {
            return;
        }
        let (values, stored) = (weight.shard_from_stage(scenario, 1), weight.stored_dtype(numerics, true));
        let has_master = numerics.master_copy && (stored == Dtype::Half || scenario.uses_deepspeed());
        let updated = Updated {
            values,
            dtype: if has_master { Dtype::Fp32 } else { stored },
            sides: weight.sides,
            is_hidden_matrix: matches!(weight.kind, WeightKind::Linear | WeightKind::Adapter)
                && weight.experts.is_none(),
            has_fp32_state: weight.is_embedding && kernels.fp32_embedding_state,
        };
        let state = optimizer::state(scenario.optimizer, updated);
        let bytes = (state.bytes + if has_master { values * Dtype::Fp32.bytes() } else { 0.0 }).ceil();
        self.host_bytes += state.paged_bytes;
        // From a master copy it also writes the 16-bit weight.
        let update_bytes =
            state.update_bytes + if has_master { values * (Dtype::Fp32.bytes() + stored.bytes()) } else { 0.0 };
        if scenario.has_optimizer_on_host() {
            self.host_bytes += bytes;
            self.host_update_bytes += update_bytes;
            return;
        }
        self.update_bytes += update_bytes;
        self.update_flops += state.update_flops;
        self.optimizer_bytes += bytes;
        self.optimizer_scratch_bytes += state.joint_scratch_bytes.ceil();
        self.largest_scratch += Largest(state.own_scratch_bytes.ceil());
        self.updated_values += values;
    }
}

/// What one weight takes on this GPU.
#[derive(Debug, Clone, Copy)]
pub struct Parameter {
    pub tensor: TensorId,
    pub kind: WeightKind,
    pub sides: Option<[f64; 2]>,
    /// With its copy in the reference model, which takes `reference_bytes`.
    pub stored_bytes: f64,
    pub reference_bytes: f64,
    pub stored_gradient_bytes: f64,
    pub full_gradient_bytes: f64,
    pub gathered_bytes: f64,
    pub optimizer_bytes: f64,
    pub optimizer_scratch_bytes: f64,
}
