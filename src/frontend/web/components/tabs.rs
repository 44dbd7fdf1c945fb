use leptos::prelude::*;

/// A row of names, of which one is current.
#[component]
pub fn Tabs<T: Copy + Eq + std::hash::Hash + Send + Sync + 'static>(
    label: &'static str,
    #[prop(into)] tabs: Signal<Vec<(T, &'static str)>>,
    #[prop(into)] current: Signal<T>,
    on_choose: Callback<T>,
) -> impl IntoView {
    let button = move |(tab, name): (T, &'static str)| {
        let is_current = move || (current.get() == tab).then_some("true");
        view! {
            <button type="button" aria-current=is_current on:click=move |_| on_choose.run(tab)>
                {name}
            </button>
        }
    };
    view! {
        <nav class="tabs" aria-label=label>
            <For each=move || tabs.get() key=|tab| *tab children=button />
        </nav>
    }
}
