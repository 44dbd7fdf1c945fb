//! The result of `estimate`.

use super::measured::Measured;
use std::collections::BTreeMap;

use serde::Serialize;

use super::files::{FilesRead, JsonObject};
use crate::api::Resolved;
use crate::audit::record::Basis;
use crate::common::json::Json;
use crate::common::quantity::Unit;
use crate::estimator::cost::{Fit, MemoryPart, TimePart};
use crate::estimator::plan::{Assessment, Candidate, doubts, largest_batch};
use crate::estimator::scenario::{Counting, Mode};

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
#[cfg_attr(test, ts(rename = "EstimateResult"))]
pub struct Estimate {
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(flatten)]
    pub remarks: Remarks,
    /// In prefill.
    #[serde(flatten)]
    #[cfg_attr(test, ts(skip))]
    pub reach: Option<PromptReach>,
    /// With every value spelt out.
    pub scenario: JsonObject,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub files: Option<FilesRead>,
    /// With a log or a snapshot among the files.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub measured: Option<Measured>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Figures {
    /// Always `estimated`.
    pub basis: Basis,
    /// Of the whole language model, without adapters.
    pub parameters: f64,
    /// Those that one token passes through.
    pub active_parameters: f64,
    /// Recomputed work in percent of the forward pass.
    pub flop_tax: f64,
    /// Recomputed work in percent of forward and backward together.
    pub extra_step_flops_percent: f64,
    /// Whether the peak plus the reserve is within the GPU's capacity.
    pub fits: bool,
    pub fit: Fit,
    pub memory: Memory,
    pub flops: Flops,
    #[cfg_attr(test, ts(type = "RoughTime & Record<string, number | null>"))]
    pub rough_time: RoughTime,
    /// Null without the GPU's rates.
    pub speed: Option<Speed>,
}

/// Of a step, or in prefill of the wait for the first token.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Speed {
    /// Of all the GPUs together.
    pub tokens_per_second: f64,
    /// The FLOPs of the passes with nothing computed twice, against the GPU's 16-bit rate.
    pub mfu_percent: f64,
    /// How much longer it takes than with no recomputation.
    pub time_tax_percent: f64,
    pub gpu_hours_per_billion_tokens: f64,
    /// In the currency of `price_per_gpu_hour`; null without that.
    pub cost_per_billion_tokens: Option<f64>,
    /// On the clock, for all of `training_tokens`; null without those.
    pub total_hours: Option<f64>,
    /// Null without a price too.
    pub total_cost: Option<f64>,
    /// Null without `deadline_days`.
    pub within_deadline: Option<bool>,
    /// In prefill: the later tokens that each user gets in a second. It is rough.
    pub decoded_tokens_per_second: Option<f64>,
    /// Null without a `latency_budget_ms`.
    pub within_latency_budget: Option<bool>,
    /// Where the time goes. Later releases may add parts.
    #[cfg_attr(test, ts(type = "Record<string, number>"))]
    pub parts_ms: BTreeMap<&'static str, f64>,
}

/// On the fullest GPU.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Memory {
    /// Tensors made by the forward pass that are alive when it ends.
    pub held_bytes: f64,
    /// The most bytes of live tensors at any moment of a step.
    pub peak_bytes: f64,
    /// The part of `held_bytes` that the transformer layers keep.
    pub layer_activation_bytes: f64,
    /// The cache that decoding needs; 0 in training.
    pub kv_cache_bytes: f64,
    /// In prefill, the largest `micro_batch` that fits: the users at this length. Null in training, and where not all is counted.
    pub most_sequences: Option<f64>,
    /// Against the same scenario with no recomputation.
    pub saved_bytes: f64,
    pub capacity_bytes: f64,
    /// What the run needs beyond its tensors.
    pub reserve_bytes: f64,
    /// The part of that which the allocator cannot reuse. It is 0 where the reserve is not derived.
    pub allocator_bytes: f64,
    /// The capacity less the reserve and the peak.
    pub headroom_bytes: f64,
    /// Written again by recomputation, for one micro-batch.
    pub rebuilt_bytes: f64,
    /// Sent to the host, for one micro-batch.
    pub offloaded_bytes: f64,
    /// What this GPU needs on the host: offloaded inputs, weights, gradients and optimizer state.
    pub host_bytes: f64,
    /// In words.
    pub peak_moment: String,
    #[cfg_attr(test, ts(type = "Record<MemoryPart, number> & Record<string, number>"))]
    pub peak_parts: BTreeMap<MemoryPart, f64>,
    /// For each pipeline stage.
    pub stage_peak_bytes: Vec<f64>,
}

