//! What a real run might reject. The scenario is computed all the same.

use std::fmt;

use crate::common::quantity::print::count;
use crate::common::words::listed;
use crate::estimator::cost;
use crate::estimator::model::{Body, Layer, Quantisation};
use crate::estimator::scenario::{Attention, BATCH_TOLERANCE, Policy, Precision, Scenario, Stack, Trainer};
use crate::estimator::trainers::{self, Omission, Rejection, StartedRun};

#[derive(Debug, Clone, PartialEq)]
pub enum Warning {
    PastLengthLimit {
        length: f64,
        limit: f64,
    },
    FlashInFp32,
    NoBf16 {
        gpu: String,
    },
    NoFlash {
        gpu: String,
    },
    NoSdpa {
        family: &'static str,
        other: &'static str,
    },
    NoFlashForModel {
        family: &'static str,
        other: Attention,
    },
    UnknownQuantisation,
    KeepAttentionUnderEager,
    NotInVllm(Attention),
    EagerContextParallel,
    AutocastInMegatron,
    LoraDropoutOnExperts,
    KeepMatmulsOnExperts,
    KeepMatmulsUnderLiger,
    KeepMatmulsUnderTiles,
    OtherGlobalBatch {
        asked: f64,
        tokens: f64,
    },
    Trainer(Rejection),
    /// The trainer's text has no way to say this.
    LeftOut {
        trainer: Trainer,
        what: Vec<Omission>,
    },
}

pub fn warnings(scenario: &Scenario) -> Vec<Warning> {
    let Scenario { model, gpu, stack, attention, precision, .. } = scenario;
    let (layers, policies, length) = (scenario.layers(), scenario.policies(), scenario.sequence_length);
    let mut warnings = Vec::new();
    if let Some(limit) = model.architecture.max_length.filter(|&limit| length > limit) {
        warnings.push(Warning::PastLengthLimit { length, limit });
    }
    if *attention == Attention::Flash && *precision == Precision::Fp32 {
        warnings.push(Warning::FlashInFp32);
    }
    if precision.is_bf16() && !gpu.bf16 {
        warnings.push(Warning::NoBf16 { gpu: gpu.name.clone() });
    }
    // vLLM falls back on fused kernels of its own.
    if *attention == Attention::Flash && *stack != Stack::Vllm && !gpu.runs_flash_attention() {
        warnings.push(Warning::NoFlash { gpu: gpu.name.clone() });
    }
    if *attention == Attention::Sdpa && layers.alter_scores() && *stack == Stack::Transformers {
        let other = if layers.bodies().any(Body::lacks_flash_kernel) { "eager" } else { "flash or eager" };
        warnings.push(Warning::NoSdpa { family: model.family, other });
    }
    if *attention == Attention::Flash && layers.bodies().any(Body::lacks_flash_kernel) && *stack == Stack::Transformers
    {
        let other = if layers.alter_scores() { Attention::Eager } else { Attention::Sdpa };
        warnings.push(Warning::NoFlashForModel { family: model.family, other });
    }
    if scenario.has_frozen_weights()
        && scenario.weight_dtype.is_none()
        && model.checkpoint.quantisation == Some(Quantisation::Other)
    {
        warnings.push(Warning::UnknownQuantisation);
    }
    if *attention == Attention::Eager && policies.contains(&Policy::KeepAttention) {
        warnings.push(Warning::KeepAttentionUnderEager);
    }
    if *attention != Attention::Flash && *stack == Stack::Vllm {
        warnings.push(Warning::NotInVllm(*attention));
    }
    if *attention == Attention::Eager && scenario.context_parallel > 1.0 {
        warnings.push(Warning::EagerContextParallel);
    }
    if *stack == Stack::Megatron && precision.is_autocast() {
        warnings.push(Warning::AutocastInMegatron);
    }
    let adapts_experts =
        layers.kinds().iter().filter_map(Layer::experts).any(|experts| scenario.expert_lora_rank(experts).is_some());
    if adapts_experts && scenario.lora_dropout > 0.0 {
        warnings.push(Warning::LoraDropoutOnExperts);
    }
    for refusal in layers.iter().zip(policies).filter_map(|(layer, policy)| refusal(scenario, layer, policy)) {
        if !warnings.contains(&refusal) {
            warnings.push(refusal);
        }
    }
    warnings.extend(trainers::refusals(scenario).into_iter().map(Warning::Trainer));
    // With `gpus`, the batch is still the search's to choose.
    let tokens = scenario.tokens_per_step();
    let is_missed = |asked: &f64| scenario.gpus.is_none() && (tokens / asked - 1.0).abs() > BATCH_TOLERANCE;
    warnings.extend(
        scenario.global_batch_tokens.filter(is_missed).map(|asked| Warning::OtherGlobalBatch { asked, tokens }),
    );
    // A hand-written loop can do what our text for one does not.
    if scenario.trainer != Trainer::Loop {
        let what = StartedRun::of(scenario, scenario.trainer).missing;
        warnings.extend((!what.is_empty()).then_some(Warning::LeftOut { trainer: scenario.trainer, what }));
    }
    warnings
}

