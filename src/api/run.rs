//! A run is the user's files and the few keys that they set. Nothing that is derived is ever written into it.

use crate::audit::record::measured::MeasuredFile;
use std::sync::Arc;

use super::aside::Aside;
use super::file::{Content, File};
use super::run_file::RunFile;
use crate::audit::record::fields::{self, SCENARIO, VRAM};
use crate::audit::record::{self, Record};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::estimator::diagnosis::OutOfMemory;
use crate::estimator::gpu::{self, Gpu};
use crate::estimator::launch::{Gathered, Launch};
use crate::estimator::plan::layouts::layout_keys;
use crate::estimator::reading::{choices_in, is_saved};
use crate::estimator::scenario::{Given, Group, Key, Mode};

/// A training or serving run, as some files and some scenario keys describe it. A key overrides the files.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub(crate) files: Vec<Arc<RunFile>>,
    /// An object. It may hold keys and values that are refused, and null for a key that a file gives in vain.
    pub(crate) keys: Json,
    pub(crate) aside: Aside,
}

impl Default for Run {
    fn default() -> Self {
        Self { files: Vec::new(), keys: Json::object([]), aside: Aside::default() }
    }
}

impl Run {
    pub(crate) fn of_scenario(scenario: &Json) -> Self {
        let keys = if is_saved(scenario) { choices_in(scenario) } else { scenario.clone() };
        Self { keys, ..Self::default() }
    }

    /// The very run that a record is audited against.
    pub(crate) fn of_record(document: &Document) -> Result<Self, Problem> {
        // The record's other problems are the audit's, but none may leave the scenario or its capacity in doubt.
        let names_gpu = fields::get(&document.value, SCENARIO).is_some_and(|scenario| scenario.get("gpu").is_some());
        let in_doubt = |problem: &Problem| {
            problem.field == SCENARIO || problem.field == VRAM && !names_gpu && problem.code != Code::MissingKey
        };
        let record = Record::read(document);
        if let Some(problem) = record.problems.iter().find(|problem| in_doubt(problem)) {
            return Err(problem.clone());
        }
        let message = "This is an audit record with no scenario. Give a scenario, or use check.";
        let scenario = record::scenario_in(&document.value)
            .ok_or_else(|| Problem::new(Code::MissingKey, SCENARIO, message.into()))?;
        let mut run = Self::of_scenario(&scenario.masked());
        // An audit searches for nothing, so what the record leaves open is held at what the audit took.
        if let Some(audited) =
            record.scenario().filter(|audited| audited.gpus.or(audited.global_batch_tokens).is_some())
        {
            let values = layout_keys(true).into_iter().map(|key| (key, audited.value(key)));
            values.filter(|(_, value)| *value != Json::Null).for_each(|(key, value)| run.keys.set(key.name(), value));
        }
        Ok(run)
    }

    /// Files of one run, in any order. Nothing may be given twice, but a config takes the place of a model's name.
    pub(crate) fn of_files(files: &[File]) -> Result<Self, Problem> {
        let mut run = Self::default();
        let named = |file: &File, problem: Problem| match files.len() {
            1 => problem,
            _ => Problem::new(problem.code, &problem.field, format!("{}: {}", file.name, problem.located())),
        };
        let mut contents: Vec<_> = files.iter().map(File::content).collect();
        run.drop_echoes(contents.iter_mut().flatten());
        for (file, content) in files.iter().zip(contents) {
            content.and_then(|content| run.join(content)).map_err(|problem| named(file, problem))?;
        }
        let has_config = run.files.iter().any(|file| matches!(**file, RunFile::Config { .. }));
        match run.keys.get(Key::Model.name()).filter(|_| has_config) {
            Some(Json::Object(_)) => return Err(given_twice(Key::Model.name())),
            Some(_) => run.keys.remove(Key::Model.name()),
            None => {}
        }
        Ok(run)
    }

    fn join(&mut self, content: Content) -> Result<(), Problem> {
        let keys = match content {
            Content::OfRun(files) => return files.into_iter().try_for_each(|file| self.join_file(file)),
            Content::Record(document) => Self::of_record(&document)?.keys,
            Content::Scenario(json) => Self::of_scenario(&json).keys,
            Content::Comparison(document) | Content::Other(document) => document.value.masked(),
        };
        if !keys.is_object() {
            return Err(Problem { code: Code::NotAnObject, ..Problem::wrong_type("A scenario", "an object", &keys) });
        }
        if self.keys.members().is_empty() {
            self.keys = keys;
            return Ok(());
        }
        for (key, value) in keys.members() {
            match self.keys.get(key) {
                Some(known) if key == Key::Model.name() && known.is_object() && !value.is_object() => {}
                Some(known)
                    if known != value && (key != Key::Model.name() || known.is_object() == value.is_object()) =>
                {
                    return Err(given_twice(key));
                }
                _ => self.keys.set(key, value.clone()),
            }
        }
        Ok(())
    }

