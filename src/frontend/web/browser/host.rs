use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// What the page's script provides: see www/boot.js.
    pub type Host;

    /// The link fragment that a saved page carries.
    #[wasm_bindgen(method, getter)]
    pub fn embedded(this: &Host) -> Option<String>;

    #[wasm_bindgen(method, getter)]
    pub fn reloaded(this: &Host) -> bool;

    /// The text of www/accuracy.json, which is fetched only when it is wanted.
    #[wasm_bindgen(method)]
    pub fn accuracy(this: &Host) -> js_sys::Promise;

    #[wasm_bindgen(method, js_name = savedPage)]
    pub fn saved_page(this: &Host, fragment: &str) -> js_sys::Promise;

    /// Has a worker do a job. The answer is undefined if a later request has overtaken this one.
    #[wasm_bindgen(method)]
    pub fn ask(this: &Host, job: &str, request: JsValue) -> js_sys::Promise;

    /// Likewise in a new worker, which no other request overtakes.
    #[wasm_bindgen(method, js_name = askOnce)]
    pub fn ask_once(this: &Host, job: &str, request: JsValue, progress: &Closure<dyn Fn(f64)>) -> js_sys::Promise;
}
