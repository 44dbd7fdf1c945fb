//! What a run's files leave open, and where they disagree.

use super::gather::Launch;
use crate::common::json::Json;
use crate::common::quantity::print::several;
use crate::common::words::{listed, quoted};
use crate::estimator::model::{self, catalogue};
use crate::estimator::scenario::{Key, Mode, Scenario, Stack, Trainer};
use crate::estimator::trainers::formats::TrainerFile;
use crate::estimator::trainers::{Findings, Origin, Question};

impl Launch {
    pub(super) fn find_model(&self, found: &mut Findings) {
        let named = found.model.clone();
        let known =
            named.as_ref().and_then(|(name, origin)| Some((catalogue::find(name)?.without_folders(name), origin)));
        if let Some((name, origin)) = known {
            // The folders around the name are the user's own, and go into no link.
            return found.put(Key::Model, name.into(), Some(origin.clone()));
        }
        if found.get(Key::Model).is_some() || self.answer(Key::Model).is_some() {
            return;
        }
        // A folder may hold any model, but a Hub id is of one that the catalogue lacks.
        let is_of_hub = named.as_ref().is_some_and(|(name, _)| config_address(name).is_some());
        if let Some(mentioned) = self.mentions.get(Key::Model.name()).filter(|_| !is_of_hub) {
            let text = format!(
                "Which model is it? No file names a known one, so these figures are for {}, which the text mentions.",
                mentioned.plain()
            );
            found.missing.retain(|question| question.key != Key::Model);
            found.assumed.push(Question::new(Key::Model, &text));
            return found.put(Key::Model, mentioned.clone(), Some(prose()));
        }
        match named {
            Some((name, origin)) => {
                let place = config_address(&name).unwrap_or("its config.json".into());
                let choices: Vec<String> = catalogue::nearest(&name).into_iter().map(String::from).collect();
                let nearest = if choices.is_empty() {
                    String::new()
                } else {
                    format!(" Or is it like {}?", listed(&choices, "or"))
                };
                let text = format!(
                    "What are the model's dimensions? {origin} is {}, which is not in the catalogue. They are in {place}, which can go with the other files.{nearest}",
                    quoted(&name)
                );
                found.missing.push(Question { choices, ..Question::new(Key::Model, &text) });
            }
            None if found.missing.iter().any(|question| question.key == Key::Model) => {}
            None => found.missing.push(Question::new(
                Key::Model,
                "Which model is it? No file names one, and its config.json would do too.",
            )),
        }
    }

    /// A server's flags give all its GPUs.
    pub(super) fn find_mentioned_gpus(&self, found: &mut Findings, trainer: Trainer) {
        let is_open = !self.knows_gpus(found) && trainer.framework().stack != Stack::Vllm;
        if let Some(count) = self.mentions.get(Key::Gpus.name()).filter(|_| is_open) {
            let text = format!(
                "On how many GPUs does it run? No file says, so these figures are for the {} that the text mentions.",
                count.plain()
            );
            found.assumed.push(Question::new(Key::Gpus, &text));
            found.put(Key::Gpus, count.clone(), Some(prose()));
        }
    }

    pub(super) fn find_missing(&self, found: &mut Findings, trainer: Trainer, accelerates_file: Option<String>) {
        let reference = found.deepspeed_file.clone().filter(|_| !self.files.iter().any(TrainerFile::is_deepspeeds));
        if let Some(reference) = &reference {
            found.put(Key::Deepspeed, true.into(), None);
            let text = format!("What is in DeepSpeed's file? {reference}. Without that file, its ZeRO stage will do.");
            found.missing.push(Question::new(Key::ZeroStage, &text));
        }
        if let Some(reference) =
            accelerates_file.filter(|_| reference.is_none() && !self.files.iter().any(TrainerFile::is_accelerates))
        {
            let text = format!("What is in accelerate's file? {reference}. Without that file, its ZeRO stage will do.");
            found.missing.push(Question::new(Key::ZeroStage, &text));
        }
        // A fix that offloads on the one GPU sets a stage too, and must not take the answer away.
        let stage = found.get(Key::ZeroStage).and(self.value(found, Key::ZeroStage));
        let shards = reference.is_some() || stage.and_then(Json::as_f64) > Some(0.0);
        if (shards || trainer == Trainer::Megatron) && !self.knows_gpus(found) {
            found
                .missing
                .push(Question::new(Key::Gpus, "On how many GPUs does it run? That decides each one's share."));
        }
        let is_asked = found.missing.iter().any(|question| question.key == Key::SequenceLength);
        if trainer.framework().stack != Stack::Vllm && found.get(Key::SequenceLength).is_none() && !is_asked {
            found.missing.push(Question::new(Key::SequenceLength, "How long is the longest sequence? No file says."));
        }
        found.missing.retain(|question| self.answer(question.key).is_none());
    }

    pub(super) fn conflicts(&self, found: &Findings, scenario: &Scenario) -> Vec<String> {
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
        let of_several = self.files.iter().filter(|file| file.passed_over > 0).map(|one| {
            format!(
                "The text has {} for {}. These figures are for the first.",
                several(one.passed_over + 1, "part"),
                one.format.title
            )
        });
        of_model.into_iter().chain(of_deepspeed).chain(of_several).collect()
    }

    pub(super) fn questions(&self, found: &Findings, scenario: &Scenario) -> Vec<Question> {
        let is_trained_by_script = scenario.stack == Stack::Transformers
            && scenario.mode == Mode::Training
            && self.files.iter().all(|file| file.format.trainer.is_none());
        let mut questions = found.assumed.clone();
        questions.retain(|question| self.answer(question.key).is_none());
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

fn prose() -> Origin {
    Origin { file: "the text around the files".into(), path: None, line: None }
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
