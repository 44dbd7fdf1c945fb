//! What to type for a scenario, with the run that it really starts.

use super::cost::{self, Estimate};
use super::reading::{Warning, warnings};
use super::scenario::{Scenario, Trainer};
use super::trainers::{self, StartedRun, Text};

pub struct Settings {
    pub run: StartedRun,
    pub text: Text,
    /// Both are of `run`, which is not the scenario if the text leaves something out or is another trainer's.
    pub estimate: Estimate,
    pub warnings: Vec<Warning>,
    /// The scenario's own peak, where that is another.
    pub asked_peak_bytes: Option<f64>,
}

impl Settings {
    /// `chosen` is the trainer to write for, if that is not the scenario's own.
    pub fn of(scenario: &Scenario, chosen: Option<Trainer>) -> Self {
        let run = chosen.map_or_else(|| StartedRun::usual(scenario), |trainer| StartedRun::of(scenario, trainer));
        let (estimate, asked) = (cost::estimate(&run.scenario), cost::estimate(scenario).peak_bytes());
        Self {
            text: trainers::text(&run),
            warnings: warnings(&run.scenario),
            asked_peak_bytes: Some(asked).filter(|asked| (asked / estimate.peak_bytes() - 1.0).abs() > 0.001),
            estimate,
            run,
        }
    }

    pub fn trainer(&self) -> Trainer {
        self.run.scenario.trainer
    }
}
