//! One record at one moment. Its JSON document is the state; everything else is derived from that.

use std::sync::{Arc, OnceLock};

use super::Explored;
use crate::audit::record::derive;
use crate::audit::record::fields::{
    self, BASIS, FORWARD, LIMIT, OBSERVED_AT, POPULATION, RECOMPUTE, SAVED, SCENARIO, VRAM,
};
use crate::audit::record::{self, Kind};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::quantity::print::parameters;
use crate::common::repair::Repair;
use crate::common::words::shortened;
use crate::estimator::gpu::Gpu;
use crate::estimator::reading;
use crate::estimator::scenario::{Changes, Key};

#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// Where it came from, for people.
    pub name: String,
    pub document: Arc<Document>,
    pub imported: Arc<Document>,
    /// Whether what was imported had been edited already, by a link's sender or in a comparison.
    pub came_edited: bool,
    /// Whether the figures are ours, and so may follow the scenario.
    pub follows: bool,
    /// Text in the JSON view that is not a JSON object yet. While there is any, nothing else can change the record.
    pub unfinished: Option<Arc<str>>,
    /// The scenario's keys for the mode that it is not in, kept for when it returns to that mode.
    pub other_mode: Option<Json>,
    /// The adapters' keys, kept likewise while every weight trains.
    pub(super) adapters: Changes,
    /// The price and rates of each GPU that has been left, by its name, kept likewise.
    pub(super) of_gpus: Vec<(String, Changes)>,
    /// Set while the layout only stands in for the search's, with the keys that the search must leave as they are.
    pub(super) awaited_layout: Option<Vec<Key>>,
    /// The GPUs that the run had before the parallel sizes that are being typed, which may not divide them yet.
    pub(super) gpus_before_splitting: Option<f64>,
    /// Keys that have been seen away from their default. One that later equals a trainer's default is still a choice.
    chosen: Vec<Key>,
    explored: Cache,
}

/// Filled when it is first wanted, and emptied when the record changes.
#[derive(Debug, Clone, Default)]
struct Cache(OnceLock<Arc<Explored>>);

impl PartialEq for Cache {
    /// It follows from the record, and so tells no two drafts apart.
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// What exploring starts from when a record has no scenario.
fn starting_scenario() -> Json {
    Json::object([("model", "llama-3.1-8b".into()), ("sequence_length", 8192u32.into())])
}

impl Draft {
    pub fn of_record(name: &str, document: impl Into<Arc<Document>>) -> Self {
        let document = document.into();
        Self {
            name: name.into(),
            imported: document.clone(),
            document,
            came_edited: false,
            follows: false,
            unfinished: None,
            other_mode: None,
            adapters: Vec::new(),
            of_gpus: Vec::new(),
            awaited_layout: None,
            gpus_before_splitting: None,
            chosen: Vec::new(),
            explored: Cache::default(),
        }
    }

    /// A new record whose figures follow `scenario`.
    pub fn of_scenario(name: &str, scenario: Json, today: &str, limit: Json) -> Self {
        let mut draft = Self { follows: true, ..Self::of_record(name, Document::of(derive::outline(today, limit))) };
        draft.set_scenario(scenario.clone());
        draft.seek_layout_of_file(&scenario);
        Self { imported: draft.document.clone(), ..draft }
    }

    pub fn blank() -> Self {
        Self::of_record("Blank record", Document::of(derive::outline("", Json::Null)))
    }

    /// A record that could not be read, as text to correct.
    pub fn of_text(name: &str, text: &str) -> Self {
        Self { name: name.into(), unfinished: Some(text.into()), ..Self::blank() }
    }

    /// The draft that a file opens. A config takes this draft's other settings, and none of its figures.
    pub fn importing(&self, name: &str, document: Document, today: &str) -> Result<(Self, Kind), Problem> {
        let kind = record::kind_of(&require_object(&document)?.value);
        let draft = match kind {
            Kind::Record => Self::of_record(name, document),
            Kind::Scenario => Self::of_scenario(name, document.value, today, Json::Null),
            Kind::Config => {
                let changes = self.with_model(named_config(name, document.value));
                let scenario = reading::edited(&self.own_scenario(), &self.explored().given, &changes);
                let limit = fields::get(self.record(), LIMIT).filter(|_| self.follows).cloned();
                let mut draft = Self::of_scenario(name, scenario, today, limit.into());
                draft.seek_layout();
                draft
            }
        };
        Ok((draft, kind))
    }

