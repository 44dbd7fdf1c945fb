//! The tabs under the headline, and what a worker works out for the one in view.

use serde::{Deserialize, Serialize};

use super::alternatives::Alternatives;
use super::query::RunQuery;
use crate::api::Resolved;
use crate::common::choice::{Choice, choices};
use crate::estimator::cost;
use crate::estimator::scenario::Mode;
use crate::frontend::chart::{self, Chart, Size, Subject};
use crate::frontend::report::{self, Block};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
pub enum View {
    #[default]
    Changes,
    TradeOffs(Plot),
    Hardware,
    Working,
}

choices! {
    /// Links hold its name.
    #[derive(Default)]
    pub enum Plot {
        #[default]
        TradeOff = "trade-off",
        MemoryByLength = "memory-by-length",
        CostByLength = "cost-by-length",
        Step = "step",
    }
}

impl View {
    /// As links hold it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Changes => "changes",
            Self::TradeOffs(plot) => plot.name(),
            Self::Hardware => "gpus",
            Self::Working => "formulas",
        }
    }

    /// Older links name ten views, and each opens on the tab that has its content.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "changes" | "settings" | "files" => Self::Changes,
            "policies" => Self::TradeOffs(Plot::default()),
            "gpus" | "layouts" => Self::Hardware,
            "formulas" | "time" => Self::Working,
            _ => Self::TradeOffs(Plot::spelt(name)?),
        })
    }

    /// The view that its tab opens on.
    pub fn tab(self) -> Self {
        if let Self::TradeOffs(_) = self { Self::TradeOffs(Plot::default()) } else { self }
    }

    pub const TABS: [(Self, &'static str); 4] = [
        (Self::Changes, "What to change"),
        (Self::TradeOffs(Plot::TradeOff), "Trade-offs"),
        (Self::Hardware, "Hardware and cost"),
        (Self::Working, "How it is worked out"),
    ];
}

impl Plot {
    /// None if the mode has no such chart.
    pub fn title(self, mode: Mode) -> Option<&'static str> {
        Some(match (self, mode) {
            (Self::TradeOff, Mode::Training) => "Memory against tax",
            (Self::MemoryByLength, Mode::Training) => "Memory by length",
            (Self::CostByLength, Mode::Training) => "Tax by length",
            (Self::Step, Mode::Training) => "Through a step",
            (Self::TradeOff, Mode::Prefill) => "Headroom against time",
            (Self::MemoryByLength, Mode::Prefill) => "Headroom by length",
            (Self::CostByLength, Mode::Prefill) => "Time by length",
            (Self::Step, Mode::Prefill) => return None,
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PanelRequest {
    pub query: RunQuery,
    pub view: View,
    pub chart_size: Size,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Panel {
    pub alternatives: Alternatives,
    pub chart: Option<Chart>,
    /// What to know of the chart, or why there is none.
    pub on_chart: Option<String>,
    pub blocks: Vec<Block>,
}

pub fn answer(request: &PanelRequest) -> Option<Panel> {
    let (run, query) = (request.query.resolved()?, &request.query);
    Some(match request.view {
        View::Changes => Panel::default(),
        View::TradeOffs(plot) => {
            let chart = chart(&run, plot, request);
            let keeps_layout = run.chooses_layout() && plot != Plot::Step;
            let on_chart = match chart {
                None => Some("This chart needs times, and the GPU's rate or bandwidth is unknown.".into()),
                Some(_) => keeps_layout.then(|| {
                    let layout = run.scenario.describe_layout();
                    format!("All points are in this layout: {layout}. A point that you use gets its own.")
                }),
            };
            let blocks = Vec::from_iter(report::run::largest_batches(&run));
            Panel { alternatives: Alternatives::of_recomputation(&run, query), chart, on_chart, blocks }
        }
        View::Hardware if run.scenario.world_size() == 1.0 => Panel::default(),
        View::Hardware => Panel { alternatives: Alternatives::of_layouts(&run, query), ..Panel::default() },
        View::Working => {
            Panel { blocks: report::run::working(&run, &run.assessment(), query.unit), ..Panel::default() }
        }
    })
}

fn chart(run: &Resolved, plot: Plot, PanelRequest { query, chart_size, .. }: &PanelRequest) -> Option<Chart> {
    let (scenario, estimate) = (&run.scenario, cost::estimate(&run.scenario));
    let subject = Subject {
        scenario,
        unit: query.unit,
        limit: query.limit,
        size: *chart_size,
        chooses_layout: run.chooses_layout(),
    };
    Some(match (plot, scenario.mode) {
        (Plot::TradeOff, Mode::Training) => chart::training::peak_against_tax(subject, &estimate),
        (Plot::MemoryByLength, Mode::Training) => chart::training::peak_against_length(subject),
        (Plot::CostByLength, Mode::Training) => chart::training::tax_against_length(subject),
        (Plot::Step, Mode::Training) => chart::through_a_step(subject, &estimate),
        (Plot::MemoryByLength, Mode::Prefill) => chart::prefill::headroom_against_length(subject),
        (_, Mode::Prefill) if estimate.time.is_none() => return None,
        (Plot::TradeOff | Plot::Step, Mode::Prefill) => chart::prefill::headroom_against_time(subject),
        (Plot::CostByLength, Mode::Prefill) => chart::prefill::time_against_length(subject),
    })
}
