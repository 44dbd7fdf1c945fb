//! An audit at a glance: the verdict with its reason, and the two figures against their bounds.

use super::Tone;
use super::audit::summary;
use crate::audit::record::StatedFigure;
use crate::audit::record::fields::{self, LIMIT, SAVED, VRAM};
use crate::audit::{Audit, Outcome, Status};
use crate::common::problem::Problem;
use crate::common::quantity::Exact;
use crate::common::quantity::print::several;
use crate::common::words::shortened;

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub status: Status,
    pub tone: Tone,
    pub word: &'static str,
    pub reason: String,
    pub population: String,
    pub provenance: String,
}

impl Verdict {
    /// `is_awaited` tells a field that is not filled in yet from a mistake.
    pub fn of(audit: &Audit, is_awaited: impl Fn(&Problem) -> bool) -> Self {
        let (status, record) = (audit.status(), &audit.record);
        let (word, tone, reason) = match status {
            Status::Pass => ("Pass", status.into(), summary(audit)),
            Status::Review => ("Review", status.into(), failed_checks(audit)),
            Status::Invalid if record.problems.iter().all(is_awaited) => {
                ("Incomplete", Tone::Neutral, awaited(&record.problems))
            }
            Status::Invalid => ("Invalid", status.into(), summary(audit)),
        };
        let observed = record
            .observed_at
            .as_deref()
            .map_or("Date unknown".into(), |date| format!("Observed {}", shortened(date, 40)));
        Self {
            status,
            tone,
            word,
            reason,
            population: record.population.as_deref().map(|text| shortened(text, 240)).unwrap_or_default(),
            provenance: format!("{observed} · basis {}", record.basis.map_or("unknown", |basis| basis.name())),
        }
    }
}

fn failed_checks(audit: &Audit) -> String {
    let failed: Vec<_> = audit.checks.iter().filter(|check| check.outcome == Outcome::Review).collect();
    match &failed[..] {
        [only] => only.title()[..1].to_ascii_lowercase() + &only.title()[1..],
        all => format!("{} failed", several(all.len(), "check")),
    }
}

fn awaited(problems: &[Problem]) -> String {
    match problems {
        [only] => format!("fill in \"{}\"", fields::find(&only.field).map_or(&only.field[..], |field| field.label)),
        all => format!("fill in {}", several(all.len(), "field")),
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Gauge {
    /// In a few digits, but never so few that it looks equal to its bound when it is not.
    pub exact: Option<String>,
    pub value: String,
    pub bound: String,
    pub is_over: bool,
    /// Of the gauge's length.
    pub share: f64,
}

impl Gauge {
    /// The bound stands here, so that there is room to show how far a value is past it.
    pub const MARK: f64 = 0.75;

    pub fn of_tax(audit: &Audit) -> Self {
        Self::new(audit.tax.as_ref(), audit.record.figure(LIMIT), "the limit of", "%")
    }

    pub fn of_saving(audit: &Audit) -> Self {
        Self::new(audit.record.figure(SAVED).map(|saved| &saved.exact), audit.record.figure(VRAM), "the GPU's", "GB")
    }

    fn new(value: Option<&Exact>, bound: Option<&StatedFigure>, bound_name: &str, unit: &str) -> Self {
        let (zero, bound) = (Exact::whole(0), bound.map(|bound| &bound.exact));
        let exact = value.map(|value| value.text_apart_from(bound.unwrap_or(&zero), 4));
        let is_over = value.zip(bound).is_some_and(|(value, bound)| value > bound);
        let shown = exact.as_ref().and_then(|text| Exact::parse(text).ok());
        let relation = value.map_or("against", |_| if is_over { "over" } else { "within" });
        let bound_text = bound.map(|bound| bound.text_apart_from(shown.as_ref().unwrap_or(&zero), 4));
        let both = value.filter(|value| !value.is_zero()).zip(bound);
        Self {
            value: exact.as_ref().map_or("unknown".into(), |text| format!("{text} {unit}")),
            bound: bound_text.map(|text| format!("{relation} {bound_name} {text} {unit}")).unwrap_or_default(),
            share: both.map_or(0.0, |(value, bound)| (Self::MARK * value.to_f64() / bound.to_f64()).min(1.0)),
            exact,
            is_over,
        }
    }
}
