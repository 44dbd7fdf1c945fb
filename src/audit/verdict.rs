//! A record with its checks, and the verdict that they give.

use super::checks::{self, Check, Derived, Facts, Outcome};
use super::measurement::ScriptResults;
use super::record::fields::{FORWARD, LIMIT, RECOMPUTE};
use super::record::measured::{FilePair, MeasuredFile};
use super::record::{Record, StatedScenario};
use crate::common::choice::choices;
use crate::common::json::Document;
use crate::common::problem::Problem;
use crate::common::quantity::{Exact, Rounding};
use crate::estimator::cost::Tradeoff;
use crate::estimator::reading::{Evidence, Warning, evidence, warnings};
use crate::estimator::scenario::Scenario;

pub const SCOPE: &str = "This checks the supplied JSON only. A pass proves no measurement, and is no verdict on \
                         compliance, safety, a release or a price.";

choices! {
    /// From the best to the worst.
    pub enum Status {
        Pass = "pass",
        Review = "review",
        Invalid = "invalid",
    }
}

impl Status {
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Review => 1,
            Self::Invalid => 2,
        }
    }
}

#[derive(Default)]
pub struct Audit {
    pub record: Record,
    pub tax: Option<Exact>,
    pub checks: Vec<Check>,
    /// What the scenario gives, and the record's figures beside it.
    pub tradeoff: Option<Tradeoff>,
    pub derived: Vec<Derived>,
    /// What stands behind that estimate.
    pub evidence: Vec<Evidence>,
    pub measurement: Option<ScriptResults>,
    /// The two files that its saving comes from.
    pub pair: Option<FilePair>,
}

impl Audit {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Document::read(bytes).map_or_else(|error| Self::refusing(error.into()), |document| Self::of(&document))
    }

    pub fn refusing(problem: Problem) -> Self {
        let mut record = Record::default();
        record.problems.push(problem);
        Self { record, ..Self::default() }
    }

    pub fn of(document: &Document) -> Self {
        Self::with_files(document, &[])
    }

    /// `files` are given to confirm a measured record.
    pub fn with_files(document: &Document, files: &[MeasuredFile]) -> Self {
        let (record, pair) = (Record::read(document), FilePair::in_record(&document.value));
        let tax = record
            .figure(RECOMPUTE)
            .zip(record.figure(FORWARD))
            .map(|(part, whole)| part.exact.percent_of(&whole.exact));
        let tradeoff = record.scenario().map(Tradeoff::of);
        let derived = checks::derive(&record, tradeoff.as_ref(), pair.as_ref());
        let checks = checks::all(&Facts {
            record: &record,
            tradeoff: tradeoff.as_ref(),
            derived: &derived,
            document: &document.value,
            pair: pair.as_ref(),
            files,
        });
        let evidence = record.scenario().map(evidence).unwrap_or_default();
        let estimated = record.scenario().zip(tradeoff.as_ref());
        let measurement =
            estimated.and_then(|(scenario, tradeoff)| ScriptResults::of(&document.value, scenario, tradeoff));
        Self { record, tax, checks, tradeoff, derived, evidence, measurement, pair }
    }

    pub fn scenario(&self) -> Option<&Scenario> {
        self.record.scenario()
    }

    pub fn status(&self) -> Status {
        match () {
            () if !self.record.problems.is_empty() => Status::Invalid,
            () if self.checks.iter().any(|check| check.outcome == Outcome::Review) => Status::Review,
            () => Status::Pass,
        }
    }

    /// What makes the record invalid, then what calls for review.
    pub fn findings(&self) -> impl Iterator<Item = &Problem> {
        self.record.problems.iter().chain(self.checks.iter().flat_map(|check| &check.findings))
    }

    pub fn notes(&self) -> Vec<String> {
        match &self.record.run {
            StatedScenario::Read { reading, .. } => {
                let warnings = warnings(&reading.scenario).iter().map(Warning::to_string).collect();
                let passed = self.derived.iter().filter(|row| row.outcome == Outcome::Pass);
                let slip =
                    |row: &Derived| Some(format!("{} is within the tolerance. {}", row.field.key, row.slip.as_ref()?));
                [self.record.notes.clone(), passed.filter_map(slip).collect(), warnings, reading.notes()].concat()
            }
            StatedScenario::Unsupported(reason) => {
                [&self.record.notes[..], &[format!("The scenario is not checked: {reason}")]].concat()
            }
            _ => self.record.notes.clone(),
        }
    }

    /// The tax to about `digits` digits. It never looks equal to a limit that it is not equal to.
    pub fn tax_text(&self, digits: i32) -> Option<String> {
        let tax = self.tax.as_ref()?;
        Some(match self.record.figure(LIMIT) {
            Some(limit) => tax.text_apart_from(&limit.exact, digits),
            None => tax.text(digits, Rounding::Nearest),
        })
    }
}
