//! The peak, part by part, against the GPU.

use super::measured::what_was_measured;
use crate::estimator::measured::{Measurement, Quantity};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::common::quantity::Unit;
use crate::estimator::cost::MemoryPart;
use crate::estimator::gpu;
use crate::estimator::plan::Candidate;

/// Lengths are shares of the whole bar, which ends at the largest of the capacity, the peak and what was measured.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Bar {
    pub segments: Vec<Segment>,
    pub usable: f64,
    /// What the mark at the end of the usable memory says.
    pub mark: String,
    pub capacity: f64,
    pub peak: f64,
    /// Where a measured figure lies, and its words.
    pub measured: Option<(f64, String)>,
    pub unit: Unit,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub part: MemoryPart,
    pub share: f64,
    /// Without its unit.
    pub size: String,
}

impl Bar {
    pub fn of(candidate: &Candidate, measurement: Option<&Measurement>, unit: Unit) -> Self {
        let (estimate, peak) = (candidate.estimate(), candidate.estimate().memory().peak);
        // These two are no distance from the bar's start.
        let is_from_start =
            |(quantity, _): &(Quantity, f64)| ![Quantity::ActivationPeak, Quantity::Cache].contains(quantity);
        let measured = measurement.and_then(Measurement::main_figure).filter(is_from_start);
        let whole = estimate.capacity_bytes.max(peak.total()).max(measured.map_or(0.0, |(_, bytes)| bytes));
        let share = |bytes: f64| bytes.max(0.0) / whole;
        let parts = MemoryPart::ALL.iter().copied().filter(|&part| peak[part] > 0.0);
        let [usable, capacity] = [estimate.usable_bytes().max(0.0), estimate.capacity_bytes];
        let gpu = gpu::title(&candidate.scenario.gpu.name);
        Self {
            segments: parts
                .map(|part| Segment { part, share: share(peak[part]), size: unit.number(peak[part]) })
                .collect(),
            usable: share(usable),
            mark: format!("{gpu}: {} usable", unit.bytes(usable)),
            capacity: share(capacity),
            peak: share(peak.total()),
            measured: measured.zip(measurement).map(|((_, bytes), all)| (share(bytes), what_was_measured(all, unit))),
            unit,
        }
    }

    /// For a medium that cannot draw it.
    pub fn in_words(&self) -> String {
        let parts = self.segments.iter().map(|segment| format!("{} {}", segment.part.described(), segment.size));
        let measured = self.measured.as_ref().map_or(String::new(), |(_, words)| format!(" {words}."));
        format!("At the peak, in {}: {}.{measured}", self.unit.name(), parts.format(", "))
    }
}
