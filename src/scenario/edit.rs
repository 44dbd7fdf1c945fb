//! Changes to a scenario's JSON that keep what the user wrote.

use super::read::{default_reserve_gib, vllm_default_chunk};
use super::{Scenario, Stack, keys};
use crate::json::Json;
use crate::model::gpu::Gpu;

/// The scenario with `changes` made; null removes a key.
///
/// A saved scenario spells out the defaults that follow from its GPU and stack. Those still at their default are
/// dropped when either changes, so that they follow it.
pub fn edited(json: &Json, changes: &[(&str, Json)]) -> Json {
    let mut json = if json.is_object() { json.clone() } else { Json::object([]) };
    let changes_any = |names: &[&str]| changes.iter().any(|(name, _)| names.contains(name));
    let gpu = Gpu::read(json.get("gpu").unwrap_or(&crate::model::gpu::DEFAULT.into()));
    if let (Ok(gpu), true) = (gpu, changes_any(&["gpu", "stack", "mode"])) {
        let vllm = json.get("stack").and_then(Json::as_text) == Some(Stack::Vllm.name());
        let defaults = [
            ("reserve_gib", Some(default_reserve_gib(&gpu))),
            ("chunk_tokens", vllm.then(|| vllm_default_chunk(&gpu))),
        ];
        for (name, default) in defaults {
            if json.get(name).and_then(Json::as_f64) == default {
                json.remove(name);
            }
        }
    }
    for (name, value) in changes {
        if *value == Json::Null { json.remove(name) } else { json.set(name, value.clone()) }
    }
    json
}

/// `json`, which reads as `scenario`, with its presets and defaults written out. What was given stays, even where it
/// has no effect.
pub fn spelt_out(json: &Json, scenario: &Scenario) -> Json {
    let mut full = scenario.to_json();
    for (name, given) in json.members() {
        let expanded = keys::find(name)
            .is_some_and(|key| matches!(key.kind, keys::Kind::Model | keys::Kind::Gpu | keys::Kind::Tokens));
        if *given != Json::Null && !(expanded && full.get(name).is_some()) {
            full.set(name, given.clone());
        }
    }
    // `to_json` may have found an interval in a list of runs that is kept as a list.
    if matches!(json.get("policy"), Some(Json::Array(_))) && json.get("every_n_layers").is_none() {
        full.remove("every_n_layers");
    }
    full
}
