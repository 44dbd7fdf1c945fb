//! What `estimate` says of the logs and snapshots among its files.

use serde::Serialize;

use super::files::JsonObject;
use crate::api::Resolved;
use crate::estimator::cost::MemoryPart;
use crate::estimator::measured::{Agreement, Explanation, NamedGroup, Quantity, Source};
use crate::estimator::scenario::{Scenario, changes_json};

/// A figure that the files do not hold is null.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Measured {
    /// As `torch.cuda.max_memory_allocated()` gives it.
    pub peak_bytes: Option<f64>,
    /// As `torch.cuda.max_memory_reserved()` gives it.
    pub peak_reserved_bytes: Option<f64>,
    /// From nvidia-smi: all that was used of the GPU at one moment.
    pub process_bytes: Option<f64>,
    /// These three are from vLLM's start.
    pub weight_bytes: Option<f64>,
    pub activation_peak_bytes: Option<f64>,
    pub kv_cache_bytes: Option<f64>,
    pub step_time_ms: Option<f64>,
    pub growth_bytes_per_step: Option<f64>,
    pub verdict: Agreement,
    /// Each measured figure that has an estimate.
    pub comparisons: Vec<FigureCompared>,
    /// Other settings that would give what was measured, the likeliest first.
    pub explanations: Vec<GapExplained>,
    /// Where nothing explains the gap: a snapshot's largest blocks that the estimate does not have.
    pub unexpected_blocks: Vec<UnexpectedBlocks>,
    /// Those that are taken to be of this run.
    pub files: Vec<FileMeasured>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct FigureCompared {
    /// The measured figure's key.
    pub figure: Quantity,
    /// The estimate is a range where it depends on the allocator's cache.
    pub least_estimated_bytes: f64,
    pub most_estimated_bytes: f64,
    /// Whether the measured figure is within our error of that.
    pub agrees: bool,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct GapExplained {
    /// Such as "checkpointing off".
    pub label: String,
    pub changes: JsonObject,
    /// Our estimate with those changes.
    pub peak_bytes: f64,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct UnexpectedBlocks {
    pub block_bytes: f64,
    pub total_bytes: f64,
    /// The part that they live like.
    pub part: MemoryPart,
    /// The line of Python that made one of them. Null without stacks.
    pub origin: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct FileMeasured {
    pub name: String,
    pub sources: Vec<Source>,
    pub sha256: String,
}

impl Measured {
    /// None for a run with no log or snapshot.
    pub(crate) fn of(run: &Resolved) -> Option<Self> {
        let gap = run.gap()?;
        let bytes = |quantity: Quantity| gap.measurement.bytes.get(&quantity).copied();
        let comparisons = gap.figures.iter().map(|figure| FigureCompared {
            figure: figure.quantity,
            least_estimated_bytes: figure.expected.least.round(),
            most_estimated_bytes: figure.expected.most.round(),
            agrees: figure.agrees(),
        });
        let files = run.measured_files().into_iter().map(|file| FileMeasured {
            name: file.name.into(),
            sources: file.measurement.sources.clone(),
            sha256: file.measurement.sha256.clone(),
        });
        Some(Self {
            peak_bytes: bytes(Quantity::Allocated),
            peak_reserved_bytes: bytes(Quantity::Reserved),
            process_bytes: bytes(Quantity::Process),
            weight_bytes: bytes(Quantity::Weights),
            activation_peak_bytes: bytes(Quantity::ActivationPeak),
            kv_cache_bytes: bytes(Quantity::Cache),
            step_time_ms: gap.step_seconds().map(|seconds| (1e4 * seconds).round() / 10.0),
            growth_bytes_per_step: gap.measurement.growth_bytes,
            verdict: gap.agreement(),
            comparisons: comparisons.collect(),
            explanations: gap.explanations.iter().map(|one| GapExplained::of(one, &run.scenario)).collect(),
            unexpected_blocks: gap.unexpected().iter().map(UnexpectedBlocks::of).collect(),
            files: files.collect(),
        })
    }
}

impl GapExplained {
    fn of(explanation: &Explanation, stated: &Scenario) -> Self {
        Self {
            label: explanation.label(),
            changes: JsonObject(changes_json(&explanation.scenario.changes_from(stated))),
            peak_bytes: explanation.peak_bytes().round(),
        }
    }
}

impl UnexpectedBlocks {
    fn of(named: &NamedGroup) -> Self {
        Self {
            block_bytes: named.group.size.unwrap_or_default(),
            total_bytes: named.unexpected_bytes.round(),
            part: named.part,
            origin: named.group.origin.clone(),
        }
    }
}
