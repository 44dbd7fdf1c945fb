//! The planner's answer, the alternatives side by side, and what to type.

use super::{Block, Row, Table, time_or_unknown};
use crate::cost::{self, Fit};
use crate::plan::settings::Framework;
use crate::plan::{self, Alternative, Candidate};
use crate::quantity::Unit;
use crate::quantity::print::{count, figure, percent};
use crate::scenario::{Loss, Mode, Scenario};
use crate::words::listed;

/// `limit` is the record's, in percent of the forward pass.
pub fn answer(scenario: &Scenario, best: Option<&Candidate>, limit: Option<f64>, unit: Unit) -> String {
    let Some(best) = best else {
        let lean = plan::leanest(scenario);
        let estimate = cost::estimate(&lean);
        let peak = estimate.memory().peak;
        return format!(
            "Nothing fits. Even {} peaks at {}, where {} are usable. The largest term is the {}, {}.",
            lean.describe_plan(),
            unit.bytes(peak.total()),
            unit.bytes(estimate.budget),
            peak.largest().names().1,
            unit.bytes(peak[peak.largest()])
        );
    };
    let estimate = best.estimate();
    let tight = if estimate.fit() == Fit::Tight { " (tight)" } else { "" };
    let (plan, peak, capacity) =
        (best.scenario.describe_plan(), unit.bytes(estimate.peak()), unit.bytes(estimate.capacity));
    if scenario.mode == Mode::Prefill {
        let budget =
            scenario.prefill.latency_budget_ms.zip(estimate.seconds()).map_or(String::new(), |(budget, seconds)| {
                let side = if 1000.0 * seconds <= budget { "within" } else { "over" };
                format!(", {side} the budget of {}", time_or_unknown(Some(budget / 1000.0)))
            });
        let time = estimate.seconds().map_or("its time is unknown".into(), |seconds| {
            format!("the first token comes after roughly {}", time_or_unknown(Some(seconds)))
        });
        return format!("Fastest that fits: {plan}. It peaks at {peak} of {capacity}{tight}, and {time}{budget}.");
    }
    let over = limit
        .filter(|&limit| estimate.tax() > limit)
        .map_or(String::new(), |limit| format!(" That is over the limit of {limit} %."));
    let on_host = estimate.offloaded * estimate.stages[0].in_flight / scenario.layout.pipeline;
    let host =
        if on_host > 0.0 { format!(" Each GPU needs {} of host memory.", unit.bytes(on_host)) } else { String::new() };
    let workspace = plan::workspace_warning(best, unit).map_or(String::new(), |warning| format!(" {warning}"));
    format!(
        "Cheapest that fits: {plan}. It peaks at {peak} of {capacity}{tight}, for a FLOP tax of {} of the forward pass, \
         or {} more FLOPs a step.{over}{host}{workspace}",
        percent(estimate.tax()),
        percent(estimate.extra_step_flops())
    )
}

pub fn side_by_side(scenario: &Scenario, limit: Option<f64>, unit: Unit) -> Block {
    let size = |bytes: f64| figure((100.0 * bytes / unit.size()).round() / 100.0);
    let sized = |name: &str| format!("{name}, {}", unit.name());
    let counting = scenario.counting.name();
    let (title, alternatives, columns) = match scenario.mode {
        Mode::Training => (
            format!("Each policy on every layer, with the {} loss included", scenario.training.loss.name()),
            plan::policies(scenario),
            "Policy|Fit|Held|Saved|Peak|Headroom|Tax|Extra step FLOPs|Rewritten|Step, roughly|Longest context",
        ),
        Mode::Prefill => (
            "Each lever, with the other settings as they are".into(),
            plan::levers(scenario),
            "Lever|Fit|Cache|Saved|Peak|Headroom|Tax|On resuming|Freed|First token, roughly|Longest prompt",
        ),
    };
    let title = format!("{title} (estimates; {counting} counting)");
    let columns = (0..)
        .zip(columns.split('|'))
        .map(|(index, name)| if matches!(index, 2..=5 | 8) { sized(name) } else { name.into() });
    let row = |Alternative { label, candidate, longest_context }: Alternative| {
        let estimate = candidate.estimate();
        let over = if limit.is_some_and(|limit| estimate.tax() > limit) { "over limit: " } else { "" };
        let (extra, moved) = match scenario.mode {
            Mode::Training => (percent(estimate.extra_step_flops()), estimate.rebuilt + estimate.offloaded),
            Mode::Prefill => (time_or_unknown(estimate.serving.resume_seconds), estimate.serving.freed),
        };
        let cells = vec![
            label,
            estimate.fit().name().into(),
            size(estimate.memory().held),
            size(candidate.comparison.saving()),
            size(estimate.peak()),
            size(estimate.headroom()),
            format!("{over}{}", percent(estimate.tax())),
            extra,
            size(moved),
            time_or_unknown(estimate.seconds()),
            longest_context.map_or("none".into(), count),
        ];
        Row { cells, changes: Some(candidate.scenario.changes_from(scenario)) }
    };
    Block::Table(Table {
        title,
        columns: columns.collect(),
        figures_from: 1,
        rows: alternatives.into_iter().map(row).collect(),
    })
}

/// The simplest plan for `framework`, and a sentence on what its simplicity costs. None if that is the best plan.
pub fn simpler(
    scenario: &Scenario,
    best: &Candidate,
    framework: Framework,
    unit: Unit,
) -> Option<(String, Option<Candidate>)> {
    if scenario.mode == Mode::Prefill {
        return None;
    }
    let name = framework.version();
    let Some(simplest) = plan::simplest(scenario, framework) else {
        return Some((format!("No plan that {name} can do with a setting alone fits."), None));
    };
    let (simple, cheapest) = (simplest.estimate(), best.estimate());
    let sentence = format!(
        "With a setting alone in {name}, and no code: {}{}. It peaks at {}, for a tax of {}: {} points more.",
        simplest.scenario.describe_plan(),
        if simplest.scenario.training.loss == Loss::Plain { ", and the plain loss" } else { "" },
        unit.bytes(simple.peak()),
        percent(simple.tax()),
        figure((simple.tax() - cheapest.tax()).max(0.0))
    );
    (simplest.scenario.training != best.scenario.training).then_some((sentence, Some(simplest)))
}

pub fn what_to_type(scenario: &Scenario, framework: Framework) -> Vec<Block> {
    let settings = framework.settings(scenario);
    let mut blocks = vec![Block::Paragraph(format!("For {}: {}.", framework.version(), scenario.describe_plan()))];
    if !settings.missing.is_empty() {
        blocks.push(Block::Paragraph(format!(
            "It cannot express {}. What follows leaves that out.",
            listed(&settings.missing, "or")
        )));
    }
    blocks.extend([settings.launch, settings.code].into_iter().filter(|code| !code.is_empty()).map(Block::Code));
    if !settings.notes.is_empty() {
        blocks.push(Block::List(settings.notes));
    }
    blocks
}
