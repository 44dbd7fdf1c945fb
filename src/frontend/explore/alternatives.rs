//! Tables of runs to choose from: the policies or prefill's levers, the layouts, and the types of GPU.

use serde::{Deserialize, Serialize};

use super::{Question, is_over};
use crate::common::quantity::print::{count, percent, tokens_rounded_down};
use crate::common::words::capitalised;
use crate::estimator::gpu;
use crate::estimator::plan::layouts::{Ranked, SHOWN, Space, layout_keys, ranked};
use crate::estimator::plan::{self, Alternative, Assessment, Candidate, OnGpu};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Mode, Policy, Scenario};
use crate::frontend::patch::Patch;
use crate::frontend::report::{Tone, gpu_types, layouts, percent_or_unknown, time_or_unknown, tokens_per_second};

/// A bar ends at this many times the usable memory, so that a peak far above it does not shrink the others to nothing.
const LONGEST_BAR: f64 = 3.0;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Alternatives {
    /// The headings of the name, the bar and each cell.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Where the bars are of memory: the end of what is usable, as a share of their track.
    pub usable: Option<f64>,
    pub advice: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Row {
    pub title: String,
    /// A policy's name in files and flags.
    pub name: Option<String>,
    /// A line under the title.
    pub remark: Option<String>,
    /// It cannot run: the trainer has no setting for it, or it is known to fail.
    pub refused: bool,
    pub fits: bool,
    /// The bar's length. It is in any unit until the rows are scaled.
    pub share: f64,
    pub cells: Vec<Cell>,
    pub patch: Patch,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Cell {
    pub text: String,
    /// Caution marks a tax over the user's limit.
    pub tone: Tone,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, tone: Tone::Neutral }
    }
}

impl Alternatives {
    pub(super) fn of_recomputation(assessment: &Assessment, question: &Question) -> Self {
        let (scenario, unit) = (assessment.scenario(), question.unit);
        // Eviction frees memory for other requests, and lowers no peak.
        let saved = if scenario.mode == Mode::Prefill { "Saved or freed" } else { "Saved" };
        let [peak, saved] = ["Peak", saved].map(|name| format!("{name}, {}", unit.name()));
        let (rows, columns): (Vec<Row>, &[&str]) = match scenario.mode {
            Mode::Training => {
                let row = |one: Alternative<Policy>| Row {
                    name: Some(one.label.to_string()),
                    ..recomputed(one.label.title(), &one, scenario, question)
                };
                (
                    plan::policies(scenario).into_iter().map(row).collect(),
                    &[
                        "Recompute",
                        "Against usable memory",
                        &peak,
                        &saved,
                        "FLOP tax",
                        "Time tax",
                        "Step",
                        "Longest context",
                    ],
                )
            }
            Mode::Prefill => {
                let row = |one: Alternative<String>| recomputed(capitalised(&one.label), &one, scenario, question);
                (
                    plan::levers(scenario).into_iter().map(row).collect(),
                    &["Change", "Against usable memory", &peak, &saved, "FLOP tax", "First token", "Longest prompt"],
                )
            }
        };
        let usable = scenario.usable_bytes().max(1.0);
        let track = rows.iter().map(|row| row.share).fold(1.1 * usable, f64::max).min(LONGEST_BAR * usable);
        let advice = assessment.advice.iter().map(|advice| advice.described(unit)).collect();
        Self { usable: Some(usable / track), ..Self::new(columns, rows, track, advice) }
    }

    pub(super) fn of_layouts(reading: &Reading, question: &Question) -> Self {
        let (scenario, peak) = (&reading.scenario, format!("Peak, {}", question.unit.name()));
        let found = ranked(&Space::freed(reading, &[]), scenario.world_size(), SHOWN);
        let time = if scenario.mode == Mode::Training { "Tokens/s" } else { "First token" };
        let none = || format!("No layout on {} GPUs has a plan that will do.", count(scenario.world_size()));
        let verdict = layouts::why_the_winner_wins(&found).unwrap_or_else(none);
        let advice = [verdict].into_iter().chain(layouts::hint(scenario).map(String::from)).collect();
        let rows = found.iter().map(|layout| laid_out(layout, scenario, question)).collect();
        Self::by_speed(&["Layout, with its best plan", "Speed", &peak, "FLOP tax", time, "MFU"], rows, advice)
    }

