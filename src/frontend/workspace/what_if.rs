//! The run that Explore has open, with its name and the tax limit that goes with it.

use std::sync::Arc;

use crate::api::{Resolved, Run, RunFile, is_of_the_site};
use crate::audit::record::derive;
use crate::audit::record::fields::{LIMIT, SCENARIO};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::words::shortened;
use crate::estimator::scenario::Key;

/// The names of an example's files, which tell them from the user's.
pub const EXAMPLE_FILES: [&str; 3] = ["example.yml", "example.log", "example.pickle"];

#[derive(Debug, Clone, PartialEq)]
pub struct WhatIf {
    /// Where it came from, for people.
    pub name: String,
    pub run: Run,
    /// The keys that it was opened with.
    pub opened_with: Json,
    pub is_example: bool,
    /// The tax limit as it was typed, or null for none.
    pub limit: Json,
    /// What the files of a link's sender left open, or had that the figures leave out.
    pub caveats: Vec<String>,
}

impl WhatIf {
    pub fn of(name: &str, run: Run) -> Self {
        let (name, opened_with) = (shortened(name, 200), run.keys.clone());
        Self { name, run, opened_with, is_example: false, limit: Json::Null, caveats: Vec::new() }
    }

    /// Whether it holds anything that was typed, chosen or pasted here.
    pub fn is_changed(&self) -> bool {
        let files = if self.has_example_files() { self.run.files.clone() } else { Vec::new() };
        let is_as_opened = self.run == Run { files, keys: self.opened_with.clone(), ..Run::default() };
        !is_as_opened || self.limit != Json::Null
    }

    pub fn has_example_files(&self) -> bool {
        let is_ours = |file: &Arc<RunFile>| EXAMPLE_FILES.contains(&file.name());
        self.is_example && !self.run.files.is_empty() && self.run.files.iter().all(is_ours)
    }

    pub fn source(&self) -> String {
        format!("{}{}", if self.run.keys != self.opened_with { "edited from " } else { "" }, shortened(&self.name, 60))
    }

    /// The tax limit, if it is a valid one.
    pub fn limit(&self) -> Option<f64> {
        self.limit.as_f64().filter(|&limit| limit >= 0.0)
    }

    pub fn limit_problem(&self) -> Option<Problem> {
        (self.limit != Json::Null && self.limit().is_none())
            .then(|| Problem::wrong_type(LIMIT, "a number, 0 or more", &self.limit))
    }

    /// The record of our estimate. A run that has none gives a record with its keys and no figures.
    pub fn record(&self, resolved: Option<&Resolved>, today: &str) -> Json {
        resolved.map(|resolved| derive::record(&resolved.candidate(), today, self.limit.clone())).unwrap_or_else(|| {
            let mut record = derive::outline(today, self.limit.clone());
            record.set(SCENARIO, self.run.flattened().keys);
            record
        })
    }

    /// This what-if with no file's text, which is the form that links and comparisons hold.
    pub fn flattened(&self) -> Self {
        let gathered = self.run.gather();
        let missing = gathered.missing.iter().filter(|_| self.run.has_trainers_file());
        let questions = gathered.questions.iter().chain(missing).map(|question| question.text.clone());
        let caveats = self.caveats.iter().cloned().chain(gathered.warnings()).chain(questions).collect();
        Self { limit: self.limit.masked(), caveats, ..Self::of(&self.name, self.run.flattened()) }
    }

    /// Whether it has a measurement or an error, and nothing yet that says what was run.
    pub fn awaits_its_run(&self) -> bool {
        let has_outcome = self.run.files.iter().any(|file| file.is_outcome());
        has_outcome && !self.run.has_trainers_file() && self.run.keys.get(Key::Model.name()).is_none()
    }

    /// A second pasted log gets a number, since it does not take the first one's place.
    pub fn named_as_pasted(&self, file: RunFile) -> RunFile {
        let usual = file.usual_name();
        let names = [usual.clone()].into_iter().chain((2..).map(|number| format!("{usual} {number}")));
        let mut free = names.filter(|name| self.run.measurements().all(|known| known.name != name));
        file.renamed(free.next().unwrap_or_default())
    }

