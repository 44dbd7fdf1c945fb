//! Pinned what-ifs and dropped files, side by side. They are one JSON document, which is stored and shared as a record
//! is. Those of version 1 must open for ever.

mod row;
mod table;

use std::sync::Arc;

pub use row::Row;
pub use table::{Column, Line, Order};

use super::Draft;
use crate::audit::record::{COMPARISON_VERSION, is_comparison};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;

#[derive(Debug, Clone)]
pub struct Shelf {
    /// In the order that they came. No two have one name.
    pub rows: Vec<Arc<Row>>,
    /// The rows as a document.
    pub draft: Draft,
}

impl Default for Shelf {
    fn default() -> Self {
        Self { rows: Vec::new(), draft: Draft::of_record("Comparison", document_of(&[])) }
    }
}

fn document_of(rows: &[Arc<Row>]) -> Document {
    let rows = Json::array(rows.iter().map(|row| row.to_json()));
    Document::of(Json::object([(COMPARISON_VERSION, 1u32.into()), ("rows", rows)]))
}

fn rows_in(comparison: &Json) -> Result<Vec<Row>, Problem> {
    if comparison.get(COMPARISON_VERSION).and_then(Json::as_f64) != Some(1.0) {
        let message = "The comparison is not of version 1. Open it with a newer Recompute Tax.";
        return Err(Problem::new(Code::UnsupportedVersion, COMPARISON_VERSION, message.into()));
    }
    match comparison.get("rows").unwrap_or(&Json::Null) {
        Json::Array(rows) => rows.iter().map(Row::of_json).collect(),
        other => Err(Problem::wrong_type("rows", "a list", other)),
    }
}

/// The rows that a file gives. One that cannot be read is a row that says why.
pub fn rows_of_file(name: &str, read: Result<Document, Problem>, today: &str) -> Vec<Row> {
    let rows = read.and_then(|document| match is_comparison(&document.value) {
        true => rows_in(&document.value),
        false => Ok(vec![Row::of(Draft::blank().importing(name, document, today)?.0)]),
    });
    rows.unwrap_or_else(|problem| vec![Row::unread(name, problem.located())])
}

impl Shelf {
    pub fn open(draft: Draft) -> Result<Self, Problem> {
        Ok(Self { rows: Self::default().with(rows_in(draft.record())?).rows, draft })
    }

    /// Each takes the place of an earlier row of its name. New rows that share a name are numbered.
    pub fn with(&self, new: Vec<Row>) -> Self {
        let (mut rows, mut names) = (self.rows.clone(), Vec::new());
        for mut row in new {
            let numbered = (2..).map(|number| format!("{} ({number})", row.name));
            row.name =
                [row.name.clone()].into_iter().chain(numbered).find(|name| !names.contains(name)).unwrap_or_default();
            names.push(row.name.clone());
            match rows.iter_mut().find(|old| old.name == row.name) {
                Some(old) => *old = Arc::new(row),
                None => rows.push(Arc::new(row)),
            }
        }
        self.holding(rows)
    }

    /// Refuses one that could not be opened again.
    pub fn within_limits(self) -> Result<Self, Problem> {
        match Document::read(self.draft.document.text.as_bytes()) {
            Ok(_) => Ok(self),
            Err(error) => {
                Err(Problem::new(error.code, "", format!("A comparison has the limits of one file. {}", error.message)))
            }
        }
    }

    pub fn without(&self, name: &str) -> Self {
        self.holding(self.rows.iter().filter(|row| row.name != name).cloned().collect())
    }

    fn holding(&self, rows: Vec<Arc<Row>>) -> Self {
        let mut draft = Draft::of_record(&self.draft.name, document_of(&rows));
        draft.imported = self.draft.imported.clone();
        Self { rows, draft }
    }

    /// Whether the draft is one of the rows, which then follows its edits.
    pub fn has(&self, draft: &Draft) -> bool {
        self.rows.iter().any(|row| row.name == draft.name && row.has_text_of(draft))
    }

    pub fn row_holding(&self, draft: &Draft) -> Option<&Row> {
        self.rows.iter().map(Arc::as_ref).find(|row| row.has_text_of(draft))
    }

    pub fn free_pin_name(&self) -> String {
        let is_free = |name: &String| self.rows.iter().all(|row| row.name != *name);
        (1..).map(|number| format!("Pin {number}")).find(is_free).unwrap_or_default()
    }

    /// Files of one name are numbered. One that comes again goes back to its own row, and not to the first of them.
    pub fn with_files(&self, mut new: Vec<Row>) -> Self {
        for row in &mut new {
            let (numbered, draft) = (format!("{} (", row.name), row.draft());
            let is_it = |old: &&Arc<Row>| {
                old.name.starts_with(&numbered) && draft.as_ref().is_some_and(|new| old.has_text_of(new))
            };
            row.name = self.rows.iter().find(is_it).map_or(row.name.clone(), |old| old.name.clone());
        }
        self.with(new)
    }

    /// As a file, whose rows are in the order on screen.
    pub fn exported(&self, order: Option<Order>) -> Document {
        document_of(&self.sorted(order))
    }
}
