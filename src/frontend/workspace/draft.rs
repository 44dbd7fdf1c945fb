//! One record at one moment. Its JSON document is the state; everything else is derived from that.

use std::sync::Arc;

use crate::audit::record::derive::{self, Claim};
use crate::audit::record::fields::{self, BASIS, FORWARD, OBSERVED_AT, POPULATION, RECOMPUTE, SAVED, SCENARIO, VRAM};
use crate::audit::record::{self, Kind};
use crate::common::code::Code;
use crate::common::fix::Fix;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::estimator::gpu::Gpu;
use crate::estimator::reading;
use crate::estimator::scenario::{Changes, Key, Scenario};

#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// Where it came from, for people.
    pub name: String,
    pub document: Arc<Document>,
    pub imported: Arc<Document>,
    /// Whether the figures are ours, and so may follow the scenario.
    pub follows: bool,
    /// Text in the JSON view that is not a JSON object yet.
    pub unfinished: Option<Arc<str>>,
}

/// What exploring starts from when a record has no scenario.
fn starting_scenario() -> Json {
    Json::object([("model", "llama-3.1-8b".into()), ("sequence_length", 8192u32.into())])
}

impl Draft {
    pub fn of_record(name: &str, document: impl Into<Arc<Document>>) -> Self {
        let document = document.into();
        Self { name: name.into(), imported: document.clone(), document, follows: false, unfinished: None }
    }

    /// A new record whose figures follow `scenario`.
    pub fn of_scenario(name: &str, scenario: Json, today: &str, limit: Json) -> Self {
        let mut draft = Self { follows: true, ..Self::of_record(name, Document::of(derive::outline(today, limit))) };
        draft.set_scenario(scenario);
        Self { imported: draft.document.clone(), ..draft }
    }

    pub fn blank() -> Self {
        Self::of_record("Blank record", Document::of(derive::outline("", Json::Null)))
    }

    /// This draft after a file has come in. A config changes the model; anything else replaces the record.
    pub fn importing(&self, name: &str, document: Document, today: &str) -> Result<(Self, Kind), Problem> {
        let kind = record::kind_of(&require_object(&document)?.value);
        let draft = match kind {
            Kind::Record => Self::of_record(name, document),
            Kind::Scenario => Self::of_scenario(name, document.value, today, Json::Null),
            Kind::Config => {
                let mut draft = self.clone();
                draft.change_model(vec![(Key::Model, document.value), (Key::TreatAs, Json::Null)]);
                draft
            }
        };
        Ok((draft, kind))
    }

    pub fn record(&self) -> &Json {
        &self.document.value
    }

    pub fn has_scenario(&self) -> bool {
        fields::get(self.record(), SCENARIO).is_some_and(Json::is_object)
    }

    pub fn scenario_json(&self) -> Json {
        record::scenario_in(self.record()).unwrap_or_else(starting_scenario)
    }

    fn edit(&mut self, change: impl FnOnce(&mut Json)) {
        let mut record = self.record().clone();
        change(&mut record);
        if record != *self.record() {
            self.document = Arc::new(Document::of(record));
        }
        self.unfinished = None;
    }

    /// A change by hand. One to a figure makes the figures the user's own.
    fn edit_by_hand(&mut self, change: impl FnOnce(&mut Json)) {
        let before = self.document.clone();
        self.edit(change);
        self.stop_following_if_changed(&before.value);
    }

    fn stop_following_if_changed(&mut self, before: &Json) {
        let changed = |key: &&str| fields::get(before, key) != fields::get(&self.document.value, key);
        self.follows &= ![FORWARD, RECOMPUTE, SAVED, VRAM, BASIS].iter().any(changed);
    }

    /// Null stays in the key's place, so that emptying a field on the way to retyping it keeps the order of keys.
    pub fn set_field(&mut self, key: &str, value: Json) {
        self.edit_by_hand(|record| {
            let key = fields::spelling(record, key).to_owned();
            record.set(&key, value.clone());
        });
    }