/// Whether this policy is known to fail on this layer.
pub fn is_refused(scenario: &Scenario, layer: &Layer, policy: Policy) -> bool {
    refusal(scenario, layer, policy).is_some()
}

pub fn runs_on_every_layer(scenario: &Scenario, policy: Policy) -> bool {
    !scenario.layers().kinds().iter().any(|layer| is_refused(scenario, layer, policy))
}

fn refusal(scenario: &Scenario, layer: &Layer, policy: Policy) -> Option<Warning> {
    if !policy.keeps_products() || scenario.stack != Stack::Transformers || scenario.trainer == Trainer::Torchtitan {
        return None;
    }
    let overwrites = layer.bodies().find(|body| cost::changes_product_in_place(scenario, body));
    match overwrites {
        Some(Body::Experts(_)) => Some(Warning::KeepMatmulsOnExperts),
        Some(_) => Some(Warning::KeepMatmulsUnderLiger),
        None => (scenario.mlp_tiles > 1.0 && layer.has_mlp()).then_some(Warning::KeepMatmulsUnderTiles),
    }
}

impl Warning {
    /// Whether the run is known to fail. No plan or suggestion brings such a warning.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::PastLengthLimit { .. }
            | Self::OtherGlobalBatch { .. }
            | Self::UnknownQuantisation
            | Self::KeepAttentionUnderEager
            | Self::LeftOut { .. } => false,
            Self::FlashInFp32
            | Self::NoBf16 { .. }
            | Self::NoFlash { .. }
            | Self::NoSdpa { .. }
            | Self::NoFlashForModel { .. }
            | Self::NotInVllm(_)
            | Self::EagerContextParallel
            | Self::AutocastInMegatron
            | Self::LoraDropoutOnExperts
            | Self::KeepMatmulsOnExperts
            | Self::KeepMatmulsUnderLiger
            | Self::KeepMatmulsUnderTiles
            | Self::Trainer(_) => true,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PastLengthLimit { length, limit } => {
                write!(
                    out,
                    "{} tokens is past the model's own limit of {}. The settings do not extend it; RoPE scaling can.",
                    count(*length),
                    count(*limit)
                )
            }
            Self::FlashInFp32 => {
                write!(out, "flash attention kernels do not take fp32. A real run needs sdpa or a 16-bit precision.")
            }
            Self::NoBf16 { gpu } => write!(out, "{gpu} has no bf16. A real run needs fp16 or fp32."),
            Self::NoFlash { gpu } => {
                write!(out, "{gpu} is too old for FlashAttention 2. A real run needs sdpa or eager.")
            }
            Self::NoSdpa { family, other } => {
                write!(out, "transformers refuses sdpa for {family}. A real run needs {other}.")
            }
            Self::NoFlashForModel { family, other } => {
                write!(
                    out,
                    "transformers cannot run {family} on FlashAttention 2. A real run needs attention {other}, which takes more memory."
                )
            }
            Self::UnknownQuantisation => {
                write!(
                    out,
                    "The checkpoint is quantised in a way that is not counted, so its weights are too large here. Set weight_dtype."
                )
            }
            Self::KeepAttentionUnderEager => {
                write!(out, "eager attention has no fused kernel to keep, so keep-attention equals full.")
            }
            Self::NotInVllm(attention) => write!(out, "vLLM has only fused attention kernels, not {attention}."),
            Self::EagerContextParallel => {
                write!(out, "Context parallel needs a fused attention kernel in the frameworks we checked.")
            }
            Self::AutocastInMegatron => write!(
                out,
                "Megatron-LM does not run under autocast. Its mixed precision is bf16-master or fp16-master."
            ),
            Self::KeepMatmulsUnderLiger => write!(
                out,
                "keep-matmuls gives wrong gradients here, with no error: Liger turns the kept queries and keys in place, \
                 and turns them again in the replay."
            ),
            Self::OtherGlobalBatch { asked, tokens } => write!(
                out,
                "A step has {} tokens, and not the global batch of {}. Change the accumulation, or leave it out to have it chosen.",
                count(*tokens),
                count(*asked)
            ),
            Self::KeepMatmulsUnderTiles => {
                write!(out, "keep-matmuls keeps every tile's products, which undoes the tiling.")
            }
            Self::Trainer(refusal) => refusal.fmt(out),
            Self::LeftOut { trainer, what } => write!(
                out,
                "The text for {} leaves out {}, so it starts another run than this one.",
                trainer.framework().version,
                listed(what, "and")
            ),
            Self::LoraDropoutOnExperts => write!(out, "PEFT refuses lora_dropout for adapters on experts."),
            Self::KeepMatmulsOnExperts => {
                write!(out, "PyTorch refuses keep-matmuls here: the experts change a kept product in place.")
            }
        }
    }
}
