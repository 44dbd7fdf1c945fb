//! A measurement beside its run's estimate, and what explains the gap between them.

use itertools::Itertools;

use super::expected::Compared;
use super::explain::{self, Difference, Explanation};
use super::measurement::{Measurement, Quantity};
use super::naming::{NamedGroup, named_groups};
use crate::common::choice::choices;
use crate::estimator::cost::{self, Estimate};
use crate::estimator::scenario::Scenario;

/// A block is listed as unexpected from this share of the peak.
const LEAST_UNEXPECTED_SHARE: f64 = 0.01;
const MOST_UNEXPECTED: usize = 5;

choices! {
    pub enum Agreement {
        /// Within our error.
        Agrees = "agrees",
        /// Other settings would give what was measured.
        Explained = "explained",
        /// The run keeps more after each step.
        Grows = "grows",
        Unexplained = "unexplained",
        /// Nothing that was measured has an estimate, or the file may have missed the peak.
        Unknown = "unknown",
    }
}

#[derive(Debug, Clone)]
pub struct Gap {
    pub measurement: Measurement,
    pub scenario: Scenario,
    pub estimate: Estimate,
    /// Each measured figure that has an estimate, the most telling first.
    pub figures: Vec<Compared>,
    /// The likeliest first.
    pub explanations: Vec<Explanation>,
}

impl Gap {
    pub fn of(measurement: Measurement, scenario: &Scenario) -> Self {
        let estimate = cost::estimate(scenario);
        let compared = |(&quantity, &bytes): (&Quantity, &f64)| Compared::of(quantity, bytes, scenario, &estimate);
        let figures = measurement.bytes.iter().filter_map(compared).collect_vec();
        let mut gap = Self { measurement, scenario: scenario.clone(), estimate, figures, explanations: Vec::new() };
        gap.explanations = match (gap.deciding(), &gap.measurement.recording) {
            _ if gap.measurement.growth_bytes.is_some() || gap.says_too_little() => Vec::new(),
            ([peak], Some(recording)) => explain::from_blocks(scenario, peak, recording),
            (figures, _) if figures.iter().all(Compared::agrees) => Vec::new(),
            (figures, _) => explain::from_figures(scenario, figures),
        };
        gap
    }

    /// The figures that the verdict rests on. A cache says little beside the tensors' own peak, and a server's is what
    /// its other figures leave.
    fn deciding(&self) -> &[Compared] {
        let of_server = |figure: &&Compared| matches!(figure.quantity, Quantity::Weights | Quantity::ActivationPeak);
        &self.figures[..self.figures.iter().take_while(of_server).count().max(1).min(self.figures.len())]
    }

    /// A run that failed, or a recording of part of a step, may have missed the peak.
    fn says_too_little(&self) -> bool {
        let is_part = self.measurement.recording.as_ref().is_some_and(|recording| recording.is_part_of_step);
        let may_be_low = |figure: &Compared| figure.gap_bytes() < 0.0 && !figure.agrees();
        self.measurement.ran_out_of_memory || self.figures.first().is_none_or(|main| is_part && may_be_low(main))
    }

    pub fn agreement(&self) -> Agreement {
        let mut differences = self.explanations.iter().take(1).flat_map(|one| &one.differences);
        let is_length = |difference: &Difference| matches!(difference, Difference::Length(_));
        match self.deciding() {
            _ if self.measurement.growth_bytes.is_some() => Agreement::Grows,
            _ if self.says_too_little() => Agreement::Unknown,
            // Few batches have just the length that the settings allow.
            figures if figures.iter().all(Compared::agrees) && differences.all(is_length) => Agreement::Agrees,
            _ if !self.explanations.is_empty() => Agreement::Explained,
            _ => Agreement::Unexplained,
        }
    }

    /// Where nothing explains the gap, whether that is because the snapshot has other weights.
    pub fn is_of_another_model(&self) -> bool {
        let recording = self.measurement.recording.as_ref().filter(|_| self.agreement() == Agreement::Unexplained);
        recording.is_some_and(|recording| explain::is_of_another_model(&self.scenario, recording))
    }

    /// The figure that the verdict is about.
    pub fn main_figure(&self) -> Option<&Compared> {
        self.deciding().iter().find(|figure| !figure.agrees()).or(self.figures.first())
    }

    /// The run as it probably ran.
    pub fn as_it_ran(&self) -> (&Scenario, &Estimate) {
        self.explanations.first().map_or((&self.scenario, &self.estimate), |one| (&one.scenario, &one.estimate))
    }

    pub fn named_groups(&self) -> Vec<NamedGroup<'_>> {
        let (scenario, estimate) = self.as_it_ran();
        self.measurement.recording.iter().flat_map(|recording| named_groups(recording, scenario, estimate)).collect()
    }

    /// Where no settings explain the gap: the largest blocks at the peak that the estimate does not have.
    pub fn unexpected(&self) -> Vec<NamedGroup<'_>> {
        let is_open = matches!(self.agreement(), Agreement::Unexplained | Agreement::Grows);
        let least = LEAST_UNEXPECTED_SHARE * self.estimate.peak_bytes();
        let all = self.named_groups().into_iter().filter(|named| is_open && named.unexpected_bytes >= least);
        let largest = all.sorted_by(|one, other| other.unexpected_bytes.total_cmp(&one.unexpected_bytes));
        largest.unique_by(|named| named.group.size.map(|size| size as u64)).take(MOST_UNEXPECTED).collect()
    }

    pub fn step_seconds(&self) -> Option<f64> {
        self.measurement.step_seconds_in(&self.scenario)
    }
}
