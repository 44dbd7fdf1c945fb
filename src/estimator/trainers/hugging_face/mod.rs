//! What the trainers share that run transformers' models, most of them through its Trainer and accelerate.

pub(super) mod adapters;
pub(super) mod fsdp;
pub(super) mod grpo;
pub(super) mod images;
pub(super) mod loading;
pub(super) mod reader;
pub(super) mod settings;

use itertools::Itertools;

use super::rejection::{Rejection, those_that_hold};
use super::run::StartedRun;
use super::{checkpoint, deepspeed, liger};
use crate::estimator::kernels::{Fsdp, Kernels, Sharding};
use crate::estimator::model::{Body, Layer};
use crate::estimator::scenario::{
    Attention, Given, LoraTargets, Objective, Optimizer, Policy, Precision, Scenario, WeightType,
};

pub fn defaults(scenario: &Scenario) -> Given {
    let half = half_precision(scenario);
    Given {
        attention: Some(if scenario.layers().alter_scores() { Attention::Eager } else { Attention::Sdpa }),
        // With bf16=True, accelerate gives FSDP fp32 shards, and DeepSpeed always has a master copy.
        precision: Some(if scenario.uses_zero() { half.with_master_copy() } else { half }),
        sync_each_batch: Some(false),
        ..Given::default()
    }
}

/// Axolotl's and LLaMA-Factory's own search finds neither experts nor Mamba's layers.
pub fn linear_modules(scenario: &Scenario) -> LoraTargets {
    let has_others = scenario.layers().has_experts() || scenario.layers().has_mamba();
    if has_others { LoraTargets::Attention } else { LoraTargets::AllLinear }
}

pub fn half_precision(scenario: &Scenario) -> Precision {
    if scenario.gpu.bf16 { Precision::Bf16 } else { Precision::Fp16 }
}

/// Whether the trainer is told `bf16` or `fp16`. Over 16-bit weights that only matters to fp32 adapters, and under FSDP
/// it would turn the shards to fp32.
pub fn is_mixed_precision(scenario: &Scenario) -> bool {
    let adapts_in_half = scenario.lora_rank.is_some() && scenario.precision != Precision::Fp32 && !scenario.uses_zero();
    scenario.precision.is_mixed() || adapts_in_half
}

pub fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    kernels.fp32_embedding_state = true;
    kernels.skips_prompt_logits = scenario.generates();
    // accelerate wraps the outermost model's forward pass, which PEFT's `generate` goes round.
    kernels.autocasts_generation = scenario.lora_rank.is_none();
    kernels.casting.autocast = is_mixed_precision(scenario);
    kernels.casting.whole_model |= scenario.uses_zero() && scenario.precision.is_mixed();
    if scenario.uses_deepspeed() && scenario.precision.is_mixed() {
        kernels.sharding = Sharding::DeepSpeed;
    } else if scenario.uses_fsdp() {
        kernels.sharding = Sharding::Fsdp(Fsdp { ends_are_units: true, ..Fsdp::PLAIN });
    }
}

/// What none of them has.
pub fn restrict(run: &mut StartedRun) {
    run.lacks_pipeline();
    run.lacks_sequence_parallel();
    grpo::restrict(run);
    if let Some(weight_type @ (WeightType::Fp8 | WeightType::Mxfp4 | WeightType::Nvfp4)) = run.scenario.weight_dtype {
        let is_unpacked = |s: &Scenario| checkpoint::loaded_type(s) != s.weight_dtype;
        run.lacks_if(is_unpacked, &format!("frozen {weight_type} weights"), |s| s.weight_dtype = None);
    }
    run.lacks_if(|s| s.zero_stage < 3, "offloading the weights below ZeRO 3", |s| s.parameter_offload = false);
    run.lacks_if(|s| s.zero_stage == 0, "offloading the optimizer without ZeRO", |s| s.optimizer_offload = false);
    let own = Policy::KeepAlternateMatmuls;
    run.lacks_if(|s| s.policies().contains(&own), own.name(), |s| *s = s.with_policy(Policy::Full));
    deepspeed::restrict(run);
    let is_split =
        |s: &Scenario| s.context_parallel * s.expert_parallel > 1.0 || s.tensor_parallel > 1.0 && s.replicas() > 1.0;
    run.lacks_if(is_split, "this layout without FSDP", |s| s.zero_stage = 3);
    run.lacks_if(Scenario::splits_layers, "quantised weights in this layout", |s| s.weight_dtype = None);
    if run.scenario.uses_fsdp() {
        run.lacks_if(
            |s| s.weight_dtype == Some(WeightType::Int8),
            "int8 weights under FSDP",
            |s| s.weight_dtype = None,
        );
        run.lacks("the k-bit upcast under FSDP", |s| s.kbit_upcast = false);
    }
    if run.scenario.uses_fsdp() || run.scenario.tensor_parallel > 1.0 {
        // bitsandbytes' optimizers and transformers' Adafactor do not take sharded tensors.
        use Optimizer::*;
        run.has_only_optimizers(&[Adamw, AdamwForeach, Adamw8bit, Muon, Sgd, None], " on sharded weights");
    }
    if run.scenario.precision.has_master_copy() && !run.scenario.uses_zero() {
        let precision = run.scenario.precision;
        run.has_precision(if run.scenario.lora_rank.is_some() { precision.plain() } else { precision.with_autocast() });
    }
    liger::restrict(run);
}

