//! The peak, part by part, against the GPU.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::common::quantity::Unit;
use crate::estimator::cost::MemoryPart;
use crate::estimator::gpu;
use crate::estimator::plan::Candidate;

/// Lengths are shares of the whole bar, which ends at the capacity or at the peak, whichever is larger.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Bar {
    pub segments: Vec<Segment>,
    pub usable: f64,
    /// What the mark at the end of the usable memory says.
    pub mark: String,
    pub capacity: f64,
    pub peak: f64,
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
    pub fn of(candidate: &Candidate, unit: Unit) -> Self {
        let (estimate, peak) = (candidate.estimate(), candidate.estimate().memory().peak);
        let share = |bytes: f64| bytes.max(0.0) / estimate.capacity_bytes.max(peak.total());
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
            unit,
        }
    }

    /// For a medium that cannot draw it.
    pub fn in_words(&self) -> String {
        let parts = self.segments.iter().map(|segment| format!("{} {}", segment.part.described(), segment.size));
        format!("At the peak, in {}: {}.", self.unit.name(), parts.format(", "))
    }
}
