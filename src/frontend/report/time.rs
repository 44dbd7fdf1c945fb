//! Where a run's time goes, the rates behind it, and how far to trust it.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::{Block, Table, TableRow, section};
use crate::common::quantity::print::{duration, figure, percent};
use crate::common::words::capitalised;
use crate::estimator::cost::{self, Time, TimePart};
use crate::estimator::plan::{Candidate, doubts};
use crate::estimator::scenario::{Key, Mode, Scenario};

/// The largest part first.
pub fn parts(candidate: &Candidate) -> Option<Block> {
    let time = candidate.estimate().time?;
    let whole = if candidate.scenario.mode == Mode::Training { "a step" } else { "the first token" };
    let mut table = Table::new(
        &format!("Where the time goes: roughly {} for {whole}", duration(time.seconds())),
        &["Part", "Time", "Share"],
        1,
    );
    for part in TimePart::ALL
        .iter()
        .copied()
        .filter(|&part| time[part] > 0.0)
        .sorted_by_cached_key(|&part| OrderedFloat(-time[part]))
    {
        let share = time[part] / time.seconds();
        let cells = vec![capitalised(part.described()), duration(time[part]), percent(100.0 * share)];
        table.rows.push(TableRow { cells, tone: None, share: Some(share) });
    }
    Some(Block::Table(table))
}

pub fn trust(candidate: &Candidate) -> Vec<Block> {
    section("How far to trust the time", doubts(candidate))
}

/// Those that this run depends on.
pub fn rates(candidate: &Candidate) -> Option<Block> {
    let (scenario, time, rates) = (&candidate.scenario, candidate.estimate().time?, cost::rates(&candidate.scenario)?);
    let is_spread = scenario.world_size() > 1.0;
    let used = [
        (Key::ProductTflops, true),
        (Key::AttentionTflops, time[TimePart::Attention] > 0.0),
        (Key::SustainedShare, scenario.utilisation.is_none()),
        (Key::MemoryGbPerS, true),
        (Key::LaunchUs, true),
        (Key::LinkGbPerS, is_spread),
        (Key::NetworkGbPerS, scenario.world_size() > scenario.gpus_per_node),
        (Key::HopUs, is_spread),
        (Key::HostGbPerS, uses_host_link(scenario, time)),
        (Key::HostUpdateGbPerS, scenario.has_optimizer_on_host()),
    ];
    let mut table =
        Table::new("The rates behind the time, which you can change", &["Rate", "Key", "Source", "Value"], 3);
    for (key, _) in used.into_iter().filter(|(_, is_used)| *is_used) {
        let rate = rates.of_key(key)?;
        table.row(&[key.description().label, key.name(), &capitalised(&rate.source.to_string()), &figure(rate.value)]);
    }
    Some(Block::Table(table))
}

fn uses_host_link(scenario: &Scenario, time: Time) -> bool {
    time[TimePart::Offloading] > 0.0 || scenario.parameter_offload
}
