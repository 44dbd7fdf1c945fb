//! What a worker works out for a run that has a log or a snapshot.

use serde::{Deserialize, Serialize};

use super::query::RunQuery;
use crate::api::Patch;
use crate::estimator::measured::Agreement;
use crate::frontend::chart::{self, Chart, Size};
use crate::frontend::report::{Block, Tone, measured};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MeasuredRequest {
    pub query: RunQuery,
    pub chart_size: Size,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct MeasuredAnswer {
    /// An `Agreement`, by its name.
    pub agreement: String,
    pub tone: Tone,
    pub verdict: String,
    pub reasons: String,
    /// What turns the run into the one that was probably measured.
    pub as_it_ran: Option<Patch>,
    pub on_pair: Option<String>,
    pub unexpected: Vec<Block>,
    pub chart: Option<Chart>,
    pub details: Vec<Block>,
}

impl MeasuredRequest {
    pub fn answer(&self) -> Option<MeasuredAnswer> {
        let (run, unit) = (self.query.resolved()?, self.query.unit);
        let gap = run.gap()?;
        let explained = gap.explanations.first().filter(|_| gap.agreement() == Agreement::Explained);
        Some(MeasuredAnswer {
            agreement: gap.agreement().name().into(),
            tone: gap.agreement().into(),
            verdict: measured::verdict(&gap, unit),
            reasons: measured::reasons(&gap, unit).join(" "),
            as_it_ran: explained
                .map(|one| Patch::of(&one.scenario.changes_from(&run.scenario)))
                .filter(|patch| !patch.is_empty()),
            on_pair: measured::on_pair(&run, unit),
            unexpected: Vec::from_iter(measured::unexpected_blocks(&gap, unit)),
            chart: chart::measured::timeline(&gap, unit, self.chart_size),
            details: measured::details(&gap, unit),
        })
    }
}
