use leptos::html;
use leptos::prelude::*;

use crate::frontend::workspace::options::SelectOption;

/// For a value that stays chosen. A list of things to do is a `Menu`, where the arrow keys do none of them.
#[component]
pub fn Select(
    id: String,
    #[prop(optional)] name: Option<String>,
    #[prop(into)] choices: Signal<Vec<SelectOption>>,
    #[prop(into)] value: Signal<String>,
    #[prop(optional)] node_ref: NodeRef<html::Select>,
    on_choose: Callback<String>,
) -> impl IntoView {
    let option = move |choice: SelectOption| {
        let own = choice.value.clone();
        view! {
            <option value=choice.value prop:selected=move || *value.read() == own>
                {choice.label}
            </option>
        }
    };
    view! {
        <select id=id name=name node_ref=node_ref on:change=move |event| on_choose.run(event_target_value(&event))>
            <For each=move || choices.get() key=SelectOption::clone children=option />
        </select>
    }
}
