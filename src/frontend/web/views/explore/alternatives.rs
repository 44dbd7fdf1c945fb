use leptos::prelude::*;

use super::results::use_results;
use crate::frontend::explore::alternatives::{Alternatives, Row};
use crate::frontend::patch::Patch;
use crate::frontend::web::components::{Button, Keyed, Look, css_percent};

#[component]
pub fn AlternativesTable(alternatives: Memo<Alternatives>, on_adopt: Callback<Patch>) -> impl IntoView {
    let rows = Memo::new(move |_| alternatives.read().rows.clone());
    let columns = Memo::new(move |_| alternatives.read().columns.clone());
    let usable = Memo::new(move |_| alternatives.read().usable);
    let advice = Memo::new(move |_| alternatives.read().advice.clone());
    let head = move |column: usize| {
        view! {
            <th scope="col" class="number">
                {move || columns.read()[column].clone()}
            </th>
        }
    };
    view! {
        <table class="table alternatives">
            <thead>
                <tr>
                    <th scope="col">{move || columns.read()[0].clone()}</th>
                    <th scope="col">"Against usable memory"</th>
                    {(1..6).map(head).collect_view()}
                </tr>
            </thead>
            <tbody>
                <Keyed items=rows key={|row: &Row| row.title.clone()} let:row>
                    <AlternativeRow row columns usable on_adopt />
                </Keyed>
            </tbody>
        </table>
        <For each=move || advice.get() key=String::clone let:advice>
            <p class="advice">{advice}</p>
        </For>
    }
}

#[component]
fn AlternativeRow(
    row: Memo<Row>,
    columns: Memo<[String; 6]>,
    usable: Memo<f64>,
    on_adopt: Callback<Patch>,
) -> impl IntoView {
    let (results, Row { title, name, .. }) = (use_results(), row.get_untracked());
    let label = move |column: usize| move || columns.read()[column].clone();
    let text = move |cell: fn(&Row) -> &String| move || cell(&row.read()).clone();
    let (fits, is_in_use) = (move || row.read().fits, move || row.read().patch.is_empty());
    view! {
        <tr class:in-use=is_in_use class:refused=move || row.read().refused>
            <th scope="row">
                <Button
                    look=Look::Link
                    name=format!("Use: {title}")
                    disabled=results.details_are_stale
                    on_press=move || on_adopt.run(row.get_untracked().patch)
                >
                    {title}
                </Button>
                <code>{name}</code>
                <Show when=is_in_use>
                    <span class="badge">"in use"</span>
                </Show>
            </th>
            <td class="bar-cell">
                <Show when=move || !row.read().refused fallback=|| "Not available here">
                    <div class="mini-bar" role="img" aria-label=move || if fits() { "fits" } else { "does not fit" }>
                        <div
                            class="filled"
                            class:over=move || !fits()
                            style:width=move || css_percent(row.read().share)
                        ></div>
                        <div class="mark" style:left=move || css_percent(usable.get())></div>
                    </div>
                </Show>
            </td>
            <td class="number" data-label=label(1)>
                <span class=move || if fits() { "good" } else { "bad" }>{text(|row| &row.peak)}</span>
            </td>
            <td class="number" data-label=label(2)>
                {text(|row| &row.saved)}
            </td>
            <td class="number" data-label=label(3)>
                <span class:caution=move || row.read().over_limit>{text(|row| &row.tax)}</span>
                <Show when=move || row.read().over_limit>
                    <span class="unseen">" over your limit"</span>
                </Show>
            </td>
            <td class="number" data-label=label(4)>
                {text(|row| &row.time)}
            </td>
            <td class="number" data-label=label(5)>
                {text(|row| &row.longest)}
            </td>
        </tr>
    }
}
