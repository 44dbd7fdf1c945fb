//! Asking the library about scenarios, and reading its answers.

// Each test file uses its own part of this.
#![allow(dead_code)]

use serde_json::{Value, json};

pub const GIB: f64 = (1u64 << 30) as f64;
pub const POLICIES: [&str; 7] =
    ["none", "core-attention", "attention", "mlp", "keep-matmuls", "keep-attention", "full"];

fn ask(question: fn(&[u8]) -> recompute_tax::Answer, scenario: &Value) -> Result<Value, Value> {
    let answer = question(scenario.to_string().as_bytes());
    let json = serde_json::from_str(&answer.to_string()).unwrap_or_else(|error| panic!("{error} for {scenario}"));
    if answer.exit_code() == 2 { Err(json) } else { Ok(json) }
}

pub fn try_estimate(scenario: &Value) -> Result<Value, Value> {
    ask(recompute_tax::estimate, scenario)
}

pub fn estimate(scenario: &Value) -> Value {
    try_estimate(scenario).unwrap_or_else(|refusal| panic!("{scenario} was refused: {refusal}"))
}

pub fn plan(scenario: &Value) -> Value {
    ask(recompute_tax::plan, scenario).unwrap_or_else(|refusal| panic!("{scenario} was refused: {refusal}"))
}

/// `base` with the keys of `changes`; null removes a key.
pub fn with(base: &Value, changes: Value) -> Value {
    let mut changed = base.as_object().expect("an object").clone();
    for (key, value) in changes.as_object().expect("an object") {
        if value.is_null() {
            changed.remove(key);
        } else {
            changed.insert(key.clone(), value.clone());
        }
    }
    changed.into()
}

/// A preset's config with some keys changed.
pub fn model(preset: &str, changes: Value) -> Value {
    with(&estimate(&json!({"model": preset, "sequence_length": 1}))["scenario"]["model"], changes)
}

/// The same without its checkpoint's towers and quantisation, as a trace builds it.
pub fn language_model(preset: &str, changes: Value) -> Value {
    let mut config = model(preset, changes);
    config.as_object_mut().expect("an object").retain(|key, _| !key.starts_with("checkpoint_"));
    config
}

/// The number at a path such as `memory/peak_bytes`.
pub fn figure(answer: &Value, path: &str) -> f64 {
    let found = answer.pointer(&format!("/{path}")).and_then(Value::as_f64);
    found.unwrap_or_else(|| panic!("no number at {path} in {answer}"))
}

pub fn held(answer: &Value) -> f64 {
    figure(answer, "memory/held_bytes")
}

pub fn peak(answer: &Value) -> f64 {
    figure(answer, "memory/peak_bytes")
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

/// Whether one of the sentences under `key` has these words.
pub fn says(answer: &Value, key: &str, words: &str) -> bool {
    items(&answer[key]).iter().any(|sentence| sentence.as_str().is_some_and(|text| text.contains(words)))
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, percent: f64) {
    assert!((found - expected).abs() <= expected.abs() * percent / 100.0, "{found} is not {expected} ± {percent} %");
}
