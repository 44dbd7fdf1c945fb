//! The run on each type of GPU, with its time and cost. Prices come in last, so that a new one takes no new search.

use serde::{Deserialize, Serialize};

use super::{Block, Table, TableRow, layouts, peak_mark, section, time_or_unknown};
use crate::api::hardware::OnGpu;
use crate::api::{Patch, Proposal, Resolved};
use crate::common::quantity::print::{count, duration, figure, job_tokens, price, roughly, several};
use crate::estimator::gpu;
use crate::estimator::scenario::{Mode, Prices, Scenario};

/// A report stays on one page.
const MOST_CHOICES: usize = 9;

/// The run on so many GPUs of one type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub gpus: f64,
    /// Such as `8 × H200`.
    pub title: String,
    /// Its plan and its layout.
    pub how: String,
    pub tokens_per_second: Option<f64>,
    /// Whether it misses the deadline or the latency budget.
    pub is_late: bool,
    first_token_seconds: Option<f64>,
    decoded_tokens_per_second: Option<f64>,
    most_users: Option<f64>,
    pub patch: Patch,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GpuQuotes {
    pub gpu: String,
    /// The fewest GPUs first.
    pub quotes: Vec<Quote>,
    /// The one that stands for this type, or why there is none.
    pub pick: Result<Quote, String>,
}

impl Quote {
    fn of(run: &Resolved, Proposal { keys, candidate, .. }: &Proposal) -> Self {
        let (scenario, estimate) = (&candidate.scenario, candidate.estimate());
        let layout = if scenario.world_size() > 1.0 { format!("; {}", layouts::name(scenario)) } else { String::new() };
        let code = if candidate.needs_code() { " (needs code)" } else { "" };
        Self {
            gpus: scenario.world_size(),
            title: scenario.describe_gpus(),
            how: format!("{}{code}{layout}{}", scenario.explain_plan(), peak_mark(estimate)),
            tokens_per_second: candidate.throughput().map(|speed| speed.tokens_per_second),
            is_late: estimate.is_late() || candidate.meets_deadline() == Some(false),
            first_token_seconds: estimate.seconds(),
            decoded_tokens_per_second: candidate.decoded_tokens_per_second(),
            most_users: (scenario.mode == Mode::Prefill).then(|| run.after(keys)?.most_users()).flatten(),
            patch: Patch::of(keys),
        }
    }
}

impl GpuQuotes {
    pub fn of(run: &Resolved, on: &OnGpu) -> Self {
        let obstacle = || match (&on.fault, run.scenario.training_tokens) {
            (Some(fault), _) => fault.to_string(),
            (None, Some(_)) => "No plan fits on any number of them.".into(),
            (None, None) => format!("No plan fits on {}.", several(run.scenario.world_size() as usize, "GPU")),
        };
        Self {
            gpu: on.gpu.name.clone(),
            quotes: on.setups.iter().map(|setup| Quote::of(run, setup)).collect(),
            pick: on.pick().map(|pick| Quote::of(run, pick)).ok_or_else(obstacle),
        }
    }

    /// What one of its GPUs does in a second.
    pub fn pace(&self) -> Option<f64> {
        let pick = self.pick.as_ref().ok()?;
        Some(pick.tokens_per_second? / pick.gpus)
    }
}

/// What the user has said of the job and of prices.
#[derive(Debug, Clone, PartialEq)]
pub struct Terms {
    pub mode: Mode,
    pub tokens: Option<f64>,
    pub deadline_hours: Option<f64>,
    pub own_gpu: String,
    own_price: Option<f64>,
    prices: Option<Prices>,
}

impl Terms {
    pub fn of(scenario: &Scenario) -> Self {
        Self {
            mode: scenario.mode,
            tokens: scenario.training_tokens,
            deadline_hours: scenario.deadline_hours(),
            own_gpu: scenario.gpu.name.clone(),
            own_price: scenario.price_per_gpu_hour,
            prices: scenario.gpu_prices.clone(),
        }
    }

