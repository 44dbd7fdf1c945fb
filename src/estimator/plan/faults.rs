use crate::estimator::reading::{Warning, warnings};
use crate::estimator::scenario::Scenario;
use crate::estimator::trainers::StartedRun;

/// What is refused in a scenario, or left out of its text, in words.
pub fn faults(scenario: &Scenario) -> Vec<String> {
    let refusals = warnings(scenario).into_iter().filter(Warning::is_refusal);
    refusals.map(|warning| warning.to_string()).chain(StartedRun::usual(scenario).missing).collect()
}
