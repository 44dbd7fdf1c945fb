//! The policies side by side, or in prefill the levers.

use serde::{Deserialize, Serialize};

use super::{Question, is_over};
use crate::common::quantity::print::{percent, tokens_rounded_down};
use crate::common::words::capitalised;
use crate::estimator::plan::{self, Alternative, Assessment};
use crate::estimator::scenario::{Mode, Scenario};
use crate::frontend::patch::Patch;
use crate::frontend::report::time_or_unknown;

/// A bar ends at this many times the usable memory, so that a peak far above it does not shrink the others to nothing.
const LONGEST_BAR: f64 = 3.0;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Alternatives {
    /// The headings of the name, the peak, the saving, the tax, the time and the longest length.
    pub columns: [String; 6],
    pub rows: Vec<Row>,
    /// Where the usable memory ends, as a share of a bar's track.
    pub usable: f64,
    pub advice: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Row {
    pub title: String,
    /// A policy's name in files and flags.
    pub name: Option<String>,
    /// The trainer has no setting for it, or it is known to fail.
    pub refused: bool,
    pub fits: bool,
    pub share: f64,
    pub peak: String,
    pub saved: String,
    pub tax: String,
    pub over_limit: bool,
    pub time: String,
    pub longest: String,
    pub patch: Patch,
}

impl Alternatives {
    pub(super) fn of(assessment: &Assessment, question: &Question) -> Self {
        let (scenario, unit) = (assessment.scenario(), question.unit);
        let (mut rows, [name, time, longest]): (Vec<Row>, _) = match scenario.mode {
            Mode::Training => {
                let row = |one: &Alternative<_>| row(one, scenario, question);
                let policies = plan::policies(scenario).into_iter();
                let rows = policies.map(|one| Row {
                    title: one.label.title(),
                    name: Some(one.label.to_string()),
                    ..row(&one)
                });
                (rows.collect(), ["Recompute", "Step", "Longest context"])
            }
            Mode::Prefill => {
                let levers = plan::levers(scenario).into_iter();
                let rows = levers.map(|one| Row { title: capitalised(&one.label), ..row(&one, scenario, question) });
                (rows.collect(), ["Change", "First token", "Longest prompt"])
            }
        };
        let usable = scenario.usable_bytes().max(1.0);
        let track = rows.iter().map(|row| row.share).fold(1.1 * usable, f64::max).min(LONGEST_BAR * usable);
        rows.iter_mut().for_each(|row| row.share = (row.share / track).min(1.0));
        // Eviction frees memory for other requests, and lowers no peak.
        let saved = if scenario.mode == Mode::Prefill { "Saved or freed" } else { "Saved" };
        let [peak, saved] = ["Peak", saved].map(|name| format!("{name}, {}", unit.name()));
        Self {
            columns: [name.into(), peak, saved, "FLOP tax".into(), time.into(), longest.into()],
            rows,
            usable: usable / track,
            advice: assessment.advice.iter().map(|advice| advice.described(unit)).collect(),
        }
    }
}

/// Its `share` is still in bytes.
fn row<Label>(alternative: &Alternative<Label>, current: &Scenario, question: &Question) -> Row {
    let (candidate, estimate, unit) = (&alternative.candidate, alternative.candidate.estimate(), question.unit);
    Row {
        refused: alternative.refused,
        fits: estimate.fits(),
        share: estimate.peak_bytes(),
        peak: unit.number(estimate.peak_bytes()),
        saved: unit.number(candidate.comparison.saved_bytes()),
        tax: percent(estimate.tax_percent()),
        over_limit: is_over(question.limit, estimate),
        time: time_or_unknown(estimate.seconds()),
        longest: alternative.longest_context_tokens.map_or("none".into(), tokens_rounded_down),
        patch: Patch::between(current, &candidate.scenario),
        ..Row::default()
    }
}
