//! The scenario that a run's files and answers add up to, and what they leave open.

use itertools::Itertools;

use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::print::several;
use crate::common::words::quoted;
use crate::estimator::model::{self, presets};
use crate::estimator::reading::{self, Reading};
use crate::estimator::scenario::{Key, Mode, Scenario, Stack, Trainer};
use crate::estimator::trainers::formats::TrainerFile;
use crate::estimator::trainers::{Findings, Question, Reader, Setting, schema};

/// It stands in while a reader has yet to find the length.
const ANY_LENGTH: u32 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Launch {
    pub files: Vec<TrainerFile>,
    /// An object of scenario keys from elsewhere, which override the files.
    pub answers: Json,
}

/// All that the files and the answers say, whether or not it is enough for an estimate.
#[derive(Debug, Clone)]
pub struct Gathered {
    /// The scenario that they add up to.
    pub json: Json,
    pub reading: Result<Reading, Vec<Problem>>,
    /// What the files give, and the trainer's defaults for what they do not.
    pub settings: Vec<Setting>,
    /// The Hub id or the path that a file names.
    pub named_model: Option<String>,
    /// Settings that affect memory and that the estimate leaves out.
    pub unmodelled: Vec<String>,
    /// Where the files disagree, with the side that the figures take.
    pub conflicts: Vec<String>,
    /// What no estimate can do without.
    pub missing: Vec<Question>,
    /// What the figures assume until it is answered.
    pub questions: Vec<Question>,
    pub(super) looked_at: Vec<(String, String)>,
}

impl Gathered {
    /// Known even where other keys are refused.
    pub fn mode(&self) -> Mode {
        let text = |key: Key| self.json.get(key.name()).and_then(Json::as_text);
        let of_trainer = || Some(Trainer::spelt(text(Key::Trainer)?)?.framework().modes[0]);
        text(Key::Mode).and_then(Mode::spelt).or_else(of_trainer).unwrap_or(Mode::Training)
    }

    /// Why the figures may not be those of the run that the files start.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.conflicts
            .iter()
            .cloned()
            .chain(self.unmodelled.iter().map(|words| format!("The figures leave out {words}")))
    }

    /// What the figures leave out or assume.
    pub fn caveats(&self) -> Vec<String> {
        self.warnings().chain(self.questions.iter().map(Question::to_string)).collect()
    }
}

impl Launch {
    pub fn gather(&self) -> Gathered {
        let mut found = Findings::default();
        let (json, reading) =
            if self.files.is_empty() { self.read_answers(&mut found) } else { self.read_files(&mut found) };
        let questions = reading
            .as_ref()
            .ok()
            .filter(|_| !self.files.is_empty())
            .map(|reading| self.questions(&found, &reading.scenario));
        let conflicts = reading.as_ref().map(|reading| self.conflicts(&found, &reading.scenario)).unwrap_or_default();
        found.settings.retain(|setting| self.answers.member(setting.key.name()).is_none());
        Gathered {
            json,
            reading,
            settings: found.settings,
            named_model: found.model.map(|(name, _)| name),
            unmodelled: found.unmodelled,
            conflicts,
            missing: found.missing,
            questions: questions.unwrap_or_default(),
            looked_at: found.looked_at,
        }
    }

    fn read_answers(&self, found: &mut Findings) -> (Json, Result<Reading, Vec<Problem>>) {
        let required = [(Key::Model, "Which model is it?"), (Key::SequenceLength, "How long is the longest sequence?")];
        let unanswered = required.into_iter().filter(|(key, _)| self.answer(*key).is_none());
        found.missing.extend(unanswered.map(|(key, text)| Question::new(key, text)));
        (self.answers.clone(), reading::read(&self.answers))
    }

    fn read_files(&self, found: &mut Findings) -> (Json, Result<Reading, Vec<Problem>>) {
        let (files, trainer) = match self.in_order() {
            Ok(in_order) => in_order,
            Err(problem) => return (self.answers.clone(), Err(vec![problem])),
        };
        files.iter().for_each(|one| (one.format.read)(&mut Reader { file: &one.file, found }));
        self.find_model(found);
        self.find_missing(found, trainer);
        let mut provisional = self.json(found, trainer);
        if provisional.get(Key::SequenceLength.name()).is_none() {
            provisional.set(Key::SequenceLength.name(), ANY_LENGTH.into());
        }
        match self.reading(&mut provisional, found) {
            Ok(so_far) => {
                for one in &files {
                    let mut reader = Reader { file: &one.file, found };
                    (one.format.finish)(&mut reader, &so_far.scenario);
                    schema::check(&mut reader, one.format);
                }
                let mut json = self.json(found, trainer);
                let reading = self.reading(&mut json, found);
                (json, reading)
            }
            Err(problems) => (self.json(found, trainer), Err(problems)),
        }
    }

    pub fn answer(&self, key: Key) -> Option<&Json> {
        self.answers.get(key.name())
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
        let is_asked = found.missing.iter().any(|question| question.key == Key::Model);
        let text = match found.model.clone() {
            Some((name, origin)) if presets::config(&name).is_some() => {
                return found.put(Key::Model, name.into(), Some(origin));
            }
            Some((name, origin)) => {
                let place = match config_address(&name) {
                    Some(address) => format!("They are in {address}"),
                    None => "They are in its config.json".into(),
                };
                format!(
                    "What are the model's dimensions? {origin} is {}, which is no preset. {place}, which can go with the other files.",
                    quoted(&name)
                )
            }
            None if is_asked || found.get(Key::Model).is_some() => return,
            None => "Which model is it? No file names one, and its config.json would do too.".into(),
        };
        found.missing.push(Question::new(Key::Model, &text));
    }

