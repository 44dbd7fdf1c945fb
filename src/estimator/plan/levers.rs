//! The changes that save memory in training on the GPUs that are there, from the mildest on.

use crate::estimator::scenario::{
    Attention, KernelLibrary, Optimizer, Precision, Scenario, Stack, Trainer, WeightType,
};

pub struct Lever {
    pub label: &'static str,
    /// It changes nothing where it does not apply.
    pub pull: fn(&mut Scenario),
}

pub const LEVERS: &[Lever] = &[
    Lever { label: "allow offloading layer inputs to the host", pull: |s| s.allow_offload = true },
    Lever { label: "allow the fused loss", pull: |s| s.allow_fused_loss = true },
    Lever { label: "use the flash attention kernel", pull: |s| s.attention = Attention::Flash },
    Lever { label: "use the fused AdamW", pull: fused_adamw },
    Lever { label: "use Liger's kernels", pull: |s| s.kernels = KernelLibrary::Liger },
    Lever { label: "run the MLP in 8 tiles", pull: |s| s.mlp_tiles = s.mlp_tiles.max(8.0) },
    Lever { label: "leave out the k-bit upcast", pull: |s| s.kbit_upcast = false },
    Lever { label: "use plain bf16, with no fp32 copies", pull: plain_bf16 },
    Lever { label: "use 8-bit AdamW", pull: adamw_8bit },
    Lever { label: "quantise the frozen weights to nf4", pull: nf4 },
    Lever { label: "quantise the experts too", pull: quantised_experts },
    Lever { label: "offload the optimizer to the host", pull: offloaded_optimizer },
    Lever { label: "offload the weights and the optimizer to the host", pull: offloaded_state },
];

fn fused_adamw(scenario: &mut Scenario) {
    if scenario.optimizer == Optimizer::AdamwForeach {
        scenario.optimizer = Optimizer::Adamw;
    }
}

fn plain_bf16(scenario: &mut Scenario) {
    let has_choice = scenario.stack != Stack::Megatron && !scenario.uses_deepspeed();
    if has_choice && scenario.precision != Precision::Fp16 {
        scenario.precision = Precision::Bf16;
    }
}

fn adamw_8bit(scenario: &mut Scenario) {
    if matches!(scenario.optimizer, Optimizer::Adamw | Optimizer::AdamwForeach) {
        scenario.optimizer = Optimizer::Adamw8bit;
    }
}

pub fn nf4(scenario: &mut Scenario) {
    if scenario.lora_rank.is_some() && scenario.weight_dtype != Some(WeightType::Nf4) {
        scenario.weight_dtype = Some(WeightType::Nf4);
        quantised_experts(scenario);
    }
}

fn quantised_experts(scenario: &mut Scenario) {
    let can = scenario.trainer == Trainer::Axolotl && scenario.uses_bitsandbytes();
    scenario.quantise_experts |= can && scenario.layers().has_experts();
}

fn offloaded_optimizer(scenario: &mut Scenario) {
    if scenario.lora_rank.is_none() && !scenario.has_optimizer_on_host() {
        let least_stage = scenario.stack.offloading_stage();
        (scenario.optimizer_offload, scenario.zero_stage) = (true, scenario.zero_stage.max(least_stage));
        with_deepspeeds_precision(scenario);
    }
}

fn offloaded_state(scenario: &mut Scenario) {
    (scenario.parameter_offload, scenario.optimizer_offload, scenario.zero_stage) = (true, true, 3);
    with_deepspeeds_precision(scenario);
}

/// It always has a master copy.
pub fn with_deepspeeds_precision(scenario: &mut Scenario) {
    if scenario.uses_deepspeed() {
        scenario.precision = scenario.precision.with_master_copy();
    }
}
