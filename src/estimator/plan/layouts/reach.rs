//! How far a run goes when its layout is chosen afresh for each length and batch.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::space::{Layout, Space};
use crate::estimator::cost;
use crate::estimator::plan::reach::{largest_batch, longest_context, nearest_accepted};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Given, Mode, Scenario};

/// For each way to split one copy of the model, the layout that shards the most. Those that split the most come first.
fn roomiest(reading: &Reading) -> Vec<Scenario> {
    let (space, is_served) = (Space::of(reading), reading.scenario.mode == Mode::Prefill);
    let split = |Layout { split, .. }: &Layout| {
        let expert = if is_served { split.expert } else { 1.0 };
        [split.gpus(), split.context, split.tensor, expert].map(|size| OrderedFloat(-size))
    };
    let layouts = space.layouts(reading.scenario.gpus.unwrap_or(1.0));
    let sorted = layouts.iter().sorted_by_key(|layout| (split(layout), OrderedFloat(-layout.split.expert)));
    let alike = sorted.chunk_by(|layout| split(layout));
    let first_that_runs = alike
        .into_iter()
        .filter_map(|(_, layouts)| layouts.map(|layout| space.scenario(layout)).find(|scenario| space.runs(scenario)));
    first_that_runs.collect()
}

/// The run at the longest length that keeps the margin in any layout. `chosen` is the layout that it has now.
pub fn at_longest(reading: &Reading, chosen: &Scenario) -> Option<Scenario> {
    // The length that was given may be one that the GPUs cannot split. Trainers cut it in two pieces for each.
    let step = 2.0 * chosen.world_size();
    let even = (chosen.sequence_length / step).floor().max(1.0) * step;
    let others = reading.with(Given { sequence_length: Some(even), ..Given::default() });
    let mut longest: Option<Scenario> = None;
    for layout in others.iter().flat_map(roomiest).chain([chosen.clone()]) {
        let length = longest.as_ref().map_or(layout.sequence_length, |longest| longest.sequence_length);
        let probe = layout.changed(|s| s.sequence_length = nearest_accepted(&layout, length));
        let estimate = cost::estimate(&probe);
        if longest.is_none() || estimate.slack_bytes(probe.roomy_bytes()) > 0.0 {
            let own = longest_context(&probe, &estimate).filter(|&own| longest.is_none() || own > length);
            longest = own.map(|own| probe.changed(|s| s.sequence_length = own)).or(longest);
        }
    }
    longest
}

/// The largest micro-batch in any layout. For a server, the users of all its copies.
pub fn largest_batch_in_any(reading: &Reading) -> f64 {
    let mut largest: f64 = 0.0;
    for layout in roomiest(reading) {
        let copies = if layout.mode == Mode::Prefill { layout.data_parallel } else { 1.0 };
        let one_more = layout.changed(|s| s.micro_batch = (largest / copies).floor() + 1.0);
        if cost::estimate(&one_more).slack_bytes(layout.usable_bytes()) >= 0.0 {
            largest = largest.max(copies * largest_batch(&layout));
        }
    }
    largest
}
