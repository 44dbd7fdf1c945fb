//! The browser's services, with their failures turned into plain results.

pub mod address;
pub mod clock;
mod host;
pub mod storage;
pub mod transfer;

use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{Element, Event};

pub use host::Host;

/// Listens on the window for as long as the page lives.
pub fn listen(event: &str, handler: impl Fn(Event) + 'static) {
    let _ = window().add_event_listener_with_callback(
        event,
        Closure::<dyn Fn(Event)>::new(handler).into_js_value().unchecked_ref(),
    );
}

/// The present value of a token in www/styles/tokens.css.
pub fn css_token(name: &str) -> String {
    let style = document().body().and_then(|body| window().get_computed_style(&body).ok()?);
    style.and_then(|style| style.get_property_value(name).ok()).unwrap_or_default()
}

/// Whether the event's target matches a selector.
pub fn is_in(event: &Event, selector: &str) -> bool {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    target.is_some_and(|target| target.matches(selector).unwrap_or(false))
}

pub fn is_in_text_control(event: &Event) -> bool {
    is_in(event, "input[type=text], textarea")
}
