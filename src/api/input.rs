//! The scenario that a file is, holds, or names the model for.

use super::report::Refusal;
use crate::audit::record::fields::{self, SCENARIO, VRAM};
use crate::audit::record::{self, Kind, Record};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::estimator::reading::{self, Reading};

pub(super) fn read_scenario(bytes: &[u8]) -> Result<Reading, Refusal> {
    let json = scenario_json(bytes).map_err(|problem| Refusal::of(&[problem]))?;
    reading::read(&json).map_err(|problems| Refusal::of(&problems))
}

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
        problem.field == SCENARIO || problem.field == VRAM && !names_gpu && problem.code != Code::MissingKey
    };
    if let Some(problem) = Record::read(document).problems.into_iter().find(in_doubt) {
        return Err(problem);
    }
    let message = "This is an audit record with no scenario. Give a scenario, or use check.";
    record::scenario_in(&document.value).ok_or_else(|| Problem::new(Code::MissingKey, SCENARIO, message.into()))
}
