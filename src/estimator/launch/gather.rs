//! The scenario that a run's files and answers add up to, and what they leave open.

use itertools::Itertools;

use super::groups::Group;
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::files;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::reading::{self, Reading};
use crate::estimator::scenario::{Key, Mode, Stack, Trainer};
use crate::estimator::trainers::formats::TrainerFile;
use crate::estimator::trainers::{Findings, Question, Reader, Setting, launcher, schema};

/// It stands in while a reader has yet to find the length.
const ANY_LENGTH: u32 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Launch {
    pub files: Vec<TrainerFile>,
    /// An object of scenario keys from elsewhere, which override the files.
    pub answers: Json,
    /// Likewise, what the text around the files mentions. It counts where they say nothing.
    pub mentions: Json,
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
        found.answered = Key::ALL.iter().copied().filter(|&key| self.answer(key).is_some()).collect();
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
        let choices = |key: Key| Vec::from_iter(self.mentions.get(key.name()).map(Json::plain));
        found
            .missing
            .extend(unanswered.map(|(key, text)| Question { choices: choices(key), ..Question::new(key, text) }));
        (self.answers.clone(), reading::read(&self.answers))
    }

    fn read_files(&self, found: &mut Findings) -> (Json, Result<Reading, Vec<Problem>>) {
        let groups = match Group::all_of(&self.files) {
            Ok(groups) => groups,
            Err(problem) => return (self.answers.clone(), Err(vec![problem])),
        };
        // Without a trainer's own file, the others are taken to be for transformers' Trainer.
        let trainer = groups[0].format.trainer.unwrap_or(Trainer::Transformers);
        groups.iter().for_each(|group| (group.format.read)(&mut Reader { files: &group.files, found }));
        let mut accelerates_file = None;
        if trainer.framework().stack != Stack::Vllm && !self.files.iter().any(TrainerFile::is_anothers) {
            let reader = &mut Reader { files: &groups[0].files, found };
            launcher::require_config(reader);
            launcher::read(reader);
            accelerates_file = launcher::accelerates_file(reader);
        }
        self.find_model(found);
        self.find_mentioned_gpus(found, trainer);
        self.find_missing(found, trainer, accelerates_file);
        let mut provisional = self.json(found, trainer);
        if provisional.get(Key::SequenceLength.name()).is_none() {
            provisional.set(Key::SequenceLength.name(), ANY_LENGTH.into());
        }
        match self.reading(&mut provisional, found) {
            Ok(so_far) => {
                for group in &groups {
                    let mut reader = Reader { files: &group.files, found };
                    (group.format.finish)(&mut reader, &so_far.scenario);
                    schema::check(&mut reader, group.format);
                }
                found.missing.retain(|question| self.answer(question.key).is_none());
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

    pub(super) fn value<'a>(&'a self, found: &'a Findings, key: Key) -> Option<&'a Json> {
        self.answer(key).or(found.get(key).map(|setting| &setting.value))
    }

    pub(super) fn knows_gpus(&self, found: &Findings) -> bool {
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
            // A command that lacks its config lacks all else too.
            let lacks_file = found.problems.iter().rfind(|problem| problem.field == files::PROGRAM);
            return Err(lacks_file.map_or(found.problems.clone(), |problem| vec![problem.clone()]));
        }
        if let Some(first) = found.missing.first() {
            let problem = Problem::new(Code::MissingKey, first.key.name(), found.missing.iter().join(" "));
            return Err(vec![
                first.choices.iter().fold(problem, |problem, choice| problem.or_set(choice.as_str().into())),
            ]);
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
}
