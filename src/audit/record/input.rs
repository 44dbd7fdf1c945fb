//! Tells a record, a scenario and a model's config apart by their content.

use super::fields::{self, SCENARIO, VRAM};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::GB;
use crate::estimator::gpu::Gpu;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DocumentKind {
    Record,
    Scenario,
    Config,
}

/// The key that marks several records side by side.
pub const COMPARISON_VERSION: &str = "comparison_version";

pub fn is_comparison(json: &Json) -> bool {
    json.member(COMPARISON_VERSION).is_some() && json.members().iter().all(|(key, _)| fields::find(key).is_none())
}

pub fn kind_of(json: &Json) -> DocumentKind {
    let has = |keys: &[&str]| keys.iter().any(|key| json.member(key).is_some());
    let is_ours = |(key, value): &(String, Json)| {
        fields::find(key).is_some_and(|field| field.required || field.key == SCENARIO && value.is_object())
    };
    match () {
        () if json.members().iter().any(is_ours) => DocumentKind::Record,
        () if has(&["model_type", "text_config", "architectures", "hidden_size", "n_embd"]) && !has(&["model"]) => {
            DocumentKind::Config
        }
        () if has(&["model", "sequence_length"]) => DocumentKind::Scenario,
        () => DocumentKind::Record,
    }
}

/// One problem for a file that is meant for another command. It replaces a problem for each missing field.
pub(super) fn not_a_record(json: &Json) -> Option<Problem> {
    if is_comparison(json) {
        let message =
            "This is a comparison, not an audit record. `recompute-tax compare FILE` gives each row's verdict.";
        return Some(Problem::new(Code::MissingKey, "", message.into()));
    }
    let (what, flags) = match kind_of(json) {
        DocumentKind::Record => return None,
        DocumentKind::Scenario => ("a scenario", ""),
        DocumentKind::Config => ("a model's config", " --sequence-length 32k"),
    };
    let message = format!(
        "This is {what}, not an audit record. `recompute-tax estimate FILE{flags}` gives its memory and FLOPs, and \
         `recompute-tax record` makes a record from it."
    );
    Some(Problem::new(Code::MissingKey, "", message))
}

/// A record's scenario. One with no `gpu` takes the record's VRAM as its capacity.
pub fn scenario_in(record: &Json) -> Option<Json> {
    let mut scenario = fields::get(record, SCENARIO).filter(|scenario| scenario.is_object())?.clone();
    let vram = fields::get(record, VRAM).and_then(Json::as_f64).filter(|&vram| vram > 0.0);
    if let (None, Some(vram)) = (scenario.get("gpu"), vram) {
        scenario.set("gpu", Gpu::of_capacity(vram.clamp(0.01, 1e9) * GB).to_json());
    }
    Some(scenario)
}
