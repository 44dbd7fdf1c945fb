//! What a block's parameters take on one GPU: themselves, their gradients and the optimizer's state.

use super::tensor::Dtype;
use crate::estimator::cost::kernels::{GradientStorage, Kernels};
use crate::estimator::model::Experts;
use crate::estimator::scenario::{Mode, Optimizer, Scenario, WeightType};

#[derive(Debug, Clone, Copy, Default, derive_more::AddAssign)]
pub struct Weights {
    /// Counted for the whole model, without adapters.
    pub parameters: f64,
    /// Those that one token passes through.
    pub active_parameters: f64,
    pub adapter_parameters: f64,
    pub stored_bytes: f64,
    /// The part of `stored_bytes` that is routed experts.
    pub expert_bytes: f64,
    /// What FSDP gathers before the block can run.
    pub gathered_bytes: f64,
    /// As the backward pass makes them.
    pub full_gradient_bytes: f64,
    /// As they are kept after any sharding.
    pub stored_gradient_bytes: f64,
    pub optimizer_bytes: f64,
    pub optimizer_scratch_bytes: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WeightKind {
    /// A norm, a bias, a router, an embedding or the head: never quantised.
    Plain,
    Linear,
    Adapter,
}

/// One parameter tensor.
#[derive(Clone, Copy)]
pub struct Weight<'a> {
    pub kind: WeightKind,
    /// Its values in the whole model, and those that tensor and expert parallel leave this GPU.
    pub whole: f64,
    pub local: f64,
    /// It is a stack with a part for each of these.
    pub experts: Option<&'a Experts>,
}

impl Weight<'_> {
    pub fn trains(&self, scenario: &Scenario) -> bool {
        scenario.mode == Mode::Training && (self.kind == WeightKind::Adapter || scenario.lora_rank.is_none())
    }
}

impl Weights {
    pub fn add(&mut self, scenario: &Scenario, kernels: &Kernels, weight: Weight, dtype: Dtype) {
        let Weight { kind, whole, local, experts } = weight;
        if kind == WeightKind::Adapter {
            self.adapter_parameters += whole;
        } else {
            self.parameters += whole;
            self.active_parameters += experts.map_or(whole, |experts| whole / experts.count * experts.per_token);
        }

        let replicas = scenario.replicas() / if experts.is_some() { scenario.expert_parallel } else { 1.0 };
        // ZeRO shards the optimizer's state from stage 1, the gradients from 2, and the weights from 3.
        let [updated, reduced, stored] =
            [1, 2, 3].map(|stage| if scenario.zero_stage >= stage { local / replicas } else { local });
        let value_bytes = match scenario.weight_dtype.filter(|_| kind == WeightKind::Linear) {
            // Four bits, and an fp32 scale for each block of 64.
            Some(WeightType::Nf4) => 0.5 + 4.0 / 64.0,
            Some(WeightType::Fp8 | WeightType::Int8) => 1.0,
            None => dtype.bytes(),
        };
        self.stored_bytes += (stored * value_bytes).ceil();
        if experts.is_some() {
            self.expert_bytes += stored * value_bytes;
        }
        if stored < local {
            self.gathered_bytes += local * value_bytes;
        }
        if !weight.trains(scenario) {
            return;
        }

        let master = scenario.precision.has_master_copy() && dtype == Dtype::Half;
        let gradient = if master && kernels.gradients == GradientStorage::Preallocated { Dtype::Fp32 } else { dtype };
        self.full_gradient_bytes += local * gradient.bytes();
        self.stored_gradient_bytes += (reduced * gradient.bytes()).ceil();
        if scenario.optimizer != Optimizer::None {
            // AdamW's two moments, and the master copy.
            let (state, copies) = if master { (Dtype::Fp32, 3.0) } else { (dtype, 2.0) };
            self.optimizer_bytes += (updated * state.bytes() * copies).ceil();
            if scenario.optimizer == Optimizer::AdamwForeach {
                self.optimizer_scratch_bytes += (updated * state.bytes()).ceil();
            }
        }
    }
}
