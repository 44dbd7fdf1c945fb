//! Marks results that are no longer for the inputs on screen.

use std::time::Duration;

use leptos::prelude::*;

use crate::frontend::web::app::use_app;
use crate::frontend::web::components::aria;

/// Most answers come sooner than this, and greying the old ones for a moment would only flicker.
const GRACE: Duration = Duration::from_millis(200);

#[component]
pub fn MaybeStale(
    #[prop(into)] when: Signal<bool>,
    /// What to say while an answer is on its way.
    #[prop(optional)]
    label: Option<&'static str>,
    children: Children,
) -> impl IntoView {
    let (app, is_stale, has_lasted) = (use_app(), Memo::new(move |_| when.get()), RwSignal::new(false));
    Effect::new(move || {
        if !is_stale.get() {
            has_lasted.set(false);
        } else if let Ok(timer) = set_timeout_with_handle(move || has_lasted.set(true), GRACE) {
            on_cleanup(move || timer.clear());
        }
    });
    let is_greyed = Memo::new(move |_| is_stale.get() && has_lasted.get());
    let is_coming = move || app.explored.with(|explored| explored.estimated.is_ok() || explored.awaits_search);
    let reason = move || if is_coming() { label } else { Some("For the last valid inputs") };
    view! {
        <Show when=move || label.is_some() && is_greyed.get()>
            <p class="stale">
                {reason} <Show when=is_coming>
                    <progress aria-label=label></progress>
                </Show>
            </p>
        </Show>
        <div class="results-of" class:greyed=is_greyed aria-busy=move || aria(is_stale.get() && is_coming())>
            {children()}
        </div>
    }
}
