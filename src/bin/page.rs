//! The page's wasm. The page starts when its script calls `mount`, so that the same wasm can serve its workers.

use recompute_tax::web;
use wasm_bindgen::prelude::*;

#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

#[wasm_bindgen]
pub fn mount(host: web::Host, root: web_sys::HtmlElement) {
    web::mount(host, root);
}

#[wasm_bindgen]
pub fn work(job: &str, request: JsValue, progress: &js_sys::Function) -> Result<JsValue, JsError> {
    web::work(job, request, progress)
}

/// Without this hook, a panic would be a bare trap.
fn main() {
    console_error_panic_hook::set_once();
}
