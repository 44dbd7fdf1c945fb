//! The results as structs. Their fields are the keys of the JSON answers.
//!
//! Counts of bytes, FLOPs and tokens are `f64`, rounded to whole numbers, because a step's FLOPs can pass `u64`.
//!
//! ```
//! use recompute_tax::typed::{self, Policy};
//!
//! let plan = typed::plan(br#"{"model": "llama-3.2-1b", "sequence_length": "64k"}"#)?;
//! let best = plan.best.expect("something fits");
//! let full = plan.policies.iter().find(|row| row.policy == Policy::Full).expect("a row for each policy");
//! assert!(best.estimate.fits && best.estimate.flop_tax < full.figures.flop_tax);
//! # Ok::<(), typed::Refusal>(())
//! ```

pub use super::json::diagnosis::{Diagnosis, ErrorFigures, FailedTensor, FirstFailure, Fix};
pub use super::json::estimate::{
    Estimate, Figures, Flops, ForwardParts, Memory, PromptReach, Remarks, RoughTime, Speed,
};
pub use super::json::files::{FileRead, FilesRead, JsonObject, Loaded, SettingRead};
pub use super::json::measured::{FigureCompared, FileMeasured, GapExplained, Measured, UnexpectedBlocks};
pub use super::json::plan::{Best, LayoutRow, LeverRow, Pick, Plan, PolicyRow, Suggestion};
pub use super::json::report::{Check, Issue, Refusal, Report};
pub use crate::audit::record::Basis;
pub use crate::audit::{Outcome, Status};
pub use crate::common::code::Code;
pub use crate::estimator::cost::{Fit, MemoryPart};
pub use crate::estimator::diagnosis::Cause;
pub use crate::estimator::measured::{Agreement, Quantity, Source};
pub use crate::estimator::scenario::{Counting, Policy};

use super::file::File;
use super::run::Run;
use crate::audit::Audit;
use crate::common::json::Document;
use crate::common::problem::Problem;

/// Audits a record. Bad input gives the status `Invalid`.
pub fn check(record: &[u8]) -> Report {
    Report::of(&Audit::of_bytes(record))
}

/// The run that some files add up to, in any order: a trainer's, a model's config, a scenario, an error, logs and snapshots.
pub fn load(files: &[File]) -> Result<Run, Refusal> {
    Run::of_files(files).map_err(|problem| vec![problem].into())
}

/// The memory and FLOPs of the run in one file.
pub fn estimate(run: &[u8]) -> Result<Estimate, Refusal> {
    load(&[File::new("the input", run)])?.estimate()
}

/// Compares the policies for the run in one file, and finds the fastest that fits.
pub fn plan(run: &[u8]) -> Result<Plan, Refusal> {
    load(&[File::new("the input", run)])?.plan()
}

impl Run {
    /// Adds the scenario keys in a JSON object. They override the files, as the command's flags do.
    pub fn with_keys(mut self, keys: &[u8]) -> Result<Self, Refusal> {
        let keys = Document::read(keys).map_err(|error| vec![error.into()])?.value.masked();
        if !keys.is_object() {
            return Err(vec![Problem::wrong_type("keys", "an object", &keys)].into());
        }
        keys.members().iter().for_each(|(key, value)| self.keys.set(key, value.clone()));
        Ok(self)
    }

    /// Its scenario, and where each setting came from.
    pub fn loaded(&self) -> Result<Loaded, Refusal> {
        Ok(Loaded::of(&self.resolve()?))
    }

    pub fn estimate(&self) -> Result<Estimate, Refusal> {
        Ok(Estimate::of(&self.resolve()?))
    }

    pub fn plan(&self) -> Result<Plan, Refusal> {
        Ok(Plan::of(&self.resolve()?, None))
    }

    /// Refused unless one of its files is an out-of-memory error.
    pub fn diagnose(&self) -> Result<Diagnosis, Refusal> {
        Ok(Diagnosis::of(&self.diagnosed()?))
    }
}