    /// Whether this file describes another run, and cannot add to this one.
    pub fn is_replaced_by(&self, file: &RunFile) -> bool {
        match self.run.files.iter().find(|known| known.is_trainers_own()) {
            _ if self.has_example_files() => true,
            Some(_) => self
                .run
                .files
                .iter()
                .any(|known| known.is_trainers_own() && file.is_trainers_own() && known.clashes_with(file)),
            None if matches!(file, RunFile::Config { .. } | RunFile::Quantisation { .. }) => false,
            // An error or a launcher's file is about the user's own run, which an untouched example is not.
            None => {
                file.is_trainers_own() && !self.run.keys.members().is_empty()
                    || self.is_example && self.own_keys().is_empty()
            }
        }
    }

    /// The run that `file` starts. It keeps what the user has said of their hardware, and the files that still apply.
    pub fn replaced_by(&self, file: RunFile) -> Self {
        let mut run = self.run.clone();
        if self.has_example_files() {
            run.files.clear();
        } else if let Some(earlier) = self.run.files.iter().find(|known| known.is_trainers_own()) {
            let is_revision = earlier.is_of_kind(&file) && earlier.named_model() == file.named_model();
            // The file that a log was repeating is of the very run that wrote that log.
            let is_same_run = is_revision && earlier.may_be_echo() && !file.may_be_echo();
            let names_same_deepspeed = earlier.deepspeed_setting() == file.deepspeed_setting();
            run = if is_same_run { run } else { run.without_error() };
            run.files.retain(|known| match &**known {
                RunFile::Trainer(beside) if beside.is_deepspeeds() => is_revision && names_same_deepspeed,
                RunFile::Measured { .. } => is_same_run,
                _ => is_revision && !known.is_trainers_own(),
            });
        }
        let is_kept = |(name, value): &&(String, Json)| {
            Key::named(name).is_some_and(is_of_the_site)
                && !(self.is_example && self.opened_with.member(name) == Some(value))
        };
        let keys = Json::Object(run.keys.members().iter().filter(is_kept).cloned().collect());
        let name = file.name().to_owned();
        Self {
            limit: self.limit.clone(),
            // The keys that it keeps were typed, and are still the user's work.
            opened_with: Json::object([]),
            ..Self::of(&name, Run { files: run.files, keys, ..Run::default() }.with_file(file))
        }
    }

    /// The keys that have been set since the run was opened.
    fn own_keys(&self) -> Vec<&(String, Json)> {
        self.run.keys.members().iter().filter(|(name, value)| self.opened_with.member(name) != Some(value)).collect()
    }

    pub fn to_json(&self) -> Json {
        let mut json = self.run.to_json();
        json.set("opened_with", self.opened_with.masked());
        json.set("example", self.is_example.into());
        json.set("limit", self.limit.masked());
        json.set("caveats", Json::array(self.caveats.clone()));
        json
    }

    pub fn of_json(name: &str, json: &Json) -> Option<Self> {
        let opened = Self::of(name, Run::of_json(json)?);
        Some(Self {
            opened_with: json.get("opened_with").cloned().unwrap_or(opened.opened_with.clone()),
            is_example: json.get("example") == Some(&true.into()),
            limit: json.get("limit").cloned().into(),
            caveats: json.get("caveats").map(Json::items).unwrap_or_default().iter().map(Json::plain).collect(),
            ..opened
        })
    }

    /// The JSON for a link. It leaves out what only this browser needs, and the keys, which the link holds as a
    /// scenario.
    pub fn to_shared_json(&self) -> Json {
        let is_shared = |(key, value): &&(String, Json)| {
            let is_empty = *value == Json::Null || *value == Json::Array(Vec::new()) || *value == Json::object([]);
            !is_empty && !["keys", "opened_with", "example"].contains(&key.as_str())
        };
        Json::Object(self.to_json().members().iter().filter(is_shared).cloned().collect())
    }

    pub fn of_shared_json(name: &str, shared: Option<&Json>, keys: Json) -> Option<Self> {
        let mut json = shared.cloned().unwrap_or_default();
        json.set("keys", keys);
        Self::of_json(name, &json.masked())
    }
}
