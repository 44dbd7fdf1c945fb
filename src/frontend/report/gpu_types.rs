//! The same run on each type of GPU.

use super::{Block, Table, TableRow, layouts, percent_or_unknown, time_or_unknown, tokens_per_second};
use crate::api::tables::{OnGpu, Standing};
use crate::common::quantity::Unit;
use crate::common::quantity::print::{figure, percent};
use crate::estimator::scenario::{Mode, Scenario};

/// The headings of `figures`.
pub fn columns(scenario: &Scenario, unit: Unit) -> Vec<String> {
    let peak = format!("Peak of usable, {}", unit.name());
    let speed = if scenario.mode == Mode::Training { "Tokens/s" } else { "First token" };
    let price = scenario.price_per_gpu_hour.map(|_| "Equal-cost price");
    [&peak, "FLOP tax", speed, "MFU", "GPU-hours a billion tokens"].into_iter().chain(price).map(String::from).collect()
}

/// A run that cannot start has no speed.
pub fn figures(row: &OnGpu, scenario: &Scenario, unit: Unit) -> Vec<String> {
    let (run, estimate, speed) =
        (&row.proposal.candidate, row.proposal.candidate.estimate(), row.proposal.candidate.throughput());
    let peak = format!("{} of {}", unit.number(estimate.peak_bytes()), unit.number(estimate.usable_bytes()));
    let of_running = [
        percent(estimate.tax_percent()),
        if scenario.mode == Mode::Training { tokens_per_second(run) } else { time_or_unknown(estimate.seconds()) },
        percent_or_unknown(speed.map(|speed| speed.mfu_percent)),
        speed.map_or("unknown".into(), |speed| figure(speed.gpu_hours_per_billion_tokens)),
    ];
    let price = scenario.price_per_gpu_hour.map(|_| row.equal_price.map_or("unknown".into(), figure));
    let of_running = of_running.into_iter().chain(price).map(|text| if row.runs() { text } else { "–".into() });
    [peak].into_iter().chain(of_running).collect()
}

/// What is different there from `scenario`, if anything is.
pub fn remark(row: &OnGpu, scenario: &Scenario) -> Option<String> {
    let moved = &row.proposal.candidate;
    let plan = match &row.standing {
        Standing::AsItIs => None,
        Standing::WithAnotherPlan => Some(format!("Fits with {}", moved.scenario.describe_plan())),
        Standing::TooLarge => return Some("No plan fits".into()),
        Standing::Refused(fault) => return Some(fault.to_string()),
    };
    let late = moved.estimate().is_late().then(|| "Misses the latency budget".into());
    let remarks: Vec<String> =
        [plan, layouts::if_other(&moved.scenario, scenario), late].into_iter().flatten().collect();
    (!remarks.is_empty()).then(|| remarks.join(". "))
}

pub fn on_prices(scenario: &Scenario) -> &'static str {
    match scenario.price_per_gpu_hour {
        Some(_) => {
            "At its equal-cost price for an hour, a GPU makes a token cost what it does on yours. Below that, it is cheaper."
        }
        None => {
            "Give the price of your GPU-hour (price_per_gpu_hour, under \"Price, speeds\" in the page) to see the price at \
             which each other GPU would cost the same."
        }
    }
}

pub fn blocks(rows: &[OnGpu], scenario: &Scenario, unit: Unit) -> Vec<Block> {
    let row = |row: &OnGpu| {
        let words = vec![
            row.proposal.candidate.scenario.gpu.name.clone(),
            remark(row, scenario).unwrap_or("Fits as it is".into()),
        ];
        TableRow { cells: [words, figures(row, scenario, unit)].concat(), ..TableRow::default() }
    };
    let table = Table {
        title: "The run on each GPU, the fastest first (estimates)".into(),
        columns: [vec!["GPU".into(), "Fit".into()], columns(scenario, unit)].concat(),
        figures_from: 2,
        rows: rows.iter().map(row).collect(),
    };
    vec![Block::Table(table), Block::Paragraph(on_prices(scenario).into())]
}
