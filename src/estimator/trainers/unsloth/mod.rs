//! Unsloth, which patches transformers and TRL as a script imports it.
//!
//! It has model code and LoRA kernels of its own for a few families. It compiles the others, and every full fine-tune.

mod checkpoints;
mod reader;
mod script;

use super::hugging_face::{self, grpo};
use super::run::StartedRun;
use super::{Checked, Framework};
use crate::estimator::kernels::{
    DecodingCache, FusedLoss, FusedMlp, Kernel, Kernels, Masking, NormKernel, Reference, RotaryKernel,
};
use crate::estimator::scenario::{
    Attention, Generator, Given, KernelLibrary, Key, Loss, Objective, Optimizer, Policies, Policy, Precision, Scenario,
    WeightType,
};

pub const FRAMEWORK: Framework = Framework {
    version: "Unsloth 2026.10.9",
    checked: Checked::OnVirtualGpu,
    defaults,
    kernels,
    restrict,
    refusals: hugging_face::of_the_task,
    loss_settings: &[Loss::Fused],
    write: script::write,
    objectives: Objective::ALL,
    takes_images: true,
    own_keys: &[Key::UnquantisedShare, Key::PaddingFree],
    sets_allocator: |_| true,
    takes_lora_kernels,
    format: Some(&reader::FORMAT),
    calls: reader::CALLS,
    settings: |run| Some(vec![("config.yaml", script::as_keys(&run.scenario))]),
    ..Framework::PLAIN
};

/// Below this length it keeps the layers' inputs on the GPU.
const LEAST_OFFLOADED_LENGTH: f64 = 512.0;
/// Its `FORCE_FLOAT32`.
const OVERFLOW_FP16: &[&str] =
    &["gemma3_text", "gemma4_text", "glm4_moe", "glm4_moe_lite", "gpt_oss", "qwen3_5_text", "qwen3_moe"];
/// Its default for `gpu_memory_utilization`.
const VLLM_SHARE: f64 = 0.5;

fn takes_lora_kernels(scenario: &Scenario) -> bool {
    scenario.model.is_one_of(&["llama", "mistral", "gemma", "gemma2", "qwen2", "qwen3"])
        && !scenario.model.checkpoint.multimodal
        && scenario.weight_dtype != Some(WeightType::Int8)
}

fn has_own_code(scenario: &Scenario) -> bool {
    scenario.lora_kernels && scenario.takes_lora_kernels()
}

/// No setting chooses it. A compiled model has FlexAttention for windows and caps, which a T4 cannot run.
fn attention(scenario: &Scenario) -> Attention {
    let (layers, is_recent) = (scenario.layers(), scenario.gpu.runs_flash_attention());
    match () {
        () if layers.alter_scores() => {
            if is_recent {
                Attention::Flash
            } else {
                Attention::Eager
            }
        }
        () if layers.has_window() && is_recent && !has_own_code(scenario) => Attention::Flash,
        () => Attention::Sdpa,
    }
}

/// Without bf16, the weights that train are fp32.
fn precision(scenario: &Scenario) -> Precision {
    let half = hugging_face::half_precision(scenario);
    if scenario.lora_rank.is_none() && half == Precision::Fp16 { half.with_autocast() } else { half }
}

fn can_pack(scenario: &Scenario) -> bool {
    scenario.objective == Objective::Sft && scenario.images.is_none()
}

fn quantises_experts(scenario: &Scenario) -> bool {
    scenario.model.is_one_of(&["gpt_oss"]) && scenario.weight_dtype == Some(WeightType::Nf4)
}

fn defaults(scenario: &Scenario) -> Given {
    Given {
        attention: Some(attention(scenario)),
        precision: Some(precision(scenario)),
        policy: Some(Policies::Named(Policy::Full)),
        reentrant: Some(true),
        offload: Some(true),
        loss: Some(Loss::Fused),
        loss_chunk_tokens: Some(None),
        optimizer: Some(Optimizer::Adamw8bit),
        lora_kernels: Some(true),
        double_quant: Some(true),
        quantise_experts: Some(quantises_experts(scenario)),
        unquantised_share: Some(checkpoints::own_share(scenario)),
        padding_free: Some(can_pack(scenario)),
        vllm_share: Some(VLLM_SHARE),
        ..Given::default()
    }
}

fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    hugging_face::kernels(scenario, kernels);
    (kernels.norm, kernels.rotary) = (NormKernel::Fused, RotaryKernel::Fused);
    kernels.autocasts_generation = true;
    (kernels.fused_loss, kernels.fuses_loss_in_evaluation) = (FusedLoss::Unsloth, true);
    kernels.skips_prompt_logits = true;
    (kernels.ties_trained_tables, kernels.quantises_tower) = (true, false);
    let is_fp16 = !scenario.precision.is_bf16();
    kernels.casting.fp32_trained_tables = is_fp16;
    kernels.casting.fp32_stream = is_fp16 && scenario.model.is_one_of(OVERFLOW_FP16);
    (kernels.staging_buffers, kernels.reference) = (2, Reference::OneUnit);
    kernels.shares_weights_with_vllm = scenario.lora_rank.is_some();
    if has_own_code(scenario) {
        (kernels.fuses_adapters, kernels.fuses_beside_bias) = (true, false);
        kernels.joins_samples = scenario.padding_free || scenario.generates();
        kernels.keeps_unpacking_buffer = scenario.padding_free && scenario.weight_dtype == Some(WeightType::Nf4);
        kernels.gate = Kernel::Fused;
        kernels.fused_mlp = if scenario.padding_free { FusedMlp::OverKeptAndInput } else { FusedMlp::OutOfPlace };
        kernels.masks = Masking::FromDistances;
        kernels.decoding_cache = DecodingCache::Buffered { spare_tokens: 512.0 };
    } else if scenario.layers().has_window() && scenario.padding_free {
        kernels.masks = Masking::PackedInFp32;
    }
}

fn restrict(run: &mut StartedRun) {
    run.has_only_policy_settings();
    run.has_only_losses(&[Loss::Fused]);
    run.lacks("a chunk size for the fused loss", |s| s.loss_chunk_tokens = None);
    run.lacks_if(
        |s| s.uniform_policy() == Some(Policy::Full),
        "a checkpoint that is not reentrant",
        |s| s.reentrant = true,
    );
    run.lacks_if(
        |s| s.offloads() && s.sequence_length < LEAST_OFFLOADED_LENGTH,
        "offloading such short sequences",
        |s| s.offload = false,
    );
    run.lacks_if(|s| !can_pack(s), "padding-free batches here", |s| s.padding_free = false);
    run.lacks_tiles();
    run.lacks_pipeline();
    run.lacks_split_layers();
    run.lacks_state_offload("offloading the weights or the optimizer");
    run.lacks_if(Scenario::uses_zero, "sharding", |s| (s.zero_stage, s.deepspeed) = (0, false));
    run.lacks("Liger's kernels", |s| s.kernels = KernelLibrary::Torch);
    run.lacks("the k-bit upcast", |s| s.kbit_upcast = false);
    restrict_weights(run);
    let trains_all = |s: &Scenario| s.vision().is_some() && s.lora_rank.is_none();
    run.lacks_if(trains_all, "a frozen tower in a full fine-tune", |s| s.train_tower = true);
    hugging_face::images::restrict_to_squares(run);
    run.has_precision(precision(&run.scenario));
    let own = attention(&run.scenario);
    run.lacks(&format!("a choice of attention kernel (it takes {own})"), |s| s.attention = own);
    run.has_only_optimizers(hugging_face::OPTIMIZERS, "");
    grpo::restrict(run);
    grpo::needs_completion_length(run);
    run.lacks_if(
        |s| s.generates() && s.generator == Generator::Server,
        "a vLLM server",
        |s| s.generator = Generator::Sleeping,
    );
    run.lacks("vLLM across GPUs", |s| s.vllm_tensor_parallel = 1.0);
}

fn restrict_weights(run: &mut StartedRun) {
    let is_another = |s: &Scenario| s.weight_dtype.is_some() && !s.uses_bitsandbytes();
    run.lacks_if(is_another, "weights that bitsandbytes has not quantised", |s| s.weight_dtype = None);
    let in_4bit = run.scenario.weight_dtype == Some(WeightType::Nf4);
    run.lacks_if(|_| in_4bit, "nf4 without double quantisation", |s| s.double_quant = true);
    let quantises = quantises_experts(&run.scenario);
    let has_choice = |s: &Scenario| s.uses_bitsandbytes() && s.layers().has_experts();
    run.lacks_if(has_choice, "a choice of whether the experts are quantised", |s| s.quantise_experts = quantises);
    let own = checkpoints::own_share(&run.scenario);
    let is_other = |s: &Scenario| s.weight_dtype.is_some() && s.unquantised_share > 0.0 && !s.follows_checkpoint();
    run.lacks_if(is_other, "another share of 16-bit matrices than its checkpoint has", |s| s.unquantised_share = own);
}