pub fn refusals(scenario: &Scenario) -> Vec<Rejection> {
    let (is_split, multiple) = (scenario.context_parallel > 1.0, 2.0 * scenario.context_parallel);
    let mut refusals = those_that_hold([
        (is_split && scenario.layers().has_window(), Rejection::ContextParallelWithWindows),
        (is_split && scenario.layers().bodies().any(Body::is_recurrent), Rejection::ContextParallelWithLinearAttention),
        (
            is_split && scenario.sequence_length % multiple != 0.0,
            Rejection::LengthNotDivided { trainer: "accelerate", multiple },
        ),
    ]);
    refusals.extend(of_the_task(scenario));
    refusals
}

/// For a trainer that loads fp16 weights as they are, and scales their gradients.
pub fn with_gradient_scaler(scenario: &Scenario) -> Vec<Rejection> {
    let trains_fp16 = scenario.precision == Precision::Fp16 && scenario.lora_rank.is_none();
    [those_that_hold([(trains_fp16, Rejection::Fp16Gradients)]), of_the_task(scenario)].concat()
}

/// What the objective and the images rule out, in any layout.
pub fn of_the_task(scenario: &Scenario) -> Vec<Rejection> {
    let (completions, tokens) = (scenario.completions_at_once(), scenario.image_tokens());
    let splits_vllm = scenario.has_colocated_vllm();
    those_that_hold([
        (
            scenario.generates() && !scenario.generates_whole_groups(),
            Rejection::GroupsNotWhole { completions, generations: scenario.generations },
        ),
        (splits_vllm && scenario.world_size() % scenario.vllm_tensor_parallel != 0.0, Rejection::VllmGroupsNotWhole),
        (scenario.objective == Objective::Kto && scenario.micro_batch < 2.0, Rejection::KtoWithOneSample),
        (tokens > scenario.sequence_length, Rejection::ImagesPassLength { tokens }),
    ])
}

/// The optimizers that Trainer has a name for.
pub const OPTIMIZERS: &[Optimizer] = {
    use Optimizer::*;
    &[Adamw, AdamwForeach, Adamw8bit, PagedAdamw, PagedAdamw8bit, Adafactor, Sgd]
};

pub fn optimizer_name(scenario: &Scenario) -> &'static str {
    match scenario.optimizer {
        Optimizer::Adamw | Optimizer::None => "adamw_torch_fused",
        Optimizer::AdamwForeach => "adamw_torch",
        // torchao's, which takes sharded tensors.
        Optimizer::Adamw8bit if scenario.uses_fsdp() || scenario.tensor_parallel > 1.0 => "adamw_torch_8bit",
        Optimizer::Adamw8bit => "adamw_bnb_8bit",
        Optimizer::PagedAdamw => "paged_adamw_32bit",
        Optimizer::PagedAdamw8bit => "paged_adamw_8bit",
        Optimizer::Adafactor => "adafactor",
        Optimizer::Muon => "muon",
        Optimizer::Sgd => "sgd",
    }
}

pub fn attention_name(scenario: &Scenario) -> &'static str {
    let has_sinks = scenario.layers().kinds().iter().filter_map(Layer::attention).any(|core| core.sinks.is_some());
    match scenario.attention {
        Attention::Flash if has_sinks => "kernels-community/vllm-flash-attn3",
        Attention::Flash => "flash_attention_2",
        Attention::Sdpa => "sdpa",
        Attention::Eager => "eager",
    }
}

/// The names that PEFT finds attention's linear layers by.
pub fn attention_projections(scenario: &Scenario) -> Vec<&'static str> {
    scenario.layers().bodies().flat_map(Body::attention_projections).copied().unique().collect::<Vec<_>>()
}

/// A regular expression for the linear modules that get no adapter: the towers', and those that PEFT fails on.
pub fn without_adapters(scenario: &Scenario) -> Option<String> {
    let unadaptable =
        scenario.layers().bodies().filter_map(Body::unadaptable_module).filter(|_| scenario.adapts_or_trains_all());
    let towers = freezes_towers(scenario).then_some("vision|visual|audio|projector");
    let names = towers.into_iter().chain(unadaptable).unique().collect::<Vec<_>>();
    (!names.is_empty()).then(|| format!(".*({}).*", names.join("|")))
}

pub fn freezes_towers(scenario: &Scenario) -> bool {
    scenario.model.checkpoint.multimodal && !scenario.trains_tower()
}

pub const MULTIMODAL_NOTE: &str = "The checkpoint's other parts, such as a vision tower, stay frozen.";
