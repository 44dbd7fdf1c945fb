//! What the numbers say that a user may not expect.

use itertools::Itertools;

use super::candidate::Candidate;
use super::variants::variants;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, duration, percent};
use crate::common::words::listed;
use crate::estimator::cost::{self, Fit, MemoryPart, Moment};
use crate::estimator::reading::runs_on_every_layer;
use crate::estimator::scenario::{
    Attention, EXPANDABLE_SETTING, Logits, Loss, Mode, OLDER_VLLM_SHARE, Policy, Scenario, Stack, Trainer,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Advice {
    WeightsDoNotFit {
        bytes: f64,
        instead: Vec<&'static str>,
    },
    StateDoesNotFit {
        bytes: f64,
        instead: Vec<&'static str>,
    },
    GradientsStayWhole {
        bytes: f64,
    },
    Tight,
    /// The native allocator loses so much, and that changes the verdict.
    Fragments {
        bytes: f64,
        fit_without: Fit,
    },
    Late {
        seconds: f64,
        budget_seconds: f64,
    },
    RecomputationIsHidden,
    EvictionDoesNotHelp,
    LogitsOutweighCache {
        bytes: f64,
    },
    SamplerSetsPeak {
        bytes: f64,
        sequences: f64,
    },
    /// A fused kernel never stores the scores.
    CoreAttentionSavesLittle {
        saved_percent: f64,
        tax_percent: f64,
        instead: Vec<Policy>,
    },
    /// `is_largest` is false where the weights or the optimizer's state are larger still.
    LossDominates {
        bytes: f64,
        is_largest: bool,
        instead: Vec<Loss>,
    },
    LayerInputsRemain {
        bytes: f64,
    },
    PeakAfterActivations(Moment),
    PeakInEvaluation,
    /// It fits only if vLLM may take the whole GPU.
    NeedsWholeGpu,
    /// vLLM's cache has a set size, which lacks so much.
    CacheIsTooSmall {
        flag: &'static str,
        bytes: f64,
    },
    VllmCannotStart {
        bytes: f64,
    },
    LoraShortensBackward {
        extra_step_flops_percent: f64,
    },
}

pub fn advice(candidate: &Candidate) -> Vec<Advice> {
    let (usable, peak) = (candidate.scenario.usable_bytes(), candidate.estimate().memory().peak);
    let (weights, state) = (peak[MemoryPart::Weights], peak[MemoryPart::Weights] + peak[MemoryPart::Optimizer]);
    let mut advice = Vec::new();
    if weights > usable {
        advice.push(Advice::WeightsDoNotFit { bytes: weights, instead: for_weights(&candidate.scenario) });
    } else if state > usable {
        advice.push(Advice::StateDoesNotFit { bytes: state, instead: for_state(&candidate.scenario) });
    }
    advice.extend(on_vllms_limits(candidate));
    match candidate.scenario.mode {
        Mode::Training => on_training(candidate, &mut advice),
        Mode::Prefill => on_prefill(candidate, &mut advice),
    }
    advice
}

/// What has not been tried yet.
fn for_weights(scenario: &Scenario) -> Vec<&'static str> {
    let is_split = scenario.is_fully_sharded() || scenario.gpus_per_micro_batch() > scenario.context_parallel;
    let spread = if is_split { "spread them over more GPUs" } else { "shard them" };
    [spread]
        .into_iter()
        .chain((scenario.has_frozen_weights() && scenario.weight_dtype.is_none()).then_some("quantise them"))
        .collect()
}

fn for_state(scenario: &Scenario) -> Vec<&'static str> {
    let spread = if scenario.is_fully_sharded() { "spread them over more GPUs" } else { "shard them with ZeRO 3" };
    [spread, "offload the optimizer"].into_iter().chain(scenario.lora_rank.is_none().then_some("use LoRA")).collect()
}

fn on_prefill(candidate: &Candidate, advice: &mut Vec<Advice>) {
    let (scenario, peak) = (&candidate.scenario, candidate.estimate().memory().peak);
    let times = candidate.estimate().seconds().zip(candidate.estimate().budget_seconds);
    let late = times.filter(|_| candidate.estimate().is_late());
    advice.extend(late.map(|(seconds, budget_seconds)| Advice::Late { seconds, budget_seconds }));
    if scenario.evicted_fraction > 0.0 {
        advice.push(Advice::EvictionDoesNotHelp);
    }
    if peak[MemoryPart::Loss] > peak[MemoryPart::Cache] && scenario.logits == Logits::All {
        advice.push(Advice::LogitsOutweighCache { bytes: peak[MemoryPart::Loss] });
    } else if scenario.stack == Stack::Vllm && candidate.estimate().fit() != Fit::Fits {
        let (bytes, sequences) = (peak[MemoryPart::Loss], scenario.sampled_sequences());
        advice.extend(
            (bytes > 0.0 && sequences > scenario.micro_batch).then_some(Advice::SamplerSetsPeak { bytes, sequences }),
        );
    }
}

