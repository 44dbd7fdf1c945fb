use itertools::Itertools;

use super::difference::Difference;
use crate::common::words::listed;
use crate::estimator::cost::{self, Estimate};
use crate::estimator::measured::expected::Compared;
use crate::estimator::reading::layout_divides;
use crate::estimator::scenario::Scenario;

const SHOWN: usize = 3;

/// A run that differs from the stated one in these ways.
#[derive(Debug, Clone)]
pub struct Explanation {
    pub differences: Vec<Difference>,
    pub scenario: Scenario,
    pub estimate: Estimate,
}

impl Explanation {
    pub(super) fn of(scenario: &Scenario) -> Self {
        Self { differences: Vec::new(), estimate: cost::estimate(scenario), scenario: scenario.clone() }
    }

    /// The words after "with".
    pub fn label(&self) -> String {
        listed(&self.differences, "and")
    }

    /// None if it changes nothing, undoes an earlier difference, or cannot run.
    pub(super) fn and(&self, difference: Difference) -> Option<Self> {
        let is_new = self
            .differences
            .iter()
            .all(|earlier| std::mem::discriminant(earlier) != std::mem::discriminant(&difference));
        let scenario = Some(difference.applied(&self.scenario))
            .filter(|own| is_new && *own != self.scenario && layout_divides(own))?;
        Some(Self { differences: [&self.differences[..], &[difference]].concat(), ..Self::of(&scenario) })
    }

    pub(super) fn compared(&self, figure: &Compared) -> Option<Compared> {
        Compared::of(figure.quantity, figure.measured, &self.scenario, &self.estimate)
    }

    pub(super) fn gives(&self, figure: &Compared) -> bool {
        self.compared(figure).is_some_and(|own| own.agrees())
    }
}

/// Two differences may give one run.
pub(super) fn first_distinct(all: impl Iterator<Item = Explanation>) -> Vec<Explanation> {
    all.unique_by(|one| one.scenario.to_json().compact()).take(SHOWN).collect()
}
