//! The checks on a record, one to a file, and the verdict that they give.

mod fit;
mod mismatch;
mod recompute_bound;
mod saving_bound;
mod slips;
mod stated_tax;
mod tax_limit;
#[cfg(test)]
mod tests;

pub use mismatch::Derived;

use crate::cost::Comparison;
use crate::json::Document;
use crate::problem::{Fix, Problem};
use crate::quantity::{Exact, Rounding};
use crate::record::fields::{FORWARD, LIMIT, RECOMPUTE};
use crate::record::{Figure, Record, Run};
use crate::scenario::Scenario;
use crate::words::listed;

pub const SCOPE: &str = "This checks the supplied JSON only. A pass proves no measurement, and is no verdict on \
                         compliance, safety, a release or a price.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Pass,
    Review,
    Invalid,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Pass,
    Review,
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub code: &'static str,
    pub title: &'static str,
    pub outcome: Outcome,
    /// The formula with its numbers filled in; empty if an input is lacking.
    pub formula: String,
    /// The margin, or what is wrong and what would make it pass, or what is lacking.
    pub detail: String,
    pub findings: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct Audit {
    pub record: Record,
    pub tax: Option<Exact>,
    pub checks: Vec<Check>,
    /// What the scenario gives, and the record's figures beside it.
    pub comparison: Option<Comparison>,
    pub derived: Vec<Derived>,
}

impl Audit {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Document::read(bytes).map_or_else(|error| Self::refusing(error.into()), |document| Self::of(&document))
    }

    pub fn refusing(problem: Problem) -> Self {
        let mut record = Record::default();
        record.problems.push(problem);
        Self { record, tax: None, checks: Vec::new(), comparison: None, derived: Vec::new() }
    }

    pub fn of(document: &Document) -> Self {
        let record = Record::read(document);
        let tax = record
            .figure(RECOMPUTE)
            .zip(record.figure(FORWARD))
            .map(|(part, whole)| part.exact.percent_of(&whole.exact));
        let mut audit = Self { record, tax, checks: Vec::new(), comparison: None, derived: Vec::new() };
        audit.comparison = audit.scenario().map(Comparison::of);
        audit.derived = mismatch::derive(&audit);
        let checks = [
            tax_limit::check,
            recompute_bound::check,
            saving_bound::check,
            stated_tax::check,
            mismatch::check,
            fit::check,
        ];
        audit.checks = checks.iter().map(|check| check(&audit)).collect();
        audit
    }

    pub fn scenario(&self) -> Option<&Scenario> {
        if let Run::Read { reading, .. } = &self.record.run { Some(&reading.scenario) } else { None }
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
            Run::Read { reading, .. } => [&self.record.notes[..], &reading.warnings, &reading.notes].concat(),
            Run::Unsupported(reason) => {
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

    /// The figures that a check needs, or the check's own report that it lacks some.
    fn inputs<const N: usize>(&self, check: &Check, keys: [&str; N]) -> Result<[&Figure; N], Check> {
        let found: Vec<&Figure> = keys.iter().filter_map(|key| self.record.figure(key)).collect();
        found.try_into().map_err(|_| {
            let lacking: Vec<&str> = keys.into_iter().filter(|key| self.record.figure(key).is_none()).collect();
            check.clone().unknown(&format!("It needs {}.", listed(&lacking, "and")))
        })
    }

    /// Why a check on the scenario cannot run.
    fn without_scenario(&self, check: Check) -> Check {
        check.unknown(match &self.record.run {
            Run::Unsupported(reason) => reason,
            Run::Malformed => "It needs a valid scenario.",
            _ => "It needs a scenario: the model, length and policy that the figures describe.",
        })
    }
}

impl Check {
    fn new(code: &'static str, title: &'static str) -> Self {
        Self {
            code,
            title,
            outcome: Outcome::Unknown,
            formula: String::new(),
            detail: String::new(),
            findings: Vec::new(),
        }
    }

    fn unknown(self, reason: &str) -> Self {
        Self { detail: reason.into(), ..self }
    }

    fn passed(self, formula: String, detail: String) -> Self {
        Self { outcome: Outcome::Pass, formula, detail, ..self }
    }

    fn failed(self, field: &str, formula: String, detail: String, fixes: Vec<Fix>) -> Self {
        let finding = Problem { fixes, ..Problem::new(self.code, field, format!("{formula}. {detail}")) };
        Self { outcome: Outcome::Review, formula, detail, findings: vec![finding], ..self }
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        ["pass", "review", "invalid"][self as usize]
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        ["pass", "review", "unknown"][self as usize]
    }
}

/// A margin, which must not round to nothing.
fn gap(one: &Exact, other: &Exact) -> String {
    one.distance(other).text(4, Rounding::Nearest)
}
