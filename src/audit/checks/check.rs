//! What a check is given, and what it reports.

use crate::audit::record::fields::Field;
use crate::audit::record::measured::{FilePair, MeasuredFile};
use crate::audit::record::{Record, StatedFigure, StatedScenario};
use crate::common::choice::choices;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::{Exact, Rounding};
use crate::common::repair::Repair;
use crate::common::words::listed;
use crate::estimator::cost::Tradeoff;

pub struct Facts<'a> {
    pub record: &'a Record,
    /// What its scenario gives, if it has one that can be estimated.
    pub tradeoff: Option<&'a Tradeoff>,
    pub derived: &'a [Derived],
    /// All of the record, with the keys that are no field.
    pub document: &'a Json,
    /// The two files that a measured record names, and the files that are given to confirm it.
    pub pair: Option<&'a FilePair>,
    pub files: &'a [MeasuredFile<'a>],
}

/// A claimed figure beside the derived one.
#[derive(Debug, Clone)]
pub struct Derived {
    pub field: &'static Field,
    pub claimed: Option<String>,
    pub derived: String,
    /// The signed difference, in percent of the derived value.
    pub difference: Option<String>,
    pub outcome: Outcome,
    pub slip: Option<String>,
}

choices! {
    pub enum Outcome {
        Pass = "pass",
        Review = "review",
        /// An input is lacking.
        Unknown = "unknown",
    }
}

/// A check's heading under each outcome.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Titles {
    pub pass: &'static str,
    pub review: &'static str,
    pub unknown: &'static str,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub code: Code,
    titles: &'static Titles,
    pub outcome: Outcome,
    /// The formula with its numbers filled in; empty if an input is lacking.
    pub formula: String,
    /// The margin, or what is wrong and what would make it pass, or what is lacking.
    pub detail: String,
    pub findings: Vec<Problem>,
}

impl Facts<'_> {
    /// The figures that a check needs, or the check's own report that it lacks some.
    pub(super) fn inputs<const N: usize>(&self, check: &Check, keys: [&str; N]) -> Result<[&StatedFigure; N], Check> {
        let found: Vec<&StatedFigure> = keys.iter().filter_map(|key| self.record.figure(key)).collect();
        found.try_into().map_err(|_| {
            let lacking: Vec<&str> = keys.into_iter().filter(|key| self.record.figure(key).is_none()).collect();
            check.clone().unknown(&format!("It needs {}.", listed(&lacking, "and")))
        })
    }

    /// Why a check on the scenario cannot run.
    pub(super) fn without_scenario(&self, check: Check) -> Check {
        check.unknown(match &self.record.run {
            StatedScenario::Unsupported(reason) => reason,
            StatedScenario::Malformed => "It needs a valid scenario.",
            _ => "It needs a scenario: the model, length and policy that the figures describe.",
        })
    }
}

impl Check {
    /// What was found, in a few words.
    pub fn title(&self) -> &'static str {
        match self.outcome {
            Outcome::Pass => self.titles.pass,
            Outcome::Review => self.titles.review,
            Outcome::Unknown => self.titles.unknown,
        }
    }

    pub(super) fn new(code: Code, titles: &'static Titles) -> Self {
        Self {
            code,
            titles,
            outcome: Outcome::Unknown,
            formula: String::new(),
            detail: String::new(),
            findings: Vec::new(),
        }
    }

    pub(super) fn unknown(self, reason: &str) -> Self {
        Self { detail: reason.into(), ..self }
    }

    pub(super) fn passed(self, formula: String, detail: String) -> Self {
        Self { outcome: Outcome::Pass, formula, detail, ..self }
    }

    pub(super) fn failed(self, field: &str, formula: String, detail: String, repairs: Vec<Repair>) -> Self {
        let finding = Problem { repairs, ..Problem::new(self.code, field, format!("{formula}. {detail}")) };
        self.failed_with(vec![finding], formula, detail)
    }

    pub(super) fn failed_with(self, findings: Vec<Problem>, formula: String, detail: String) -> Self {
        Self { outcome: Outcome::Review, formula, detail, findings, ..self }
    }
}

/// A margin, which must not round to nothing.
pub(super) fn gap(one: &Exact, other: &Exact) -> String {
    one.distance(other).text(4, Rounding::Nearest)
}
