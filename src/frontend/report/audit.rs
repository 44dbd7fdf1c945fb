//! An audit for a reviewer.

use super::{Block, Table, Tone, estimate, measured, section};
use crate::audit::measurement::{Quantity, ScriptResults};
use crate::audit::record::Basis;
use crate::audit::record::fields::LIMIT;
use crate::audit::record::measured::{FileFigures, RUNS};
use crate::audit::{Audit, Outcome, SCOPE, Status};
use crate::common::VERSION;
use crate::common::digest::sha256;
use crate::common::json::Document;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{duration, percent, several};
use crate::common::words::{capitalised, shortened};

impl From<Outcome> for Tone {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Good,
            Outcome::Review => Self::Caution,
            Outcome::Unknown => Self::Neutral,
        }
    }
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass => Self::Good,
            Status::Review => Self::Caution,
            Status::Invalid => Self::Bad,
        }
    }
}

/// The verdict in words.
pub fn summary(audit: &Audit) -> String {
    let unknown = audit.checks.iter().filter(|check| check.outcome == Outcome::Unknown).count();
    match audit.status() {
        Status::Invalid => format!("{} to correct", several(audit.record.problems.len(), "problem")),
        Status::Review => several(audit.findings().count(), "finding"),
        Status::Pass if unknown > 0 => format!("no finding; {} could not run", several(unknown, "check")),
        Status::Pass => "no finding".into(),
    }
}

pub fn tax_against_limit(audit: &Audit) -> String {
    let tax = audit.tax_text(4).map_or("unknown".into(), |tax| format!("{tax} % of the forward pass"));
    let limit = audit.record.figure(LIMIT).map_or("unknown".into(), |limit| format!("{} %", limit.text));
    format!("{tax}; limit {limit}")
}

/// Where the figures do not match their scenario, a pass on the claimed tax says little. This says what we estimate.
pub fn estimate_against_claim(audit: &Audit) -> Option<String> {
    let tradeoff =
        audit.tradeoff.as_ref().filter(|_| audit.derived.iter().any(|row| row.outcome == Outcome::Review))?;
    let estimate = &tradeoff.estimate;
    let limit = audit.record.figure(LIMIT).filter(|limit| estimate.tax_percent() > limit.exact.to_f64());
    Some(format!(
        "The scenario does not support these figures. By our estimate it saves {} of the activation memory, for {} more FLOPs \
         a step: a tax of {}{}.",
        percent(tradeoff.saved_percent()),
        percent(estimate.extra_step_flops_percent()),
        percent(estimate.tax_percent()),
        limit.map_or(String::new(), |limit| format!(", which is over the limit of {} %", limit.text))
    ))
}

fn opening(heading: Block, audit: &Audit) -> Vec<Block> {
    let mut blocks = vec![heading];
    blocks.extend(estimate_against_claim(audit).map(Block::Paragraph));
    blocks.push(facts(audit));
    [blocks, problems(audit), checks(audit)].concat()
}

fn facts(audit: &Audit) -> Block {
    let record = &audit.record;
    let known = |value: Option<&str>| value.unwrap_or("unknown").to_owned();
    Block::List(vec![
        format!("FLOP tax: {}", tax_against_limit(audit)),
        format!("Population: {}", known(record.population.as_deref())),
        format!("Observed: {}; basis: {}", known(record.observed_at.as_deref()), known(record.basis.map(Basis::name))),
    ])
}

fn problems(audit: &Audit) -> Vec<Block> {
    section("Problems", audit.record.problems.iter().map(|problem| format!("{}: {}", problem.code, problem.located())))
}

fn checks(audit: &Audit) -> Vec<Block> {
    let line = |check: &crate::audit::Check| {
        let outcome = if check.outcome == Outcome::Review {
            format!("review, {}", check.code)
        } else {
            check.outcome.name().into()
        };
        let formula = if check.formula.is_empty() { String::new() } else { format!(" {}.", check.formula) };
        format!("{} ({outcome}).{formula} {}", check.title(), check.detail)
    };
    section("Checks", audit.checks.iter().map(line))
}

