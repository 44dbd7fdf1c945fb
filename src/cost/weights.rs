//! What a block's parameters take on one GPU: themselves, their gradients and the optimizer's state.

use super::graph::Dtype;
use crate::scenario::{Mode, Optimizer, Scenario, Stack, WeightType};

#[derive(Debug, Clone, Copy, Default)]
pub struct Weights {
    /// Counted for the whole model, without adapters.
    pub parameters: f64,
    /// Those that one token passes through.
    pub active_parameters: f64,
    pub adapter_parameters: f64,
    pub stored: f64,
    /// What FSDP gathers before the block can run.
    pub gathered: f64,
    /// As the backward pass makes them, and as they are kept after any sharding.
    pub full_gradients: f64,
    pub stored_gradients: f64,
    pub optimizer: f64,
    pub optimizer_scratch: f64,
    /// The part of `stored` that is routed experts.
    pub stored_experts: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// A norm, a bias, a router, an embedding or the head: never quantised.
    Plain,
    Linear,
    Expert,
    ExpertBias,
    Adapter,
    ExpertAdapter,
}

impl Use {
    pub fn is_adapter(self) -> bool {
        matches!(self, Self::Adapter | Self::ExpertAdapter)
    }

    pub fn trains(self, scenario: &Scenario) -> bool {
        scenario.mode == Mode::Training && (self.is_adapter() || scenario.training.lora.is_none())
    }
}

impl Weights {
    /// Adds a weight of `whole` values, of which tensor and expert parallelism leave this GPU `local`.
    pub fn add(&mut self, scenario: &Scenario, usage: Use, dtype: Dtype, whole: f64, local: f64) {
        let layout = &scenario.layout;
        let routed = matches!(usage, Use::Expert | Use::ExpertBias | Use::ExpertAdapter);
        let replicas = layout.replicas() / if routed { layout.expert } else { 1.0 };
        let share = |stage: u32| if layout.zero_stage >= stage { local / replicas } else { local };
        let width = match scenario.weight_type.filter(|_| matches!(usage, Use::Linear | Use::Expert)) {
            // Four bits, and an fp32 scale for each block of 64.
            Some(WeightType::Nf4) => 0.5 + 4.0 / 64.0,
            Some(_) => 1.0,
            None => dtype.bytes(),
        };
        if usage.is_adapter() {
            self.adapter_parameters += whole;
        } else {
            let used = scenario.model.experts.filter(|_| routed).map_or(whole, |e| whole / e.count * e.per_token);
            self.parameters += whole;
            self.active_parameters += used;
        }
        self.stored += (share(3) * width).ceil();
        self.stored_experts += if routed { share(3) * width } else { 0.0 };
        self.gathered += if share(3) < local { local * width } else { 0.0 };
        if !usage.trains(scenario) {
            return;
        }
        let master = scenario.precision.has_master_copy() && dtype == Dtype::Half;
        let gradient = if master && scenario.stack == Stack::Megatron { 4.0 } else { dtype.bytes() };
        self.full_gradients += local * gradient;
        self.stored_gradients += (share(2) * gradient).ceil();
        if scenario.training.optimizer != Optimizer::None {
            let moment = if master { 4.0 } else { dtype.bytes() };
            self.optimizer += (share(1) * moment * if master { 3.0 } else { 2.0 }).ceil();
            if scenario.training.optimizer == Optimizer::AdamwForeach {
                self.optimizer_scratch += (share(1) * moment).ceil();
            }
        }
    }
}

impl std::ops::AddAssign for Weights {
    fn add_assign(&mut self, other: Self) {
        self.parameters += other.parameters;
        self.active_parameters += other.active_parameters;
        self.adapter_parameters += other.adapter_parameters;
        self.stored += other.stored;
        self.gathered += other.gathered;
        self.full_gradients += other.full_gradients;
        self.stored_gradients += other.stored_gradients;
        self.optimizer += other.optimizer;
        self.optimizer_scratch += other.optimizer_scratch;
        self.stored_experts += other.stored_experts;
    }
}
