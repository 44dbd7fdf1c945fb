use leptos::prelude::*;

use crate::api::Patch;
use crate::frontend::explore::alternatives::{AlternativeRow, Alternatives};
use crate::frontend::report::Tone;
use crate::frontend::web::components::{Button, Keyed, Look, css_percent, tone_class};

/// The name and the bar come before a row's cells.
const FIRST_CELL: usize = 2;

#[component]
pub fn AlternativesTable(
    alternatives: Memo<Alternatives>,
    is_stale: Memo<bool>,
    on_adopt: Callback<Patch>,
) -> impl IntoView {
    let rows = Memo::new(move |_| alternatives.read().rows.clone());
    let columns = Memo::new(move |_| alternatives.read().columns.clone());
    let usable = Memo::new(move |_| alternatives.read().usable);
    let advice = Memo::new(move |_| alternatives.read().advice.clone());
    let head = move |column: usize| {
        view! {
            <th scope="col" class:number={column >= FIRST_CELL}>
                {move || columns.read().get(column).cloned()}
            </th>
        }
    };
    view! {
        <table class="table alternatives" hidden=move || rows.read().is_empty()>
            <thead>
                <tr>
                    <For each=move || 0..columns.read().len() key=|column| *column children=head />
                </tr>
            </thead>
            <tbody>
                <Keyed items=rows key=|row: &AlternativeRow| row.title.clone() let:row>
                    <RowView row columns usable is_stale on_adopt />
                </Keyed>
            </tbody>
        </table>
        <For each=move || advice.get() key=String::clone let:advice>
            <p class="advice">{advice}</p>
        </For>
    }
}

#[component]
fn RowView(
    row: Memo<AlternativeRow>,
    columns: Memo<Vec<String>>,
    usable: Memo<Option<f64>>,
    is_stale: Memo<bool>,
    on_adopt: Callback<Patch>,
) -> impl IntoView {
    let AlternativeRow { title, name, .. } = row.get_untracked();
    let (fits, is_in_use) = (move || row.read().fits, move || row.read().patch.is_empty());
    let cell = move |index: usize| {
        let cell = Memo::new(move |_| row.read().cells.get(index).cloned().unwrap_or_default());
        view! {
            <td class="number" data-label=move || columns.read().get(FIRST_CELL + index).cloned()>
                <span class=move || tone_class(cell.read().tone)>{move || cell.read().text.clone()}</span>
                <span class="unseen">{move || (cell.read().tone == Tone::Caution).then_some(" over your limit")}</span>
            </td>
        }
    };
    view! {
        <tr class:in-use=is_in_use class:refused=move || row.read().refused>
            <th scope="row">
                <Button
                    look=Look::Link
                    name=format!("Use: {title}")
                    disabled=is_stale
                    on_press=move || on_adopt.run(row.get_untracked().patch)
                >
                    {title}
                </Button>
                <code>{name}</code>
                <Show when=is_in_use>
                    <span class="badge">"in use"</span>
                </Show>
                <p class="help">{move || row.read().remark.clone()}</p>
            </th>
            <td class="bar-cell">
                <Show
                    when=move || !row.read().refused
                    fallback=move || row.read().remark.is_none().then_some("Not available here")
                >
                    <div class="mini-bar" role="img" aria-label=move || if fits() { "fits" } else { "does not fit" }>
                        <div
                            class="filled"
                            class:over=move || !fits()
                            style:width=move || css_percent(row.read().share)
                        ></div>
                        <div
                            class="mark"
                            hidden=move || usable.get().is_none()
                            style:left=move || usable.get().map(css_percent)
                        ></div>
                    </div>
                </Show>
            </td>
            <For each=move || 0..row.read().cells.len() key=|index| *index children=cell />
        </tr>
    }
}
