//! Changes to a scenario's JSON that keep what the user wrote.

use super::choices::Stack;
use super::keys::{Given, Key, Scenario, default_chunk_tokens};
use super::kinds::{Domain, choose};
use crate::common::json::Json;
use crate::estimator::gpu::Gpu;

/// The scenario with `changes` made; null removes a key.
pub fn edited(json: &Json, changes: &[(Key, Json)]) -> Json {
    let mut edited = if json.is_object() { json.clone() } else { Json::object([]) };
    for key in defaults_that_follow(json, changes) {
        edited.remove(key.name());
    }
    for (key, value) in changes {
        if *value == Json::Null { edited.remove(key.name()) } else { edited.set(key.name(), value.clone()) }
    }
    edited
}

/// The keys that `edited` drops, so that they take their new defaults.
///
/// A saved scenario spells out its GPU, and the defaults that follow from the GPU and the stack. Those still at their
/// default follow when either changes. A scenario that names its GPU was written by hand, and all its keys stay.
pub fn defaults_that_follow(json: &Json, changes: &[(Key, Json)]) -> Vec<Key> {
    let is_changed = |wanted: Key| changes.iter().any(|(key, _)| *key == wanted);
    let saved_gpu = json.get(Key::Gpu.name()).filter(|gpu| gpu.get("name").is_some());
    let Some(Ok(gpu)) = saved_gpu.map(Gpu::read) else { return Vec::new() };
    let stack = json.get(Key::Stack.name()).and_then(|stack| choose("", stack).ok()).unwrap_or(Stack::Transformers);
    let defaults = [
        (Key::ReserveGib, Some(gpu.default_reserve_gib()), &[Key::Gpu][..]),
        (Key::ChunkTokens, default_chunk_tokens(stack, &gpu), &[Key::Gpu, Key::Stack, Key::Mode]),
    ];
    let follows = |(key, default, causes): &(Key, Option<f64>, &[Key])| {
        let is_default = default.is_some() && json.get(key.name()).and_then(Json::as_f64) == *default;
        is_default && !is_changed(*key) && causes.iter().copied().any(is_changed)
    };
    defaults.into_iter().filter(follows).map(|(key, ..)| key).collect()
}

/// `json`, which reads as `scenario`, with its presets and defaults written out. What was given stays, even where it
/// has no effect; a name takes its standard spelling.
pub fn spelt_out(json: &Json, scenario: &Scenario) -> Json {
    let (mut full, given) = (scenario.to_json(), Given::read(json, &mut Vec::new()));
    for &key in Key::ALL {
        let Some(typed) = json.get(key.name()) else { continue };
        match key.description().domain {
            Domain::Model | Domain::Gpu | Domain::Tokens if full.get(key.name()).is_some() => {}
            Domain::Choice(_) | Domain::Policy | Domain::Switch if given.spelling(key) != Json::Null => {
                full.set(key.name(), given.spelling(key));
            }
            _ => full.set(key.name(), typed.clone()),
        }
    }
    // `to_json` may have found an interval in a list of runs that is kept as a list.
    if matches!(json.get(Key::Policy.name()), Some(Json::Array(_))) && given.every_n_layers.is_none() {
        full.remove(Key::EveryNLayers.name());
    }
    full
}
