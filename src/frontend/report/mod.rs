//! Results in words and tables. It computes nothing: it turns what the estimator and the audit have found into blocks,
//! and the terminal, Markdown and the page each give blocks their look.

pub mod accuracy;
pub mod audit;
pub mod bar;
pub mod claim;
pub mod compare;
pub mod diagnosis;
pub mod estimate;
pub mod figures;
pub mod hardware;
pub mod launch;
pub mod layouts;
pub mod markdown;
pub mod measured;
pub mod outlook;
pub mod plan;
pub mod run;
pub mod settings;
pub mod summary;
pub mod text;
pub mod time;
pub mod verdict;

use serde::{Deserialize, Serialize};

use crate::common::quantity::print::{duration, percent, roughly};
use crate::estimator::cost::{Estimate, Fit};
use crate::estimator::plan::Candidate;

/// Every string is plain text, never markup.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Block {
    Heading(String),
    Paragraph(String),
    List(Vec<String>),
    Table(Table),
    Code(String),
    Bar(bar::Bar),
    /// Folded away where the medium can.
    Details(String, Vec<Block>),
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    /// The columns from this one on hold figures.
    pub figures_from: usize,
    pub rows: Vec<TableRow>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct TableRow {
    pub cells: Vec<String>,
    /// Of the last cell, where that is a judgement.
    pub tone: Option<Tone>,
    /// Its share of the table's whole. The page draws that as a bar.
    pub share: Option<f64>,
}

/// What a judgement means. Its words say so too, since not every medium has colour.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub enum Tone {
    Good,
    Caution,
    Bad,
    #[default]
    Neutral,
}

impl Table {
    pub fn new(title: &str, columns: &[&str], figures_from: usize) -> Self {
        Self {
            title: title.into(),
            columns: columns.iter().map(|&name| name.into()).collect(),
            figures_from,
            rows: Vec::new(),
        }
    }

    pub fn row(&mut self, cells: &[&str]) {
        self.judged_row(cells, None);
    }

    pub fn judged_row(&mut self, cells: &[&str], tone: Option<Tone>) {
        self.rows.push(TableRow { cells: cells.iter().map(|&cell| cell.into()).collect(), tone, share: None });
    }
}

/// A headed list, or nothing if it would be empty.
pub fn section(heading: &str, items: impl IntoIterator<Item = impl ToString>) -> Vec<Block> {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { Vec::new() } else { vec![Block::Heading(heading.into()), Block::List(items)] }
}

pub fn time_or_unknown(seconds: Option<f64>) -> String {
    seconds.map_or("unknown".into(), duration)
}

pub fn percent_or_unknown(value: Option<f64>) -> String {
    value.map_or("unknown".into(), percent)
}

/// Of all the GPUs together, without the unit.
pub fn tokens_per_second(candidate: &Candidate) -> String {
    candidate.throughput().map_or("unknown".into(), |speed| roughly(speed.tokens_per_second))
}

/// What follows the peak in a sentence.
pub fn peak_mark(estimate: &Estimate) -> &'static str {
    match estimate.fit() {
        Fit::Tight => " (tight)",
        Fit::Unknown => " (and more that is not counted)",
        Fit::Fits | Fit::DoesNotFit => "",
    }
}
