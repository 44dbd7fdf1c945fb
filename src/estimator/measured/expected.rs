//! What a run's estimate gives for each quantity that can be measured, and how far off it may be.

use super::measurement::{Measurement, Quantity};
use crate::common::quantity::GIB;
use crate::estimator::cost::{self, Estimate, MemoryPart};
use crate::estimator::scenario::{Mode, Objective, Scenario, Stack, Trainer};

/// Our error as a share, where most runs stand behind the estimate and elsewhere. docs/accuracy.md has those runs.
const BEST_KNOWN_ERROR: f64 = 0.05;
const OTHER_ERROR: f64 = 0.1;
const ACTIVATION_PEAK_ERROR: f64 = 0.2;
/// cuBLAS's workspaces and the batch itself, which a measured peak includes.
const UNCOUNTED_BYTES: f64 = 0.1 * GIB;

/// A range, since an allocator's cache depends on more than a run's settings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Expected {
    pub least: f64,
    pub most: f64,
}

impl Expected {
    fn exactly(bytes: f64) -> Self {
        Self { least: bytes, most: bytes }
    }

    /// None where we estimate no such figure for this kind of run.
    pub fn of(quantity: Quantity, scenario: &Scenario, estimate: &Estimate) -> Option<Self> {
        let (peak, parts) = (estimate.peak_bytes(), estimate.memory().peak);
        let beside_cache = peak - parts[MemoryPart::Cache];
        let reserved = || {
            let replayed = cost::peak_reserved_bytes(scenario, estimate);
            Self { least: peak, most: replayed.unwrap_or(peak + estimate.reserve_bytes()).max(peak) }
        };
        Some(match (quantity, scenario.stack == Stack::Vllm) {
            (Quantity::Allocated, false) => Self::exactly(peak),
            (Quantity::Reserved, false) => reserved(),
            (Quantity::Process, false) => {
                Self { least: peak, most: reserved().most + scenario.outside_allocator_bytes() }
            }
            (Quantity::Weights, true) => Self::exactly(parts[MemoryPart::Weights]),
            (Quantity::ActivationPeak, true) => Self::exactly(beside_cache - parts[MemoryPart::Weights]),
            (Quantity::Cache, true) => {
                let set = scenario.set_cache_bytes(parts[MemoryPart::Weights]);
                // vLLM leaves less aside than our reserve, which also covers what comes after its start.
                let [least, most] = [scenario.room_bytes(), scenario.share_of_gpu() * estimate.capacity_bytes];
                set.map_or(
                    Self { least: (least - beside_cache).max(0.0), most: (most - beside_cache).max(0.0) },
                    Self::exactly,
                )
            }
            // A server fills its share whatever the requests are.
            (Quantity::Process, true) if scenario.kv_cache_gib.is_none() => {
                Self { least: scenario.gpu_memory_utilization * estimate.capacity_bytes, most: estimate.capacity_bytes }
            }
            _ => return None,
        })
    }

    /// The end of the range that is nearest, or the figure itself within it.
    pub fn nearest(self, bytes: f64) -> f64 {
        bytes.max(self.least).min(self.most)
    }
}

/// A measured figure beside its estimate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Compared {
    pub quantity: Quantity,
    pub measured: f64,
    pub expected: Expected,
    /// The share by which our estimates of such runs have been off.
    pub our_error: f64,
}

impl Compared {
    pub fn of(quantity: Quantity, measured: f64, scenario: &Scenario, estimate: &Estimate) -> Option<Self> {
        let expected = Expected::of(quantity, scenario, estimate)?;
        Some(Self { quantity, measured, expected, our_error: our_error(quantity, scenario) })
    }

    /// Positive where the run took more.
    pub fn gap_bytes(&self) -> f64 {
        self.measured - self.expected.nearest(self.measured)
    }

    /// Of the estimate. None where that is nothing.
    pub fn gap_percent(&self) -> Option<f64> {
        Some(100.0 * self.gap_bytes() / self.expected.nearest(self.measured)).filter(|gap| gap.is_finite())
    }

    pub fn agrees(&self) -> bool {
        self.gap_bytes().abs() <= self.our_error * self.expected.nearest(self.measured) + UNCOUNTED_BYTES
    }
}

impl Measurement {
    /// The peak of tensors, if it is above the estimate by more than our error. Reserved memory takes a replay to judge.
    pub fn peak_above(&self, scenario: &Scenario, estimate: &Estimate) -> Option<f64> {
        let peak = *self.bytes.get(&Quantity::Allocated)?;
        let compared = Compared::of(Quantity::Allocated, peak, scenario, estimate)?;
        (compared.gap_bytes() > 0.0 && !compared.agrees()).then_some(peak)
    }
}

fn our_error(quantity: Quantity, scenario: &Scenario) -> f64 {
    let is_plain = scenario.mode == Mode::Training && scenario.objective == Objective::Sft && scenario.images.is_none();
    let is_best_known = is_plain
        && scenario.stack == Stack::Transformers
        && scenario.trainer != Trainer::Unsloth
        && scenario.world_size() == 1.0
        && !scenario.layers().has_experts();
    match quantity {
        Quantity::ActivationPeak => ACTIVATION_PEAK_ERROR,
        Quantity::Allocated if is_best_known => BEST_KNOWN_ERROR,
        _ => OTHER_ERROR,
    }
}
