use itertools::Itertools;

use super::difference::Difference;
use crate::common::words::listed;
use crate::estimator::cost::{self, Estimate};
use crate::estimator::measured::expected::Compared;
use crate::estimator::reading::layout_divides;
use crate::estimator::scenario::{Loss, Precision, Scenario};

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

    /// The logits that its loop holds beside all that the estimate counts.
    pub fn kept_bytes(&self) -> f64 {
        let run = &self.scenario;
        let rows = run.sequences() * run.sequence_length / run.context_parallel;
        let value_bytes = if run.precision == Precision::Fp32 { 4.0 } else { 2.0 };
        let is_kept = self.differences.contains(&Difference::KeptLogits) && run.loss == Loss::Plain;
        if is_kept { rows * run.model.architecture.vocabulary * value_bytes } else { 0.0 }
    }

    pub fn peak_bytes(&self) -> f64 {
        self.estimate.peak_bytes() + self.kept_bytes()
    }

    /// None if it changes nothing, undoes an earlier difference, or cannot run.
    pub(super) fn and(&self, difference: Difference) -> Option<Self> {
        let is_new = self
            .differences
            .iter()
            .all(|earlier| std::mem::discriminant(earlier) != std::mem::discriminant(&difference));
        let scenario = Some(difference.applied(&self.scenario)).filter(|own| {
            is_new && (*own != self.scenario || difference == Difference::KeptLogits) && layout_divides(own)
        })?;
        Some(Self { differences: [&self.differences[..], &[difference]].concat(), ..Self::of(&scenario) })
    }

    pub(super) fn compared(&self, figure: &Compared) -> Option<Compared> {
        Compared::of(figure.quantity, figure.measured - self.kept_bytes(), &self.scenario, &self.estimate)
    }

    pub(super) fn gives(&self, figure: &Compared) -> bool {
        self.compared(figure).is_some_and(|own| own.agrees())
    }
}

/// Two differences may give one run.
pub(super) fn first_distinct(all: impl Iterator<Item = Explanation>) -> Vec<Explanation> {
    all.unique_by(|one| (one.scenario.to_json().compact(), one.kept_bytes() as u64)).take(SHOWN).collect()
}