/// What stands in the way apart from the GPU's size. Releases differ in the share that they take unless they are told.
pub fn on_vllms_limits(candidate: &Candidate) -> Option<Advice> {
    let (scenario, estimate) = (&candidate.scenario, candidate.estimate());
    if estimate.outgrows_its_cache() {
        if scenario.generates() {
            return Some(Advice::VllmCannotStart { bytes: estimate.cache_shortfall_bytes() });
        }
        let flag =
            if scenario.trainer == Trainer::Sglang { "--mem-fraction-static" } else { "--kv-cache-memory-bytes" };
        return Some(Advice::CacheIsTooSmall { flag, bytes: estimate.cache_shortfall_bytes() });
    }
    let takes_all = scenario.stack == Stack::Vllm
        && scenario.gpu_memory_utilization == 1.0
        && scenario.set_cache_bytes(0.0).is_none();
    let is_needed = estimate.headroom_bytes() < (1.0 - OLDER_VLLM_SHARE) * estimate.capacity_bytes;
    (takes_all && estimate.has_room() && is_needed).then_some(Advice::NeedsWholeGpu)
}

fn on_training(candidate: &Candidate, advice: &mut Vec<Advice>) {
    let (scenario, estimate, memory) = (&candidate.scenario, candidate.estimate(), candidate.estimate().memory());
    let peak = memory.peak;
    advice.extend(on_allocator(candidate).or((estimate.fit() == Fit::Tight).then_some(Advice::Tight)));
    advice.extend(on_core_attention(candidate));
    if estimate.tax_percent() > 1.0 && candidate.tradeoff.time_tax_percent().is_some_and(|tax| tax.abs() < 0.01) {
        advice.push(Advice::RecomputationIsHidden);
    }
    if scenario.defers_sharding_gradients() && scenario.stages() == 1 {
        advice.push(Advice::GradientsStayWhole { bytes: estimate.weights.full_gradient_bytes });
    }
    if memory.moment == Moment::Evaluation {
        return advice.push(Advice::PeakInEvaluation);
    }
    let moving = [MemoryPart::Activations, MemoryPart::Working, MemoryPart::Gradients];
    if scenario.loss == Loss::Plain && moving.iter().all(|&part| peak[MemoryPart::Loss] > peak[part]) {
        advice.push(Advice::LossDominates {
            bytes: peak[MemoryPart::Loss],
            is_largest: peak.largest() == MemoryPart::Loss,
            instead: variants(scenario)
                .iter()
                .map(|variant| variant.loss)
                .filter(|&loss| loss != Loss::Plain)
                .unique()
                .collect::<Vec<_>>(),
        });
    }
    if scenario.uniform_policy() == Some(Policy::Full) && !scenario.offload && peak.largest() == MemoryPart::Activations
    {
        advice.push(Advice::LayerInputsRemain { bytes: memory.layer_bytes });
    }
    if matches!(memory.moment, Moment::EndOfBackward | Moment::Optimizer) && candidate.tradeoff.saved_bytes() > 0.0 {
        advice.push(Advice::PeakAfterActivations(memory.moment));
    }
    if scenario.lora_rank.is_some() && estimate.recompute.total() > 0.0 {
        advice.push(Advice::LoraShortensBackward { extra_step_flops_percent: estimate.extra_step_flops_percent() });
    }
}

pub fn on_allocator(candidate: &Candidate) -> Option<Advice> {
    let estimate = candidate.estimate();
    let fit_without = estimate.with_allocator_loss(candidate.scenario.least_loss()).fit();
    (fit_without != estimate.fit()).then(|| Advice::Fragments { bytes: estimate.allocator_bytes(), fit_without })
}

fn on_core_attention(candidate: &Candidate) -> Option<Advice> {
    let (scenario, estimate, policies) = (&candidate.scenario, candidate.estimate(), candidate.scenario.policies());
    if scenario.attention == Attention::Eager || !policies.contains(&Policy::CoreAttention) {
        return None;
    }
    let others: Vec<Policy> =
        policies.iter().map(|&policy| if policy == Policy::CoreAttention { Policy::None } else { policy }).collect();
    let without = cost::estimate(&scenario.with_policies(&others));
    let saved_percent = 100.0 * (1.0 - estimate.memory().held_bytes / without.memory().held_bytes);
    let runs = |policy: &Policy| runs_on_every_layer(scenario, *policy);
    (saved_percent < 5.0).then(|| Advice::CoreAttentionSavesLittle {
        saved_percent,
        tax_percent: estimate.tax_percent() - without.tax_percent(),
        instead: [Policy::KeepMatmuls, Policy::Mlp, Policy::KeepAttention].into_iter().filter(runs).collect(),
    })
}

