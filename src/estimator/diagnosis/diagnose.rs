//! An error, held against its run.

use super::cause::Cause;
use super::error::{Kind, OutOfMemory};
use super::fixes::fixes;
use super::suspects::{Suspect, Variant, matches, suspects, usual_divisions, variants};
use crate::estimator::cost::{self, Failure};
use crate::estimator::plan::Candidate;
use crate::estimator::plan::changes::Suggestion;
use crate::estimator::reading::Reading;
use crate::estimator::scenario::Scenario;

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
    likeliest_length(&suspects_in(error, reading, &reading.scenario, false).1)
}

/// With the runs that were searched.
fn suspects_in(
    error: &OutOfMemory,
    reading: &Reading,
    scenario: &Scenario,
    knows_length: bool,
) -> (Vec<Variant>, Vec<Suspect>) {
    let Some(requested) = &error.requested else { return Default::default() };
    let variants = variants(&reading.given, scenario, requested);
    let found = suspects(&variants, knows_length, requested, error.divisions.unwrap_or(usual_divisions(scenario)));
    (variants, found)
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
        let (variants, mut suspects) = suspects_in(&error, reading, scenario, knows_length);
        let Some(length) = knows_length.then_some(scenario.sequence_length).or(likeliest_length(&suspects)) else {
            return Self { suspects, ..Self::of_error(error) };
        };
        let condition = suspects.first().and_then(|suspect| suspect.condition);
        let as_it_ran = variants.iter().find(|(_, own)| *own == condition).map_or(scenario, |(run, _)| run);
        let scenario = as_it_ran.changed(|s| s.sequence_length = length);
        let fixes = fixes(&error, reading, &scenario);
        let run = Candidate::of(scenario);
        let is_of_tensors = !matches!(error.kind, Kind::Host | Kind::Server(_));
        let first_failure = is_of_tensors.then(|| cost::first_failure(&run.scenario, run.estimate())).flatten();
        if let Some(first) = first_failure
            .as_ref()
            .filter(|first| error.requested.as_ref().is_some_and(|size| matches(&first.tensor, size)))
        {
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

    /// For a server: flags that are each enough, by its log's own figures.
    pub fn flags(&self) -> Vec<String> {
        let has_fp8_cache = self.run.as_ref().is_some_and(|run| run.scenario.kv_dtype.is_some());
        self.error.of_server().map(|failure| failure.flags(has_fp8_cache)).unwrap_or_default()
    }
}
