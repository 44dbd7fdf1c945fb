//! The rows of a comparison, and its file. Files of version 1 must open for ever.

use std::sync::Arc;

use super::row::Row;
use crate::api::{Content, Run};
use crate::audit::record::COMPARISON_VERSION;
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::estimator::scenario::Key;
use crate::frontend::workspace::draft::{Draft, require_object};
use crate::frontend::workspace::what_if::WhatIf;

const SIDES: [&str; 2] = ["from", "to"];
/// What a model's config is estimated at, since it gives no length.
const LENGTH_OF_A_CONFIG: u32 = 8192;

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Comparison {
    /// In the order that they came. No two have one name.
    pub rows: Vec<Arc<Row>>,
    /// The names of the two that are set field against field, where the user has chosen them.
    chosen: [Option<String>; 2],
}

impl Comparison {
    pub fn of_json(json: &Json) -> Result<Self, Problem> {
        if json.get(COMPARISON_VERSION).and_then(Json::as_f64) != Some(1.0) {
            let message = "The comparison is not of version 1. Open it with a newer Recompute Tax.";
            return Err(Problem::new(Code::UnsupportedVersion, COMPARISON_VERSION, message.into()));
        }
        let rows = match json.get("rows").unwrap_or(&Json::Null) {
            Json::Array(rows) => rows.iter().map(Row::of_json).collect::<Result<_, _>>()?,
            other => return Err(Problem::wrong_type("rows", "a list", other)),
        };
        Ok(Self { chosen: SIDES.map(|side| json.get(side).map(Json::plain)), ..Self::default().with(rows) })
    }

    /// The file for these rows, in this order. It names the compared pair unless that is the first two rows.
    pub(super) fn document_of(&self, rows: &[Arc<Row>]) -> Document {
        let mut json = Json::object([
            (COMPARISON_VERSION, 1u32.into()),
            ("rows", Json::array(rows.iter().map(|row| row.to_json()))),
        ]);
        let names = |pair: Option<[&Arc<Row>; 2]>| pair.map(|pair| pair.map(|row| row.name.clone()));
        let unchosen = Self { rows: rows.into(), chosen: [None, None] };
        if let Some(pair) = names(self.pair()).filter(|pair| Some(pair) != names(unchosen.pair()).as_ref()) {
            SIDES.into_iter().zip(pair).for_each(|(side, name)| json.set(side, name.into()));
        }
        Document::of(json)
    }

    /// No row is ever replaced. One whose name is taken is numbered, unless that row holds the same.
    pub fn with(&self, new: Vec<Row>) -> Self {
        let mut rows = self.rows.clone();
        for row in new {
            let names = [row.name.clone()].into_iter().chain((2..).map(|number| format!("{} ({number})", row.name)));
            let mut places =
                names.map(|name| (rows.iter().find(|old| old.name == name).map(|old| old.holds_same(&row)), name));
            if let Some((None, name)) = places.find(|(is_same, _)| *is_same != Some(false)) {
                rows.push(Arc::new(row.renamed(name)));
            }
        }
        Self { rows, chosen: self.chosen.clone() }
    }

    pub fn without(&self, name: &str) -> Self {
        let rows = self.rows.iter().filter(|row| row.name != name).cloned().collect();
        Self { rows, chosen: self.chosen.clone().map(|chosen| chosen.filter(|chosen| chosen != name)) }
    }

    pub fn replacing(&self, old: &Arc<Row>, new: Arc<Row>) -> Self {
        let rows = self.rows.iter().map(|row| if Arc::ptr_eq(row, old) { new.clone() } else { row.clone() }).collect();
        Self { rows, chosen: self.chosen.clone() }
    }

    /// The chosen pair follows the new name.
    pub fn renaming(&self, old: &Arc<Row>, new: Arc<Row>) -> Self {
        let follow = |chosen: String| if chosen == old.name { new.name.clone() } else { chosen };
        Self { chosen: self.chosen.clone().map(|chosen| chosen.map(follow)), ..self.replacing(old, new.clone()) }
    }

    /// Refuses one that could not be opened again.
    pub fn within_limits(self) -> Result<Self, Problem> {
        match Document::read(self.document_of(&self.rows).text.as_bytes()) {
            Ok(_) => Ok(self),
            Err(error) => {
                Err(Problem::new(error.code, "", format!("A comparison has the limits of one file. {}", error.message)))
            }
        }
    }

    pub fn free_pin_name(&self) -> String {
        let is_free = |name: &String| self.rows.iter().all(|row| row.name != *name);
        (1..).map(|number| format!("Pin {number}")).find(is_free).unwrap_or_default()
    }

    /// The rows that have fields to compare.
    pub fn readable_rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.rows.iter().filter(|row| row.document().is_some())
    }

    /// The two that are set field against field: the chosen ones, or else the first two.
    pub fn pair(&self) -> Option<[&Arc<Row>; 2]> {
        let [from, to] =
            self.chosen.each_ref().map(|name| self.readable_rows().find(|row| Some(&row.name) == name.as_ref()));
        let first_but = |other: Option<&Arc<Row>>| {
            self.readable_rows().find(|row| other.is_none_or(|other| other.name != row.name))
        };
        let from = from.or_else(|| first_but(to))?;
        Some([from, to.or_else(|| first_but(Some(from)))?])
    }

    /// The other side stays as it is shown.
    pub fn with_side(&self, side: usize, name: &str) -> Self {
        let mut chosen = self.pair().map_or([None, None], |pair| pair.map(|row| Some(row.name.clone())));
        chosen[side] = Some(name.into());
        Self { rows: self.rows.clone(), chosen }
    }

    /// A link of version 2 has the pair by its places among the readable rows.
    pub fn with_pair_at(self, places: [Option<usize>; 2]) -> Self {
        let named =
            |(side, place): (usize, Option<usize>)| Some((side, self.readable_rows().nth(place?)?.name.clone()));
        let names: Vec<(usize, String)> = places.into_iter().enumerate().filter_map(named).collect();
        names.into_iter().fold(self, |comparison, (side, name)| comparison.with_side(side, &name))
    }
}

impl Row {
    /// The rows that a file gives. One that cannot be read is a row that says why.
    pub fn all_of(name: &str, content: Result<Content, Problem>, today: &str) -> Vec<Self> {
        let of_run = |run: Run| vec![Self::of_run(&WhatIf::of(name, run.clone()), run.resolve().ok().as_ref(), today)];
        let rows = content.and_then(|content| match content {
            Content::Comparison(document) => {
                Ok(Comparison::of_json(&document.value)?.rows.iter().map(|row| Self::clone(row)).collect())
            }
            Content::Record(document) | Content::Other(document) => {
                require_object(&document)?;
                Ok(vec![Self::of_record(&Draft::of(name, document))])
            }
            Content::Scenario(keys) => Ok(of_run(Run::of_scenario(&keys))),
            Content::OfRun(files) => {
                let run = files.into_iter().fold(Run::default(), |run, file| run.with_file(file));
                let is_config = !run.has_trainers_file() && run.error().is_none();
                Ok(of_run(if is_config { run.with(Key::SequenceLength, LENGTH_OF_A_CONFIG.into()) } else { run }))
            }
        });
        rows.unwrap_or_else(|problem| vec![Self::unread(name, problem.located())])
    }
}
