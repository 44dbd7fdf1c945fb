//! An error, held against its run.

use ordered_float::OrderedFloat;

use super::cause::Cause;
use super::error::OutOfMemory;
use super::suspects::{Suspect, matches, suspects, variants};
use crate::estimator::cost::{self, Failure};
use crate::estimator::plan::Candidate;
use crate::estimator::plan::changes::{Search, Suggestion};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::Scenario;

const MOST_FIXES: usize = 5;

pub struct Diagnosis {
    pub error: OutOfMemory,
    pub cause: Cause,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    /// The run as it probably ran: under the likeliest suspect's condition, and at its length if none was given.
    pub run: Option<Candidate>,
    pub length_is_solved: bool,
    /// The first of that run's requests for which the allocator would find no room.
    pub first_failure: Option<Failure>,
    /// The least slowdown first. They keep the task and the GPUs, unless no such change is enough.
    pub fixes: Vec<Suggestion>,
}

/// The likeliest length at which the run has a tensor of the size that failed. The reading's own only stands in.
pub fn solved_length(error: &OutOfMemory, reading: &Reading) -> Option<f64> {
    let variants = variants(&reading.given, &reading.scenario, &error.requested);
    likeliest_length(&suspects(&variants, false, &error.requested))
}

fn likeliest_length(suspects: &[Suspect]) -> Option<f64> {
    suspects.iter().find_map(|suspect| suspect.lengths).map(|[.., roundest]| roundest)
}

impl Diagnosis {
    pub fn of_error(error: OutOfMemory) -> Self {
        Self {
            cause: error.cause(),
            error,
            suspects: Vec::new(),
            run: None,
            length_is_solved: false,
            first_failure: None,
            fixes: Vec::new(),
        }
    }

    /// `scenario` is the reading's, in its layout. Unless it `knows_length`, its length only stands in.
    pub fn of(error: OutOfMemory, reading: &Reading, scenario: &Scenario, knows_length: bool) -> Self {
        let variants = variants(&reading.given, scenario, &error.requested);
        let mut suspects = suspects(&variants, knows_length, &error.requested);
        let Some(length) = knows_length.then_some(scenario.sequence_length).or(likeliest_length(&suspects)) else {
            return Self { suspects, ..Self::of_error(error) };
        };
        let condition = suspects.first().and_then(|suspect| suspect.condition);
        let as_it_ran = variants.iter().find(|(_, own)| *own == condition).map_or(scenario, |(run, _)| run);
        let scenario = as_it_ran.changed(|s| s.sequence_length = length);
        let unexplained_bytes = unexplained_bytes(&error, &scenario);
        let search = Search::new(reading, &scenario, unexplained_bytes);
        let mut fixes = search.on_these_gpus();
        if fixes.is_empty() {
            fixes = search.at_a_price();
            fixes.sort_by_cached_key(|fix| OrderedFloat(fix.cost()));
        }
        // Gaps between tensors are just what the other allocator does away with.
        let must_free = if error.cause() == Cause::Fragmentation { 0.0 } else { unexplained_bytes };
        put_allocator_first(&mut fixes, &scenario, scenario.usable_bytes() - must_free);
        fixes.truncate(MOST_FIXES);
        let run = Candidate::of(scenario);
        let first_failure = cost::first_failure(&run.scenario, run.estimate());
        if let Some(first) = first_failure.as_ref().filter(|first| matches(&first.tensor, &error.requested)) {
            suspects.sort_by_key(|suspect| suspect.tensor != first.tensor);
        }
        Self {
            suspects,
            run: Some(run),
            length_is_solved: !knows_length,
            first_failure,
            fixes,
            ..Self::of_error(error)
        }
    }
}

/// It costs nothing, so it comes first wherever it is enough.
fn put_allocator_first(fixes: &mut Vec<Suggestion>, scenario: &Scenario, budget: f64) {
    let plan = scenario.with_best_allocator();
    if plan != *scenario && cost::estimate(&plan).is_within(budget) {
        fixes.retain(|fix| fix.plan != plan);
        fixes.insert(0, Suggestion { changes: Vec::new(), changed: scenario.clone(), plan, has_fewest_gpus: false });
    }
}

/// The run did fail. So where the estimate says that it fits, a fix must still free what was lacking, and a margin more.
fn unexplained_bytes(error: &OutOfMemory, scenario: &Scenario) -> f64 {
    let smaller_by = error.capacity.map_or(0.0, |capacity| (scenario.gpu.capacity() - capacity).max(0.0));
    let lacking = (error.requested.bytes - error.free.unwrap_or(0.0)).max(0.0) + scenario.tight_bytes();
    let (usable, estimate) = (scenario.usable_bytes(), cost::estimate(scenario));
    let peak = estimate.peak_bytes();
    if !estimate.is_within(usable - smaller_by) { smaller_by } else { usable - (peak - lacking.min(peak / 2.0)) }
}
