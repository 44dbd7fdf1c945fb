//! The use case `diagnose`: why a run ran out of memory, and the fixes that fit.

use super::proposal::Offer;
use super::resolve::Resolved;
use super::run::Run;
use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::estimator::diagnosis::Diagnosis;
use crate::estimator::gpu::Gpu;
use crate::estimator::plan::changes::Suggestion;
use crate::estimator::scenario::Key;

pub struct Diagnosed {
    pub diagnosis: Diagnosis,
    /// None for an error alone.
    pub failed: Option<Resolved>,
    /// The GPU, where only the error's capacity tells it.
    pub assumed_gpu: Option<Gpu>,
}

impl Run {
    pub(crate) fn diagnosed(&self) -> Result<Diagnosed, Vec<Problem>> {
        let message = "No file holds an out-of-memory error with \"Tried to allocate\" and a size.";
        let error = self.error().cloned().ok_or_else(|| vec![Problem::new(Code::MissingKey, "", message.into())])?;
        if self.files.len() == 1 && self.keys.members().is_empty() {
            return Ok(Diagnosed { diagnosis: Diagnosis::of_error(error), failed: None, assumed_gpu: None });
        }
        let knows_length = self.gather().missing.iter().all(|question| question.key != Key::SequenceLength);
        let failed = match self.resolve() {
            Err(_) if !knows_length => self.at_any_length().resolve()?,
            resolved => resolved?,
        };
        let assumed_gpu = self.file_giving(Key::Gpu).and(error.gpu());
        let diagnosis = Diagnosis::of(error, &failed.reading, &failed.scenario, knows_length);
        Ok(Diagnosed { diagnosis, failed: Some(failed), assumed_gpu })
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
            restored.for_each(|(key, value)| offer.proposal.effect.set(key.name(), value));
            offer
        };
        self.diagnosis.fixes.iter().map(offer).collect()
    }

    pub fn on_assumed_gpu(&self) -> Option<String> {
        self.assumed_gpu.as_ref().map(|gpu| match gpu.tflops {
            Some(_) => format!(
                "The GPU is taken to be {}, from the capacity in the error. If it is another, name it.",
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
