//! The use cases in one call each, with their results as JSON.

use super::file::File;
use super::json::answer::Answer;
use super::typed;
use crate::audit::Audit;

/// Audits a record.
pub fn check(record: &[u8]) -> Answer {
    Answer::of_audit(&Audit::of_bytes(record), None)
}

/// The memory and FLOPs of the run in one file: a scenario, a record that holds one, or a trainer's file.
pub fn estimate(run: &[u8]) -> Answer {
    typed::estimate(run).into()
}

/// Compares the policies for the run in one file, and finds the fastest that fits.
pub fn plan(run: &[u8]) -> Answer {
    typed::plan(run).into()
}

/// Explains the out-of-memory error among some files. The others describe the run.
pub fn diagnose(files: &[File]) -> Answer {
    typed::load(files).and_then(|run| run.diagnose()).into()
}
