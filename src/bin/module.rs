//! The wasm of recompute-tax.mjs: the use cases for JavaScript. www/api.js turns what callers pass into bytes.

use serde::Serialize;
use serde_wasm_bindgen::Serializer;
use wasm_bindgen::prelude::*;

use recompute_tax::typed::Refusal;
use recompute_tax::{Answer, File, Run};

#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

fn plain_object(answer: impl Into<Answer>) -> JsValue {
    answer.into().serialize(&Serializer::json_compatible()).unwrap_or_else(JsValue::from)
}

/// `contents` has the bytes of each file in `names`, and `keys` is a JSON object.
fn run(names: Vec<String>, contents: Vec<js_sys::Uint8Array>, keys: &[u8]) -> Result<Run, Refusal> {
    let files: Vec<File> = names.iter().zip(contents).map(|(name, bytes)| File::new(name, bytes.to_vec())).collect();
    recompute_tax::load(&files)?.with_keys(keys)
}

#[wasm_bindgen]
pub fn check(record: &[u8]) -> JsValue {
    plain_object(recompute_tax::check(record))
}

#[wasm_bindgen]
pub fn load(names: Vec<String>, contents: Vec<js_sys::Uint8Array>, keys: &[u8]) -> JsValue {
    plain_object(run(names, contents, keys).and_then(|run| run.loaded()))
}

#[wasm_bindgen]
pub fn estimate(names: Vec<String>, contents: Vec<js_sys::Uint8Array>, keys: &[u8]) -> JsValue {
    plain_object(run(names, contents, keys).and_then(|run| run.estimate()))
}

#[wasm_bindgen]
pub fn plan(names: Vec<String>, contents: Vec<js_sys::Uint8Array>, keys: &[u8]) -> JsValue {
    plain_object(run(names, contents, keys).and_then(|run| run.plan()))
}

#[wasm_bindgen]
pub fn diagnose(names: Vec<String>, contents: Vec<js_sys::Uint8Array>, keys: &[u8]) -> JsValue {
    plain_object(run(names, contents, keys).and_then(|run| run.diagnose()))
}

fn main() {
    console_error_panic_hook::set_once();
}
