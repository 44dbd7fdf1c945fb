//! Tables of runs to choose from: the policies or prefill's levers, and the layouts.

use serde::{Deserialize, Serialize};

use super::query::{RunQuery, is_over};
use crate::api::tables::Alternative;
use crate::api::{Patch, Proposal, Resolved};
use crate::common::quantity::print::{count, percent};
use crate::common::words::capitalised;
use crate::estimator::cost::Fit;

use crate::estimator::plan::Candidate;
use crate::estimator::plan::changes::Change;
use crate::estimator::plan::layouts::Ranked;
use crate::estimator::scenario::{Mode, Policy, Scenario};
use crate::frontend::report::{Tone, layouts, percent_or_unknown, summary, time_or_unknown, tokens_per_second};

/// A bar ends at this many times the usable memory, so that a peak far above it does not shrink the others to nothing.
const LONGEST_BAR: f64 = 3.0;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Alternatives {
    /// The headings of the name, the bar and each cell.
    pub columns: Vec<String>,
    pub rows: Vec<AlternativeRow>,
    /// Where the bars are of memory: the end of what is usable, as a share of their track.
    pub usable: Option<f64>,
    pub advice: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct AlternativeRow {
    pub title: String,
    /// A policy's name in files and flags.
    pub name: Option<String>,
    /// A line under the title.
    pub remark: Option<String>,
    /// Whether it cannot run, because the trainer has no setting for it or it is known to fail.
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
    pub(super) fn of_recomputation(run: &Resolved, query: &RunQuery) -> Self {
        let (scenario, unit) = (&run.scenario, query.unit);
        // Eviction frees memory for other requests, and lowers no peak.
        let saved = if scenario.mode == Mode::Prefill { "Saved or freed" } else { "Saved" };
        let [peak, saved] = ["Needs", saved].map(|name| format!("{name}, {}", unit.name()));
        let (rows, columns): (Vec<AlternativeRow>, &[&str]) = match scenario.mode {
            Mode::Training => {
                let row = |one: Alternative<Policy>| AlternativeRow {
                    name: Some(one.label.to_string()),
                    ..recomputed(one.label.title(), &one, scenario, query)
                };
                (
                    run.with_each_policy().into_iter().map(row).collect(),
                    &[
                        "Gradient checkpointing",
                        "Against usable memory",
                        &peak,
                        &saved,
                        "FLOP tax",
                        "Longer step",
                        "Tokens/s",
                        "Longest context",
                    ],
                )
            }
            Mode::Prefill => {
                let row = |one: Alternative<Change>| {
                    recomputed(capitalised(&one.label.described(scenario)), &one, scenario, query)
                };
                (
                    run.with_each_serving_change().into_iter().map(row).collect(),
                    &[
                        "Change",
                        "Against usable memory",
                        &peak,
                        &saved,
                        "FLOP tax",
                        "First token",
                        "Most users",
                        "Longest context",
                    ],
                )
            }
        };
        let usable = scenario.usable_bytes().max(1.0);
        let track = rows.iter().map(|row| row.share).fold(1.1 * usable, f64::max).min(LONGEST_BAR * usable);
        let advice = run.assessment().advice.iter().map(|advice| advice.described(unit)).collect();
        Self { usable: Some(usable / track), ..Self::new(columns, rows, track, advice) }
    }

    pub(super) fn of_layouts(run: &Resolved, query: &RunQuery) -> Self {
        let (scenario, peak) = (&run.scenario, format!("Needs, {}", query.unit.name()));
        let found = run.in_each_layout();
        let time = if scenario.mode == Mode::Training { "Tokens/s" } else { "First token" };
        let none = || format!("No layout on {} GPUs has a plan that will do.", count(scenario.world_size()));
        let verdict = layouts::why_the_winner_wins(&found).unwrap_or_else(none);
        let advice = [verdict].into_iter().chain(layouts::hint(scenario).map(String::from)).collect();
        let rows = found.iter().map(|layout| laid_out(layout, run, query)).collect();
        Self::by_speed(&["Layout, with its best plan", "Speed", &peak, "FLOP tax", time, "MFU"], rows, advice)
    }

    fn by_speed(columns: &[&str], rows: Vec<AlternativeRow>, advice: Vec<String>) -> Self {
        let fastest = rows.iter().map(|row| row.share).fold(f64::MIN_POSITIVE, f64::max);
        Self::new(columns, rows, fastest, advice)
    }

    fn new(columns: &[&str], mut rows: Vec<AlternativeRow>, track: f64, advice: Vec<String>) -> Self {
        rows.iter_mut().for_each(|row| row.share = (row.share / track).min(1.0));
        Self { columns: columns.iter().map(|&name| name.into()).collect(), rows, usable: None, advice }
    }
}

impl AlternativeRow {
    fn of(proposal: &Proposal) -> Self {
        Self { fits: proposal.candidate.estimate().has_room(), patch: Patch::of(&proposal.keys), ..Self::default() }
    }
}

fn peak(candidate: &Candidate, query: &RunQuery) -> Cell {
    let tone = match candidate.estimate().fit() {
        Fit::Fits | Fit::Tight => Tone::Good,
        Fit::Unknown => Tone::Neutral,
        Fit::DoesNotFit => Tone::Bad,
    };
    Cell { text: query.unit.number(candidate.estimate().peak_bytes()), tone }
}

fn tax(candidate: &Candidate, query: &RunQuery) -> Cell {
    let tone = if is_over(query.limit, candidate.estimate()) { Tone::Caution } else { Tone::Neutral };
    Cell { text: percent(candidate.estimate().tax_percent()), tone }
}

/// The time of a step would not do, since a step has more tokens in some layouts.
fn speed(candidate: &Candidate) -> String {
    match candidate.scenario.mode {
        Mode::Training => tokens_per_second(candidate),
        Mode::Prefill => time_or_unknown(candidate.estimate().seconds()),
    }
}

fn recomputed<Label>(
    title: String,
    alternative: &Alternative<Label>,
    current: &Scenario,
    query: &RunQuery,
) -> AlternativeRow {
    let (candidate, tradeoff) = (&alternative.proposal.candidate, &alternative.proposal.candidate.tradeoff);
    let saved = query.unit.number(tradeoff.saved_bytes());
    let mut cells = vec![peak(candidate, query), saved.into(), tax(candidate, query)];
    cells.extend((current.mode == Mode::Training).then(|| percent_or_unknown(tradeoff.time_tax_percent()).into()));
    cells.push(speed(candidate).into());
    cells
        .extend((current.mode == Mode::Prefill).then(|| alternative.most_users.map_or("unknown".into(), count).into()));
    cells.push(summary::longest(alternative.longest).into());
    let share = candidate.estimate().peak_bytes();
    let remark = layouts::if_other(&candidate.scenario, current).filter(|_| !alternative.refused);
    AlternativeRow {
        title,
        remark,
        refused: alternative.refused,
        share,
        cells,
        ..AlternativeRow::of(&alternative.proposal)
    }
}

fn laid_out(Ranked { plan, setback, .. }: &Ranked, run: &Resolved, query: &RunQuery) -> AlternativeRow {
    let time = speed(plan);
    let mfu = percent_or_unknown(plan.throughput().map(|speed| speed.mfu_percent));
    let loss =
        setback.map_or(String::new(), |setback| format!(". Slower than the first, mostly for {}", setback.described()));
    AlternativeRow {
        title: capitalised(&layouts::name(&plan.scenario)),
        remark: Some(plan.scenario.explain_plan() + &loss),
        fits: true,
        share: plan.pace().unwrap_or(0.0),
        cells: vec![peak(plan, query), tax(plan, query), time.into(), mfu.into()],
        patch: Patch::of(&run.propose_with_layout(&plan.scenario).keys),
        ..AlternativeRow::default()
    }
}
