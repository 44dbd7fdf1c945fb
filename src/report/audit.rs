//! An audit for a reviewer.

use super::{Block, Table, VERSION, estimate, section};
use crate::audit::{Audit, Outcome, SCOPE, Status};
use crate::quantity::Unit;
use crate::quantity::print::{duration, percent, several};
use crate::record::fields::LIMIT;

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
    let comparison =
        audit.comparison.as_ref().filter(|_| audit.derived.iter().any(|row| row.outcome == Outcome::Review))?;
    let estimate = &comparison.estimate;
    let limit = audit.record.figure(LIMIT).filter(|limit| estimate.tax() > limit.exact.to_f64());
    Some(format!(
        "The scenario does not support these figures. By our estimate it saves {} of the held memory, for {} more FLOPs \
         a step: a tax of {}{}.",
        percent(100.0 * comparison.saving() / comparison.baseline_held),
        percent(estimate.extra_step_flops()),
        percent(estimate.tax()),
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
        format!("Observed: {}; basis: {}", known(record.observed_at.as_deref()), known(record.basis)),
    ])
}

fn problems(audit: &Audit) -> Vec<Block> {
    section(
        "Problems",
        audit.record.problems.iter().map(|problem| format!("{}: {}", problem.code, problem.located())).collect(),
    )
}

fn checks(audit: &Audit) -> Vec<Block> {
    let line = |check: &crate::audit::Check| {
        let outcome = if check.outcome == Outcome::Review {
            format!("review, {}", check.code)
        } else {
            check.outcome.name().into()
        };
        let formula = if check.formula.is_empty() { String::new() } else { format!(" {}.", check.formula) };
        format!("{} ({outcome}).{formula} {}", check.title, check.detail)
    };
    section("Checks", audit.checks.iter().map(line).collect())
}

pub fn claimed_against_derived(audit: &Audit) -> Option<Block> {
    let title =
        format!("Claimed against derived (an estimate; {} counting of attention)", audit.scenario()?.counting.name());
    let mut table = Table::new(&title, &["Figure", "Claimed", "Derived", "Difference", "Result"], 1);
    for row in &audit.derived {
        let with_unit = |figure: &str| format!("{figure} {}", row.field.unit);
        let claimed = row.claimed.as_deref().map_or("unknown".into(), with_unit);
        let difference = row.difference.as_deref().unwrap_or("–");
        table.row(&[row.field.label, &claimed, &with_unit(&row.derived), difference, row.outcome.name()]);
    }
    Some(Block::Table(table))
}

/// `measure.py` times one micro-batch, which is a step only without gradient accumulation.
pub fn measured_seconds(record: &crate::json::Json, scenario: &crate::scenario::Scenario) -> Option<f64> {
    let milliseconds = record.get("measurement")?.get("step_time_ms")?.as_f64()?;
    (scenario.training.accumulation == 1.0).then_some(milliseconds / 1000.0)
}

/// What `measure.py` adds to a record, beside the estimate.
pub fn measured_against_estimated(audit: &Audit, record: &crate::json::Json, unit: Unit) -> Option<Block> {
    let (measurement, comparison) = (record.get("measurement")?, audit.comparison.as_ref()?);
    let estimate = &comparison.estimate;
    let device = measurement.get("device").map_or("an unknown device".into(), |device| device.plain());
    let mut table = Table::new(
        &format!("Measured against estimated, on {device}"),
        &["Figure", "Source", "Measured", "Estimated", "Error"],
        2,
    );
    let in_training = audit.scenario()?.mode == crate::scenario::Mode::Training;
    let figures = [
        ("held_bytes", "Held", Some(estimate.memory().held)),
        ("peak_bytes", "Peak", Some(estimate.peak())),
        ("baseline_held_bytes", "Held by the baseline", in_training.then_some(comparison.baseline_held)),
        (
            "step_time_ms",
            "Time",
            measured_seconds(record, audit.scenario()?).and(estimate.seconds()).map(|seconds| 1000.0 * seconds),
        ),
    ];
    for (key, label, estimated) in figures {
        let measured = measurement.get(key).and_then(|value| value.as_f64()).filter(|&value| value > 0.0);
        let Some((measured, estimated)) = measured.zip(estimated) else { continue };
        let print = |value: f64| if key.ends_with("_ms") { duration(value / 1000.0) } else { unit.bytes(value) };
        let source = measurement
            .get("sources")
            .and_then(|sources| sources.get(key))
            .map_or("unknown".into(), |source| source.plain());
        table.row(&[
            label,
            &source,
            &print(measured),
            &print(estimated),
            &percent((1e4 * (estimated / measured - 1.0)).round() / 100.0),
        ]);
    }
    (!table.rows.is_empty()).then_some(Block::Table(table))
}

/// For a terminal.
#[cfg(not(target_arch = "wasm32"))]
pub fn brief(name: &str, audit: &Audit) -> Vec<Block> {
    let heading = Block::Heading(format!("{name}: {} ({})", audit.status().name(), summary(audit)));
    let mut blocks = opening(heading, audit);
    blocks.extend(claimed_against_derived(audit));
    blocks.extend(section("Notes", audit.notes()));
    blocks.push(Block::Paragraph(format!("Scope: {SCOPE}")));
    blocks
}

/// For a pull request or a printer. `exported` is the record's text, if it could be read.
pub fn full(audit: &Audit, exported: Option<&crate::json::Document>) -> Vec<Block> {
    let heading = Block::Heading(format!("Recompute Tax audit: {} ({})", audit.status().name(), summary(audit)));
    let mut blocks = opening(heading, audit);
    blocks.extend(claimed_against_derived(audit));
    blocks.extend(exported.and_then(|document| measured_against_estimated(audit, &document.value, Unit::Gb)));
    let assumptions = audit
        .scenario()
        .map(|scenario| [estimate::assumptions(scenario, Unit::Gb), super::evidence(scenario)].concat());
    blocks.extend(section("Assumptions", assumptions.unwrap_or_default()));
    blocks.extend(section("Notes", audit.notes()));
    blocks.push(Block::Paragraph(format!("Scope: {SCOPE}")));
    let digest = exported.map_or("unknown".into(), |document| crate::share::sha256(document.text.as_bytes()));
    blocks.push(Block::Paragraph(format!("Recompute Tax {VERSION}. SHA-256 of the exported record: {digest}")));
    blocks
}
