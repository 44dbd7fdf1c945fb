//! An out-of-memory error in words: its cause, the tensor that failed, and the fixes.

use super::{Block, Table, launch, peak_mark};
use crate::api::Offer;
use crate::api::diagnose::Diagnosed;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, percent};
use crate::estimator::diagnosis::{Diagnosis, Suspect};

pub const CANNOT_BE_FILED: &str = "No change to these files alone gives this run.";

pub fn blocks(diagnosed: &Diagnosed, unit: Unit) -> Vec<Block> {
    let Diagnosed { diagnosis, failed, .. } = diagnosed;
    let mut blocks = vec![Block::Heading(diagnosis.error.title())];
    blocks.extend(findings(diagnosis, unit));
    blocks.extend(diagnosed.obstacles.iter().cloned().map(Block::Paragraph));
    let Some(failed) = failed else { return blocks };
    for (number, offer) in (1..).zip(diagnosed.offers(failed)) {
        blocks.push(Block::Heading(format!("Fix {number}: {}", offer.suggestion.described(unit))));
        blocks.push(Block::Paragraph(cost(&offer, diagnosed.slowdown_percent(&offer), unit)));
        match offer.rewrite {
            None if failed.run.has_trainers_file() => blocks.push(Block::Paragraph(CANNOT_BE_FILED.into())),
            None => {}
            Some(rewrite) if rewrite.is_empty() => {
                blocks.push(Block::Paragraph("Your files need no change for this.".into()))
            }
            Some(rewrite) => blocks.extend(launch::rewrite(&rewrite)),
        }
    }
    blocks.extend(diagnosed.on_assumed_gpu().map(Block::Paragraph));
    [blocks, launch::blocks(failed)].concat()
}

/// The cause, and the tensors of the size that failed.
pub fn findings(diagnosis: &Diagnosis, unit: Unit) -> Vec<Block> {
    diagnosis.findings(unit).into_iter().map(Block::Paragraph).chain(suspects(&diagnosis.suspects)).collect()
}

/// One sentence that names the likeliest tensor.
pub fn what_failed(diagnosis: &Diagnosis) -> String {
    let (Some(requested), Some(Suspect { tensor, lengths, condition, .. })) =
        (&diagnosis.error.requested, diagnosis.suspects.first())
    else {
        return format!("{}.", diagnosis.error.title());
    };
    let (requested, verb) = (&requested.text, if lengths.is_some() { "could be" } else { "match" });
    let name = tensor.described();
    let sides: Vec<String> = tensor.shape.iter().skip_while(|&&side| side == 1.0).map(|&side| count(side)).collect();
    let dtype =
        tensor.dtype.filter(|dtype| !name.contains(dtype)).map_or(String::new(), |dtype| format!(" in {dtype}"));
    let size = if sides.is_empty() { String::new() } else { format!(": {}{dtype}", sides.join(" × ")) };
    let length = lengths.map_or(String::new(), |[.., roundest]| format!(", at a length of {}", count(roundest)));
    let condition = condition.map_or(String::new(), |condition| format!(", if {condition}"));
    format!("The {requested} that failed {verb} {name}{size}{length}{condition}.")
}

pub fn slowdown(percent_more: Option<f64>) -> String {
    percent_more.map_or("Its speed is unknown.".into(), |change| {
        format!(
            "A token takes roughly {} {} GPU time.",
            percent(change.abs()),
            if change < 0.0 { "less" } else { "more" }
        )
    })
}

fn cost(offer: &Offer, slowdown_percent: Option<f64>, unit: Unit) -> String {
    let (run, estimate) = (&offer.proposal.candidate.scenario, offer.proposal.candidate.estimate());
    let (peak, tight, speed) = (unit.bytes(estimate.peak_bytes()), peak_mark(estimate), slowdown(slowdown_percent));
    format!("It then peaks at {peak}{tight}, on {}. {speed}", run.describe_gpus())
}

fn suspects(suspects: &[Suspect]) -> Option<Block> {
    let has_conditions = suspects.iter().any(|suspect| suspect.lengths.is_some() || suspect.condition.is_some());
    let columns = 4 + usize::from(has_conditions);
    let mut table = Table::new(
        "Candidates of that size, the likeliest first",
        &["Tensor", "Shape", "Type", "Made", "If"][..columns],
        columns,
    );
    for Suspect { tensor, moment, lengths, condition } in suspects {
        let shape: Vec<String> = tensor.shape.iter().map(|&side| count(side)).collect();
        let lengths = lengths.map(|[least, most, roundest]| match least == most {
            true => format!("the length is {}", count(least)),
            false => format!("the length is {} ({} to {})", count(roundest), count(least), count(most)),
        });
        let conditions: Vec<String> =
            lengths.into_iter().chain(condition.map(|condition| condition.to_string())).collect();
        table.row(
            &[
                &tensor.name[..],
                &shape.join(" × "),
                tensor.dtype.unwrap_or(""),
                moment.place(),
                &conditions.join(", and "),
            ][..columns],
        );
    }
    (!suspects.is_empty()).then_some(Block::Table(table))
}
