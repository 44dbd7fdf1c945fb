//! The browser's services, with their failures turned into plain results.

pub mod address;
pub mod storage;
pub mod transfer;

use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{Element, Event, HtmlElement};

/// Listens on the window for as long as the page lives.
pub fn listen(event: &str, handler: impl Fn(Event) + 'static) {
    let _ = window().add_event_listener_with_callback(
        event,
        Closure::<dyn Fn(Event)>::new(handler).into_js_value().unchecked_ref(),
    );
}

/// The local day and time of an instant, as `2026-10-08 14:30`.
pub fn local_time(milliseconds: f64) -> String {
    let date = js_sys::Date::new(&milliseconds.into());
    let (month, day, hours, minutes) = (date.get_month() + 1, date.get_date(), date.get_hours(), date.get_minutes());
    format!("{}-{month:02}-{day:02} {hours:02}:{minutes:02}", date.get_full_year())
}

pub fn today() -> String {
    local_time(js_sys::Date::now()).split(' ').next().unwrap_or_default().into()
}

pub fn value_of(id: &str) -> String {
    let value =
        document().get_element_by_id(id).and_then(|control| js_sys::Reflect::get(&control, &"value".into()).ok());
    value.and_then(|value| value.as_string()).unwrap_or_default()
}

pub fn clear(id: &str) {
    if let Some(control) = document().get_element_by_id(id) {
        let _ = js_sys::Reflect::set(&control, &"value".into(), &"".into());
    }
}

/// Waits for the page to draw the control first.
pub fn focus_named(name: &str) {
    let name = name.to_owned();
    request_animation_frame(move || {
        if let Some(control) = document().get_elements_by_name(&name).get(0) {
            let _ = control.unchecked_into::<HtmlElement>().focus();
        }
    });
}

pub fn is_in_text_control(event: &Event) -> bool {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    target.is_some_and(|target| target.matches("input[type=text], textarea").unwrap_or(false))
}
