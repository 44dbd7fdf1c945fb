//! The ways that what is on screen leaves the page: as a link, a file or a report.

use super::draft::Draft;
use super::item::{Item, ItemKind};
use super::links;
use super::showing::{Form, Showing, Tab};
use super::state::Workspace;
use crate::common::json::Document;
use crate::frontend::report::{self, Block};

pub struct Exported {
    /// The file's name, without its extension.
    pub name: String,
    pub text: String,
}

impl Workspace {
    /// What links, files and reports are of.
    pub fn subject(&self) -> Item {
        self.item(match (self.showing.tab, self.showing.form) {
            (Tab::Compare, _) if !self.comparison().rows.is_empty() => ItemKind::Comparison,
            (_, Form::Run) => ItemKind::Run,
            (_, Form::Record) => ItemKind::Record,
        })
    }

    pub fn fragment(&self) -> String {
        links::fragment(&self.subject(), self.showing)
    }

    /// The fragment for a saved page. From a report, it opens on the run or the record.
    pub fn fragment_of_form(&self) -> String {
        let tab = if self.showing.tab == Tab::Report { self.showing.form.tab() } else { self.showing.tab };
        links::fragment(&self.subject(), Showing { tab, ..self.showing })
    }

    /// A run leaves as the record of our estimate.
    pub fn exported(&mut self, item: &Item) -> Exported {
        match item {
            Item::Run(what_if) => {
                let record = match what_if == self.what_if() {
                    true => self.record_of_run().record().clone(),
                    false => what_if.record(what_if.run.resolve().ok().as_ref(), &self.today()),
                };
                // A scenario's or a config's file must not be overwritten by the record that was made from it.
                Exported { name: "recompute-tax-record".into(), text: Document::of(record).text }
            }
            Item::Record(draft) => Exported {
                name: draft
                    .name
                    .strip_suffix(".json")
                    .filter(|_| !draft.has_no_file)
                    .unwrap_or("recompute-tax-record")
                    .into(),
                text: draft.unfinished.as_deref().unwrap_or(&draft.document.text).into(),
            },
            Item::Comparison(comparison) => {
                Exported { name: "recompute-tax-comparison".into(), text: comparison.exported(self.showing.order).text }
            }
        }
    }

    /// The report on the subject. None for a run, whose report is a worker's to make.
    pub fn report(&self) -> Option<Vec<Block>> {
        match self.subject() {
            Item::Run(_) => None,
            Item::Record(draft) => Some(audit_report(&draft)),
            Item::Comparison(comparison) => Some(comparison.report(self.showing.order, self.showing.unit)),
        }
    }
}

/// The audit of a record, which it names.
fn audit_report(draft: &Draft) -> Vec<Block> {
    let mut blocks = report::audit::full(&draft.audit(), draft.unfinished.is_none().then_some(&draft.document));
    blocks.insert(1, Block::Paragraph(format!("Record: {}", draft.source())));
    blocks
}
