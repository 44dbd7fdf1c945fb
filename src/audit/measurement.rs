//! What measure.py adds to a record, beside the estimate.

use super::record::measured::MEASUREMENT;
use crate::common::json::Json;
use crate::estimator::cost::{self, Tradeoff};
use crate::estimator::scenario::{Mode, Scenario};

pub struct ScriptResults {
    pub device: Option<String>,
    pub figures: Vec<Measured>,
    /// The utilisation at which the estimate would give the measured time, if any would.
    pub utilisation: Option<f64>,
}

pub struct Measured {
    pub label: &'static str,
    /// `measured` or `traced`, as the record has it.
    pub source: Option<String>,
    pub quantity: Quantity,
    pub measured: f64,
    pub estimated: f64,
}

#[derive(Clone, Copy)]
pub enum Quantity {
    Bytes,
    Milliseconds,
}

impl Measured {
    pub fn error_percent(&self) -> f64 {
        (1e4 * (self.estimated / self.measured - 1.0)).round() / 100.0
    }
}

impl ScriptResults {
    pub fn of(record: &Json, scenario: &Scenario, tradeoff: &Tradeoff) -> Option<Self> {
        let (given, estimate) = (record.get(MEASUREMENT)?.masked(), &tradeoff.estimate);
        let number = |key: &str| given.get(key)?.as_f64().filter(|&value| value > 0.0);
        let figure = |key: &str, label, quantity, estimated: Option<f64>| {
            let source = given.get("sources").and_then(|sources| sources.get(key)).map(Json::plain);
            Some(Measured { label, source, quantity, measured: number(key)?, estimated: estimated? })
        };
        // The script times one micro-batch, which is a step only without gradient accumulation.
        let time = estimate.time.filter(|_| scenario.gradient_accumulation == 1.0);
        let baseline = (scenario.mode == Mode::Training).then_some(tradeoff.baseline_held_bytes);
        let figures = [
            figure("held_bytes", "Kept activations", Quantity::Bytes, Some(estimate.memory().held_bytes)),
            figure("peak_bytes", "Peak", Quantity::Bytes, Some(estimate.peak_bytes())),
            figure("baseline_held_bytes", "Kept with no recomputation", Quantity::Bytes, baseline),
            figure("step_time_ms", "Time", Quantity::Milliseconds, time.map(|time| 1000.0 * time.seconds())),
        ];
        let timed = time.zip(number("step_time_ms"));
        Some(Self {
            device: given.get("device").map(Json::plain),
            figures: figures.into_iter().flatten().collect(),
            utilisation: timed.and_then(|(_, measured)| utilisation_for(scenario, measured / 1000.0)),
        })
    }
}

/// Finds the utilisation by bisection, since the time falls as the utilisation rises.
fn utilisation_for(scenario: &Scenario, seconds: f64) -> Option<f64> {
    let is_too_slow = |thousandths: &u32| {
        let utilised = scenario.changed(|s| s.utilisation = Some(f64::from(*thousandths) / 1000.0));
        cost::estimate(&utilised).seconds() > Some(seconds)
    };
    let shares: Vec<u32> = (1..=1000).collect();
    let enough = Some(shares.partition_point(is_too_slow)).filter(|&index| index > 0)?;
    Some(f64::from(*shares.get(enough)?) / 1000.0)
}
