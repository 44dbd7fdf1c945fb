//! The front door: bytes in, an answer out.

#[cfg(test)]
mod fuzz;

use std::fmt;

use serde::{Serialize, Serializer};

use crate::audit::{Audit, Status};
use crate::json::{Document, Json};
use crate::problem::Problem;
use crate::record::fields::{self, SCENARIO, VRAM};
use crate::record::{self, Kind, Record};
use crate::report;
use crate::scenario::{self, Reading};

/// A JSON object. `to_string` gives its text, and it serialises with serde.
#[derive(Debug, Clone)]
pub struct Answer {
    json: Json,
    status: Status,
}

/// Audits a record.
pub fn check(record: &[u8]) -> Answer {
    Answer::of_audit(&Audit::of_bytes(record))
}

/// The memory and FLOPs of a scenario, alone or in a record.
pub fn estimate(scenario: &[u8]) -> Answer {
    read_scenario(scenario).map_or_else(|problems| Answer::refusing(&problems), |reading| Answer::of_estimate(&reading))
}

/// Compares the policies for a scenario, and finds the cheapest that fits.
pub fn plan(scenario: &[u8]) -> Answer {
    read_scenario(scenario).map_or_else(|problems| Answer::refusing(&problems), |reading| Answer::of_plan(&reading))
}

fn read_scenario(bytes: &[u8]) -> Result<Reading, Vec<Problem>> {
    scenario::read(&scenario_json(bytes).map_err(|problem| vec![problem])?)
}

/// The scenario that a file is, holds, or names the model for.
pub(crate) fn scenario_json(bytes: &[u8]) -> Result<Json, Problem> {
    let document = Document::read(bytes)?;
    let has_figures = document.value.members().iter().any(|(key, _)| fields::find(key).is_some());
    match record::kind_of(&document.value) {
        Kind::Config => Ok(Json::object([("model", document.value)])),
        Kind::Record if has_figures => scenario_of_record(&document),
        _ => Ok(document.value),
    }
}

/// The record's other problems are the audit's, but one that leaves the scenario or its capacity in doubt is refused.
fn scenario_of_record(document: &Document) -> Result<Json, Problem> {
    let names_gpu = fields::get(&document.value, SCENARIO).is_some_and(|scenario| scenario.get("gpu").is_some());
    let in_doubt = |problem: &Problem| {
        problem.field == SCENARIO || problem.field == VRAM && !names_gpu && problem.code != "missing-key"
    };
    if let Some(problem) = Record::read(document).problems.into_iter().find(in_doubt) {
        return Err(problem);
    }
    let message = "This is an audit record with no scenario. Give a scenario, or use check.";
    record::scenario_in(&document.value).ok_or_else(|| Problem::new("missing-key", SCENARIO, message.into()))
}

impl Answer {
    /// 0 for a pass or a result; 1 for a review, or a plan where nothing fits; 2 for invalid input.
    pub fn exit_code(&self) -> u8 {
        self.status as u8
    }

    pub(crate) fn of_audit(audit: &Audit) -> Self {
        Self { json: report::json::audit(audit), status: audit.status() }
    }

    pub(crate) fn of_estimate(reading: &Reading) -> Self {
        Self { json: report::json::estimate(reading), status: Status::Pass }
    }

    pub(crate) fn of_plan(reading: &Reading) -> Self {
        let json = report::json::plan(reading);
        Self { status: if json.get("best").is_some() { Status::Pass } else { Status::Review }, json }
    }

    pub(crate) fn refusing(problems: &[Problem]) -> Self {
        Self { json: report::json::refusal(problems), status: Status::Invalid }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.json.compact())
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}
