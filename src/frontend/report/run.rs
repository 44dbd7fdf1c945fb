//! A run for a reader: its first five lines, its report, and its working.

use super::bar::Bar;
use super::figures::{self, Figure};
use super::hardware::{GpuQuotes, Terms};
use super::{Block, Table, TableRow, estimate, launch, measured, outlook, section, summary, time};
use crate::api::Resolved;
use crate::common::VERSION;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, short_tokens};
use crate::common::words::capitalised;
use crate::estimator::cost::{self, MemoryPart};
use crate::estimator::plan::{Assessment, doubts};
use crate::estimator::scenario::Mode;

/// The run, its verdict, its tax or its users, its speed, and how far it goes.
pub fn five_lines(run: &Resolved, assessment: &Assessment, unit: Unit) -> [String; 5] {
    let (current, scenario) = (&assessment.candidate, &run.scenario);
    let second = match run.most_users() {
        _ if scenario.mode == Mode::Training => summary::tax(current, unit),
        Some(most) => summary::serves(run, most) + ".",
        None => "How many users it serves is unknown.".into(),
    };
    let longest = match run.longest() {
        _ if scenario.not_counted.is_some() => summary::not_counted(scenario).unwrap_or_default(),
        None => "No length fits with these settings.".into(),
        longest => {
            let limit = summary::model_limit(scenario, longest).map_or(String::new(), |limit| format!(", but {limit}"));
            let doubt = if run.took_more() { ", if it runs as stated" } else { "" };
            format!("Longest context with a safe margin{doubt}: {} tokens{limit}.", summary::longest(longest))
        }
    };
    let verdict = match summary::overruled(run).filter(|_| current.estimate().has_room()) {
        Some(words) => format!("{words} {}.", summary::need(current, unit).concat()),
        None => summary::verdict_and_need(current, unit) + ".",
    };
    [scenario.title(), verdict, second, summary::speed(current), longest]
}

/// What would take a run that fits further.
pub fn further(run: &Resolved) -> String {
    if run.took_more() { summary::NO_ROOM_TO_SPEND.into() } else { outlook::further(&run.further(), &run.scenario) }
}

/// What is in the way of a run that does not fit, or what would take one that does further.
pub fn next_step(run: &Resolved, assessment: &Assessment, unit: Unit) -> Vec<String> {
    let estimate = assessment.estimate();
    let outlook = match estimate.has_room() {
        true => further(run),
        false => outlook::in_the_way(&run.scenario, estimate, unit),
    };
    run.padded().map(|padded| summary::uneven_length(run, &padded, unit)).into_iter().chain([outlook]).collect()
}

/// One page, for someone who decides on the run. `caveats` are those that came with it.
pub fn report(run: &Resolved, caveats: &[String], unit: Unit) -> Vec<Block> {
    let assessment = run.assessment();
    let (current, scenario) = (&assessment.candidate, &run.scenario);
    let [title, verdict, trade, speed, longest] = five_lines(run, &assessment, unit);
    let layout = (scenario.world_size() > 1.0).then(|| format!("Layout: {}.", scenario.describe_layout()));
    let code = current.needs_code().then(|| "The trainer has no setting for this plan, so it takes some code.".into());
    let method =
        (scenario.mode == Mode::Training && scenario.lora_rank.is_none()).then(|| "Train all the weights.".into());
    let plan = [method, Some(scenario.explain_plan() + "."), layout, code, Some(trade), Some(longest)];
    let as_if = (!current.estimate().has_room()).then(|| "These figures are as if the run fitted.".into());
    let times = [as_if, summary::cost(current), Some(speed)];
    let quotes: Vec<GpuQuotes> = run.own_gpus().iter().map(|gpu| GpuQuotes::of(run, &run.on_gpu(gpu))).collect();
    let has_choice = scenario.training_tokens.is_some() || quotes.len() > 1;
    let warnings = assessment.warnings.iter().map(ToString::to_string);
    let assumptions = estimate::assumptions(scenario, unit).into_iter().skip(1);
    let doubts = doubts(current).into_iter().map(|doubt| doubt.to_string());
    let standing =
        if run.measurement().is_some() { "except where they are called measured" } else { "and no measurement" };
    [
        vec![
            Block::Heading(title),
            Block::Heading(verdict),
            Block::Bar(Bar::of(current, run.measurement().as_ref(), unit)),
        ],
        measured::blocks(run, unit),
        section("Warnings", caveats.iter().cloned().chain(run.gathered.caveats()).chain(warnings)),
        section("Time and cost", times.into_iter().flatten()),
        Vec::from_iter(has_choice.then(|| Terms::of(scenario).choices(&quotes))),
        section("Plan", plan.into_iter().flatten()),
        section("Assumptions", assumptions.chain(doubts)),
        vec![Block::Paragraph(format!("These are estimates by Recompute Tax {VERSION}, {standing}."))],
    ]
    .concat()
}

/// The largest micro-batch, or the most users, at each length.
pub fn largest_batches(run: &Resolved) -> Option<Block> {
    let batches = Some(run.largest_batches()).filter(|batches| !batches.is_empty())?;
    let (title, name) = match run.scenario.mode {
        Mode::Training => ("The largest micro-batch at each length, where every sample has that length", "Micro-batch"),
        Mode::Prefill => ("The most users at each length", "Users"),
    };
    let columns = ["Context length".into()].into_iter().chain(batches.iter().map(|&(tokens, _)| short_tokens(tokens)));
    let cells = [name.into()].into_iter().chain(batches.iter().map(|&(_, batch)| count(batch)));
    let rows = vec![TableRow { cells: cells.collect(), ..TableRow::default() }];
    Some(Block::Table(Table { title: title.into(), columns: columns.collect(), figures_from: 1, rows }))
}

fn formulas(title: &str, figures: Vec<Figure>) -> Block {
    let mut table = Table::new(title, &["Figure", "Estimate", "How it is worked out"], 3);
    figures.iter().for_each(|figure| table.row(&[&figure.label, &figure.text, &figure.formula]));
    Block::Table(table)
}

/// Every figure with its formula, and all that is behind them.
pub fn working(run: &Resolved, assessment: &Assessment, unit: Unit) -> Vec<Block> {
    let (current, scenario) = (&assessment.candidate, &run.scenario);
    let inventory = cost::inventory(scenario, current.estimate());
    let tensors = MemoryPart::ALL.iter().filter_map(|&part| estimate::tensors_at_peak(&inventory, part, unit));
    let policies = scenario.named_policies().into_iter().filter(|_| scenario.mode == Mode::Training);
    let policies = policies.map(|policy| format!("{} ({policy}) recomputes {}.", policy.title(), policy.runs_again()));
    let folds = [
        ("the tensors at the peak", tensors.collect()),
        ("where the time goes", time::parts(current).into_iter().chain(time::rates(current)).collect()),
        ("FLOPs by part, and every kept tensor", estimate::working(current, &assessment.kept_tensors(), unit)),
        ("what was read in your files", launch::blocks(run)),
    ];
    let folds = folds.into_iter().filter(|(_, blocks): &(_, Vec<Block>)| !blocks.is_empty());
    [
        vec![formulas(&estimate::model_line(current), figures::figures(run, assessment, unit))],
        estimate::breakdowns(current, unit),
        folds.map(|(title, blocks)| Block::Details(capitalised(title), blocks)).collect(),
        section("Notes", &assessment.notes),
        estimate::grounds(assessment, unit),
        time::trust(current),
        section("The policies", policies),
    ]
    .concat()
}
