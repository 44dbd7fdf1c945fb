//! `check`, `estimate` and `plan` for JavaScript. www/api.js turns what callers pass into bytes.

use serde::Serialize;
use serde_wasm_bindgen::Serializer;
use wasm_bindgen::prelude::*;

use crate::Answer;

fn plain_object(answer: Answer) -> JsValue {
    answer.serialize(&Serializer::json_compatible()).unwrap_or_else(JsValue::from)
}

#[wasm_bindgen]
pub fn check(record: &[u8]) -> JsValue {
    plain_object(crate::check(record))
}

#[wasm_bindgen]
pub fn estimate(scenario: &[u8]) -> JsValue {
    plain_object(crate::estimate(scenario))
}

#[wasm_bindgen]
pub fn plan(scenario: &[u8]) -> JsValue {
    plain_object(crate::plan(scenario))
}