    fn find_missing(&self, found: &mut Findings, trainer: Trainer) {
        let reference = found.deepspeed_file.clone().filter(|_| !self.files.iter().any(TrainerFile::is_deepspeeds));
        if let Some(reference) = &reference {
            found.put(Key::Deepspeed, true.into(), None);
            let text = format!("What is in DeepSpeed's file? {reference}. Without that file, its ZeRO stage will do.");
            found.missing.push(Question::new(Key::ZeroStage, &text));
        }
        let shards = reference.is_some() || self.value(found, Key::ZeroStage).and_then(Json::as_f64) > Some(0.0);
        if (shards || trainer == Trainer::Megatron) && !self.knows_gpus(found) {
            found
                .missing
                .push(Question::new(Key::Gpus, "On how many GPUs does it run? That decides each one's share."));
        }
        if trainer != Trainer::Vllm && found.get(Key::SequenceLength).is_none() {
            found.missing.push(Question::new(Key::SequenceLength, "How long is the longest sequence? No file says."));
        }
        found.missing.retain(|question| self.answer(question.key).is_none());
    }

    fn value<'a>(&'a self, found: &'a Findings, key: Key) -> Option<&'a Json> {
        self.answer(key).or(found.get(key).map(|setting| &setting.value))
    }

    fn knows_gpus(&self, found: &Findings) -> bool {
        [Key::Gpus, Key::DataParallel].into_iter().any(|key| self.value(found, key).is_some())
    }

    fn json(&self, found: &Findings, trainer: Trainer) -> Json {
        let mut json = Json::object([(Key::Trainer.name(), trainer.name().into())]);
        found.settings.iter().for_each(|setting| json.set(setting.key.name(), setting.value.clone()));
        self.answers.members().iter().for_each(|(name, value)| json.set(name, value.clone()));
        json
    }

    /// All that is missing is asked at once.
    fn reading(&self, json: &mut Json, found: &Findings) -> Result<Reading, Vec<Problem>> {
        if !found.problems.is_empty() {
            return Err(found.problems.clone());
        }
        if let Some(first) = found.missing.first() {
            return Err(vec![Problem::new(Code::MissingKey, first.key.name(), found.missing.iter().join(" "))]);
        }
        self.spread(json, found).map_err(|problem| vec![problem])?;
        let traced = |problem: Problem| {
            let key = Key::named(problem.field.split('.').next().unwrap_or_default())
                .filter(|&key| self.answer(key).is_none());
            match key.and_then(|key| found.get(key)?.origin.as_ref()) {
                Some(origin) => {
                    Problem { message: format!("{origin}: {}", problem.message), repairs: Vec::new(), ..problem }
                }
                None => problem,
            }
        };
        reading::read(json).map_err(|problems| problems.into_iter().map(traced).collect())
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

    fn conflicts(&self, found: &Findings, scenario: &Scenario) -> Vec<String> {
        let is_other =
            |name: &str| model::read(&name.into(), None).is_ok_and(|named| !named.has_sizes_of(&scenario.model));
        let has_config = self.answer(Key::Model).is_some_and(Json::is_object);
        let of_model = found.model.as_ref().filter(|(name, _)| has_config && is_other(name)).map(|(name, origin)| {
            format!("{origin} is {}, but these figures are for a config with other dimensions.", quoted(name))
        });
        let own = self.files.iter().find(|file| file.format.trainer.is_some() && found.deepspeed_file.is_none());
        let unnamed = own.zip(self.files.iter().find(|file| file.is_deepspeeds()));
        let of_deepspeed = unnamed.map(|(own, beside)| {
            format!(
                "{} names no DeepSpeed file, but these figures are for a run with {}.",
                own.file.name, beside.file.name
            )
        });
        of_model.into_iter().chain(of_deepspeed).collect()
    }

    fn questions(&self, found: &Findings, scenario: &Scenario) -> Vec<Question> {
        let is_trained_by_script = scenario.stack == Stack::Transformers
            && scenario.mode == Mode::Training
            && self.files.iter().all(|file| file.format.trainer.is_none());
        let mut questions = Vec::new();
        if self.answer(Key::Gpu).is_none() {
            let text = format!("Which GPU is it? No file says, so these figures are for {}.", scenario.gpu.name);
            questions.push(Question::new(Key::Gpu, &text));
        }
        if !self.knows_gpus(found) {
            let gpus = several(scenario.world_size() as usize, "GPU");
            let text = format!("On how many GPUs does it run? No file says, so these figures are for {gpus}.");
            questions.push(Question::new(Key::Gpus, &text));
        }
        if is_trained_by_script && self.value(found, Key::MicroBatch).is_none() {
            let text = "What are the trainer's own settings? No file has them, so these figures are for transformers' \
                        Trainer with a micro-batch of 1.";
            questions.push(Question::new(Key::MicroBatch, text));
        }
        questions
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
