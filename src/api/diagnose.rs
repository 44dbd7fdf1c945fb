//! The use case `diagnose`: why a run ran out of memory, and the fixes that fit.

use super::proposal::Offer;
use super::resolve::Resolved;
use super::run::Run;
use super::run_file::RunFile;
use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::estimator::diagnosis::{Cause, Diagnosis};
use crate::estimator::gpu::Gpu;
use crate::estimator::plan::changes::Suggestion;
use crate::estimator::scenario::Key;

pub struct Diagnosed {
    pub diagnosis: Diagnosis,
    /// None for an error alone.
    pub failed: Option<Resolved>,
    /// The GPU, where only the error's capacity tells it.
    pub assumed_gpu: Option<Gpu>,
    /// Why the run is not estimated, where its error is explained all the same.
    pub obstacles: Vec<String>,
}

impl Run {
    pub(crate) fn diagnosed(&self) -> Result<Diagnosed, Vec<Problem>> {
        let message = "No file holds an out-of-memory error that is known here.";
        let error = self.error().cloned().ok_or_else(|| vec![Problem::new(Code::MissingKey, "", message.into())])?;
        let alone = |obstacles| Diagnosed {
            diagnosis: Diagnosis::of_error(error.clone()),
            failed: None,
            assumed_gpu: None,
            obstacles,
        };
        let is_alone = self
            .files
            .iter()
            .all(|file| matches!(**file, RunFile::Error { .. } | RunFile::Measured { .. } | RunFile::Mentions { .. }));
        let tells_of_run =
            self.keys.members().iter().any(|(key, _)| ![Key::Gpu.name(), Key::Gpus.name()].contains(&&key[..]));
        // Our estimate has a request's pages, and not a cache that fills the share.
        if is_alone && !tells_of_run || error.cause() == Cause::NoRoomBesideCache {
            return Ok(alone(Vec::new()));
        }
        let knows_gpu = self.implied_gpu().is_some() || self.keys.member(Key::Gpu.name()).is_some();
        if error.of_server().is_some() && !knows_gpu {
            return Ok(alone(vec![
                "Which GPU is it? The log does not tell, and further fixes depend on it. Give gpu.".into(),
            ]));
        }
        let knows_length = self.gather().missing.iter().all(|question| question.key != Key::SequenceLength);
        let resolved = self
            .resolve()
            .or_else(|problems| if knows_length { Err(problems) } else { self.at_any_length().resolve() });
        // A report is pasted as it stands, so what it lacks is asked under the explanation.
        let is_one_text = self.files.iter().all(|file| file.name() == self.files[0].name());
        let is_unmodelled = |problem: &Problem| {
            problem.code == Code::UnsupportedFile
                || problem.field == Key::Trainer.name() && problem.code == Code::MissingKey
        };
        let failed = match resolved {
            Err(problems) if is_one_text && !tells_of_run || problems.iter().any(is_unmodelled) => {
                return Ok(alone(problems.iter().map(Problem::located).collect()));
            }
            resolved => resolved?,
        };
        let assumed_gpu = self.file_giving(Key::Gpu).and(self.implied_gpu());
        let diagnosis = Diagnosis::of(error, &failed.reading, &failed.scenario, knows_length);
        let question = "How long is the longest sequence? The estimate and the fixes need that. Give sequence_length.";
        let obstacles = Vec::from_iter(diagnosis.run.is_none().then(|| question.into()));
        Ok(Diagnosed { diagnosis, failed: Some(failed), assumed_gpu, obstacles })
    }
}

impl Diagnosed {
    /// The fixes, as changes to `run`, which is the one that failed or a later state of it.
    pub fn offers(&self, run: &Resolved) -> Vec<Offer> {
        let offer = |fix: &Suggestion| {
            let mut offer = run.offer(fix.clone());
            // The run may have fallen back on another kernel than its own. Its own is then to be asked for.
            let as_it_ran = self.diagnosis.run.iter().flat_map(|failed| fix.plan.changes_from(&failed.scenario));
            let restored = as_it_ran.filter(|(key, value)| run.scenario.value(*key) == *value);
            for (key, value) in restored {
                let check = format!(
                    "By its error, your run did not use the {} {} that these files give with {}. This fix needs it, so install that release.",
                    value.plain(),
                    key.name(),
                    run.scenario.trainer.framework().version
                );
                if let Some(rewrite) =
                    offer.rewrite.as_mut().filter(|_| [Key::Loss, Key::Attention].contains(&key) && self.fell_back())
                {
                    rewrite.by_hand.push(check);
                }
                offer.proposal.effect.set(key.name(), value);
            }
            offer
        };
        self.diagnosis.fixes.iter().map(offer).collect()
    }

    fn fell_back(&self) -> bool {
        self.diagnosis.suspects.first().is_some_and(|suspect| suspect.condition.is_some())
    }

    pub fn on_assumed_gpu(&self) -> Option<String> {
        self.assumed_gpu.as_ref().map(|gpu| match gpu.tflops {
            Some(_) => format!(
                "The GPU is taken to be {}, from the error or the text around it. If it is another, name it.",
                gpu.name
            ),
            None => "No preset has the capacity in the error, so speeds are unknown. For those, name the GPU.".into(),
        })
    }

    /// How much more GPU time a token takes after a fix, against the run as if it had fitted.
    pub fn slowdown_percent(&self, offer: &Offer) -> Option<f64> {
        let [before, after] = [self.diagnosis.run.as_ref()?, &offer.proposal.candidate].map(|run| run.throughput());
        Some(100.0 * (after?.gpu_hours_per_billion_tokens / before?.gpu_hours_per_billion_tokens - 1.0))
    }
}