    /// Whether going from one to the other would change nothing on screen.
    pub fn shows_as(&self, other: &Self) -> bool {
        (&self.name, &self.document, &self.imported, self.follows, &self.unfinished)
            == (&other.name, &other.document, &other.imported, other.follows, &other.unfinished)
    }

    /// Whether it holds anything that was typed or chosen here, and so exists nowhere else.
    pub fn is_work(&self) -> bool {
        self.document.text != self.imported.text || self.unfinished.is_some()
    }

    /// Whether it is no longer the file that it is named for. A comparison is meant to change.
    pub fn is_edited(&self) -> bool {
        (self.came_edited || self.is_work()) && !record::is_comparison(self.record())
    }

    /// Its name, for a reader who must know if it has been changed since.
    pub fn source(&self) -> String {
        format!("{}{}", if self.is_edited() { "edited from " } else { "" }, shortened(&self.name, 60))
    }

    /// Whether the two are one record at different moments.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.name == earlier.name && self.imported.text == earlier.imported.text
    }

    /// For a link or a file that says that its figures follow its scenario. If they are not what that gives, a mere
    /// what-if is estimated afresh, and a record with a limit stays a claim, to be audited.
    pub fn resume_following(&mut self) {
        let mut ours = Self { follows: true, ..self.clone() };
        ours.set_scenario(self.scenario_json());
        ours.stop_following_if_changed(self.record());
        if ours.follows {
            self.follows = true;
        } else if derive::is_what_if(self.record()) {
            *self = Self { follows: true, imported: ours.document.clone(), ..ours };
        }
    }

    pub fn explored(&self) -> Arc<Explored> {
        self.explored.0.get_or_init(|| Arc::new(Explored::of(self.scenario_json()))).clone()
    }

    /// The tax limit, if the record has a valid one.
    pub fn limit(&self) -> Option<f64> {
        fields::get(self.record(), LIMIT).and_then(Json::as_f64).filter(|&limit| limit >= 0.0)
    }

