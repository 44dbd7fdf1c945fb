//! Whether the run fits, what that costs, and what its memory is made of.

use serde::{Deserialize, Serialize};

use super::query::is_over;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{percent, roughly, tokens_rounded_down};
use crate::estimator::cost::{Fit, MemoryPart};
use crate::estimator::plan::{Candidate, on_allocator, on_vllms_limits};
use crate::estimator::reading::warnings;
use crate::estimator::scenario::Mode;
use crate::frontend::report::figures::{Figure, FigureSheet};
use crate::frontend::report::{Tone, time_or_unknown};

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Headline {
    pub fits: bool,
    /// Its `value` has no unit, since `usable` follows it.
    pub peak: Stat,
    pub usable: String,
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

/// Lengths are shares of the whole bar, which ends at the capacity or at the peak, whichever is larger.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Bar {
    pub segments: Vec<Segment>,
    pub usable: f64,
    /// What the allocator loses, which lies just past the usable memory, and its size without the unit.
    pub allocator: f64,
    pub allocator_size: Option<String>,
    pub capacity: f64,
    pub peak: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Segment {
    pub part: MemoryPart,
    pub share: f64,
    /// Without its unit.
    pub size: String,
}

impl Stat {
    fn new(figure: Figure, note: &str, help: &str) -> Self {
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
    /// It makes no replay, which would take longer than a frame. `latest` is a worker's loss, and whether it is this run's.
    pub fn with_latest_replay(
        candidate: &Candidate,
        latest: Option<(f64, bool)>,
        unit: Unit,
        limit: Option<f64>,
    ) -> Self {
        if !candidate.scenario.needs_replay() {
            return Self::of(candidate, unit, limit);
        }
        let (loss, is_current) = latest.unwrap_or((candidate.scenario.least_loss(), false));
        let mut headline = Self::of(&candidate.with_allocator_loss(loss), unit, limit);
        if !is_current && candidate.estimate().certain_fit().is_none() {
            headline.peak.note = "Estimated peak against usable memory. Replaying the allocator…".into();
        }
        headline
    }

    pub fn of(candidate: &Candidate, unit: Unit, limit: Option<f64>) -> Self {
        let (scenario, estimate, figures) =
            (&candidate.scenario, candidate.estimate(), FigureSheet::of(candidate, unit));
        let warnings = warnings(scenario).into_iter().map(|warning| warning.to_string());
        let advice = on_vllms_limits(candidate).or_else(|| on_allocator(candidate).filter(|_| !estimate.has_room()));
        Self {
            fits: estimate.has_room(),
            peak: peak(candidate, &figures, unit),
            usable: unit.bytes(estimate.usable_bytes()),
            stats: vec![tax(candidate, &figures, limit), saved(scenario.mode, &figures), speed(candidate, &figures)],
            bar: Bar::of(candidate, unit),
            warnings: warnings
                .chain(advice.map(|advice| advice.described(unit)))
                .chain(scenario.model.notes.clone())
                .collect(),
        }
    }
}

fn peak(candidate: &Candidate, figures: &FigureSheet, unit: Unit) -> Stat {
    let estimate = candidate.estimate();
    let margin = unit.bytes(estimate.headroom_bytes().abs());
    let margin = match estimate.fit() {
        Fit::Fits => format!("{margin} to spare"),
        Fit::Tight => format!("{margin} to spare: tight"),
        Fit::DoesNotFit => format!("{margin} too much"),
        Fit::Unknown => format!("Not counted: {}", estimate.not_counted.as_deref().unwrap_or_default()),
    };
    let whose = if candidate.scenario.world_size() > 1.0 { ", per GPU" } else { "" };
    let help = format!(
        "The peak is the most memory that tensors take at any moment. Of the GPU's {}, {} are set aside for CUDA and the \
         allocator, and the rest is usable. With less than {} to spare it is tight, and a real run may fail.",
        unit.bytes(estimate.capacity_bytes),
        unit.bytes(estimate.reserve_bytes()),
        unit.bytes(estimate.tight_bytes)
    );
    let note = format!("Estimated peak against usable memory{whose}. {margin}.");
    Stat { value: unit.number(estimate.peak_bytes()), ..Stat::new(figures.peak(), &note, &help) }
}

fn tax(candidate: &Candidate, figures: &FigureSheet, limit: Option<f64>) -> Stat {
    let estimate = candidate.estimate();
    let help = match candidate.scenario.mode {
        Mode::Training => format!(
            "Recomputing saves memory and costs arithmetic. The FLOP tax is the share of the forward pass that runs a \
             second time. A whole step also has its backward pass, so a step takes {} more FLOPs.{}",
            percent(estimate.extra_step_flops_percent()),
            candidate.tradeoff.time_tax_percent().map_or(String::new(), |tax| format!(
                " It takes roughly {} longer: that is the time tax.",
                percent(tax)
            ))
        ),
        Mode::Prefill => {
            "The FLOP tax is the share of the prompt's arithmetic that runs a second time. In prefill that \
                          happens only if a part of the cache is evicted."
                .into()
        }
    };
    let over = limit.filter(|_| is_over(limit, estimate)).map(|limit| format!("over your {limit} % limit"));
    Stat::new(figures.tax(), "of the forward pass", &help).cautioned(over)
}

fn saved(mode: Mode, figures: &FigureSheet) -> Stat {
    let (note, help) = match mode {
        Mode::Training => (
            "against keeping all",
            "The forward pass keeps tensors for the backward pass. Each GPU keeps this much less than it would with no \
             recomputation and the plain loss. It can be more than the GPU has, since that run need not fit.",
        ),
        Mode::Prefill => {
            ("by chunking", "The run takes this much less than reading the whole prompt at once and evicting nothing.")
        }
    };
    Stat::new(figures.saved(), note, help)
}

fn speed(candidate: &Candidate, figures: &FigureSheet) -> Stat {
    const ROUGH: &str = "It is an estimate. The Time view shows where the time goes, and how far to trust it.";
    let scenario = &candidate.scenario;
    match scenario.mode {
        Mode::Training => {
            let figure = figures.speed();
            let help = format!("All the GPUs together train on this many tokens a second. {ROUGH}");
            let value = figure.value.map_or("unknown".into(), roughly);
            Stat { label: "Speed".into(), value, ..Stat::new(figure, "tokens/s in all, roughly", &help) }
        }
        Mode::Prefill => {
            let figure = figures.first_token();
            let budget = scenario.latency_budget_ms.map(|budget| budget / 1000.0);
            let over =
                (budget.is_some() && figure.value > budget).then(|| format!("over your {}", time_or_unknown(budget)));
            let help = format!("Reading the prompt takes this long. {ROUGH}");
            Stat { label: "First token".into(), ..Stat::new(figure, "roughly", &help) }.cautioned(over)
        }
    }
}

/// It takes several estimates, so it comes with the details.
pub(super) fn longest(candidate: &Candidate, chooses_layout: bool, unit: Unit) -> Stat {
    let figure = FigureSheet::of(candidate, unit).longest();
    let value = figure.value.map_or("none".into(), tokens_rounded_down);
    let limit = candidate.scenario.model.architecture.max_length.filter(|&limit| figure.value > Some(limit));
    let note = limit.map_or(if chooses_layout { "in this layout" } else { "with a margin" }.into(), |limit| {
        format!("model: {} at most", tokens_rounded_down(limit))
    });
    let help = "With every other setting as it is, and in this layout, a sequence of this many tokens fits with the margin \
                that plans keep. The model itself may be made for fewer.";
    Stat { value, ..Stat::new(figure, &note, help) }
}

impl Bar {
    fn of(candidate: &Candidate, unit: Unit) -> Self {
        let (estimate, peak) = (candidate.estimate(), candidate.estimate().memory().peak);
        let share = |bytes: f64| bytes.max(0.0) / estimate.capacity_bytes.max(peak.total());
        let parts = MemoryPart::ALL.iter().copied().filter(|&part| peak[part] > 0.0);
        Self {
            segments: parts
                .map(|part| Segment { part, share: share(peak[part]), size: unit.number(peak[part]) })
                .collect(),
            usable: share(estimate.usable_bytes()),
            allocator: share(estimate.allocator_bytes()),
            allocator_size: candidate.scenario.reserve_gib.is_none().then(|| unit.number(estimate.allocator_bytes())),
            capacity: share(estimate.capacity_bytes),
            peak: share(peak.total()),
        }
    }
}
