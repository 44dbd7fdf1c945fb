//! The layout of a run that gives `gpus` and leaves sizes open. It follows from the run's keys alone.

use super::ranking::{fastest_as_it_is, ranked};
use super::space::{Space, layout_keys};
use crate::common::problem::Problem;
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Key, Scenario};

/// The keys that are the search's to choose. None where there is nothing to search.
pub fn open_keys(Reading { scenario, given, .. }: &Reading) -> Vec<Key> {
    let has_global_batch = scenario.global_batch_tokens.is_some();
    let is_spread = scenario.gpus.is_some_and(|gpus| gpus > 1.0 || gpus != scenario.world_size() || has_global_batch);
    let is_open = |key: &Key| is_spread && key.scope().includes(scenario.mode) && !given.has(*key);
    layout_keys(has_global_batch).into_iter().filter(is_open).collect()
}

/// The fastest in which the run fits with its own recomputation; or else in which some plan does; or else the plainest.
pub fn automatic(reading: &Reading) -> Result<Scenario, Problem> {
    let (space, gpus) = (Space::of(reading), reading.scenario.gpus.unwrap_or(1.0));
    let fitting = fastest_as_it_is(&space, gpus).or_else(|| Some(ranked(&space, gpus, 1).pop()?.laid_out));
    fitting.map_or_else(|| space.plainest(gpus), Ok)
}
