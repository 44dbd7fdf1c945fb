//! A run as its own files give it: a trainer's, a launcher's, DeepSpeed's and a model's config.

mod edits;
#[cfg(test)]
mod tests;

use super::model::presets;
use super::reading::{self, Reading};
use super::scenario::{Changes, Key, Mode, Scenario, Stack, Trainer};
pub use super::trainers::formats::TrainerFile;
use super::trainers::{Findings, Reader, Setting};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::print::several;
use crate::common::words::quoted;

/// It stands in while a reader has yet to find the length.
const ANY_LENGTH: u32 = 1 << 20;

#[derive(Clone)]
pub struct Launch {
    pub files: Vec<TrainerFile>,
    /// Scenario keys from elsewhere, which override the files.
    pub answers: Changes,
}

pub struct Read {
    pub reading: Reading,
    /// What the files give, and the trainer's defaults for what they do not.
    pub settings: Vec<Setting>,
    /// Settings that affect memory and that the estimate leaves out.
    pub unmodelled: Vec<String>,
    /// What the figures assume until it is answered.
    pub questions: Vec<String>,
    looked_at: Vec<(String, String)>,
}

impl Launch {
    pub fn read(&self) -> Result<Read, Vec<Problem>> {
        let (files, trainer) = self.in_order().map_err(|problem| vec![problem])?;
        let mut found = Findings::default();
        files.iter().for_each(|one| (one.format.read)(&mut Reader { file: &one.file, found: &mut found }));
        self.find_model(&mut found);
        self.find_missing(&mut found, trainer);
        let so_far = self.reading(&mut found, trainer, true)?.scenario;
        files.iter().for_each(|one| (one.format.finish)(&mut Reader { file: &one.file, found: &mut found }, &so_far));
        let reading = self.reading(&mut found, trainer, false)?;
        let questions = self.questions(&found, &reading.scenario);
        found.settings.retain(|setting| self.answer(setting.key).is_none());
        Ok(Read {
            reading,
            settings: found.settings,
            unmodelled: found.unmodelled,
            questions,
            looked_at: found.looked_at,
        })
    }

    pub fn answering(&self, key: Key, value: Json) -> Self {
        Self { files: self.files.clone(), answers: [&self.answers[..], &[(key, value)]].concat() }
    }

    pub fn answer(&self, key: Key) -> Option<&Json> {
        self.answers.iter().rfind(|(answered, _)| *answered == key).map(|(_, value)| value)
    }

