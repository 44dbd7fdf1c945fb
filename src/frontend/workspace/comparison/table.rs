//! A comparison as a table: its columns, its order, and what differs between its runs.

use std::sync::Arc;

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::row::Row;
use super::rows::Comparison;
use crate::audit::SCOPE;
use crate::audit::diff::Diff;
use crate::common::choice::choices;
use crate::common::json::{Document, Json};
use crate::common::quantity::print::{count, duration, roughly, several};
use crate::common::quantity::{GB, Unit};
use crate::common::words::shortened;
use crate::estimator::scenario::{Key, Mode, Scenario, describe_policies};
use crate::frontend::report::{self, Block, Table};

choices! {
    pub enum Column {
        Name = "name",
        Verdict = "verdict",
        Peak = "peak",
        Saved = "saved",
        Tax = "tax",
        Speed = "speed",
        FirstToken = "first-token",
        Hours = "gpu-hours",
        Cost = "cost",
        Observed = "observed",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Order {
    pub column: Column,
    pub descending: bool,
}

pub struct Line {
    pub row: Arc<Row>,
    /// The settings in which its run differs from another's, and then the row's own remarks.
    pub about: Vec<String>,
    /// The peak and the usable memory, as shares of a track that all lines have in common.
    pub bar: Option<[f64; 2]>,
}

/// The most figures that are listed to tell two models or two GPUs of one name apart.
const MOST_FIGURES: usize = 6;

const ESTIMATES: &str = "Peak, speed and cost are our estimates of each row's scenario. Saving and tax are the row's own figures. \
    Memory is per GPU. Cost needs a price for a GPU-hour.";

impl Column {
    pub fn title(self, unit: Unit) -> String {
        match self {
            Self::Name => "Name".into(),
            Self::Verdict => "Verdict".into(),
            Self::Peak => format!("Needs, {}", unit.name()),
            Self::Saved => format!("Saved, {}", unit.name()),
            Self::Tax => "FLOP tax".into(),
            Self::Speed => "Tokens/s".into(),
            Self::FirstToken => "First token".into(),
            Self::Hours => "GPU-hours for 1B tokens".into(),
            Self::Cost => "Cost of 1B tokens".into(),
            Self::Observed => "Observed".into(),
        }
    }

    /// None where it is unknown, and in a column of words.
    fn number(self, row: &Row) -> Option<f64> {
        let in_mode = |mode| row.run.as_ref().filter(|run| run.scenario.mode == mode);
        match self {
            Self::Name | Self::Observed => None,
            Self::Verdict => Some((row.judgement as u8).into()),
            Self::Peak => Some(row.run.as_ref()?.estimate().peak_bytes()),
            Self::Saved => Some(row.saved_gb? * GB),
            Self::Tax => Some(row.tax.as_ref()?.0),
            Self::Speed => Some(in_mode(Mode::Training)?.throughput()?.tokens_per_second),
            Self::FirstToken => in_mode(Mode::Prefill)?.estimate().seconds(),
            Self::Hours => Some(row.run.as_ref()?.throughput()?.gpu_hours_per_billion_tokens),
            Self::Cost => row.run.as_ref()?.throughput()?.cost_per_billion_tokens,
        }
    }

    fn known(self, row: &Row, unit: Unit) -> Option<String> {
        let number = self.number(row);
        Some(match self {
            Self::Name => shortened(&row.name, 120),
            Self::Observed => shortened(row.observed.as_ref()?, 40),
            Self::Verdict => row.judgement.look().0.into(),
            Self::Peak => unit.numbers_apart([number?, row.run.as_ref()?.estimate().usable_bytes()]).join(" of "),
            Self::Saved => unit.number(number?),
            Self::Tax => format!("{} %", row.tax.as_ref()?.1),
            Self::Speed | Self::Hours | Self::Cost => roughly(number?),
            Self::FirstToken => duration(number?),
        })
    }

    pub fn text(self, row: &Row, unit: Unit) -> String {
        self.known(row, unit).unwrap_or("–".into())
    }
}

/// A key that ignores letter case, and puts `run2` before `run10`.
fn sort_key(text: &str) -> Vec<u8> {
    let text = text.to_lowercase();
    let runs = text.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    let padded = |run: &[u8]| {
        let zeros = if run[0].is_ascii_digit() { 20usize.saturating_sub(run.len()) } else { 0 };
        [vec![b'0'; zeros], run.to_vec()].concat()
    };
    runs.flat_map(padded).collect()
}

/// A key's value in words. None where the key has its default, or only follows from another.
fn setting(scenario: &Scenario, key: Key) -> Option<String> {
    let value = Some(scenario.value(key)).filter(|value| *value != Json::Null);
    Some(match key {
        Key::Model => scenario.model.described(),
        Key::Gpu => scenario.describe_gpus(),
        Key::SequenceLength => format!("{} tokens", count(scenario.sequence_length)),
        Key::Policy if scenario.mode == Mode::Training => describe_policies(&scenario.policies()),
        Key::ReserveGib if scenario.has_default_reserve() => return None,
        Key::Policy | Key::EveryNLayers | Key::Gpus | Key::Stack | Key::GpuPrices => return None,
        Key::Mode => scenario.mode.to_string(),
        Key::MicroBatch => format!("micro-batch {}", count(scenario.micro_batch)),
        _ => format!("{} {}", key.name(), value.filter(|value| *value != key.description().default)?.plain()),
    })
}

impl Comparison {
    /// The comparison as a file, with its rows in the order on screen.
    pub fn exported(&self, order: Option<Order>) -> Document {
        self.document_of(&self.sorted(order))
    }

    /// The columns in which some row has a figure.
    pub fn columns(&self) -> Vec<Column> {
        let is_used = |column: &Column| self.rows.iter().any(|row| column.known(row, Unit::Gib).is_some());
        Column::ALL.iter().copied().filter(is_used).collect()
    }

    /// What is unknown comes last, in either direction.
    fn sorted(&self, order: Option<Order>) -> Vec<Arc<Row>> {
        let Some(Order { column, descending }) = order else { return self.rows.clone() };
        let key = |row: &Row| column.known(row, Unit::Gib).map(|text| sort_key(&text));
        let keys: Vec<Vec<u8>> = self.rows.iter().filter_map(|row| key(row)).collect();
        let place = |row: &Row| key(row).map(|own| keys.iter().filter(|other| **other < own).count() as f64);
        self.rows
            .clone()
            .into_iter()
            .sorted_by_cached_key(|row| {
                OrderedFloat({
                    column
                        .number(row)
                        .or_else(|| place(row))
                        .map_or(f64::INFINITY, |rank| if descending { -rank } else { rank })
                })
            })
            .collect::<Vec<_>>()
    }

    fn scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.rows.iter().filter_map(|row| Some(&row.run.as_ref()?.scenario))
    }

    /// A model or a GPU whose name another row has too is told apart by the figures in which they differ.
    fn setting(&self, scenario: &Scenario, key: Key) -> Option<String> {
        let words = setting(scenario, key)?;
        if ![Key::Model, Key::Gpu].contains(&key) {
            return Some(words);
        }
        let namesakes = self.scenarios().filter(|other| setting(other, key).as_ref() == Some(&words));
        let namesakes = namesakes.map(|other| other.value(key)).collect_vec();
        let own = scenario.value(key);
        let differing = own
            .members()
            .iter()
            .filter(|(name, value)| namesakes.iter().any(|other| other.member(name) != Some(value)));
        let figures = differing
            .take(MOST_FIGURES)
            .map(|(name, value)| format!("{name} {}", shortened(&value.plain(), 30)))
            .join(", ");
        Some(if figures.is_empty() { words } else { format!("{words} ({figures})") })
    }

    fn differing_keys(&self) -> Vec<Key> {
        let differs = |&key: &Key| !self.scenarios().map(|scenario| self.setting(scenario, key)).all_equal();
        Key::ALL.iter().copied().filter(differs).collect()
    }

    pub fn lines(&self, order: Option<Order>) -> Vec<Line> {
        let keys = self.differing_keys();
        let memory = |row: &Row| {
            row.run.as_ref().map(|run| [run.estimate().peak_bytes(), run.estimate().usable_bytes().max(0.0)])
        };
        // One peak far above the rest must not shrink them to nothing.
        let ends = self
            .rows
            .iter()
            .filter_map(|row| memory(row))
            .map(|[peak, usable]| peak.clamp(1.05 * usable, 3.0 * usable));
        let track = ends.fold(1.0, f64::max);
        let line = |row: Arc<Row>| {
            let own: Vec<String> = row
                .run
                .iter()
                .flat_map(|run| keys.iter().filter_map(|&key| self.setting(&run.scenario, key)))
                .collect();
            let about = (!own.is_empty()).then(|| own.join(" · ")).into_iter().chain(row.remarks.clone()).collect();
            Line { about, bar: memory(&row).map(|sizes| sizes.map(|bytes| (bytes / track).min(1.0))), row }
        };
        self.sorted(order).into_iter().map(line).collect()
    }

    /// What the runs have in common, and how to read the figures.
    pub fn notes(&self) -> Vec<Block> {
        let differing = self.differing_keys();
        let common = self.scenarios().next().map(|first| {
            let keys = Key::ALL.iter().filter(|key| !differing.contains(key));
            let same: Vec<String> = keys.filter_map(|&key| self.setting(first, key)).collect();
            let shared = if same.is_empty() {
                String::new()
            } else {
                format!("The rows with a scenario share: {}. ", same.join(" · "))
            };
            shared + "A setting that is listed neither here nor in a row has its default."
        });
        let estimates = common.is_some().then(|| ESTIMATES.into());
        let scope = self.rows.iter().any(|row| row.what_if().is_none()).then(|| SCOPE.into());
        [common, estimates, scope].into_iter().flatten().map(Block::Paragraph).collect()
    }

    /// For Markdown and the terminal.
    pub fn report(&self, order: Option<Order>, unit: Unit) -> Vec<Block> {
        if self.rows.is_empty() {
            return vec![Block::Paragraph("The comparison has no rows.".into())];
        }
        let columns = self.columns();
        let mut table = Table { title: "Side by side".into(), figures_from: 3, ..Table::default() };
        table.columns = columns.iter().map(|column| column.title(unit)).collect();
        table.columns.insert(1, "About".into());
        for Line { row, about, .. } in self.lines(order) {
            let mut cells: Vec<String> = columns.iter().map(|column| column.text(&row, unit)).collect();
            cells.insert(1, about.iter().map(|line| line.trim_end_matches('.')).collect::<Vec<_>>().join(". "));
            table.rows.push(report::TableRow { cells, ..Default::default() });
        }
        let heading = Block::Heading(format!("Recompute Tax comparison: {}", several(self.rows.len(), "row")));
        let pair = self.pair().map(|[from, to]| {
            Block::Heading(format!("Field by field: {} and {}", shortened(&from.name, 60), shortened(&to.name, 60)))
        });
        [vec![heading, Block::Table(table)], self.notes(), Vec::from_iter(pair), self.field_by_field()].concat()
    }

    /// How the chosen pair differs.
    pub fn field_by_field(&self) -> Vec<Block> {
        let differences = |[from, to]: [&Arc<Row>; 2]| {
            Some(report::compare::compare([&from.name, &to.name], &Diff::of([from.document()?, to.document()?])))
        };
        self.pair().and_then(differences).unwrap_or_default()
    }
}
