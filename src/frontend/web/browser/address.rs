use leptos::prelude::window;

/// Firefox refuses an address of more than 1 MiB.
const MAX_FRAGMENT: usize = 1_000_000;

pub fn fragment() -> String {
    window().location().hash().unwrap_or_default().trim_start_matches('#').into()
}

/// What `set` left with this entry of the tab's history. None in one that a link or the user has made.
pub fn state() -> Option<String> {
    window().history().ok()?.state().ok()?.as_string()
}

/// Leaves the address as it is.
pub fn set_state(state: &str) {
    let _ = window().history().and_then(|history| history.replace_state(&state.into(), ""));
}

/// Whether the address took the fragment. If not, it is left with none, so that it never describes something else.
/// With `is_step`, Back returns to the address before.
pub fn set(fragment: &str, state: &str, is_step: bool) -> bool {
    let write = |fragment: &str, state: &str| {
        let (url, history) = (format!("#{fragment}"), window().history()?);
        match is_step {
            true => history.push_state_with_url(&state.into(), "", Some(&url)),
            false => history.replace_state_with_url(&state.into(), "", Some(&url)),
        }
    };
    let taken = fragment.len() <= MAX_FRAGMENT && write(fragment, state).is_ok();
    if !taken {
        let _ = write("", state).or_else(|_| write("", ""));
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