pub fn claimed_against_derived(audit: &Audit) -> Option<Block> {
    let title =
        format!("Claimed, against our estimate of the scenario ({})", audit.scenario()?.attention_flops.described());
    let mut table = Table::new(&title, &["Figure", "Claimed", "Derived", "Difference", "Result"], 1);
    for row in &audit.derived {
        let with_unit = |figure: &str| format!("{figure} {}", row.field.unit);
        let claimed = row.claimed.as_deref().map_or("unknown".into(), with_unit);
        let difference = row.difference.as_deref().unwrap_or("–");
        table.judged_row(
            &[row.field.label, &claimed, &with_unit(&row.derived), difference, row.outcome.name()],
            Some(row.outcome.into()),
        );
    }
    Some(Block::Table(table))
}

pub fn measured_against_estimated(measurement: &ScriptResults, unit: Unit) -> Option<Block> {
    let title =
        format!("Measured against estimated, on {}", measurement.device.as_deref().unwrap_or("an unknown device"));
    let mut table = Table::new(&title, &["Figure", "Source", "Measured", "Estimated", "Error"], 2);
    for figure in &measurement.figures {
        let print = |value: f64| match figure.quantity {
            Quantity::Bytes => unit.bytes(value),
            Quantity::Milliseconds => duration(value / 1000.0),
        };
        let source = figure.source.as_deref().unwrap_or("unknown");
        table.row(&[
            figure.label,
            source,
            &print(figure.measured),
            &print(figure.estimated),
            &percent(figure.error_percent()),
        ]);
    }
    (!table.rows.is_empty()).then_some(Block::Table(table))
}

/// What of a measured record is measured, and from which files.
pub fn measured_files(audit: &Audit) -> Vec<Block> {
    let Some(pair) = &audit.pair else { return Vec::new() };
    let slowdown =
        pair.slowdown_percent().as_f64().map_or("The files do not both have a step's time.".into(), |slowdown| {
            format!(
                "The slowdown is measured: a step takes {} {}.",
                percent(slowdown.abs()),
                if slowdown < 0.0 { "less, though recomputation only adds work" } else { "longer" }
            )
        });
    let which = format!(
        "The saving is measured: it is the difference in memory {}. {slowdown} The FLOPs are derived from the scenario.",
        measured::counted(pair.saving_of)
    );
    let line = |(file, run): (&FileFigures, &str)| {
        let time = file.step_time_ms.map_or(String::new(), |ms| format!(", {} a step", duration(ms / 1000.0)));
        format!(
            "{}: {}{time}, from {}. SHA-256 {}",
            capitalised(run),
            Unit::Gb.bytes(file.bytes),
            shortened(&file.name, 80),
            shortened(&file.sha256, 64)
        )
    };
    let files = pair.files().into_iter().zip(RUNS).map(line);
    section("What is measured", [which].into_iter().chain(files))
}

/// For a terminal.
pub fn brief(name: &str, audit: &Audit) -> Vec<Block> {
    let heading = Block::Heading(format!("{name}: {} ({})", audit.status().name(), summary(audit)));
    let mut blocks = opening(heading, audit);
    blocks.extend(measured_files(audit));
    blocks.extend(claimed_against_derived(audit));
    blocks.extend(section("Notes", audit.notes()));
    blocks.push(Block::Paragraph(format!("Scope: {SCOPE}")));
    blocks
}

/// For a pull request or a printer. `exported` is the record's text, if it could be read.
pub fn full(audit: &Audit, exported: Option<&Document>) -> Vec<Block> {
    let heading = Block::Heading(format!("Recompute Tax audit: {} ({})", audit.status().name(), summary(audit)));
    let mut blocks = opening(heading, audit);
    blocks.extend(measured_files(audit));
    blocks.extend(claimed_against_derived(audit));
    blocks.extend(audit.measurement.as_ref().and_then(|measurement| measured_against_estimated(measurement, Unit::Gb)));
    if let Some(scenario) = audit.scenario() {
        let evidence = audit.evidence.iter().map(ToString::to_string);
        blocks.extend(section("Assumptions", estimate::assumptions(scenario, Unit::Gb).into_iter().chain(evidence)));
    }
    blocks.extend(section("Notes", audit.notes()));
    blocks.push(Block::Paragraph(format!("Scope: {SCOPE}")));
    let digest = exported.map_or("unknown".into(), |document| sha256(document.text.as_bytes()));
    blocks.push(Block::Paragraph(format!("Recompute Tax {VERSION}. SHA-256 of the exported record: {digest}")));
    blocks
}
