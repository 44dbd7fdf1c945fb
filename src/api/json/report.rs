//! The result of `check`, and the refusal of any input.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::audit::record::Basis;
use crate::audit::{self, Audit, Outcome, SCOPE, Status};
use crate::common::VERSION;
use crate::common::code::Code;
use crate::common::problem::Problem;

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Report {
    pub status: Status,
    /// Recomputed work in percent of the forward pass, if that is known.
    pub flop_tax: Option<f64>,
    pub population: Option<String>,
    #[serde(rename = "observedAt")]
    pub observed_at: Option<String>,
    pub basis: Option<Basis>,
    /// What a pass does and does not say.
    pub scope: &'static str,
    pub issues: Vec<Issue>,
    /// What was interpreted or assumed.
    pub notes: Vec<String>,
    /// Every check, also those that passed or lacked an input.
    pub checks: Vec<Check>,
    /// What the record's scenario gives, under the record's own keys.
    pub derived: Option<BTreeMap<&'static str, f64>>,
    /// Of Recompute Tax.
    pub version: &'static str,
    /// In the command, where it checks several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub file: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Check {
    #[cfg_attr(test, ts(type = "Code | (string & {})"))]
    pub code: Code,
    pub outcome: Outcome,
    /// With its numbers filled in, unless an input is lacking.
    pub formula: Option<String>,
    pub detail: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Issue {
    /// Later releases may add codes.
    #[cfg_attr(test, ts(type = "Code | (string & {})"))]
    pub code: Code,
    /// The key at fault, where there is one.
    pub field: Option<String>,
    pub message: String,
    /// Where the fault stands in the text, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub column: Option<usize>,
}

/// An input that cannot be used, with every reason.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Refusal {
    #[cfg_attr(test, ts(type = "\"invalid\""))]
    pub status: Status,
    pub issues: Vec<Issue>,
}

impl Report {
    pub(crate) fn of(audit: &Audit) -> Self {
        let derived = audit.derived.iter().filter_map(|row| Some((row.field.key, row.derived.parse().ok()?)));
        Self {
            status: audit.status(),
            flop_tax: audit.tax_text(15).and_then(|tax| tax.parse().ok()),
            population: audit.record.population.clone(),
            observed_at: audit.record.observed_at.clone(),
            basis: audit.record.basis,
            scope: SCOPE,
            issues: audit.findings().map(Issue::of).collect(),
            notes: audit.notes(),
            checks: audit.checks.iter().map(Check::of).collect(),
            derived: audit.tradeoff.as_ref().map(|_| derived.collect()),
            version: VERSION,
            file: None,
        }
    }
}

impl Check {
    fn of(check: &audit::Check) -> Self {
        let formula = (!check.formula.is_empty()).then(|| check.formula.clone());
        Self { code: check.code, outcome: check.outcome, formula, detail: check.detail.clone() }
    }
}

impl Issue {
    fn of(problem: &Problem) -> Self {
        let (line, column) = problem.position.unzip();
        let field = (!problem.field.is_empty()).then(|| problem.field.clone());
        Self { code: problem.code, field, message: problem.located(), line, column }
    }
}

impl Refusal {
    pub(crate) fn of(problems: &[Problem]) -> Self {
        Self { status: Status::Invalid, issues: problems.iter().map(Issue::of).collect() }
    }
}

impl From<Vec<Problem>> for Refusal {
    fn from(problems: Vec<Problem>) -> Self {
        Self::of(&problems)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.issues.iter().map(|issue| issue.message.as_str()).collect::<Vec<_>>().join(" "))
    }
}

impl std::error::Error for Refusal {}
