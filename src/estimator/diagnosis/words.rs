//! A diagnosis in sentences.

use super::cause::Cause;
use super::diagnose::Diagnosis;
use super::error::OutOfMemory;
use super::suspects::{SMALL_BLOCK, Suspect};
use crate::common::quantity::Unit;
use crate::common::quantity::print::count;
use crate::estimator::cost::Failure;

impl Diagnosis {
    pub fn cause_in_words(&self, unit: Unit) -> String {
        cause(&self.error, self.cause, unit)
    }

    /// Sentences on the cause, and on what the run's estimate says about it.
    pub fn findings(&self, unit: Unit) -> Vec<String> {
        let error = &self.error;
        let several = (error.count > 1)
            .then(|| format!("The log has {} such errors. This is the first.", count(error.count as f64)));
        let overhead = error.unusual_overhead().map(|bytes| {
            format!(
                "This process also held {} outside PyTorch's allocator, as NCCL and other libraries do.",
                unit.bytes(bytes)
            )
        });
        let counts_it = self.run.as_ref().is_some_and(|run| run.scenario.evaluation_batch.is_some());
        let evaluation = (error.in_evaluation && !counts_it).then(|| {
        "The traceback is in evaluation, so first lower the batch or the length of that. What follows is about training.".into()
    });
        let all = [
            Some(self.cause_in_words(unit)),
            overhead,
            several,
            evaluation,
            on_suspects(self),
            on_run(self, unit),
            on_first_failure(self, unit),
        ];
        all.into_iter().flatten().collect()
    }
}

fn cause(error: &OutOfMemory, cause: Cause, unit: Unit) -> String {
    let size = |bytes: Option<f64>| bytes.map_or("an unknown amount".into(), |bytes| unit.bytes(bytes));
    let (capacity, allocated, free) = (size(error.capacity), size(error.allocated), size(error.free));
    match cause {
        Cause::TooLarge => format!("The run is too large. Of the GPU's {capacity}, tensors held {allocated}, and {free} was free."),
        Cause::Fragmentation => format!(
            "This looks like fragmentation: PyTorch held {} that no tensor used, which with the free {free} would have \
             been enough. First try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
            size(error.unused())
        ),
        Cause::AnotherProcess => format!(
            "Another process seems to be on the GPU: at least {} of its {capacity} was not this run's, whose tensors held \
             {allocated}. Look with nvidia-smi, and check that no two ranks share a GPU.",
            size(error.held_by_others())
        ),
        Cause::Unknown => "The message is cut short, so it does not tell a run that is too large from fragmentation or another process.".into(),
    }
}

fn on_run(diagnosis: &Diagnosis, unit: Unit) -> Option<String> {
    let run = diagnosis.run.as_ref()?;
    let (estimate, name) = (run.estimate(), run.scenario.describe_run());
    let verdict = match (estimate.has_room(), diagnosis.cause) {
        (false, Cause::TooLarge | Cause::Unknown) => "so it does not fit",
        (false, _) => "so it would be too large all the same",
        (true, Cause::TooLarge | Cause::Unknown) => {
            "so the real run has something that the estimate lacks, and a fix may fall short"
        }
        (true, Cause::Fragmentation) => "so it should fit without the fragmentation",
        (true, Cause::AnotherProcess) => "so it should fit with the GPU to itself",
    };
    let solved = if diagnosis.length_is_solved { " That length is only the likeliest candidate's." } else { "" };
    let condition = diagnosis.suspects.first().and_then(|suspect| suspect.condition);
    let start = condition.map_or("The".into(), |condition| format!("If {condition}, the"));
    let is_other = !diagnosis.error.could_be_on(&run.scenario.gpu);
    let other = if is_other { " The error is from a GPU of another capacity than that one." } else { "" };
    let none = if diagnosis.fixes.is_empty() { " No change that was tried is enough." } else { "" };
    let [peak, usable] = [estimate.peak_bytes(), estimate.usable_bytes()].map(|bytes| unit.bytes(bytes));
    Some(format!("{start} estimate for {name} peaks at {peak} of a usable {usable}, {verdict}.{solved}{other}{none}"))
}

fn on_first_failure(diagnosis: &Diagnosis, unit: Unit) -> Option<String> {
    let (run, first) = (diagnosis.run.as_ref()?, diagnosis.first_failure.as_ref()?);
    let Failure { tensor, moment, live_bytes, gap_bytes } = first;
    let [size, live, gaps, room] =
        [tensor.bytes, *live_bytes, *gap_bytes, run.scenario.room_bytes()].map(|bytes| unit.bytes(bytes));
    let why = match first.is_for_gaps(run.scenario.room_bytes()) {
        true => format!(
            "It would fit beside the other tensors' {live}, but the allocator holds {gaps} more in gaps that are too small for it."
        ),
        false => format!("The other tensors then take {live} of the {room} that PyTorch can have."),
    };
    Some(format!(
        "In a replay of that run, the first request to fail is {size} {} ({}). {why}",
        moment.described(),
        tensor.name
    ))
}

fn on_suspects(diagnosis: &Diagnosis) -> Option<String> {
    let is_known = diagnosis.run.is_some() && !diagnosis.length_is_solved;
    Some(match diagnosis.suspects.first() {
        _ if diagnosis.error.requested.bytes <= SMALL_BLOCK => {
            "So small a request names no tensor: the memory was full already.".into()
        }
        None if diagnosis.run.is_none() => {
            "No tensor can be named. That takes the run's files, or at least its model.".into()
        }
        None => "No tensor of this run has that size.".into(),
        Some(Suspect { lengths: Some(_), .. }) if is_known => {
            "No tensor has that size at the full length. A shorter batch would explain it.".into()
        }
        Some(Suspect { condition: Some(condition), .. }) if is_known => {
            format!(
                "With your settings, no tensor has that size. It would be explained if {condition}, so check that first."
            )
        }
        Some(_) => return None,
    })
}
