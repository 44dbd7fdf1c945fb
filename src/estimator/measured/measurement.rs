//! What a log or a snapshot says that a run took. Only these figures are kept, and none of the file's text.

use crate::estimator::scenario::Scenario;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::snapshot::Recording;
use crate::common::choice::choices;
use crate::common::digest::sha256;

choices! {
    /// What a figure in bytes counts. Its name is its key in JSON. The first that a file has tells the most.
    pub enum Quantity {
        /// The peak of the tensors.
        Allocated = "peak_bytes",
        /// The peak of what PyTorch's allocator holds, its cache included.
        Reserved = "peak_reserved_bytes",
        Weights = "weight_bytes",
        /// What vLLM measures beside its weights, before it makes its cache.
        ActivationPeak = "activation_peak_bytes",
        /// All of vLLM's cache, whether or not requests fill it.
        Cache = "kv_cache_bytes",
        /// All that is used of the GPU at one moment, the CUDA context and other processes included.
        Process = "process_bytes",
    }
}

choices! {
    pub enum Source {
        Snapshot = "snapshot",
        Axolotl = "axolotl",
        Torchtitan = "torchtitan",
        Megatron = "megatron",
        Unsloth = "unsloth",
        Swift = "swift",
        Trainer = "transformers",
        MemorySummary = "memory_summary",
        NvidiaSmi = "nvidia-smi",
        Vllm = "vllm",
        /// A script's own print of `max_memory_allocated()` or `max_memory_reserved()`.
        Printed = "printed",
    }
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurement {
    pub sha256: String,
    pub sources: Vec<Source>,
    pub bytes: BTreeMap<Quantity, f64>,
    pub step_seconds: Option<f64>,
    /// torchtitan logs this in place of a time.
    pub tokens_per_gpu_second: Option<f64>,
    /// From each step to the next; in a log, from each logged step to the next.
    pub growth_bytes: Option<f64>,
    /// The GPU's, where a log gives it.
    pub capacity_bytes: Option<f64>,
    /// The run then wanted more than these figures.
    pub ran_out_of_memory: bool,
    pub recording: Option<Recording>,
}

impl Measurement {
    pub(super) fn of_file(bytes: &[u8]) -> Self {
        Self { sha256: sha256(bytes), ..Self::default() }
    }

    /// Whether one that comes from a link or from storage could have been read from a file.
    pub fn is_sound(&self) -> bool {
        let figures = self
            .bytes
            .values()
            .chain(&self.step_seconds)
            .chain(&self.tokens_per_gpu_second)
            .chain(&self.growth_bytes)
            .chain(&self.capacity_bytes);
        let is_digest = self.sha256.len() == 64 && self.sha256.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_digest && figures.copied().all(is_figure) && self.recording.as_ref().is_none_or(Recording::is_sound)
    }

    /// Its most telling figure in bytes.
    pub fn main_figure(&self) -> Option<(Quantity, f64)> {
        self.bytes.first_key_value().map(|(quantity, bytes)| (*quantity, *bytes))
    }

    /// Whether both are snapshots, and an update leaves a twentieth more in one than in the other.
    pub fn has_other_state(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|one| one.recording.as_ref()?.after_update_bytes);
        own.zip(others).is_some_and(|(own, others)| own.max(others) > 1.05 * own.min(others))
    }

    /// The most telling quantity that both have, with this one's figure and the other's.
    pub fn shared_figure(&self, other: &Self) -> Option<(Quantity, [f64; 2])> {
        self.bytes.iter().find_map(|(quantity, bytes)| Some((*quantity, [*bytes, *other.bytes.get(quantity)?])))
    }

    pub fn step_seconds_in(&self, run: &Scenario) -> Option<f64> {
        let of_rate = || Some(run.tokens_per_step() / run.world_size() / self.tokens_per_gpu_second?);
        self.step_seconds.or_else(of_rate)
    }

    /// Two files of one kind are of two runs. Files of different kinds are taken to be of one.
    pub fn is_of_kind(&self, other: &Self) -> bool {
        self.sources.first() == other.sources.first()
    }

    /// The same with nothing of the user's code.
    pub fn without_origins(&self) -> Self {
        let mut bare = self.clone();
        bare.recording.iter_mut().flat_map(|recording| &mut recording.groups).for_each(|group| group.origin = None);
        bare
    }

    /// With the other's figures where it has none. Of two logs' figures the higher counts; a snapshot keeps its own,
    /// which its blocks add up to.
    pub fn joined(mut self, other: &Self) -> Self {
        for (quantity, bytes) in &other.bytes {
            let own = self.bytes.entry(*quantity).or_insert(*bytes);
            *own = if self.recording.is_some() { *own } else { own.max(*bytes) };
        }
        Self {
            sources: self.sources.iter().chain(&other.sources).copied().unique().collect(),
            step_seconds: self.step_seconds.or(other.step_seconds),
            tokens_per_gpu_second: self.tokens_per_gpu_second.or(other.tokens_per_gpu_second),
            growth_bytes: self.growth_bytes.or(other.growth_bytes),
            ran_out_of_memory: self.ran_out_of_memory || other.ran_out_of_memory,
            recording: self.recording.or_else(|| other.recording.clone()),
            ..self
        }
    }
}

/// Of an even number, the lower of the middle two: a run's first steps are its slow ones.
pub(super) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let sorted = values.sorted_by(f64::total_cmp).collect_vec();
    sorted.get(sorted.len().saturating_sub(1) / 2).copied()
}

pub(super) fn is_figure(value: f64) -> bool {
    (0.0..1e30).contains(&value)
}