/// Matrix products of one micro-batch, divided by the GPUs that share it.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Flops {
    pub forward: f64,
    pub recompute: f64,
    pub backward: f64,
    pub forward_parts: ForwardParts,
    pub convention: Counting,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct ForwardParts {
    pub attention: f64,
    pub mlp: f64,
    pub head: f64,
}

/// A time is unknown without the GPU's rates.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
#[serde(untagged)]
pub enum RoughTime {
    #[non_exhaustive]
    Training { step_ms: Option<f64> },
    #[non_exhaustive]
    Prefill { first_token_ms: Option<f64>, per_token_ms: Option<f64>, resume_ms: Option<f64> },
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Remarks {
    /// What a real run might reject.
    pub warnings: Vec<String>,
    /// What was assumed, or has no effect.
    pub notes: Vec<String>,
    pub advice: Vec<String>,
    /// Whether a measurement, a published formula or only reasoning stands behind the figures.
    pub evidence: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct PromptReach {
    /// The longest that fits with the margin of plans, if any does.
    pub longest_prompt_tokens: Option<f64>,
    /// As many as the cache holds.
    pub prompts_at_once: f64,
    /// As many as get their first token within `latency_budget_ms`; null without that.
    pub prompts_within_latency_budget: Option<f64>,
    pub eviction_freed_bytes: f64,
}

fn significant(value: f64, digits: i32) -> f64 {
    Json::rounded(value, digits).as_f64().unwrap_or(value)
}

impl Estimate {
    pub(crate) fn of(run: &Resolved) -> Self {
        let assessment = &run.assessment();
        let reach = assessment.reach.map(|reach| PromptReach {
            longest_prompt_tokens: run.longest().map(|longest| longest.tokens),
            prompts_at_once: reach.prompts_at_once.round(),
            prompts_within_latency_budget: reach.prompts_in_time,
            eviction_freed_bytes: assessment.estimate().serving.freed_bytes.round(),
        });
        let scenario = JsonObject(assessment.scenario().to_json());
        let mut figures = Figures::of(&assessment.candidate);
        figures.memory.most_sequences = run.most_users().map(|users| users / run.reading.scenario.data_parallel);
        Self {
            figures,
            remarks: Remarks::of(run, assessment),
            reach,
            scenario,
            files: FilesRead::of(run),
            measured: Measured::of(run),
        }
    }
}

impl Figures {
    pub(super) fn of(candidate: &Candidate) -> Self {
        let estimate = candidate.estimate();
        let milliseconds = |seconds: Option<f64>| seconds.map(|seconds| significant(1000.0 * seconds, 4));
        Self {
            basis: Basis::Estimated,
            parameters: estimate.weights.parameters.round(),
            active_parameters: estimate.weights.active_parameters.round(),
            flop_tax: significant(estimate.tax_percent(), 12),
            extra_step_flops_percent: significant(estimate.extra_step_flops_percent(), 12),
            fits: estimate.fits(),
            fit: estimate.fit(),
            memory: Memory::of(candidate),
            flops: Flops {
                forward: estimate.forward.total().round(),
                recompute: estimate.recompute.total().round(),
                backward: estimate.backward_flops.round(),
                forward_parts: ForwardParts {
                    attention: (estimate.forward.projections + estimate.forward.core).round(),
                    mlp: estimate.forward.mlp.round(),
                    head: estimate.forward.head.round(),
                },
                convention: candidate.scenario.attention_flops,
            },
            rough_time: match candidate.scenario.mode {
                Mode::Training => RoughTime::Training { step_ms: milliseconds(estimate.seconds()) },
                Mode::Prefill => RoughTime::Prefill {
                    first_token_ms: milliseconds(estimate.seconds()),
                    per_token_ms: milliseconds(estimate.serving.seconds_per_token),
                    resume_ms: milliseconds(estimate.serving.resume_seconds),
                },
            },
            speed: Speed::of(candidate),
        }
    }
}

impl Speed {
    fn of(candidate: &Candidate) -> Option<Self> {
        let (estimate, throughput, time) = (candidate.estimate(), candidate.throughput()?, candidate.estimate().time?);
        let rough = |value: f64| significant(value, 6);
        Some(Self {
            tokens_per_second: rough(throughput.tokens_per_second),
            mfu_percent: rough(throughput.mfu_percent),
            time_tax_percent: (1000.0 * candidate.tradeoff.time_tax_percent()?).round() / 1000.0 + 0.0,
            gpu_hours_per_billion_tokens: rough(throughput.gpu_hours_per_billion_tokens),
            cost_per_billion_tokens: throughput.cost_per_billion_tokens.map(rough),
            total_hours: candidate.total_hours().map(rough),
            total_cost: candidate.total_cost().map(rough),
            within_deadline: candidate.meets_deadline(),
            decoded_tokens_per_second: candidate.decoded_tokens_per_second().map(|rate| significant(rate, 3)),
            within_latency_budget: estimate.budget_seconds.map(|_| !estimate.is_late()),
            parts_ms: TimePart::ALL.iter().map(|&part| (part.name(), rough(1000.0 * time[part]))).collect(),
        })
    }
}

impl Memory {
    fn of(candidate: &Candidate) -> Self {
        let (estimate, memory) = (candidate.estimate(), candidate.estimate().memory());
        Self {
            held_bytes: memory.held_bytes.round(),
            peak_bytes: estimate.peak_bytes().round(),
            layer_activation_bytes: memory.layer_bytes.round(),
            kv_cache_bytes: memory.kv_cache_bytes.round(),
            most_sequences: (candidate.scenario.mode == Mode::Prefill && estimate.not_counted.is_none())
                .then(|| largest_batch(&candidate.scenario)),
            saved_bytes: candidate.tradeoff.saved_bytes().round(),
            capacity_bytes: estimate.capacity_bytes.round(),
            reserve_bytes: estimate.reserve_bytes().round(),
            allocator_bytes: estimate.allocator_bytes().round(),
            headroom_bytes: estimate.headroom_bytes().round(),
            rebuilt_bytes: estimate.rebuilt_bytes.round(),
            offloaded_bytes: estimate.offloaded_bytes.round(),
            host_bytes: estimate.host_bytes().round(),
            peak_moment: memory.moment.described(),
            peak_parts: MemoryPart::ALL.iter().map(|&part| (part, memory.peak[part].round())).collect(),
            stage_peak_bytes: estimate.stages.iter().map(|stage| stage.peak.total().round()).collect(),
        }
    }
}

impl Remarks {
    /// `assessment` is of the run, or of a plan for it.
    pub(super) fn of(run: &Resolved, assessment: &Assessment) -> Self {
        let on_time = doubts(&assessment.candidate).into_iter().map(|doubt| doubt.to_string());
        Self {
            warnings: assessment.warnings.iter().map(ToString::to_string).collect(),
            notes: [run.gathered.caveats(), assessment.notes.clone()].concat(),
            advice: assessment.advice.iter().map(|advice| advice.described(Unit::Gib)).collect(),
            evidence: assessment.evidence.iter().map(ToString::to_string).chain(on_time).collect(),
        }
    }
}
