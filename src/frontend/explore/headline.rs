//! Whether the run fits, what that costs, and what its memory is made of.

use crate::api::Resolved;
use crate::estimator::measured::Measurement;
use serde::{Deserialize, Serialize};

use super::query::is_over;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{percent, roughly};
use crate::estimator::plan::{Candidate, DECODING_EVIDENCE, on_allocator, on_vllms_limits};
use crate::estimator::reading::warnings;
use crate::estimator::scenario::Mode;
use crate::frontend::report::bar::Bar;
use crate::frontend::report::figures::{Figure, FigureSheet};
use crate::frontend::report::{Tone, summary, time_or_unknown};

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Headline {
    pub fits: bool,
    pub peak_bytes: f64,
    /// The words after the verdict, of which the second is the peak.
    pub need: [String; 4],
    /// What is not counted, or else what recomputation trades.
    pub remark: Option<String>,
    pub stats: Vec<Stat>,
    pub bar: Bar,
    /// What a real run might reject, and what of the model is not counted.
    pub warnings: Vec<String>,
}

/// A figure in large type.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Stat {
    pub figure: Figure,
    pub label: String,
    pub value: String,
    /// A few words under the value.
    pub note: String,
    pub tone: Tone,
    /// What it means, in whole sentences.
    pub help: String,
}

impl Stat {
    pub(super) fn new(figure: Figure, note: &str, help: &str) -> Self {
        let (label, value) = (figure.label.clone(), figure.text.clone());
        Self { figure, label, value, note: note.into(), tone: Tone::Neutral, help: help.into() }
    }

    fn cautioned(self, note: Option<String>) -> Self {
        match note {
            Some(note) => Self { note, tone: Tone::Caution, ..self },
            None => self,
        }
    }
}

impl Headline {
    /// It makes no replay, which would take longer than a frame. `loss` is the allocator's, from a worker's latest replay.
    pub fn with_loss(run: &Resolved, candidate: &Candidate, loss: Option<f64>, unit: Unit, limit: Option<f64>) -> Self {
        let replayed = || candidate.with_allocator_loss(loss.unwrap_or(candidate.scenario.least_loss()));
        let replayed = candidate.scenario.needs_replay().then(replayed);
        Self::of(replayed.as_ref().unwrap_or(candidate), run.measurement().as_ref(), unit, limit)
    }

    pub fn of(candidate: &Candidate, measurement: Option<&Measurement>, unit: Unit, limit: Option<f64>) -> Self {
        let (scenario, estimate, figures) =
            (&candidate.scenario, candidate.estimate(), FigureSheet::of(candidate, unit));
        let warnings = warnings(scenario).into_iter().map(|warning| warning.to_string());
        let advice = on_vllms_limits(candidate).or_else(|| on_allocator(candidate).filter(|_| !estimate.has_room()));
        let (stats, trade) = match scenario.mode {
            Mode::Training => (vec![tax(candidate, &figures, limit)], Some(summary::trade(candidate, unit))),
            Mode::Prefill => (vec![first_token(candidate, &figures), decoding(&figures)], None),
        };
        Self {
            fits: estimate.has_room(),
            peak_bytes: estimate.peak_bytes().round(),
            need: summary::need(candidate, unit),
            remark: summary::not_counted(scenario)
                .or(measurement.and_then(|own| took_more(candidate, own, unit)))
                .or(trade.filter(|_| estimate.has_room())),
            stats,
            bar: Bar::of(candidate, measurement, unit),
            warnings: warnings
                .chain(advice.map(|advice| advice.described(unit)))
                .chain(scenario.model.notes.clone())
                .collect(),
        }
    }
}

fn took_more(Candidate { scenario, tradeoff }: &Candidate, measurement: &Measurement, unit: Unit) -> Option<String> {
    let peak = unit.bytes(measurement.peak_above(scenario, &tradeoff.estimate)?);
    Some(format!("That is for these settings. The run that was measured took {peak}: see below."))
}

fn tax(candidate: &Candidate, figures: &FigureSheet, limit: Option<f64>) -> Stat {
    let estimate = candidate.estimate();
    let help = format!(
        "Gradient checkpointing saves memory and costs arithmetic. The FLOP tax is the share of the forward pass that \
         runs a second time. A whole step also has its backward pass, so a step takes {} more FLOPs.",
        percent(estimate.extra_step_flops_percent())
    );
    let over = limit.filter(|_| is_over(limit, estimate)).map(|limit| format!("over your {limit} % limit"));
    let note = summary::slowdown(candidate).unwrap_or("of the forward pass".into());
    Stat::new(figures.tax(), &note, &help).cautioned(over)
}

fn first_token(candidate: &Candidate, figures: &FigureSheet) -> Stat {
    let estimate = candidate.estimate();
    let over = estimate.is_late().then(|| format!("over your {}", time_or_unknown(estimate.budget_seconds)));
    let note = if candidate.scenario.users() > 1.0 { "if all ask at once" } else { "roughly" };
    let help = "If every user sends a prompt of the full length at once, the last of them waits roughly this long.";
    Stat { label: "First token".into(), ..Stat::new(figures.first_token(), note, help) }.cautioned(over)
}

fn decoding(figures: &FigureSheet) -> Stat {
    let figure = figures.decoding();
    let value = figure.value.map_or("unknown".into(), |rate| format!("~{}", roughly(rate)));
    let help =
        format!("Each user gets roughly this many tokens a second, with all at their full length. {DECODING_EVIDENCE}");
    Stat { label: "Decoding".into(), value, ..Stat::new(figure, "tokens/s for each user", &help) }
}