    pub(super) fn of_gpu_types(scenario: &Scenario, question: &Question) -> Self {
        let row = |on: &OnGpu| Row {
            title: gpu::title(&on.candidate.scenario.gpu.name).into(),
            remark: gpu_types::remark(on),
            refused: !on.runs(),
            share: layouts::pace(&on.candidate).filter(|_| on.runs()).unwrap_or(0.0),
            cells: gpu_types::figures(on, scenario, question.unit).into_iter().map(Cell::from).collect(),
            ..Row::of(&on.candidate, scenario)
        };
        let figures = gpu_types::columns(scenario, question.unit);
        let columns: Vec<&str> =
            ["GPU, in this layout", "Speed"].into_iter().chain(figures.iter().map(String::as_str)).collect();
        let rows = plan::on_each_gpu(scenario).iter().map(row).collect();
        Self::by_speed(&columns, rows, vec![gpu_types::on_prices(scenario).into()])
    }

    fn by_speed(columns: &[&str], rows: Vec<Row>, advice: Vec<String>) -> Self {
        let fastest = rows.iter().map(|row| row.share).fold(f64::MIN_POSITIVE, f64::max);
        Self::new(columns, rows, fastest, advice)
    }

    fn new(columns: &[&str], mut rows: Vec<Row>, track: f64, advice: Vec<String>) -> Self {
        rows.iter_mut().for_each(|row| row.share = (row.share / track).min(1.0));
        Self { columns: columns.iter().map(|&name| name.into()).collect(), rows, usable: None, advice }
    }
}

impl Row {
    fn of(candidate: &Candidate, current: &Scenario) -> Self {
        Self {
            fits: candidate.estimate().fits(),
            patch: Patch::between(current, &candidate.scenario),
            ..Self::default()
        }
    }
}

fn peak(candidate: &Candidate, question: &Question) -> Cell {
    let tone = if candidate.estimate().fits() { Tone::Good } else { Tone::Bad };
    Cell { text: question.unit.number(candidate.estimate().peak_bytes()), tone }
}

fn tax(candidate: &Candidate, question: &Question) -> Cell {
    let tone = if is_over(question.limit, candidate.estimate()) { Tone::Caution } else { Tone::Neutral };
    Cell { text: percent(candidate.estimate().tax_percent()), tone }
}

fn recomputed<Label>(title: String, alternative: &Alternative<Label>, current: &Scenario, question: &Question) -> Row {
    let (candidate, tradeoff) = (&alternative.candidate, &alternative.candidate.tradeoff);
    let saved = question.unit.number(tradeoff.saved_bytes());
    let mut cells = vec![peak(candidate, question), saved.into(), tax(candidate, question)];
    cells.extend((current.mode == Mode::Training).then(|| percent_or_unknown(tradeoff.time_tax_percent()).into()));
    cells.push(time_or_unknown(candidate.estimate().seconds()).into());
    cells.push(alternative.longest_context_tokens.map_or("none".into(), tokens_rounded_down).into());
    let share = candidate.estimate().peak_bytes();
    Row { title, refused: alternative.refused, share, cells, ..Row::of(candidate, current) }
}

fn laid_out(Ranked { plan, setback, .. }: &Ranked, current: &Scenario, question: &Question) -> Row {
    let time = match current.mode {
        Mode::Training => tokens_per_second(plan),
        Mode::Prefill => time_or_unknown(plan.estimate().seconds()),
    };
    let mfu = percent_or_unknown(plan.throughput().map(|speed| speed.mfu_percent));
    let loss = setback
        .map_or(String::new(), |setback| format!(". Against the first, it loses most to {}", setback.described()));
    // A layout that the user picks is theirs, and no longer follows the inputs.
    let is_current = layout_keys(true).into_iter().all(|key| plan.scenario.value(key) == current.value(key));
    let target = plan.scenario.changed(|s| s.gpus = current.gpus.filter(|_| is_current));
    Row {
        title: capitalised(&layouts::name(&plan.scenario)),
        remark: Some(plan.scenario.explain_plan() + &loss),
        fits: true,
        share: layouts::pace(plan).unwrap_or(0.0),
        cells: vec![peak(plan, question), tax(plan, question), time.into(), mfu.into()],
        patch: Patch::between(current, &target),
        ..Row::default()
    }
}
