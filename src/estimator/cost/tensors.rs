//! A scenario's tensors, one by one. Each of these walks the blocks again.

use itertools::Itertools;
use std::collections::HashMap;

use super::breakdown::{MemoryBreakdown, MemoryPart, Moment};
use super::estimate::Estimate;
use super::inventory::{Allocated, Inventory};
use super::prefill;
use super::training::{Extent, Failure, Step, Trace};
use crate::estimator::scenario::{Allocator, Mode, Scenario};

fn on_fullest<T>(scenario: &Scenario, estimate: &Estimate, read: impl FnOnce(&Trace) -> T) -> T {
    read(&Trace::of(&Step::new(scenario), estimate.fullest, &scenario.policies(), Extent::Whole))
}

/// The tensors behind the peak of `estimate`, which is the scenario's.
pub fn inventory(scenario: &Scenario, estimate: &Estimate) -> Inventory {
    if scenario.mode == Mode::Prefill {
        return prefill::inventory(scenario, estimate);
    }
    let memory = estimate.memory();
    let listed = on_fullest(scenario, estimate, |trace| trace.inventory(memory.moment));
    if memory.in_flight > 1.0 {
        listed.with_rest(&memory.peak, "allowance for the order of a pipeline's passes")
    } else {
        listed
    }
}

/// The highest point of each moment of a training step. Loading is among them if it takes more than it leaves.
pub fn timeline(scenario: &Scenario, estimate: &Estimate) -> Vec<(Moment, MemoryBreakdown)> {
    let mut moments = on_fullest(scenario, estimate, |trace| trace.timeline());
    if moments[0].1.total() <= estimate.memory().peak[MemoryPart::Weights]
        && estimate.memory().moment != Moment::Loading
    {
        moments.remove(0);
    }
    moments
}

/// Each kind of tensor that the first or the last stage makes, in the order in which they first come.
pub fn allocations(scenario: &Scenario) -> Vec<Allocated> {
    let all = match scenario.mode {
        Mode::Prefill => prefill::allocations(scenario),
        Mode::Training => {
            let (step, policies) = (Step::new(scenario), scenario.policies());
            let on_stage = |rank| Trace::of(&step, rank, &policies, Extent::Sample).allocations().collect::<Vec<_>>();
            [0, scenario.stages() - 1].into_iter().dedup().flat_map(on_stage).collect()
        }
    };
    let key = |Allocated { tensor, moment }: &Allocated| {
        (tensor.name.clone(), tensor.dtype, tensor.bytes as u64, moment.place())
    };
    all.into_iter().unique_by(key).collect()
}

/// The first request of a training run that its GPU cannot serve.
pub fn first_failure(scenario: &Scenario, estimate: &Estimate) -> Option<Failure> {
    // Past this the allocator's addresses could overflow.
    if scenario.mode == Mode::Prefill || estimate.peak_bytes() > super::allocator::MOST_REPLAYED_BYTES {
        return None;
    }
    let leaves_gaps = scenario.allocator == Allocator::Native;
    on_fullest(scenario, estimate, |trace| trace.first_failure(scenario.room_bytes(), leaves_gaps))
}

/// What a snapshot of a run would show beside its peak.
pub struct Footprint {
    /// What is alive in the optimizer's step. Prefill has none.
    pub at_update: Option<MemoryBreakdown>,
    /// For each size of weight, the bytes of all that have it.
    pub weights_by_size: HashMap<u64, f64>,
    /// For each size of activation or temporary, the most bytes that are alive at once.
    pub most_by_size: HashMap<u64, f64>,
}

pub fn footprint(scenario: &Scenario, estimate: &Estimate) -> Footprint {
    if scenario.mode == Mode::Prefill {
        let inventory = prefill::inventory(scenario, estimate);
        let by_size = |parts: &[MemoryPart]| {
            let entries = parts.iter().flat_map(|&part| inventory.of_part(part));
            entries.map(|entry| (entry.bytes as u64, entry.total_bytes())).into_grouping_map().sum()
        };
        let (weights_by_size, most_by_size) =
            (by_size(&[MemoryPart::Weights]), by_size(&[MemoryPart::Working, MemoryPart::Loss]));
        return Footprint { at_update: None, weights_by_size, most_by_size };
    }
    on_fullest(scenario, estimate, |trace| {
        let update = trace.timeline().into_iter().find(|(moment, _)| *moment == Moment::Optimizer);
        Footprint {
            at_update: update.map(|(_, live)| live),
            weights_by_size: trace.weights_by_size(),
            most_by_size: trace.most_by_size(),
        }
    })
}

/// The most that PyTorch's default allocator would hold in training, its cache included. A run that is too large for
/// its GPU is given one with room to spare.
pub fn peak_reserved_bytes(scenario: &Scenario, estimate: &Estimate) -> Option<f64> {
    if scenario.mode == Mode::Prefill || estimate.peak_bytes() > super::allocator::MOST_REPLAYED_BYTES {
        return None;
    }
    let capacity = Some(estimate.capacity_bytes).filter(|&bytes| bytes > estimate.peak_bytes());
    let capacity = capacity.map_or(u64::MAX, |bytes| bytes as u64);
    Some(on_fullest(scenario, estimate, |trace| trace.for_allocator().peak_reserved(capacity)) as f64)
}
