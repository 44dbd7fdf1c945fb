//! The layout of a run that gives `gpus` and leaves sizes open. It follows from the run's keys alone.

use std::cell::OnceCell;

use super::ranking::{fastest_as_it_is, with_best_plans};
use super::space::{Layout, Space, layout_keys};
use crate::common::problem::Problem;
use crate::estimator::cost;
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Key, Scenario};

/// The keys that are the search's to choose. None where there is nothing to search.
pub fn open_keys(Reading { scenario, given, .. }: &Reading) -> Vec<Key> {
    let has_global_batch = scenario.global_batch_tokens.is_some();
    let is_spread = scenario.gpus.is_some_and(|gpus| gpus > 1.0 || gpus != scenario.world_size() || has_global_batch);
    let is_open = |key: &Key| is_spread && key.scope().includes(scenario.mode) && !given.has(*key);
    layout_keys(has_global_batch).into_iter().filter(is_open).collect()
}

/// The layout of the best plan. Runs that differ only in their policy have the same, and can share one search for it.
#[derive(Default)]
pub struct PlannedLayout(OnceCell<Option<Layout>>);

/// The fastest in which the run fits with its own recomputation; or else in which some plan does; or else the plainest.
pub fn automatic(reading: &Reading, planned: &PlannedLayout) -> Result<Scenario, Problem> {
    let (space, gpus) = (Space::of(reading), reading.scenario.gpus.unwrap_or(1.0));
    let search = || with_best_plans(&space, gpus, 1).pop().map(|(layout, _)| layout);
    let fitting =
        fastest_as_it_is(&space, gpus).or_else(|| Some(space.scenario(planned.0.get_or_init(search).as_ref()?)));
    fitting.map_or_else(|| space.plainest(gpus), Ok)
}

/// Whether the run fits in its automatic layout. It spares the search for a plan where it does not.
pub fn has_room(reading: &Reading) -> bool {
    let fastest = fastest_as_it_is(&Space::of(reading), reading.scenario.gpus.unwrap_or(1.0));
    fastest.is_some_and(|scenario| cost::estimate(&scenario).has_room())
}
