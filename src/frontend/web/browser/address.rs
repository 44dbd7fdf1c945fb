use leptos::prelude::window;
use wasm_bindgen::JsValue;

/// Firefox refuses an address of more than 1 MiB.
const MAX_FRAGMENT: usize = 1_000_000;

pub fn fragment() -> String {
    window().location().hash().unwrap_or_default().trim_start_matches('#').into()
}

/// Whether the address took it. If not, it is left with none, so that it never describes another record.
pub fn set_fragment(fragment: &str) -> bool {
    let replace = |fragment: &str| {
        window()
            .history()
            .and_then(|history| history.replace_state_with_url(&JsValue::NULL, "", Some(&format!("#{fragment}"))))
            .is_ok()
    };
    let taken = fragment.len() <= MAX_FRAGMENT && replace(fragment);
    if !taken {
        replace("");
    }
    taken
}

pub fn is_on_disk() -> bool {
    window().location().protocol().is_ok_and(|protocol| protocol == "file:")
}

/// From disk the page's own address would give away a local path, so it is left out.
pub fn link(fragment: &str) -> String {
    let address = if is_on_disk() { String::new() } else { window().location().href().unwrap_or_default() };
    format!("{}#{fragment}", address.split('#').next().unwrap_or_default())
}