    /// Two trainers' files are refused when they are read, by their names and kinds.
    fn join_file(&mut self, file: RunFile) -> Result<(), Problem> {
        let renamed = |known: &RunFile| known.clone().renamed(file.name().into());
        match self.files.iter().find(|known| known.is_of_kind(&file)) {
            Some(known) if renamed(known) == file && !matches!(file, RunFile::Trainer(_)) => {}
            Some(_) if matches!(file, RunFile::Mentions { .. }) => {}
            Some(_) if !matches!(file, RunFile::Trainer(_)) => return Err(given_twice(file.title())),
            _ => self.files.push(Arc::new(file)),
        }
        Ok(())
    }

    pub(crate) fn error(&self) -> Option<&OutOfMemory> {
        self.files.iter().find_map(|file| if let RunFile::Error { error, .. } = &**file { Some(error) } else { None })
    }

    /// The latest first.
    pub(crate) fn measurements(&self) -> impl Iterator<Item = MeasuredFile<'_>> + Clone {
        self.files.iter().rev().filter_map(|file| file.as_measured())
    }

    pub(crate) fn has_trainers_file(&self) -> bool {
        self.files.iter().any(|file| matches!(**file, RunFile::Trainer(_)))
    }

    /// The file other than a trainer's that gives this key.
    pub(crate) fn file_giving(&self, key: Key) -> Option<&RunFile> {
        let gives = |file: &&RunFile| match file {
            RunFile::Config { .. } => key == Key::Model,
            RunFile::Error { error, .. } => key == Key::Gpu && error.capacity.is_some(),
            RunFile::Mentions { keys, .. } => key == Key::Gpu && keys.get(key.name()).is_some(),
            RunFile::Measured { measurement, .. } => key == Key::Gpu && measurement.capacity_bytes.is_some(),
            RunFile::Trainer(_) | RunFile::Quantisation { .. } => false,
        };
        self.files.iter().map(Arc::as_ref).find(gives).filter(|_| self.keys.member(key.name()).is_none())
    }

    fn mentions(&self) -> Option<&Json> {
        self.files.iter().find_map(|file| if let RunFile::Mentions { keys, .. } = &**file { Some(keys) } else { None })
    }

    /// The one that a report mentions, unless its error is from a GPU of another capacity. Else one of a logged capacity.
    pub(crate) fn implied_gpu(&self) -> Option<Gpu> {
        let logged = || self.measurements().find_map(|file| file.measurement.capacity_bytes).map(gpu::with_capacity);
        let mentioned = self.mentions().and_then(|keys| Gpu::read(keys.get(Key::Gpu.name())?).ok());
        mentioned
            .filter(|gpu| self.error().is_none_or(|error| error.could_be_on(gpu)))
            .or_else(|| self.error()?.gpu())
            .or_else(logged)
    }

    /// The trainer's files, with the keys that override them: what the error tells, the config, and the user's own.
    pub(crate) fn launch(&self) -> Launch {
        let (mut files, mut answers, mut quantisation) = (Vec::new(), self.keys.clone(), None);
        let mut implied = vec![(Key::Gpu, self.implied_gpu().as_ref().map(Gpu::to_json))];
        for file in &self.files {
            match &**file {
                RunFile::Trainer(file) => files.push(file.clone()),
                RunFile::Quantisation { json, .. } => quantisation = Some(json),
                RunFile::Config { json, .. } => implied.push((Key::Model, Some(json.clone()))),
                RunFile::Error { .. } | RunFile::Measured { .. } | RunFile::Mentions { .. } => {}
            }
        }
        if let Some(failure) = self.error().and_then(OutOfMemory::of_server).filter(|_| files.is_empty()) {
            implied.extend([
                (Key::Trainer, Some(failure.server.name().into())),
                (Key::SequenceLength, failure.length.map(Json::from)),
            ]);
        }
        if files.is_empty() {
            implied.push((Key::Model, self.mentions().and_then(|keys| keys.get(Key::Model.name())).cloned()));
        }
        for (key, value) in implied {
            if let (None, Some(value)) = (answers.member(key.name()), value) {
                answers.set(key.name(), value);
            }
        }
        let config = answers
            .get(Key::Model.name())
            .filter(|model| model.is_object() && model.get("quantization_config").is_none());
        if let Some((mut config, quantisation)) = config.cloned().zip(quantisation) {
            config.set("quantization_config", quantisation.clone());
            answers.set(Key::Model.name(), config);
        }
        Launch { files, answers, mentions: self.mentions().cloned().into() }
    }

    pub(crate) fn gather(&self) -> Gathered {
        self.launch().gather()
    }

    /// Sets one key and touches no other, unlike `changed`.
    pub(crate) fn with(&self, key: Key, value: Json) -> Self {
        let mut run = self.clone();
        run.keys.set(key.name(), value);
        run
    }

    pub(crate) fn without(&self, key: Key) -> Self {
        let mut run = self.clone();
        run.keys.remove(key.name());
        run
    }

    /// The run that the trainer's file starts. Keys that override the file go; keys that no file can say stay.
    pub(crate) fn as_filed(&self) -> Self {
        if !self.files.iter().any(|file| file.is_trainers_own()) {
            return Self { aside: Aside::default(), ..self.clone() };
        }
        let mut filed = Self { files: self.files.clone(), ..Self::default() };
        let gathered = filed.gather();
        let is_of_the_data = |key: Key| match key {
            Key::Images => true,
            Key::CompletionLength => gathered.settings.iter().all(|setting| setting.key != key),
            Key::SequenceLength | Key::UnquantisedShare => {
                gathered.questions.iter().any(|question| question.key == key)
            }
            _ => false,
        };
        let is_answer = |key: Key| {
            is_of_the_site(key)
                || is_of_the_data(key)
                || gathered.missing.iter().any(|question| question.key == key)
                || key == Key::MicroBatch && gathered.mode() == Mode::Prefill
        };
        let answers = self.keys.members().iter().filter(|(name, _)| Key::named(name).is_some_and(is_answer));
        filed.keys = Json::Object(answers.cloned().collect());
        filed
    }

    /// The run that its error is about. A key that overrides the trainer's file asks what would happen otherwise.
    pub(crate) fn as_it_failed(&self) -> Self {
        let filed = self.as_filed();
        let is_other_gpu = self
            .error()
            .zip(self.keys.get(Key::Gpu.name()))
            .is_some_and(|(error, gpu)| Gpu::read(gpu).is_ok_and(|gpu| !error.could_be_on(&gpu)));
        if is_other_gpu && self.has_trainers_file() { filed.without(Key::Gpu) } else { filed }
    }

    /// Whether it has an error, and is still the run that the error is about.
    pub(crate) fn has_failed(&self) -> bool {
        let scenario = |run: &Self| run.gather().reading.ok().map(|reading| reading.scenario);
        let is_same = |failed: Self| {
            failed.keys == self.keys || scenario(&failed).is_some_and(|failed| Some(failed) == scenario(self))
        };
        self.error().is_some() && is_same(self.as_it_failed())
    }

    /// The same run with no file's text: the files' settings become keys. Measured figures stay, and so do an error's
    /// if this is the run that failed.
    pub(crate) fn flattened(&self) -> Self {
        let is_error = |file: &&Arc<RunFile>| matches!(***file, RunFile::Error { .. });
        let errors = self.files.iter().filter(is_error).filter(|_| self.has_failed()).cloned();
        let measured =
            self.files.iter().filter_map(|file| file.as_measured()).map(|MeasuredFile { name, measurement }| {
                Arc::new(RunFile::Measured { name: name.into(), measurement: measurement.without_origins() })
            });
        let files: Vec<_> = errors.chain(measured).collect();
        if files.len() == self.files.len() {
            return Self { files, keys: self.keys.masked(), aside: self.aside.clone() };
        }
        let mut keys = self.gather().json.masked();
        // Of a config, only the values that were used.
        let config = Given::of(&keys).model.filter(|_| keys.get(Key::Model.name()).is_some_and(Json::is_object));
        config.into_iter().for_each(|model| keys.set(Key::Model.name(), model.config.clone()));
        let keys = Json::Object(keys.members().iter().filter(|(_, value)| *value != Json::Null).cloned().collect());
        Self { files, keys, aside: Aside::default() }
    }

    /// The form in which storage keeps a run, and workers get it.
    pub(crate) fn to_json(&self) -> Json {
        let files = Json::array(self.files.iter().map(|file| file.to_json()));
        Json::object([("keys", self.keys.masked()), ("files", files), ("aside", self.aside.0.masked())])
    }

    pub(crate) fn of_json(saved: &Json) -> Option<Self> {
        let files = saved.get("files").map(Json::items).unwrap_or_default().iter();
        Some(Self {
            files: files.map(|file| RunFile::of_json(file).map(Arc::new)).collect::<Option<_>>()?,
            keys: saved.get("keys").filter(|keys| keys.is_object())?.clone(),
            aside: saved.get("aside").filter(|aside| aside.is_object()).cloned().map(Aside).unwrap_or_default(),
        })
    }
}

/// Whether a key is about the hardware, or about how to estimate and plan, of which no trainer's file speaks.
pub(crate) fn is_of_the_site(key: Key) -> bool {
    use Key::*;
    let is_assumption =
        key != Stack && matches!(key.description().group, Group::Budget | Group::Speed | Group::Assumptions);
    is_assumption || matches!(key, Gpu | Gpus | GpusPerNode | AllowOffload | AllowFusedLoss | LatencyBudgetMs)
}

fn given_twice(what: &str) -> Problem {
    Problem::new(Code::DuplicateKey, what, format!("An earlier file has another {what}. Keep one."))
}
