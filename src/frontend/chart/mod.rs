//! Charts as plain shapes, ready to be drawn as SVG.

mod canvas;
mod point;
mod prefill;
mod scale;
mod training;

pub use canvas::{Chart, HEIGHT, WIDTH};
pub use point::{Point, Subject};

use crate::common::quantity::Unit;
use crate::estimator::plan::{Candidate, sweep};
use crate::estimator::scenario::{Mode, Policy, Scenario};

/// A tax is at most 100 %, so a higher limit is off every chart.
fn on_chart(limit: Option<f64>) -> Option<f64> {
    limit.filter(|&limit| limit <= 100.0)
}

pub fn at_one_length(current: &Candidate, best: Option<&Candidate>, limit: Option<f64>, unit: Unit) -> Vec<Chart> {
    match current.scenario.mode {
        Mode::Training => training::at_one_length(current, best, on_chart(limit), unit),
        Mode::Prefill => prefill::at_one_length(current, unit),
    }
}

/// All that the charts against length depend on. Moving the slider or choosing a policy seldom changes it.
#[derive(PartialEq)]
pub struct Lengthwise {
    scenario: Scenario,
    lengths: Vec<f64>,
    limit: Option<f64>,
    unit: Unit,
}

impl Lengthwise {
    pub fn of(scenario: &Scenario, limit: Option<f64>, unit: Unit) -> Self {
        let lengths = sweep::lengths(scenario);
        let scenario = Scenario { sequence_length: lengths[0], ..scenario.with_policy(Policy::None) };
        Self { scenario, lengths, limit: on_chart(limit), unit }
    }

    pub fn charts(&self) -> Vec<Chart> {
        match self.scenario.mode {
            Mode::Training => training::over_lengths(&self.scenario, &self.lengths, self.limit, self.unit),
            Mode::Prefill => prefill::over_lengths(&self.scenario, &self.lengths, self.unit),
        }
    }
}
