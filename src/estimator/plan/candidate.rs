use crate::estimator::cost::{Comparison, Estimate};
use crate::estimator::scenario::Scenario;

/// A scenario, and what it would save and cost.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub scenario: Scenario,
    pub comparison: Comparison,
}

impl Candidate {
    pub fn of(scenario: Scenario) -> Self {
        Self { comparison: Comparison::of(&scenario), scenario }
    }

    pub fn estimate(&self) -> &Estimate {
        &self.comparison.estimate
    }
}
