//! One sentence on where a run stands: what is in the way, or what would go further.

use super::estimate::shape;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, short_tokens};
use crate::common::words::listed;
use crate::estimator::cost::{self, Estimate};
use crate::estimator::plan::changes::{Change, Suggestion, steps_between};
use crate::estimator::scenario::{Mode, Scenario};

pub fn in_the_way(scenario: &Scenario, estimate: &Estimate, unit: Unit) -> String {
    let (peak, inventory) = (estimate.memory().peak, cost::inventory(scenario, estimate));
    let has_phases = scenario.generates() || scenario.has_reference() || scenario.vision().is_some();
    let when =
        if has_phases { format!("The peak comes {}. ", estimate.memory().moment.described()) } else { String::new() };
    let part =
        format!("{when}The largest part is the {}, {}.", peak.largest().described(), unit.bytes(peak[peak.largest()]));
    let Some(tensor) = inventory.largest_tensor() else { return part };
    let dtype = tensor.dtype.map_or(String::new(), |dtype| format!(", {dtype}"));
    format!(
        "{part} The largest tensor is {}: {} ({}{dtype}).",
        tensor.described(),
        unit.bytes(tensor.bytes),
        shape(tensor)
    )
}

pub fn further(ways: &[Suggestion], scenario: &Scenario) -> String {
    let way = |Suggestion { changes, plan, .. }: &Suggestion| {
        let is_past = scenario.model.architecture.max_length.is_some_and(|limit| plan.sequence_length > limit);
        let past = if is_past { " (past the model's own limit)" } else { "" };
        let length = format!("{} tokens{past}", short_tokens(plan.round_length(plan.sequence_length)));
        match &changes[..] {
            [Change::MicroBatch { .. }] if plan.mode == Mode::Prefill => {
                format!("take {} users, who all get their first token in time", count(plan.users()))
            }
            [Change::MicroBatch { size, .. }] => format!("raise the micro-batch to {}", count(*size)),
            [first, Change::Length(_)] => format!("{} to reach {length}", first.described(plan)),
            _ => format!("{} to reach {length}", listed(&steps_between(scenario, plan), "and")),
        }
    };
    // The longest context of an automatic layout may be in another one.
    let within = if scenario.gpus > Some(1.0) { " in this layout" } else { "" };
    match ways {
        [] if scenario.not_counted.is_some() => "How much further it can go is unknown too.".into(),
        [] if cost::estimate(scenario).is_late() => "It fits, but its first token misses the latency budget.".into(),
        [] if scenario.latency_budget_ms.is_some() => "One more user would not fit, or not be in time.".into(),
        [] => "To go much further takes more GPU memory.".into(),
        _ => format!("To go further{within}, {}.", ways.iter().map(way).collect::<Vec<_>>().join(", or ")),
    }
}
