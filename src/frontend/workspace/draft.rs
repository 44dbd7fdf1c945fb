//! A record at one moment. Its JSON document is all of it, and only the user changes that.

use crate::api::RunFile;
use crate::audit::record::measured::FilePair;
use std::sync::Arc;

use crate::audit::Audit;
use crate::audit::record::derive;
use crate::audit::record::fields::{self, FORWARD, RECOMPUTE, SAVED, SCENARIO, VRAM};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::repair::Repair;
use crate::common::words::shortened;

pub const BLANK_RECORD: &str = "Blank record";

#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// Where it came from, for people.
    pub name: String,
    pub document: Arc<Document>,
    pub imported: Arc<Document>,
    /// Whether what was imported had been edited already, by a link's sender or in a comparison.
    pub came_edited: bool,
    /// Whether it was pasted or made here, so that no file holds it.
    pub has_no_file: bool,
    /// Text in the JSON view that is not a JSON object yet. While there is any, nothing else can change the record.
    pub unfinished: Option<Arc<str>>,
    /// The logs and snapshots that were given to confirm it. Neither links nor storage have them, so that a record is
    /// only ever confirmed from files.
    pub evidence: Vec<Arc<RunFile>>,
}

impl Draft {
    pub fn of(name: &str, document: impl Into<Arc<Document>>) -> Self {
        let (name, document) = (shortened(name, 200), document.into());
        Self {
            name,
            imported: document.clone(),
            document,
            came_edited: false,
            has_no_file: false,
            unfinished: None,
            evidence: Vec::new(),
        }
    }

    pub fn made_here(name: &str, record: Json) -> Self {
        Self { has_no_file: true, ..Self::of(name, Document::of(record)) }
    }

    pub fn blank() -> Self {
        Self::of(BLANK_RECORD, Document::of(derive::outline("", Json::Null)))
    }

    /// A record that could not be read, as text to correct.
    pub fn of_text(name: &str, text: &str) -> Self {
        Self { name: shortened(name, 200), unfinished: Some(text.into()), ..Self::blank() }
    }

    pub fn is_changed(&self) -> bool {
        self.document != self.imported || self.unfinished.is_some()
    }

    /// Whether it is no longer the file that it is named for.
    pub fn is_edited(&self) -> bool {
        self.came_edited || self.is_changed()
    }

    /// The record's name, after "edited from" if it has been changed.
    pub fn source(&self) -> String {
        format!("{}{}", if self.is_edited() { "edited from " } else { "" }, shortened(&self.name, 60))
    }

    /// Whether a problem is only that a field has not been filled in yet.
    pub fn awaits(&self, problem: &Problem) -> bool {
        let value = self.record().member(fields::spelling(self.record(), &problem.field));
        let is_empty = value.is_some_and(|value| *value == Json::Null || value.as_text() == Some(""));
        is_empty
            && problem.code != Code::DuplicateKey
            && fields::find(&problem.field).is_some_and(|field| field.required)
    }

    pub fn record(&self) -> &Json {
        &self.document.value
    }

    pub fn has_scenario(&self) -> bool {
        fields::get(self.record(), SCENARIO).is_some_and(Json::is_object)
    }

    fn edit(&mut self, change: impl FnOnce(&mut Json)) {
        if self.unfinished.is_some() {
            return;
        }
        let mut record = self.record().clone();
        change(&mut record);
        if record != *self.record() {
            self.document = Arc::new(Document::of(record));
        }
    }

    /// Null stays in the key's place, so that emptying a field on the way to retyping it keeps the order of keys.
    pub fn set_field(&mut self, key: &str, value: Json) {
        self.edit(|record| {
            let spelling = fields::spelling(record, key).to_owned();
            record.set(&spelling, value);
        });
    }

    /// Once a figure is typed over, the record must not say that we estimated it. Returns whether it had said so.
    pub fn disown_changed_figures(&mut self, before: &Self) -> bool {
        let is_changed = |key: &&str| fields::get(before.record(), key) != fields::get(self.record(), key);
        let mut was_ours = false;
        if [FORWARD, RECOMPUTE, SAVED, VRAM].iter().any(is_changed) {
            self.edit(|record| was_ours = derive::disown(record));
        }
        was_ours
    }

    pub fn repair(&mut self, repair: &Repair) {
        self.edit(|record| match repair {
            Repair::Set(key, value) => fields::put(record, key, value.clone()),
            Repair::Remove(key) if record.member(key).is_none() => fields::put(record, key, Json::Null),
            _ => repair.apply(record),
        });
    }

    /// Null takes the scenario out. One in words is the author's text, and moves to a key of its own.
    pub fn set_scenario(&mut self, scenario: Json) {
        self.edit(|record| {
            if let Some(text) = fields::get(record, SCENARIO).filter(|given| !given.is_object()).cloned() {
                let free =
                    (0..).map(|n| format!("scenario_text{}", "_".repeat(n))).find(|key| record.member(key).is_none());
                record.set(&free.unwrap_or_default(), text);
            }
            fields::put(record, SCENARIO, scenario);
        });
    }

    /// Takes the JSON view's text. Until it is a JSON object, the record stays as it was.
    pub fn set_text(&mut self, text: &str) {
        match Document::read(text.as_bytes()) {
            Ok(document) if document.value.is_object() => (self.document, self.unfinished) = (Arc::new(document), None),
            _ => self.unfinished = Some(text.into()),
        }
    }

    /// With only those files that the record names.
    pub fn without_strange_evidence(mut self) -> Self {
        let pair = FilePair::in_record(self.record());
        self.evidence.retain(|file| pair.as_ref().zip(file.measurement()).is_some_and(|(pair, own)| pair.names(own)));
        self
    }

    pub fn audit(&self) -> Audit {
        let files: Vec<_> = self.evidence.iter().filter_map(|file| file.as_measured()).collect();
        self.unfinished_problem().map_or_else(|| Audit::with_files(&self.document, &files), Audit::refusing)
    }

    /// Why the JSON view's text is not taken.
    pub fn unfinished_problem(&self) -> Option<Problem> {
        let document = Document::read(self.unfinished.as_ref()?.as_bytes());
        document.map_or_else(|error| Some(error.into()), |document| require_object(&document).err())
    }
}

pub fn require_object(document: &Document) -> Result<(), Problem> {
    let message = || format!("It must be one JSON object, in {{ }}, but is {}.", document.value.described());
    if document.value.is_object() { Ok(()) } else { Err(Problem::new(Code::NotAnObject, "", message())) }
}
