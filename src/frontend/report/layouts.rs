//! The best layouts, and why the first wins.

use super::{Block, Table, percent_or_unknown, time_or_unknown, tokens_per_second};
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, percent};
use crate::estimator::plan::layouts::Ranked;
use crate::estimator::scenario::{Minimise, Mode, Scenario};

/// With the batch, where the search chose that too.
pub fn name(scenario: &Scenario) -> String {
    let batch = format!(
        "; micro-batch {}, accumulation {}",
        count(scenario.micro_batch),
        count(scenario.gradient_accumulation)
    );
    scenario.describe_layout() + if scenario.global_batch_tokens.is_some() { &batch } else { "" }
}

/// A remark on a run whose layout is another than that of `current`.
pub fn if_other(scenario: &Scenario, current: &Scenario) -> Option<String> {
    (scenario.parallel_sizes() != current.parallel_sizes()).then(|| format!("Layout: {}", scenario.describe_layout()))
}

/// None if no layout fits.
pub fn why_the_winner_wins(layouts: &[Ranked]) -> Option<String> {
    let (winner, others) = layouts.split_first()?;
    let (plan, name) = (&winner.plan, winner.plan.scenario.describe_layout());
    if plan.estimate().is_late() {
        return Some("These fit, but even the fastest misses the latency budget.".into());
    }
    let Some(second) = others.first() else {
        return Some(format!("Only one layout is both possible and fits: {name}."));
    };
    let lead = plan.pace().zip(second.plan.pace()).map(|(best, next)| 100.0 * (best / next - 1.0));
    let is_by_tax = plan.scenario.minimise == Minimise::Flops || lead.is_none();
    if is_by_tax && plan.estimate().tax_percent() < second.plan.estimate().tax_percent() - 1e-6 {
        let [least, next] = [plan, &second.plan].map(|plan| percent(plan.estimate().tax_percent()));
        return Some(format!("The first layout has the least FLOP tax: {least}, against {next} for the second."));
    }
    Some(match lead.zip(second.setback) {
        Some((lead, setback)) => format!(
            "The first layout is {} faster than the second, mostly because of {}.{}",
            percent(lead),
            setback.described(),
            if lead < CLOSE_PERCENT { " That is within the estimate's error, so try both." } else { "" }
        ),
        None => "Nothing that is estimated here tells the first layout from the second.".into(),
    })
}

/// Measured steps that differ by more than this have been ranked rightly.
pub const CLOSE_PERCENT: f64 = 5.0;

/// What the search would need to do more.
pub fn hint(scenario: &Scenario) -> Option<&'static str> {
    (scenario.mode == Mode::Training && scenario.global_batch_tokens.is_none()).then_some(
        "Each layout keeps this micro-batch and accumulation, so their steps differ in size. Give a global \
         batch to compare them on steps of one size.",
    )
}

pub fn blocks(layouts: &[Ranked], unit: Unit) -> Vec<Block> {
    let Some(winner) = layouts.first().map(|winner| &winner.plan.scenario) else { return Vec::new() };
    let title = format!("The best layouts on {} GPUs, each with its best plan (estimates)", count(winner.world_size()));
    let (peak, time) =
        (format!("Peak, {}", unit.name()), if winner.mode == Mode::Training { "Step" } else { "First token" });
    let mut table =
        Table::new(&title, &["Layout", "Plan", "Loses most to", &peak, "FLOP tax", time, "Tokens/s", "MFU"], 3);
    for Ranked { plan, setback, .. } in layouts {
        table.row(&[
            &name(&plan.scenario),
            &plan.scenario.describe_plan(),
            setback.map_or("", |setback| setback.described()),
            &unit.number(plan.estimate().peak_bytes()),
            &percent(plan.estimate().tax_percent()),
            &time_or_unknown(plan.estimate().seconds()),
            &tokens_per_second(plan),
            &percent_or_unknown(plan.throughput().map(|speed| speed.mfu_percent)),
        ]);
    }
    let sentences = why_the_winner_wins(layouts).into_iter().chain(hint(winner).map(String::from));
    vec![Block::Table(table), Block::Paragraph(sentences.collect::<Vec<_>>().join(" "))]
}
