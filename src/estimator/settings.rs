//! What to type for a scenario, with the run that it really starts.

use super::cost::{self, Estimate, Fit};
use super::reading::{Warning, warnings};
use super::scenario::{OLDER_VLLM_SHARE, Scenario, Trainer};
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
        let mut run = chosen.map_or_else(|| StartedRun::usual(scenario), |trainer| StartedRun::of(scenario, trainer));
        if run.scenario.trainer == Trainer::Vllm {
            run.scenario = with_portable_share(&run.scenario);
        }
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

/// A release of vLLM whose cache cannot grow refuses a share of 1. So the text asks for less wherever that is enough.
fn with_portable_share(run: &Scenario) -> Scenario {
    let shares = [OLDER_VLLM_SHARE, 0.95].into_iter().filter(|_| run.gpu_memory_utilization == 1.0);
    let mut runs = shares.map(|share| run.changed(|s| s.gpu_memory_utilization = share));
    runs.find(|run| cost::estimate(run).fit() == Fit::Fits).unwrap_or_else(|| run.clone())
}
