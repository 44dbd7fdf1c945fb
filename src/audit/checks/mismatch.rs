//! The record's figures must lie within its tolerance of what its scenario gives.

use super::check::{Check, Derived, Facts, Outcome, Titles};
use super::slips;
use crate::audit::record::fields::{self, Field, RECOMPUTE, SAVED, TOLERANCE, VRAM};
use crate::audit::record::measured::{FilePair, MEASUREMENT, RUNS};
use crate::audit::record::{Record, StatedScenario, derive};
use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::common::quantity::print::percent;
use crate::common::quantity::{Exact, GB, Rounding, TERA, Unit};
use crate::estimator::cost::Tradeoff;
use crate::estimator::measured::Compared;

const CODE: Code = Code::ScenarioMismatch;
const TITLES: Titles = Titles {
    pass: "The figures match the scenario",
    review: "The figures do not match the scenario",
    unknown: "The figures were not held against a scenario",
};
const DEFAULT_TOLERANCE: i32 = 10;

fn tolerance(record: &Record) -> Option<Exact> {
    let invalid = record.problems.iter().any(|problem| problem.field == TOLERANCE);
    (!invalid).then(|| record.figure(TOLERANCE).map_or(Exact::whole(DEFAULT_TOLERANCE), |given| given.exact.clone()))
}

/// A saving that comes from a `pair` of files is held against our estimate of the same difference.
pub fn derive(record: &Record, tradeoff: Option<&Tradeoff>, pair: Option<&FilePair>) -> Vec<Derived> {
    let (Some(tradeoff), StatedScenario::Read { reading, names_gpu }) = (tradeoff, &record.run) else {
        return Vec::new();
    };
    let tolerance = tolerance(record);
    let compare = |(key, value): (&'static str, f64)| {
        let of_files = pair.filter(|_| key == SAVED);
        let value = of_files.map_or(Some(value), |pair| Some(pair.estimated_saving_bytes(&reading.scenario)? / GB))?;
        let text = derive::figure(value).compact();
        let derived = Exact::parse(&text).ok()?;
        let mut row = Derived {
            field: fields::find(key)?,
            claimed: None,
            derived: text,
            difference: None,
            outcome: Outcome::Unknown,
            slip: None,
        };
        let Some(claimed) = record.figure(key) else { return Some(row) };
        row.claimed = Some(claimed.text.clone());
        let Some(tolerance) = &tolerance else { return Some(row) };
        // Half a point of tax, or 1 % of what the baseline holds: beside a figure near zero, any difference is large.
        let floor = match key {
            RECOMPUTE => 0.005 * tradeoff.estimate.forward.total() / TERA,
            SAVED => 0.01 * tradeoff.baseline_held_bytes / GB,
            _ => 0.0,
        };
        let apart = claimed.exact.distance(&derived);
        let fires = apart > tolerance.times(&derived).shifted(-2) && apart >= Exact::of_estimate(floor);
        let sign = if apart.is_zero() {
            ""
        } else if claimed.exact > derived {
            "+"
        } else {
            "−"
        };
        row.difference = (!derived.is_zero())
            .then(|| format!("{sign}{} %", apart.percent_of(&derived).text_apart_from(tolerance, 3)));
        row.outcome = if fires { Outcome::Review } else { Outcome::Pass };
        row.slip = match claimed.exact.to_f64() {
            _ if of_files.is_some() => None,
            claimed if fires => slips::explain(key, claimed, reading, tradeoff),
            claimed => slips::within_tolerance(key, claimed, value),
        };
        Some(row)
    };
    // Without a GPU of its own the scenario took its capacity from the record, so there is nothing to compare.
    derive::figures(tradeoff).into_iter().filter(|(key, _)| *key != VRAM || *names_gpu).filter_map(compare).collect()
}

/// Two figures that are both wrong may still have the right difference.
fn files_apart(facts: &Facts, tolerance_percent: f64) -> Vec<Problem> {
    let compared = facts.pair.zip(facts.record.scenario()).and_then(|(pair, scenario)| pair.compared(scenario));
    let is_apart =
        |figure: &Compared| !figure.agrees() && figure.gap_percent().is_some_and(|gap| gap.abs() > tolerance_percent);
    let finding = |(figure, run): (Compared, &str)| {
        let [measured, ours] =
            [figure.measured, figure.expected.nearest(figure.measured)].map(|bytes| Unit::Gb.bytes(bytes));
        Problem::new(
            CODE,
            MEASUREMENT,
            format!("The run {run} took {measured}, but the scenario gives an estimated {ours}."),
        )
    };
    compared.into_iter().flatten().zip(RUNS).filter(|(figure, _)| is_apart(figure)).map(finding).collect()
}

pub fn check(facts: &Facts) -> Check {
    let check = Check::new(CODE, &TITLES);
    if facts.derived.is_empty() {
        return facts.without_scenario(check);
    }
    let Some(tolerance) = tolerance(facts.record) else { return check.unknown("It needs a valid tolerance_percent.") };
    let in_files = files_apart(facts, tolerance.to_f64());
    let tolerance = tolerance.text(12, Rounding::Nearest);
    let formula = format!("|claimed − derived| ≤ {tolerance} % of derived");
    let finding = |row: &Derived| {
        let Derived { field: Field { key, unit, .. }, derived, .. } = row;
        let claimed = row.claimed.as_deref().unwrap_or_default();
        let difference = row.difference.as_ref().map_or(String::new(), |difference| format!(" ({difference})"));
        let slip = row.slip.as_ref().map_or(String::new(), |slip| format!(" {slip}"));
        let tradeoff = facts.tradeoff.filter(|_| *key == RECOMPUTE);
        let tax = tradeoff
            .map_or(String::new(), |c| format!(" That would be a tax of {}.", percent(c.estimate.tax_percent())));
        let message = format!(
            "{key} is {claimed} {unit}, but the scenario gives an estimated {derived} {unit}{difference}, and the tolerance is {tolerance} %.{tax}{slip}"
        );
        Problem::new(CODE, key, message)
    };
    let findings: Vec<Problem> =
        facts.derived.iter().filter(|row| row.outcome == Outcome::Review).map(finding).chain(in_files).collect();
    if !findings.is_empty() {
        let detail = findings.iter().map(|finding| finding.message.as_str()).collect::<Vec<_>>().join(" ");
        let formula = format!("|claimed − derived| > {tolerance} % of derived");
        return check.failed_with(findings, formula, detail + " To pass, correct the figures or the scenario.");
    }
    match facts.derived.iter().find(|row| row.outcome == Outcome::Unknown) {
        Some(row) => check.unknown(&format!("It needs {}.", row.field.key)),
        None => check
            .passed(formula, "Each figure is within the tolerance, or its difference is too small to matter.".into()),
    }
}