    /// What is wrong with the limit, if there is one. Exploring needs none.
    pub fn limit_problem(&self) -> Option<Problem> {
        let given = fields::get(self.record(), LIMIT).filter(|_| self.limit().is_none())?;
        Some(Problem::wrong_type(LIMIT, "a number, 0 or more", given))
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

    pub fn scenario_json(&self) -> Json {
        record::scenario_in(self.record()).unwrap_or_else(starting_scenario)
    }

    pub(super) fn edit(&mut self, change: impl FnOnce(&mut Json)) {
        if self.unfinished.is_some() {
            return;
        }
        let mut record = self.record().clone();
        change(&mut record);
        if record != *self.record() {
            (self.document, self.explored) = (Arc::new(Document::of(record)), Cache::default());
        }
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

    pub fn apply(&mut self, repair: &Repair) {
        if let Repair::Within(key, inner) = repair
            && key == SCENARIO
        {
            return self.fix_scenario(inner);
        }
        self.edit_by_hand(|record| match repair {
            Repair::Set(key, value) => fields::put(record, key, value.clone()),
            Repair::Remove(key) if record.member(key).is_none() => fields::put(record, key, Json::Null),
            _ => repair.apply(record),
        });
    }

    /// Takes the JSON view's text. Until it is a JSON object, the record stays as it was.
    pub fn set_text(&mut self, text: &str) {
        match Document::read(text.as_bytes()) {
            Ok(document) if document.value.is_object() => {
                let before = std::mem::replace(&mut self.document, Arc::new(document));
                (self.unfinished, self.awaited_layout, self.explored) = (None, None, Cache::default());
                self.stop_following_if_changed(&before.value);
                // Rewriting the figures here would change the text under the cursor.
                self.follows &= fields::get(&before.value, SCENARIO) == fields::get(self.record(), SCENARIO);
            }
            _ => self.unfinished = Some(text.into()),
        }
    }

    pub fn change_scenario(&mut self, changes: &[(Key, Json)]) {
        if self.unfinished.is_some() {
            return;
        }
        let (explored, own) = (self.explored(), self.own_scenario());
        let is_chosen = |key: &Key| self.chosen.contains(key) || explored.run.is_ok() && explored.is_set(*key);
        let stays = |key: &Key| changes.iter().all(|(changed, _)| changed != key);
        self.chosen = reading::FOLLOWING_KEYS.into_iter().filter(is_chosen).filter(stays).collect();
        let held = self.chosen.iter().filter_map(|&key| Some((key, own.get(key.name())?.clone())));
        let changes: Changes = held.chain(changes.iter().cloned()).collect();
        self.set_scenario(reading::edited(&own, &explored.given, &changes));
    }

    /// The changes that bring another model. Runs of layers, and the family to treat it as, go with the old one.
    pub fn with_model(&self, model: Json) -> Changes {
        let has_runs = matches!(self.own_scenario().get(Key::Policy.name()), Some(Json::Array(_)));
        [(Key::Model, model), (Key::TreatAs, Json::Null)]
            .into_iter()
            .chain(has_runs.then_some((Key::Policy, Json::Null)))
            .collect()
    }

    pub fn fix_scenario(&mut self, repair: &Repair) {
        let mut scenario = self.own_scenario();
        repair.apply(&mut scenario);
        self.set_scenario(scenario);
    }

    /// As it is written, without the GPU that the record's VRAM lends it.
    pub(super) fn own_scenario(&self) -> Json {
        fields::get(self.record(), SCENARIO).filter(|json| json.is_object()).cloned().unwrap_or_else(|| {
            let mut scenario = starting_scenario();
            scenario.set("gpu", Gpu::default().name.into());
            scenario
        })
    }

    pub(super) fn set_scenario(&mut self, json: Json) {
        let claim = self.untouched_claim();
        // A search that was asked of another scenario is of no use to this one.
        (self.awaited_layout, self.gpus_before_splitting) = (None, None);
        let followed = (self.follows && self.unfinished.is_none()).then(|| Arc::new(Explored::spelt_out(json.clone())));
        self.edit(|record| {
            // A scenario in words is the author's text, and must not be lost to ours.
            if let Some(text) = fields::get(record, SCENARIO).filter(|given| !given.is_object()).cloned() {
                let taken = |key: &String| record.member(key).is_some();
                let key = (1..).map(|n| format!("scenario_text{}", "_".repeat(n - 1))).find(|key| !taken(key));
                record.set(&key.unwrap_or_default(), text);
            }
            match followed.as_ref().map(|explored| &explored.run) {
                Some(Ok(run)) => derive::write_figures(record, run),
                // The figures that are there describe another run.
                Some(Err(_)) => derive::clear_figures(record),
                None => {}
            }
            fields::put(record, SCENARIO, followed.as_ref().map_or(json, |explored| explored.json.clone()));
        });
        if let Some(explored) = followed {
            self.explored = Cache(explored.into());
        }
        claim.into_iter().for_each(|(claim, base)| self.write_claim(claim, base));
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

    /// Why the JSON view's text is not taken.
    pub fn unfinished_problem(&self) -> Option<Problem> {
        let document = Document::read(self.unfinished.as_ref()?.as_bytes());
        document.map_or_else(|error| Some(error.into()), |document| require_object(&document).err())
    }
}

/// A config seldom has its model's name. Its file may; failing that, its type and its size stand in for one.
fn named_config(file: &str, mut config: Json) -> Json {
    if ["name", "_name_or_path"]
        .iter()
        .any(|key| config.get(key).and_then(Json::as_text).is_some_and(|name| !name.is_empty()))
    {
        return config;
    }
    let own_name = file.strip_suffix(".json").filter(|stem| !stem.to_ascii_lowercase().starts_with("config"));
    let by_size = || {
        let run = Explored::of(Json::object([("model", config.clone()), ("sequence_length", 1u32.into())])).run.ok()?;
        Some(format!(
            "{} {} (your config)",
            run.scenario.model.name,
            parameters(run.estimate().weights.parameters).replace(' ', "")
        ))
    };
    let by_type = || Some(format!("{} (your config)", config.get("model_type")?.plain()));
    if let Some(name) = own_name.map(|stem| format!("{stem} (your config)")).or_else(by_size).or_else(by_type) {
        config.set("name", name.into());
    }
    config
}

fn require_object(document: &Document) -> Result<&Document, Problem> {
    let message = || format!("It must be one JSON object, in {{ }}, but is {}.", document.value.described());
    if document.value.is_object() { Ok(document) } else { Err(Problem::new(Code::NotAnObject, "", message())) }
}
