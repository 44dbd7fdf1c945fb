//! The one view under the plans, and what the headline cannot say from its own estimate.

use serde::{Deserialize, Serialize};

use super::alternatives::Alternatives;
use super::headline::{self, Stat};
use super::query::RunQuery;
use crate::api::Resolved;
use crate::common::quantity::Unit;
use crate::estimator::cost::{self, MemoryPart};
use crate::estimator::launch::Rewrite;
use crate::estimator::plan::{Assessment, Candidate};
use crate::estimator::scenario::Mode;
use crate::estimator::settings::Settings;
use crate::frontend::chart::{self, Chart, Size, Subject};
use crate::frontend::report::figures::{Figure, FigureSheet};
use crate::frontend::report::{self, Block, Table, outlook, section};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
pub enum View {
    #[default]
    Alternatives,
    Layouts,
    GpuTypes,
    Time,
    Settings,
    TradeOff,
    MemoryByLength,
    CostByLength,
    Step,
    Working,
    Files,
}

impl View {
    /// As links hold it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Alternatives => "policies",
            Self::Layouts => "layouts",
            Self::GpuTypes => "gpus",
            Self::Time => "time",
            Self::Settings => "settings",
            Self::TradeOff => "trade-off",
            Self::MemoryByLength => "memory-by-length",
            Self::CostByLength => "cost-by-length",
            Self::Step => "step",
            Self::Working => "formulas",
            Self::Files => "files",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all(Mode::Training, true).into_iter().map(|(view, _)| view).find(|view| view.name() == name)
    }

    /// With their titles.
    pub fn all(mode: Mode, has_files: bool) -> Vec<(Self, &'static str)> {
        let mut views = match mode {
            Mode::Training => vec![
                (Self::Alternatives, "Policies"),
                (Self::Settings, "What to type"),
                (Self::Layouts, "Layouts"),
                (Self::GpuTypes, "GPUs"),
                (Self::Time, "Time"),
                (Self::TradeOff, "Trade-off"),
                (Self::MemoryByLength, "Peak by length"),
                (Self::CostByLength, "Tax by length"),
                (Self::Step, "Through a step"),
                (Self::Working, "Formulas"),
            ],
            Mode::Prefill => vec![
                (Self::Alternatives, "Options"),
                (Self::Settings, "What to type"),
                (Self::Layouts, "Layouts"),
                (Self::GpuTypes, "GPUs"),
                (Self::Time, "Time"),
                (Self::TradeOff, "Trade-off"),
                (Self::MemoryByLength, "Headroom by length"),
                (Self::CostByLength, "Time by length"),
                (Self::Working, "Formulas"),
            ],
        };
        if has_files {
            views.insert(1, (Self::Files, "Your files"));
        }
        views
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DetailsRequest {
    pub query: RunQuery,
    pub view: View,
    pub chart_size: Size,
    /// The part of the memory bar that is open.
    pub part: Option<MemoryPart>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub longest: Stat,
    /// If the run does not fit, its largest part and tensor.
    pub in_the_way: Option<String>,
    pub tensors: Option<Block>,
    pub panel: Panel,
    /// The automatic layout, which a chart keeps for all its points.
    pub chart_layout: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Panel {
    Alternatives(Alternatives),
    Chart(Chart),
    Blocks(Vec<Block>),
    /// The files as they would start the run on screen, if they can; and what was read in them.
    Files(Option<Rewrite>, Vec<Block>),
}

pub fn answer(request: &DetailsRequest) -> Option<Details> {
    let run = request.query.resolved()?;
    let (assessment, unit) = (run.assessment(), request.query.unit);
    let estimate = assessment.estimate();
    let inventory = cost::inventory(assessment.scenario(), estimate);
    Some(Details {
        longest: headline::longest(&assessment.candidate, run.chooses_layout(), unit),
        in_the_way: (!estimate.has_room()).then(|| outlook::in_the_way(estimate, &inventory, unit)),
        tensors: request.part.and_then(|part| report::estimate::tensors_at_peak(&inventory, part, unit)),
        panel: panel(&run, &assessment, request),
        chart_layout: (run.chooses_layout() && request.view != View::Step).then(|| run.scenario.describe_layout()),
    })
}

fn panel(
    run: &Resolved,
    assessment: &Assessment,
    DetailsRequest { query, view, chart_size, .. }: &DetailsRequest,
) -> Panel {
    let (scenario, estimate, unit) = (assessment.scenario(), assessment.estimate(), query.unit);
    let subject =
        Subject { scenario, unit, limit: query.limit, size: *chart_size, chooses_layout: run.chooses_layout() };
    match (view, scenario.mode) {
        (View::Alternatives, _) | (View::Step, Mode::Prefill) => {
            Panel::Alternatives(Alternatives::of_recomputation(run, query))
        }
        (View::Layouts, _) => Panel::Alternatives(Alternatives::of_layouts(run, query)),
        (View::GpuTypes, _) => Panel::Alternatives(Alternatives::of_gpu_types(run, query)),
        (View::Files, _) => Panel::Files(run.rewrite(scenario), report::launch::blocks(run)),
        (View::Time, _) => Panel::Blocks(time(&assessment.candidate, unit)),
        (View::Settings, _) => {
            Panel::Blocks(report::settings::what_to_type(&Settings::of(scenario, None), scenario.trainer, unit))
        }
        (View::Working, _) => Panel::Blocks(working(assessment, unit)),
        (View::TradeOff, Mode::Training) => Panel::Chart(chart::training::peak_against_tax(subject, estimate)),
        (View::MemoryByLength, Mode::Training) => Panel::Chart(chart::training::peak_against_length(subject)),
        (View::CostByLength, Mode::Training) => Panel::Chart(chart::training::tax_against_length(subject)),
        (View::Step, Mode::Training) => Panel::Chart(chart::through_a_step(subject, estimate)),
        (View::TradeOff | View::CostByLength, Mode::Prefill) if estimate.time.is_none() => {
            Panel::Blocks(vec![Block::Paragraph(
                "This chart needs times, and the GPU's rate or bandwidth is unknown for this precision.".into(),
            )])
        }
        (View::TradeOff, Mode::Prefill) => Panel::Chart(chart::prefill::headroom_against_time(subject)),
        (View::MemoryByLength, Mode::Prefill) => Panel::Chart(chart::prefill::headroom_against_length(subject)),
        (View::CostByLength, Mode::Prefill) => Panel::Chart(chart::prefill::time_against_length(subject)),
    }
}

fn time(current: &Candidate, unit: Unit) -> Vec<Block> {
    let Some(parts) = report::time::parts(current) else { return vec![Block::Paragraph(report::time::UNKNOWN.into())] };
    let figures = FigureSheet::of(current, unit);
    let tax = (current.scenario.mode == Mode::Training).then(|| figures.time_tax());
    let economy = tax.into_iter().chain(figures.economy()).collect();
    let mut blocks = vec![parts, formulas("Speed and cost", economy)];
    if current.scenario.price_per_gpu_hour.is_none() {
        blocks.push(Block::Paragraph(
            "For the cost in money, give the price of a GPU-hour under \"Price, speeds\".".into(),
        ));
    }
    blocks.extend(report::time::trust(current));
    blocks.extend(report::time::rates(current));
    blocks
}

fn formulas(title: &str, figures: Vec<Figure>) -> Block {
    let mut table = Table::new(title, &["Figure", "Estimate", "How it is worked out"], 3);
    figures.iter().for_each(|figure| table.row(&[&figure.label, &figure.text, &figure.formula]));
    Block::Table(table)
}

fn working(assessment: &Assessment, unit: Unit) -> Vec<Block> {
    let (current, scenario) = (&assessment.candidate, assessment.scenario());
    let figures = formulas(&report::estimate::model_line(current), report::figures::figures(assessment, unit));
    let policies = scenario.named_policies().into_iter().filter(|_| scenario.mode == Mode::Training);
    let policies = policies.map(|policy| format!("{policy} recomputes {}.", policy.runs_again()));
    let tables = report::estimate::working(current, &assessment.kept_tensors(), unit);
    [
        vec![figures],
        report::estimate::breakdowns(current, unit),
        section("Notes", &assessment.notes),
        report::estimate::grounds(assessment, unit),
        section("The policies", policies),
        vec![Block::Details("FLOPs by part, and every kept tensor".into(), tables)],
    ]
    .concat()
}
