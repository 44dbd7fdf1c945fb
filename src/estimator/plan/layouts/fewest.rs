//! The fewest GPUs on which a run fits, and in prefill is in time.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::space::{Layout, Space, Split};
use crate::estimator::plan::search::has_plan_within;
use crate::estimator::scenario::Scenario;

pub const MOST_GPUS: u32 = 4096;

/// Each split is tried in its leanest form: the smallest micro-batch, and the most sharding that the trainer runs.
pub fn fewest_gpus(space: &Space) -> Option<Scenario> {
    let sizes: Vec<f64> = (1..=MOST_GPUS).map(f64::from).collect();
    let mut splits = space.splits(&sizes, MOST_GPUS.into());
    let all = splits.clone();
    splits.retain(|split| split.sequence_parallel || !all.contains(&Split { sequence_parallel: true, ..*split }));

    let mut best: Option<Scenario> = None;
    for split in splits.into_iter().sorted_by_cached_key(|split| OrderedFloat(split.gpus().max(split.expert))) {
        let limit = best.as_ref().map_or(MOST_GPUS.into(), |best| best.world_size() - 1.0);
        best = fewest_copies(space, split, &sizes[..(limit / split.gpus()) as usize]).or(best);
    }
    best
}

fn fewest_copies(space: &Space, split: Split, copies: &[f64]) -> Option<Scenario> {
    let virtual_stages = *space.virtual_stages(&split).first()?;
    let leanest = |&data: &f64| {
        let (micro_batch, accumulation) = *space.batches(&split, data).first()?;
        let layout = |zero_stage| Layout {
            split: Split { zero_stage, ..split },
            data,
            virtual_stages,
            micro_batch,
            accumulation,
        };
        let mut scenarios =
            space.zero_stages(data * split.context).into_iter().map(|stage| space.scenario(&layout(stage)));
        scenarios
            .find(|scenario| space.runs(scenario))
            .filter(|scenario| has_plan_within(scenario, scenario.usable_bytes()))
    };
    let mut copies = copies.iter().copied().filter(|&data| !space.batches(&split, data).is_empty());
    let first = copies.next()?;
    // Each copy takes a share of the users, or shards the state further. But one alone has no buffers.
    let alone = (first * split.context == 1.0).then(|| leanest(&first)).flatten();
    alone.or_else(|| {
        leanest(&copies.clone().next_back().unwrap_or(first))?;
        let copies: Vec<f64> = [first].into_iter().chain(copies).collect();
        leanest(copies.get(copies.partition_point(|data| leanest(data).is_none()))?)
    })
}
