//! What Liger 0.8.7 replaces in each model of transformers.

use super::run::StartedRun;
use crate::estimator::kernels::{Kernel, Kernels, NormKernel, RotaryKernel};
use crate::estimator::scenario::{KernelLibrary, Loss, Scenario, Stack, Trainer};

#[rustfmt::skip]
const MODELS: &[&str] = &[
    "llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma2", "gemma3_text", "phi3", "granite", "gpt_oss",
    "deepseek_v2", "deepseek_v3", "qwen3_5_text", "qwen3_5_moe_text", "qwen3_next", "gemma", "gemma4_text", "olmo2",
    "olmo3", "smollm3", "llama4_text", "deepseek_v4", "glm4", "ministral", "hunyuan_v1_dense",
];
const WITHOUT_ROTARY: &[&str] = &["deepseek_v2", "deepseek_v3", "deepseek_v4", "gemma4_text", "glm4", "qwen3_next"];
const WITHOUT_GATE: &[&str] = &["deepseek_v4", "gpt_oss"];
const WITHOUT_FUSED_LOSS: &[&str] = &["granite"];

pub fn patches(scenario: &Scenario) -> bool {
    scenario.stack == Stack::Transformers && scenario.model.is_one_of(MODELS)
}

pub fn has_fused_loss(scenario: &Scenario) -> bool {
    patches(scenario) && !scenario.model.is_one_of(WITHOUT_FUSED_LOSS)
}

pub fn is_used(scenario: &Scenario) -> bool {
    has_layer_kernels(scenario) || scenario.loss == Loss::Fused
}

pub fn has_layer_kernels(scenario: &Scenario) -> bool {
    scenario.kernels == KernelLibrary::Liger && patches(scenario)
}

pub fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    if !has_layer_kernels(scenario) {
        return;
    }
    kernels.norm = NormKernel::FusedWithScale;
    // Axolotl patches Qwen3.5 with code of its own, which leaves the rotation and the routed experts alone.
    let is_axolotls =
        scenario.trainer == Trainer::Axolotl && scenario.model.is_one_of(&["qwen3_5_text", "qwen3_5_moe_text"]);
    if !scenario.model.is_one_of(WITHOUT_ROTARY) && !is_axolotls {
        kernels.rotary = RotaryKernel::InPlace;
    }
    let skips_sparse = is_axolotls || scenario.model.is_one_of(&["gemma4_text"]);
    if !(scenario.model.is_one_of(WITHOUT_GATE) || skips_sparse && scenario.layers().has_experts()) {
        (kernels.gate, kernels.liger_experts) = (Kernel::Fused, true);
    }
}

pub fn restrict(run: &mut StartedRun) {
    let scenario = &run.scenario;
    let is_fused = scenario.loss == Loss::Fused;
    let has_loss = has_fused_loss(scenario);
    let plain = |s: &mut Scenario| *s = s.with_loss(Loss::Plain);
    run.lacks_if(|_| is_fused && !has_loss, "the fused loss, which Liger lacks for this model", plain);
    run.lacks_if(|s| is_fused && s.tensor_parallel > 1.0, "the fused loss with tensor parallel", plain);
    run.lacks_if(|s| s.loss == Loss::Fused, "a chunk size for the fused loss", |s| s.loss_chunk_tokens = None);
    run.lacks_if(
        |s| s.splits_layers() && has_layer_kernels(s),
        "Liger's kernels with tensor or expert parallel",
        |s| s.kernels = KernelLibrary::Torch,
    );
}

/// For a trainer in which Liger's kernels and its fused loss come together or not at all.
pub fn restrict_to_one_switch(run: &mut StartedRun, has_liger: bool) {
    run.has_only_losses(if has_liger { &[Loss::Plain, Loss::Fused] } else { &[Loss::Plain] });
    restrict(run);
    run.lacks_if(
        |s| s.loss == Loss::Fused,
        "the fused loss without Liger's other kernels",
        |s| s.kernels = KernelLibrary::Liger,
    );
    let is_alone = |s: &Scenario| s.loss == Loss::Plain && has_layer_kernels(s);
    run.lacks_if(is_alone, "Liger's kernels without its fused loss", |s| s.kernels = KernelLibrary::Torch);
}

/// Each of its switches. A model's patch takes those that it knows.
pub fn switches(scenario: &Scenario) -> Vec<(&'static str, bool)> {
    let mut switches = vec![("fused_linear_cross_entropy", scenario.loss == Loss::Fused), ("cross_entropy", false)];
    if !has_layer_kernels(scenario) {
        switches.extend(["rms_norm", "rope", "swiglu", "geglu"].map(|name| (name, false)));
    }
    switches
}