impl Advice {
    pub fn described(&self, unit: Unit) -> String {
        match self {
            Self::WeightsDoNotFit { bytes, instead } => {
                format!(
                    "The weights alone, {}, do not fit. No policy can help: {}.",
                    unit.bytes(*bytes),
                    listed(instead, "or")
                )
            }
            Self::StateDoesNotFit { bytes, instead } => format!(
                "The weights and optimizer state, {}, do not fit. No policy can help: {}.",
                unit.bytes(*bytes),
                listed(instead, "or")
            ),
            Self::GradientsStayWhole { bytes } => format!(
                "While it accumulates, FSDP holds every gradient whole, {}. With sync_each_batch it shards them each time.",
                unit.bytes(*bytes)
            ),
            Self::Tight => {
                "This is tight: it fits by less than our estimates have been off, so a real run may fail.".into()
            }
            Self::Fragments { bytes, fit_without } => format!(
                "PyTorch's allocator leaves about {} unused between this run's tensors. With {EXPANDABLE_SETTING} it {}.",
                unit.bytes(*bytes),
                match fit_without {
                    Fit::Fits => "fits with room to spare",
                    Fit::Tight => "just fits",
                    Fit::Unknown | Fit::DoesNotFit => "may fit",
                }
            ),
            Self::Late { seconds, budget_seconds } => format!(
                "The first token takes roughly {}, which misses the budget of {}. The plans say what would meet it.",
                duration(*seconds),
                duration(*budget_seconds)
            ),
            Self::RecomputationIsHidden => {
                "Recomputation takes no time here: it runs while the GPU would wait for weights and gradients anyway."
                    .into()
            }
            Self::EvictionDoesNotHelp => {
                "Eviction frees memory for other requests while this one waits. It does not help a single prompt fit."
                    .into()
            }
            Self::LogitsOutweighCache { bytes } => {
                format!("The logits of every position, {}, outweigh the cache.", unit.bytes(*bytes))
            }
            Self::SamplerSetsPeak { bytes, sequences } => format!(
                "vLLM keeps {} free to sample {} requests together. If you serve fewer, lower its --max-num-seqs.",
                unit.bytes(*bytes),
                count(*sequences)
            ),
            Self::CoreAttentionSavesLittle { saved_percent, tax_percent, instead } => format!(
                "Nothing is broken: a fused kernel never stores the scores, so core-attention (\"selective\" in \
                 Megatron-LM) saves almost nothing by itself, {} of the activation memory, and still costs a tax of {}. The \
                 well-known 70 % is for eager attention. Try {}.",
                percent(*saved_percent),
                percent(*tax_percent),
                listed(&instead.iter().map(|policy| policy.name()).collect::<Vec<_>>(), "or")
            ),
            Self::LossDominates { bytes, is_largest, instead } => format!(
                "The loss, {}, is the largest term{} at the peak, and no layer policy touches it.{}",
                unit.bytes(*bytes),
                if *is_largest { "" } else { " after the model's own state" },
                match listed(&instead.iter().map(|loss| loss.name()).collect::<Vec<_>>(), "or") {
                    losses if losses.is_empty() => losses,
                    losses => format!(" Use the {losses} loss."),
                }
            ),
            Self::LayerInputsRemain { bytes } => format!(
                "full still holds every layer's input, {}. Offload or context parallel removes that.",
                unit.bytes(*bytes)
            ),
            Self::PeakAfterActivations(moment) => format!(
                "The peak falls {}, when the activations are gone, so holding less cannot lower it.",
                moment.described()
            ),
            Self::PeakInEvaluation => {
                "The peak falls in evaluation, which no policy changes. Evaluate fewer sequences at a time.".into()
            }
            Self::CacheIsTooSmall { flag, bytes } => {
                format!(
                    "The cache needs {} more than {flag} gives it. Raise that, or ask for less.",
                    unit.bytes(*bytes)
                )
            }
            Self::VllmCannotStart { bytes } => format!(
                "For its weights and one sequence, vLLM needs {} more than vllm_share gives it. Raise that.",
                unit.bytes(*bytes)
            ),
            Self::NeedsWholeGpu => format!(
                "This depends on vLLM's release. It fits in 0.35, which takes the whole GPU. Older releases take \
                 {OLDER_VLLM_SHARE} of it unless --gpu-memory-utilization says more, and then it does not fit."
            ),
            Self::LoraShortensBackward { extra_step_flops_percent } => format!(
                "LoRA shrinks gradients and optimizer state, but its adapters keep more activations. With frozen weights \
                 the backward pass is shorter, so the tax is a larger share of a step: {}.",
                percent(*extra_step_flops_percent)
            ),
        }
    }
}
