//! ms-swift's `sft`, `pt` and `rlhf`, on transformers' Trainer. Its text shards with DeepSpeed, as its own examples do.

mod command;
mod reader;

use super::hugging_face::{self, grpo};
use super::run::StartedRun;
use super::{Checked, Framework, liger};
use crate::estimator::kernels::Kernels;
use crate::estimator::scenario::{
    Generator, Given, KernelLibrary, Key, Loss, Objective, Policies, Policy, Precision, Scenario,
};

pub const FRAMEWORK: Framework = Framework {
    version: "ms-swift 4.6.0",
    checked: Checked::OnVirtualGpu,
    defaults,
    kernels,
    restrict,
    refusals: hugging_face::with_gradient_scaler,
    loss_settings: &[Loss::Plain, Loss::Fused],
    write: command::write,
    objectives: Objective::ALL,
    takes_images: true,
    own_keys: &[Key::OffloadWhileGenerating],
    format: Some(&reader::FORMAT),
    settings: |run| Some(command::files(&run.scenario)),
    ..Framework::PLAIN
};

/// The reducing bucket of its presets for ZeRO 1 and 2, in values. That for ZeRO 3 follows from the model.
const PRESET_BUCKET: f64 = 2e8;

fn preset_bucket(scenario: &Scenario) -> f64 {
    if scenario.zero_stage == 3 { scenario.model.architecture.hidden.powi(2) } else { PRESET_BUCKET }
}

/// Of a model that is loaded in `loaded`. It always trains under autocast, which is fp16 over fp32 weights.
fn precision(scenario: &Scenario, loaded: Precision) -> Precision {
    match loaded {
        Precision::Fp32 if scenario.uses_zero() => Precision::Fp16Master,
        Precision::Fp32 => Precision::Fp16Autocast,
        half if scenario.uses_zero() => half.with_master_copy(),
        half => half,
    }
}

/// The `torch_dtype` that comes nearest to a run's precision.
fn loaded_type(scenario: &Scenario) -> Precision {
    if scenario.precision.is_autocast() { Precision::Fp32 } else { scenario.precision.plain() }
}

fn fuses_loss(scenario: &Scenario) -> bool {
    liger::has_fused_loss(scenario) && scenario.objective == Objective::Sft
}

fn defaults(scenario: &Scenario) -> Given {
    let is_fused = liger::has_layer_kernels(scenario) && fuses_loss(scenario);
    Given {
        precision: Some(precision(scenario, hugging_face::half_precision(scenario))),
        policy: Some(Policies::Named(Policy::Full)),
        reentrant: Some(scenario.world_size() == 1.0 || scenario.uses_zero()),
        deepspeed: Some(true),
        bucket_values: scenario.uses_deepspeed().then(|| preset_bucket(scenario)),
        double_quant: Some(true),
        lora_dropout: Some(0.05),
        lora_targets: Some(hugging_face::linear_modules(scenario)),
        // One switch gives Liger's kernels and its loss.
        kernels: (scenario.loss == Loss::Fused).then_some(KernelLibrary::Liger),
        loss: is_fused.then_some(Loss::Fused),
        loss_chunk_tokens: is_fused.then_some(None),
        reference_model: Some(true),
        vllm_share: Some(0.9),
        ..hugging_face::defaults(scenario)
    }
}

fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    hugging_face::kernels(scenario, kernels);
    (kernels.casting.autocast, kernels.quantises_tower) = (true, false);
    // Its `use_logits_to_keep`.
    kernels.skips_prompt_logits = scenario.objective != Objective::Orpo;
    kernels.reference_runs_first = true;
    kernels.scores_by_sequence = scenario.objective == Objective::Kto;
    kernels.keeps_chosen_softmax = scenario.objective == Objective::Orpo;
}

fn restrict(run: &mut StartedRun) {
    run.has_only_policy_settings();
    run.lacks_activation_offload("offloading the inputs of recomputed layers");
    run.lacks_tiles();
    run.lacks_split_layers();
    run.lacks_if(Scenario::uses_fsdp, "FSDP (it takes DeepSpeed's ZeRO 3)", |s| s.deepspeed = true);
    run.lacks("the k-bit upcast", |s| s.kbit_upcast = false);
    run.lacks_quantised_experts();
    run.lacks_adapters_on_experts();
    liger::restrict_to_one_switch(run, fuses_loss(&run.scenario));
    hugging_face::restrict(run);
    run.has_only_optimizers(hugging_face::OPTIMIZERS, "");
    run.has_precision(precision(&run.scenario, loaded_type(&run.scenario)));
    grpo::needs_completion_length(run);
    let stays_awake = |s: &Scenario| s.generates() && s.generator != Generator::Sleeping;
    run.lacks_if(stays_awake, "offloading for a vLLM that does not sleep", |s| s.offload_while_generating = false);
}