    pub fn price(&self, gpu: &str) -> Option<f64> {
        if gpu == self.own_gpu { self.own_price } else { self.prices.as_ref()?.of(gpu) }
    }

    /// For the whole job, or else for a billion tokens. A server is paid for by the hour.
    pub fn hours(&self, quote: &Quote) -> Option<f64> {
        match self.mode {
            Mode::Training => Some(self.tokens.unwrap_or(1e9) / quote.tokens_per_second? / 3600.0),
            Mode::Prefill => Some(1.0),
        }
    }

    pub fn gpu_hours(&self, quote: &Quote) -> Option<f64> {
        Some(self.hours(quote)? * quote.gpus)
    }

    pub fn cost(&self, gpu: &str, quote: &Quote) -> Option<f64> {
        Some(self.gpu_hours(quote)? * self.price(gpu)?)
    }

    /// The price of an hour at which a type of GPU costs what the run's own does.
    pub fn break_even(&self, row: &GpuQuotes, all: &[GpuQuotes]) -> Option<f64> {
        let own = all.iter().find(|own| own.gpu == self.own_gpu).filter(|_| self.mode == Mode::Training)?;
        Some(self.own_price? * row.pace()? / own.pace()?).filter(|_| row.gpu != self.own_gpu)
    }

    /// Of the picks that are in time, if two or more have a price.
    pub fn cheapest<'a>(&self, all: &'a [GpuQuotes]) -> Option<&'a str> {
        let cost = |row: &'a GpuQuotes| {
            Some((self.cost(&row.gpu, row.pick.as_ref().ok().filter(|pick| !pick.is_late)?)?, &row.gpu[..]))
        };
        let costs: Vec<(f64, &str)> = all.iter().filter_map(cost).collect();
        costs.iter().min_by(|one, other| one.0.total_cmp(&other.0)).filter(|_| costs.len() > 1).map(|(_, gpu)| *gpu)
    }

    pub fn title(&self) -> String {
        match self.mode {
            Mode::Training => format!(
                "Roughly what {} tokens take on each GPU, with its own best layout and plan",
                job_tokens(self.tokens.unwrap_or(1e9))
            ),
            Mode::Prefill => "Roughly what each GPU serves, with its own best layout and plan".into(),
        }
    }

    /// The headings of `figures`.
    pub fn columns(&self) -> [&'static str; 3] {
        match self.mode {
            Mode::Training => ["Tokens/s", "Time", "GPU-hours"],
            Mode::Prefill => ["Most users", "First token", "Tokens/s a user"],
        }
    }

    pub fn figures(&self, quote: &Quote) -> [String; 3] {
        let known = |text: Option<String>| text.unwrap_or("unknown".into());
        let late = if quote.is_late { ", late" } else { "" };
        match self.mode {
            Mode::Training => [
                known(quote.tokens_per_second.map(roughly)),
                known(self.hours(quote).map(|hours| duration(3600.0 * hours) + late)),
                known(self.gpu_hours(quote).map(roughly)),
            ],
            Mode::Prefill => [
                known(quote.most_users.map(count)),
                time_or_unknown(quote.first_token_seconds) + late,
                known(quote.decoded_tokens_per_second.map(roughly)),
            ],
        }
    }

    pub fn cost_column(&self) -> &'static str {
        if self.mode == Mode::Training { "Total cost" } else { "Cost an hour" }
    }

    pub fn cost_text(&self, gpu: &str, quote: &Quote) -> String {
        self.cost(gpu, quote).map_or("–".into(), if self.mode == Mode::Training { roughly } else { figure })
    }

    fn table<'a>(&self, quotes: impl Iterator<Item = (&'a str, &'a Quote)>) -> Table {
        let columns = [&["GPUs", "Plan and layout"], &self.columns()[..], &[PRICE, self.cost_column()]];
        let row = |(gpu, quote): (&str, &Quote)| {
            let money = [self.price(gpu).map_or("–".into(), price), self.cost_text(gpu, quote)];
            let cells = [&[quote.title.clone(), quote.how.clone()], &self.figures(quote)[..], &money].concat();
            TableRow { cells, ..TableRow::default() }
        };
        Table { rows: quotes.map(row).collect(), ..Table::new(&self.title(), &columns.concat(), 2) }
    }

    /// A few types of GPU, each on all the numbers that were tried if there is room for that.
    pub fn choices(&self, all: &[GpuQuotes]) -> Block {
        let has_room = all.iter().map(|row| row.quotes.len()).sum::<usize>() <= MOST_CHOICES;
        let quotes = all.iter().flat_map(|row| {
            let shown = row.quotes.iter().filter(move |quote| has_room || row.pick.as_ref() == Ok(quote));
            shown.map(|quote| (&row.gpu[..], quote))
        });
        let mut table = self.table(quotes);
        let cheapest =
            all.iter().find(|row| Some(&row.gpu[..]) == self.cheapest(all)).and_then(|row| row.pick.as_ref().ok());
        for row in table.rows.iter_mut().filter(|row| cheapest.is_some_and(|pick| pick.title == row.cells[0])) {
            row.cells[0] += " (cheapest)";
        }
        Block::Table(table)
    }

    /// Each type of GPU with its pick, and then those that have none.
    pub fn blocks(&self, all: &[GpuQuotes]) -> Vec<Block> {
        let running: Vec<&GpuQuotes> = all.iter().filter(|row| row.pick.is_ok()).collect();
        let mut table = self.table(running.iter().filter_map(|row| Some((&row.gpu[..], row.pick.as_ref().ok()?))));
        let break_evens: Vec<Option<f64>> = running.iter().map(|row| self.break_even(row, all)).collect();
        let has_break_even = break_evens.iter().any(Option::is_some);
        if has_break_even {
            table.columns.push(BREAK_EVEN.into());
            table
                .rows
                .iter_mut()
                .zip(break_evens)
                .for_each(|(row, each)| row.cells.push(each.map_or("–".into(), figure)));
        }
        let notes = self.pick_rule().into_iter().chain(has_break_even.then_some(ON_BREAK_EVEN));
        let notes = notes.map(|note| Block::Paragraph(note.into()));
        [[Block::Table(table)].into_iter().chain(notes).collect(), obstacles(all)].concat()
    }

    /// How a row was chosen among those of its type.
    pub fn pick_rule(&self) -> Option<&'static str> {
        match (self.mode, self.tokens, self.deadline_hours) {
            (Mode::Prefill, ..) => Some("The best layout is the one whose first token comes soonest."),
            (_, None, _) => None,
            (_, _, Some(_)) => Some("Each row has the cheapest number of GPUs that meets the deadline."),
            (_, _, None) => Some("Each row has the cheapest number of GPUs. To finish sooner, give a deadline."),
        }
    }
}

pub const PRICE: &str = "Price of a GPU-hour";
pub const BREAK_EVEN: &str = "Break-even price";
pub const ON_BREAK_EVEN: &str = "A GPU is cheaper than yours if an hour of it costs less than its break-even price.";

pub fn obstacles(all: &[GpuQuotes]) -> Vec<Block> {
    let obstacles = all.iter().filter_map(|row| Some((row.pick.as_ref().err()?, gpu::title(&row.gpu))));
    let mut grouped: Vec<(&String, Vec<&str>)> = Vec::new();
    for (obstacle, gpu) in obstacles {
        match grouped.iter_mut().find(|(known, _)| *known == obstacle) {
            Some((_, gpus)) => gpus.push(gpu),
            None => grouped.push((obstacle, vec![gpu])),
        }
    }
    section("Where it cannot run", grouped.iter().map(|(obstacle, gpus)| format!("{}: {obstacle}", gpus.join(", "))))
}
