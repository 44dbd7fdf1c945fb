//! A record whose saving and slowdown come from two files: one of a run that recomputes, and one of the same run
//! without.

use serde::{Deserialize, Serialize};

use super::derive;
use super::fields::{BASIS, FORWARD, POPULATION, RECOMPUTE, SAVED, VRAM};
use crate::common::json::Json;
use crate::common::quantity::GB;
use crate::estimator::cost;
use crate::estimator::measured::{Compared, Expected, Measurement, Quantity};
use crate::estimator::plan::Candidate;
use crate::estimator::scenario::{Policy, Scenario};

/// The record's key. measure.py writes other members under it.
pub const MEASUREMENT: &str = "measurement";
/// Signed, so its name has "delta".
pub const SLOWDOWN: &str = "step_time_delta_percent";

pub const RUNS: [&str; 2] = ["with recomputation", "without recomputation"];

#[derive(Debug, Clone, Copy)]
pub struct MeasuredFile<'a> {
    pub name: &'a str,
    pub measurement: &'a Measurement,
}

/// What a record says of its two files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilePair {
    /// The quantity whose difference is the saving.
    pub saving_of: Quantity,
    pub with_recomputation: FileFigures,
    pub without_recomputation: FileFigures,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileFigures {
    pub name: String,
    pub sha256: String,
    /// Of that quantity.
    pub bytes: f64,
    pub step_time_ms: Option<f64>,
}

impl FileFigures {
    pub fn is(&self, file: &Measurement) -> bool {
        self.sha256.eq_ignore_ascii_case(&file.sha256)
    }

    /// None if the file does not have that quantity.
    pub fn of(file: MeasuredFile, quantity: Quantity, run: Option<&Scenario>) -> Option<Self> {
        let MeasuredFile { name, measurement } = file;
        let seconds = run.map_or(measurement.step_seconds, |run| measurement.step_seconds_in(run));
        Some(Self {
            // A folder's name is the author's own business.
            name: name.rsplit(['/', '\\']).next().unwrap_or(name).into(),
            sha256: measurement.sha256.clone(),
            bytes: *measurement.bytes.get(&quantity)?,
            step_time_ms: seconds.map(|seconds| (1e4 * seconds).round() / 10.0),
        })
    }
}

impl FilePair {
    /// None for a record that names no files.
    pub fn in_record(record: &Json) -> Option<Self> {
        record.get(MEASUREMENT)?.masked().to()
    }

    /// In the order of `RUNS`.
    pub fn files(&self) -> [&FileFigures; 2] {
        [&self.with_recomputation, &self.without_recomputation]
    }

    pub fn names(&self, file: &Measurement) -> bool {
        self.files().iter().any(|named| named.is(file))
    }

    /// As the record has it.
    pub fn saved_gb(&self) -> Json {
        derive::figure((self.without_recomputation.bytes - self.with_recomputation.bytes) / GB)
    }

    /// As the record has it. Null unless both files have a time.
    pub fn slowdown_percent(&self) -> Json {
        let times = self.with_recomputation.step_time_ms.zip(self.without_recomputation.step_time_ms);
        let percent = times.map(|(with, without)| 100.0 * (with / without - 1.0)).filter(|percent| percent.is_finite());
        percent.map_or(Json::Null, |percent| Json::rounded(percent, 4))
    }

    /// Each file's figure beside our estimate of its run.
    pub fn compared(&self, run: &Scenario) -> Option<[Compared; 2]> {
        let of =
            |file: &FileFigures, run: &Scenario| Compared::of(self.saving_of, file.bytes, run, &cost::estimate(run));
        Some([of(&self.with_recomputation, run)?, of(&self.without_recomputation, &run.with_policy(Policy::None))?])
    }

    /// Our estimate of the same difference. Where that is a range, the figure in it that is nearest.
    pub fn estimated_saving_bytes(&self, run: &Scenario) -> Option<f64> {
        let [with, without] = self.compared(run)?.map(|figure| figure.expected);
        let range = Expected { least: without.least - with.most, most: without.most - with.least };
        Some(range.nearest(self.without_recomputation.bytes - self.with_recomputation.bytes).max(0.0))
    }
}

/// `run` is the one that recomputes, and its file comes first. The two have a figure in common.
pub fn record(run: &Candidate, files: [MeasuredFile; 2], today: &str, limit: Json) -> Json {
    let scenario = &run.scenario;
    let (saving_of, _) = files[0].measurement.shared_figure(files[1].measurement).expect("they are a pair");
    let [with_recomputation, without_recomputation] =
        files.map(|file| FileFigures::of(file, saving_of, Some(scenario)).expect("both have that figure"));
    let pair = FilePair { saving_of, with_recomputation, without_recomputation };

    let mut record = derive::record(run, today, limit);
    let population =
        format!("{}; {} (saving measured, FLOPs derived)", scenario.describe_run(), scenario.describe_plan());
    record.set(POPULATION, population.into());
    record.set(BASIS, "measured".into());
    record.set(SAVED, pair.saved_gb());
    record.set(SLOWDOWN, pair.slowdown_percent());
    record.remove(derive::DELTA);
    let sources =
        [(SAVED, "measured"), (SLOWDOWN, "measured"), (FORWARD, "derived"), (RECOMPUTE, "derived"), (VRAM, "stated")];
    let known = sources.into_iter().filter(|(key, _)| record.get(key).is_some());
    let mut measurement = Json::of(&pair);
    measurement.set("sources", Json::object(known.map(|(key, source)| (key, source.into()))));
    record.set(MEASUREMENT, measurement);
    record
}
