//! Charts as plain shapes, ready to be drawn as SVG.

pub mod accuracy;
pub mod budget;
mod canvas;
mod labels;
pub mod measured;
pub mod prefill;
mod scale;
mod shapes;
pub mod svg;
mod timeline;
pub mod training;

pub use shapes::{Chart, Colour, Point, Size};
pub use timeline::through_a_step;

use crate::api::Patch;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, percent};
use crate::estimator::cost::{Estimate, Fit};
use crate::estimator::scenario::{Mode, Scenario};
use crate::frontend::report::time_or_unknown;
use shapes::Readout;

/// What a chart of a scenario is drawn from.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub scenario: &'a Scenario,
    pub unit: Unit,
    /// The tax limit, if the user has set one.
    pub limit: Option<f64>,
    pub size: Size,
    /// The chart is in the scenario's layout. If that is automatic, a point that is used may get another.
    pub chooses_layout: bool,
}

impl Subject<'_> {
    /// A tax is at most 100 %, so a higher limit is off every chart.
    fn limit_on_chart(&self) -> Option<f64> {
        self.limit.filter(|&limit| limit <= 100.0)
    }

    fn usable(&self) -> f64 {
        self.scenario.usable_bytes().max(0.0) / self.unit.size()
    }

    /// A point that stands for another setting.
    fn readout(&self, setting: &Scenario, estimate: &Estimate) -> Readout {
        let cost = match setting.mode {
            Mode::Training => format!("tax {}", percent(estimate.tax_percent())),
            Mode::Prefill => format!("first token after {}", time_or_unknown(estimate.seconds())),
        };
        let may_move = self.chooses_layout && setting != self.scenario;
        let verdict = match (estimate.fit(), may_move) {
            (Fit::Fits | Fit::Tight, _) => "Fits",
            (Fit::Unknown, _) => "What is counted fits",
            (Fit::DoesNotFit, false) => "Does not fit",
            (Fit::DoesNotFit, true) => "Too large for this layout, though another may do",
        };
        let (plan, length, peak) =
            (setting.explain_plan(), count(setting.sequence_length), self.unit.bytes(estimate.peak_bytes()));
        let text = format!("{plan}, at {length} tokens. {verdict}: peak {peak}, {cost}.");
        Readout { text, patch: Some(Patch::of(&setting.changes_from(self.scenario))) }
    }
}
