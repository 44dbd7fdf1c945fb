//! The page and the JavaScript API.

mod actions;
mod api;
mod browser;
mod derived;
mod importing;
mod persistence;
mod planned;
mod state;
mod views;

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// What the page's script provides: see www/boot.js.
    pub type Host;

    /// The link fragment that a saved page carries.
    #[wasm_bindgen(method, getter)]
    fn embedded(this: &Host) -> Option<String>;

    #[wasm_bindgen(method, getter)]
    fn reloaded(this: &Host) -> bool;

    /// The text of docs/accuracy.md, which is fetched only when it is wanted.
    #[wasm_bindgen(method)]
    fn accuracy(this: &Host) -> js_sys::Promise;

    #[wasm_bindgen(method, js_name = savedPage)]
    fn saved_page(this: &Host, fragment: &str) -> js_sys::Promise;
}

/// Without this, a panic would be a bare trap.
#[wasm_bindgen(start)]
fn log_panics() {
    console_error_panic_hook::set_once();
}

#[wasm_bindgen]
pub fn mount(host: Host) {
    let Some(root) = document().get_element_by_id("app") else { return };
    root.set_text_content(None);
    let page = move || {
        let app = state::App::new(host);
        persistence::start(app);
        importing::listen(app);
        views::page(app)
    };
    leptos::mount::mount_to(root.unchecked_into(), page).forget();
}
