//! Local storage, which all tabs share, and session storage, which is one tab's own.

use leptos::prelude::window;
use web_sys::Storage;

use super::clock;
use crate::frontend::workspace::Surroundings;

const THIS_TAB: &str = "recompute-tax:tab";

/// Where storage is blocked, it is empty and takes nothing.
pub struct Browser;

fn local() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

impl Surroundings for Browser {
    fn keys(&self) -> Vec<String> {
        let Some(storage) = local() else { return Vec::new() };
        (0..storage.length().unwrap_or(0)).filter_map(|index| storage.key(index).ok()?).collect()
    }

    fn get(&self, key: &str) -> Option<String> {
        local()?.get_item(key).ok()?
    }

    fn set(&self, key: &str, text: &str) -> bool {
        local().is_some_and(|storage| storage.set_item(key, text).is_ok())
    }

    fn remove(&self, key: &str) {
        let _ = local().map(|storage| storage.remove_item(key));
    }

    fn unique(&self) -> String {
        format!("{:x}", (js_sys::Math::random() * 9e15) as u64)
    }

    fn now(&self) -> f64 {
        js_sys::Date::now()
    }

    fn today(&self) -> String {
        clock::today()
    }
}

/// If there is no room for it, the earlier text goes too, since that is out of date.
pub fn set_for_this_tab(text: &str) {
    let Ok(Some(session)) = window().session_storage() else { return };
    if session.set_item(THIS_TAB, text).is_err() {
        let _ = session.remove_item(THIS_TAB);
    }
}

pub fn of_this_tab() -> Option<String> {
    window().session_storage().ok()??.get_item(THIS_TAB).ok()?
}
