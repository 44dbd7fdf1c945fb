//! A saved scenario spells out every value. To be changed, it is first cut back to the choices that it was made from.

use super::read::{decided, read};
use crate::common::json::Json;
use crate::estimator::gpu::Gpu;
use crate::estimator::model;
use crate::estimator::scenario::{Domain, Group, Key, Scenario};

/// We write the GPU with its name and its figures. People write one or the other.
pub fn is_saved(scenario: &Json) -> bool {
    scenario.get(Key::Gpu.name()).is_some_and(|gpu| gpu.get("name").is_some() && gpu.member("bf16").is_some())
}

/// The same run, with each preset by its name and without the keys that are at their defaults. A key that has no effect
/// stays, and so does all of a scenario that cannot be read.
pub fn choices_in(saved: &Json) -> Json {
    let Ok(reading) = read(saved) else { return saved.clone() };
    let (scenario, mut given, mut choices) = (&reading.scenario, reading.given.clone(), saved.clone());
    // A key's default follows from those before it, so the last go first.
    for &key in Key::ALL.iter().rev().filter(|&&key| reading.given.has(key) && !is_held(key, scenario)) {
        let mut without = given.clone();
        without.remove(key);
        let has_effect = scenario.value(key) != Json::Null;
        if has_effect && decided(without.clone()).as_ref() == Some(scenario) || is_idle_default(key, saved, scenario) {
            given = without;
            choices.remove(key.name());
        }
    }
    if model::read(&scenario.model.name.as_str().into(), None).is_ok_and(|preset| preset == *scenario.model) {
        choices.set(Key::Model.name(), scenario.model.name.as_str().into());
    }
    if Gpu::preset(&scenario.gpu.name).as_ref() == Some(&scenario.gpu) {
        choices.set(Key::Gpu.name(), scenario.gpu.name.as_str().into());
    }
    Json::Object(choices.members().iter().filter(|(_, value)| *value != Json::Null).cloned().collect())
}

/// Beside `gpus`, a size that was left out would be searched for. The GPU is a choice even where it is the default.
fn is_held(key: Key, scenario: &Scenario) -> bool {
    let about = key.description();
    let is_size =
        about.group == Group::Parallel && matches!(about.domain, Domain::Whole(..)) && key != Key::GpusPerNode;
    let is_batch = matches!(key, Key::MicroBatch | Key::GradientAccumulation);
    key == Key::Gpu
        || scenario.gpus.is_some() && (is_size || key == Key::SequenceParallel)
        || scenario.global_batch_tokens.is_some() && is_batch
}

fn is_idle_default(key: Key, saved: &Json, scenario: &Scenario) -> bool {
    scenario.value(key) == Json::Null && saved.get(key.name()) == Some(&key.description().default)
}
