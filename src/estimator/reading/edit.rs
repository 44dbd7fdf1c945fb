//! Changes to a scenario's JSON that keep what the user wrote.

use super::defaults::{FOLLOWING_KEYS, defaults_of};
use super::read::Reading;
use crate::common::json::Json;
use crate::estimator::gpu::Gpu;
use crate::estimator::scenario::{Domain, Given, Key, Stack, choose, default_chunk_tokens};

/// The scenario with `changes` made; null removes a key. `given` is what `json` gives.
pub fn edited(json: &Json, given: &Given, changes: &[(Key, Json)]) -> Json {
    let mut edited = if json.is_object() { json.clone() } else { Json::object([]) };
    for key in defaults_that_follow(json, given, changes) {
        edited.remove(key.name());
    }
    with_changes(edited, changes)
}

fn with_changes(mut json: Json, changes: &[(Key, Json)]) -> Json {
    for (key, value) in changes {
        if *value == Json::Null { json.remove(key.name()) } else { json.set(key.name(), value.clone()) }
    }
    json
}

/// The keys that `edited` drops, so that they take their new defaults.
///
/// A saved scenario spells out its GPU, and the defaults that follow from the GPU, the trainer and other keys. Those
/// still at their default follow when it changes.
/// A scenario that names its GPU was written by hand, and all its keys stay.
pub fn defaults_that_follow(json: &Json, given: &Given, changes: &[(Key, Json)]) -> Vec<Key> {
    let is_changed = |wanted: Key| changes.iter().any(|(key, _)| *key == wanted);
    let saved_gpu = json.get(Key::Gpu.name()).filter(|gpu| gpu.get("name").is_some());
    let Some(Ok(gpu)) = saved_gpu.map(Gpu::read) else { return Vec::new() };
    let stack = json.get(Key::Stack.name()).and_then(|stack| choose("", stack).ok()).unwrap_or(Stack::Transformers);
    let defaults = [
        (Key::ReserveGib, Some(gpu.default_reserve_gib()), &[Key::Gpu][..]),
        (Key::ChunkTokens, default_chunk_tokens(stack, &gpu), &[Key::Gpu, Key::Stack, Key::Mode, Key::Trainer]),
    ];
    let follows = |(key, default, causes): &(Key, Option<f64>, &[Key])| {
        let is_default = default.is_some() && json.get(key.name()).and_then(Json::as_f64) == *default;
        is_default && !is_changed(*key) && causes.iter().copied().any(is_changed)
    };
    let of_gpu = defaults.into_iter().filter(follows).map(|(key, ..)| key);
    of_gpu.chain(trainers_defaults_that_follow(given, changes)).collect()
}

fn trainers_defaults_that_follow(before: &Given, changes: &[(Key, Json)]) -> Vec<Key> {
    let mut unchanged = before.clone();
    changes.iter().for_each(|(key, _)| unchanged.remove(*key));
    let after = Given::of(&with_changes(Json::object([]), changes)).or(unchanged);
    // A trainer's defaults are unknown while the model or the length is.
    if Key::ALL.iter().any(|&key| key.is_required() && !(before.has(key) && after.has(key))) {
        return Vec::new();
    }
    let with_default = |given: &Given, keys: &[Key], is_same: bool| -> Vec<Key> {
        let pairs = keys.iter().copied().zip(defaults_of(given, keys));
        pairs.filter(|(key, default)| (before.spelling(*key) == *default) == is_same).map(|(key, _)| key).collect()
    };
    let kept = FOLLOWING_KEYS
        .into_iter()
        .filter(|&key| before.has(key) && !changes.iter().any(|(changed, _)| *changed == key));
    let each_at_default: Vec<Key> = kept.flat_map(|key| with_default(before, &[key], true)).collect();
    // Two keys that are only each other's default were chosen.
    with_default(&after, &with_default(before, &each_at_default, true), false)
}

/// `json`, which gave `reading`, with its presets and defaults written out; and what it then gives. What was given
/// stays, even where it has no effect; a name takes its standard spelling.
pub fn spelt_out(json: &Json, Reading { scenario, given, .. }: &Reading) -> (Json, Given) {
    let mut full = scenario.to_json();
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
    let mut all = given.clone().or(scenario.to_given());
    Key::ALL.iter().filter(|key| full.get(key.name()).is_none()).for_each(|&key| all.remove(key));
    (full, all)
}