    pub fn apply(&mut self, fix: &Fix) {
        self.edit_by_hand(|record| match fix {
            Fix::Set(key, value) => fields::put(record, key, value.clone()),
            Fix::Remove(key) if record.member(key).is_none() => fields::put(record, key, Json::Null),
            _ => fix.apply(record),
        });
    }

    /// Takes the JSON view's text. Until it is a JSON object, the record stays as it was.
    pub fn set_text(&mut self, text: &str) {
        match Document::read(text.as_bytes()) {
            Ok(document) if document.value.is_object() => {
                let before = std::mem::replace(&mut self.document, Arc::new(document));
                self.unfinished = None;
                self.stop_following_if_changed(&before.value);
                // Rewriting the figures here would change the text under the cursor.
                self.follows &= fields::get(&before.value, SCENARIO) == fields::get(self.record(), SCENARIO);
            }
            _ => self.unfinished = Some(text.into()),
        }
    }

    pub fn change_scenario(&mut self, changes: &[(Key, Json)]) {
        self.set_scenario(reading::edited(&self.own_scenario(), changes));
    }

    /// Changes that bring another model. Runs of layers were the old model's, and go with it.
    pub fn change_model(&mut self, mut changes: Changes) {
        if matches!(self.own_scenario().get("policy"), Some(Json::Array(_))) {
            changes.push((Key::Policy, Json::Null));
        }
        self.change_scenario(&changes);
    }

    pub fn fix_scenario(&mut self, fix: &Fix) {
        let mut scenario = self.own_scenario();
        fix.apply(&mut scenario);
        self.set_scenario(scenario);
    }

    /// As it is written, without the GPU that the record's VRAM lends it.
    fn own_scenario(&self) -> Json {
        fields::get(self.record(), SCENARIO).filter(|json| json.is_object()).cloned().unwrap_or_else(|| {
            let mut scenario = starting_scenario();
            scenario.set("gpu", Gpu::default().name.into());
            scenario
        })
    }

    fn set_scenario(&mut self, json: Json) {
        let followed = self.follows.then(|| reading::read(&json).ok()).flatten().map(|reading| reading.scenario);
        let json = followed.as_ref().map(|scenario| reading::spelt_out(&json, scenario)).unwrap_or(json);
        self.edit(|record| {
            // A scenario in words is the author's text, and must not be lost to ours.
            if let Some(text) = fields::get(record, SCENARIO).filter(|given| !given.is_object()).cloned() {
                let taken = |key: &String| record.member(key).is_some();
                let key = (1..).map(|n| format!("scenario_text{}", "_".repeat(n - 1))).find(|key| !taken(key));
                record.set(&key.unwrap_or_default(), text);
            }
            if let Some(scenario) = &followed {
                derive::write_figures(record, scenario);
            }
            fields::put(record, SCENARIO, json.clone());
        });
    }

    /// Writes the scenario's figures into the record, and lets them follow it from now on.
    pub fn follow(&mut self, today: &str) {
        let scenario = self.scenario_json();
        let own_words = fields::get(self.record(), POPULATION) != fields::get(&self.imported.value, POPULATION);
        self.edit(|record| {
            fields::put(record, OBSERVED_AT, today.into());
            // An imported population describes the figures that are being replaced.
            if !own_words {
                fields::put(record, POPULATION, "".into());
            }
        });
        self.follows = true;
        self.set_scenario(scenario);
    }

    pub fn claim(&mut self, scenario: &Scenario, claim: Claim, today: &str) {
        self.follows = false;
        self.set_scenario(scenario.to_json());
        self.edit(|record| {
            derive::write_claim(record, scenario, claim);
            fields::put(record, OBSERVED_AT, today.into());
        });
    }

    /// Why the JSON view's text is not taken.
    pub fn unfinished_problem(&self) -> Option<Problem> {
        let document = Document::read(self.unfinished.as_ref()?.as_bytes());
        document.map_or_else(|error| Some(error.into()), |document| require_object(&document).err())
    }
}

fn require_object(document: &Document) -> Result<&Document, Problem> {
    let message = || format!("It must be one JSON object, in {{ }}, but is {}.", document.value.described());
    if document.value.is_object() { Ok(document) } else { Err(Problem::new(Code::NotAnObject, "", message())) }
}
