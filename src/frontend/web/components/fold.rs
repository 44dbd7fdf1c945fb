use leptos::prelude::*;
use web_sys::{Event, HtmlDetailsElement};

#[component]
pub fn Fold(
    #[prop(into)] title: Signal<String>,
    /// What it holds, shown while it is closed.
    #[prop(optional, into)]
    values: Signal<String>,
    #[prop(optional)] open: RwSignal<bool>,
    /// Its content is drawn only while it is open.
    #[prop(optional)]
    lazy: bool,
    children: ChildrenFn,
) -> impl IntoView {
    let toggled = move |event: Event| {
        open.try_set(event_target::<HtmlDetailsElement>(&event).open());
    };
    view! {
        <details class="fold" prop:open=open on:toggle=toggled>
            <summary>
                <span class="fold-title">{title}</span>
                <span class="fold-values">{values}</span>
            </summary>
            <Show when=move || !lazy || open.get()>{children()}</Show>
        </details>
    }
}