    /// The trainer's own first. Without one, the others are taken to be for transformers' Trainer.
    fn in_order(&self) -> Result<(Vec<&TrainerFile>, Trainer), Problem> {
        let (own, others): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| file.format.trainer.is_some());
        let files = [&own[..], &others[..]].concat();
        for (index, one) in files.iter().enumerate() {
            let serves =
                own.first().is_some_and(|own| matches!(own.format.trainer, Some(Trainer::Vllm | Trainer::Megatron)));
            let clashes = |earlier: &&&TrainerFile| serves || one.format.trainer.is_some() || earlier.is(one.format);
            if let Some(earlier) = files[..index].iter().find(clashes) {
                let [first, second] = [earlier, one].map(|file| format!("{} ({})", file.file.name, file.format.title));
                return Err(Problem::new(
                    Code::BadUsage,
                    "",
                    format!("{first} and {second} cannot be of one run. Give one of them."),
                ));
            }
        }
        Ok((files, own.first().and_then(|own| own.format.trainer).unwrap_or(Trainer::Transformers)))
    }

    fn find_model(&self, found: &mut Findings) {
        let is_asked = found.missing.iter().any(|(key, _)| *key == Key::Model);
        match found.model.take() {
            Some((name, origin)) if presets::config(&name).is_some() => {
                found.put(Key::Model, name.into(), Some(origin))
            }
            Some((name, origin)) => {
                let place = match config_address(&name) {
                    Some(address) => format!("Download {address} and give that too"),
                    None => "Give its config.json too".into(),
                };
                found.missing.push((
                    Key::Model,
                    format!(
                        "What are the model's dimensions? {origin} is {}, which is no preset. {place}.",
                        quoted(&name)
                    ),
                ));
            }
            None if is_asked || found.get(Key::Model).is_some() => {}
            None => found
                .missing
                .push((Key::Model, "Which model is it? No file names one. Give model, or its config.json.".into())),
        }
    }

    fn find_missing(&self, found: &mut Findings, trainer: Trainer) {
        let reference = found.deepspeed_file.take().filter(|_| !self.files.iter().any(TrainerFile::is_deepspeeds));
        if let Some(reference) = &reference {
            found.put(Key::Deepspeed, true.into(), None);
            found.missing.push((
                Key::ZeroStage,
                format!("What is in DeepSpeed's file? {reference}. Give that file too, or zero_stage."),
            ));
        }
        let shards = reference.is_some() || self.value(found, Key::ZeroStage).and_then(Json::as_f64) > Some(0.0);
        if (shards || trainer == Trainer::Megatron) && !self.knows_gpus(found) {
            found
                .missing
                .push((Key::Gpus, "On how many GPUs does it run? That decides each one's share. Give gpus.".into()));
        }
        if trainer != Trainer::Vllm && found.get(Key::SequenceLength).is_none() {
            found.missing.push((
                Key::SequenceLength,
                "How long is the longest sequence? No file says. Give sequence_length.".into(),
            ));
        }
        found.missing.retain(|(key, _)| self.answer(*key).is_none());
    }

    fn value<'a>(&'a self, found: &'a Findings, key: Key) -> Option<&'a Json> {
        self.answer(key).or(found.get(key).map(|setting| &setting.value))
    }

    fn knows_gpus(&self, found: &Findings) -> bool {
        [Key::Gpus, Key::DataParallel].into_iter().any(|key| self.value(found, key).is_some())
    }

    /// All that is missing is asked at once.
    fn reading(&self, found: &mut Findings, trainer: Trainer, is_provisional: bool) -> Result<Reading, Vec<Problem>> {
        if !found.problems.is_empty() {
            return Err(found.problems.clone());
        }
        if let Some((key, _)) = found.missing.first() {
            let questions: Vec<&str> = found.missing.iter().map(|(_, question)| &question[..]).collect();
            return Err(vec![Problem::new(Code::MissingKey, key.name(), questions.join(" "))]);
        }
        let mut json = Json::object([(Key::Trainer.name(), trainer.name().into())]);
        let length = is_provisional.then(|| (Key::SequenceLength, ANY_LENGTH.into()));
        let of_files = found.settings.iter().map(|setting| (setting.key, setting.value.clone()));
        length
            .into_iter()
            .chain(of_files)
            .chain(self.answers.clone())
            .for_each(|(key, value)| json.set(key.name(), value));
        self.spread(&mut json, found).map_err(|problem| vec![problem])?;
        let traced = |problem: Problem| {
            let key = Key::named(problem.field.split('.').next().unwrap_or_default())
                .filter(|&key| self.answer(key).is_none());
            match key.and_then(|key| found.get(key)?.origin.as_ref()) {
                Some(origin) => Problem { message: format!("{origin}: {}", problem.message), ..problem },
                None => problem,
            }
        };
        reading::read(&json).map_err(|problems| problems.into_iter().map(traced).collect())
    }

    /// The files fix the layout, so here `gpus` only gives the data-parallel size.
    fn spread(&self, json: &mut Json, found: &Findings) -> Result<(), Problem> {
        let is_overridden = self.answer(Key::DataParallel).is_some();
        let is_stated = found.get(Key::DataParallel).is_some() && self.answer(Key::Gpus).is_none();
        let Some(gpus) = json.get(Key::Gpus.name()).and_then(Json::as_f64) else { return Ok(()) };
        json.remove(Key::Gpus.name());
        if is_overridden || is_stated {
            return Ok(());
        }
        let size = |key: Key| json.get(key.name()).and_then(Json::as_f64).unwrap_or(1.0);
        let each = size(Key::TensorParallel) * size(Key::ContextParallel) * size(Key::PipelineParallel);
        if gpus % each != 0.0 || gpus < 1.0 {
            let message =
                format!("The run has {gpus} GPUs, but each copy of the model takes {each}. Give a multiple of {each}.");
            return Err(Problem::new(Code::BadLayout, Key::Gpus.name(), message));
        }
        json.set(Key::DataParallel.name(), (gpus / each).into());
        Ok(())
    }

    fn questions(&self, found: &Findings, scenario: &Scenario) -> Vec<String> {
        let is_trained_by_script = scenario.stack == Stack::Transformers
            && scenario.mode == Mode::Training
            && self.files.iter().all(|file| file.format.trainer.is_none());
        let questions = [
            self.answer(Key::Gpu).is_none().then(|| format!("Which GPU is it? No file says, so these figures are for {}. Give gpu.", scenario.gpu.name)),
            (!self.knows_gpus(found)).then(|| {
                let gpus = several(scenario.world_size() as usize, "GPU");
                format!("On how many GPUs does it run? No file says, so these figures are for {gpus}. Give gpus.")
            }),
            (is_trained_by_script && self.value(found, Key::MicroBatch).is_none()).then(|| {
                "What are the trainer's own settings? No file has them, so these figures are for transformers' Trainer with a \
                 micro-batch of 1. Give its file too, or micro_batch and the other keys."
                    .into()
            }),
        ];
        questions.into_iter().flatten().collect()
    }
}

/// Only for what has the form of a Hub id.
fn config_address(name: &str) -> Option<String> {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let (owner, repository) = name.split_once('/')?;
    (is_part(owner) && is_part(repository)).then(|| format!("https://huggingface.co/{name}/resolve/main/config.json"))
}
