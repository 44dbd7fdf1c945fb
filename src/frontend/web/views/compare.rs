//! Pinned runs and dropped files side by side, and any two of them field by field.

use std::sync::Arc;

use leptos::html;
use leptos::prelude::*;
use web_sys::SubmitEvent;

use super::recent::RecentList;
use crate::api::Patch;

use crate::audit::diff::Diff;
use crate::common::quantity::Unit;
use crate::frontend::report::compare::compare;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Look, PlainInput, Select, css_percent, tone_class, unique_id};
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::Item;
use crate::frontend::workspace::comparison::{Column, Line, Order, Row};
use crate::frontend::workspace::options::SelectOption;

#[component]
pub fn Compare() -> impl IntoView {
    let app = use_app();
    let has_rows = Memo::new(move |_| !app.comparison.read().rows.is_empty());
    view! {
        <section class="card side-by-side" tabindex="-1" node_ref=focus_target(Focus::Answer)>
            <h2>"Side by side"</h2>
            <p class="help hint-line">"Add the run that Explore has, or drop records and scenarios here."</p>
            <Show when=move || has_rows.get()>
                <SideBySide />
                <Blocks blocks=Signal::derive(move || app.comparison.read().notes()) />
                </Show>
            <div class="buttons">
                <Button on_press=move || app.act(|workspace| workspace.pin(&Patch::default()))>"Add the run in Explore"</Button>
                <Show when=move || has_rows.get()>
                    <Button on_press=move || app.open(Item::Comparison(Default::default()))>"Start a new comparison"</Button>
                </Show>
            </div>
        </section>
        <Show when=move || app.comparison.read().pair().is_some()>
            <FieldByField />
        </Show>
        <Edits />
        <RecentList />
    }
}

#[component]
fn SideBySide() -> impl IntoView {
    let app = use_app();
    let heads =
        move || app.comparison.read().columns().into_iter().map(|column| view! { <Head column /> }).collect_view();
    let lines = move || {
        let (comparison, showing) = (app.comparison.read(), app.showing.get());
        let columns = comparison.columns();
        let view = |line| view! { <LineView line columns=columns.clone() unit=showing.unit /> };
        comparison.lines(showing.order).into_iter().map(view).collect_view()
    };
    view! {
        <table class="table sortable" aria-label="Side by side">
            <thead>
                <tr>{heads} <td></td></tr>
            </thead>
            <tbody>{lines}</tbody>
        </table>
    }
}

fn holds_figures(column: Column) -> bool {
    ![Column::Name, Column::Verdict].contains(&column)
}

#[component]
fn Head(column: Column) -> impl IntoView {
    let app = use_app();
    let descending =
        move || app.showing.read().order.filter(|order| order.column == column).map(|order| order.descending);
    let sort = move || {
        let descending = untrack(descending) == Some(false);
        app.workspace.write().showing.order = Some(Order { column, descending });
    };
    view! {
        <th
            scope="col"
            class:number=holds_figures(column)
            aria-sort=move || descending().map(|down| if down { "descending" } else { "ascending" })
        >
            <Button look=Look::Link repeats=true on_press=sort>
                {column.title(app.unit.get())}
            </Button>
        </th>
    }
}

#[component]
fn LineView(line: Line, columns: Vec<Column>, unit: Unit) -> impl IntoView {
    let (app, Line { row, about, bar }) = (use_app(), line);
    let label = Column::Name.text(&row, unit);
    let (opened, text) = (row.clone(), label.clone());
    let open = move || app.act(|workspace| workspace.open_row(&opened));
    let name = match row.document() {
        Some(_) => view! {
            <Button look=Look::Link name=format!("Open {label}") on_press=open>
                {text}
            </Button>
        }
        .into_any(),
        None => label.clone().into_any(),
    };
    let cell = |&column: &Column| {
        let tone = (column == Column::Verdict).then(|| tone_class(row.judgement.look().1));
        let bar = bar.filter(|_| column == Column::Peak).map(|[peak, usable]| {
            view! {
                <div class="mini-bar" aria-hidden="true">
                    <div class="filled" class:over={peak > usable} style:width=css_percent(peak)></div>
                    <div class="mark" style:left=css_percent(usable)></div>
                </div>
            }
        });
        view! {
            <td class:number=holds_figures(column) data-label=column.title(unit)>
                <span class=tone>{column.text(&row, unit)}</span>
                {bar}
            </td>
        }
    };
    let cells = columns[1..].iter().map(cell).collect_view();
    let (is_renaming, row) = (RwSignal::new(false), StoredValue::new(row.clone()));
    let remove = move || {
        app.act(|workspace| workspace.remove_row(&row.get_value().name));
        app.focus.send(Focus::Answer);
    };
    view! {
        <tr>
            <td>
                <span hidden=is_renaming>{name}</span>
                <Show when=move || is_renaming.get()>
                    <Rename row=row.get_value() is_renaming />
                </Show>
                <p class="help">{about.into_iter().map(|line| view! { <span>{line}</span> }).collect_view()}</p>
            </td>
            {cells}
            <td class="remove">
                <Button look=Look::Link name=format!("Rename {label}") on_press=move || is_renaming.set(true)>
                    "Rename"
                </Button>
                <Button look=Look::Link name=format!("Remove {label}") on_press=remove>
                    "Remove"
                </Button>
            </td>
        </tr>
    }
}

#[component]
fn Rename(row: Arc<Row>, is_renaming: RwSignal<bool>) -> impl IntoView {
    let (app, name, problem) = (use_app(), RwSignal::new(row.name.clone()), RwSignal::new(""));
    let node = NodeRef::<html::Input>::new();
    node.on_load(|input| {
        let _ = input.focus();
        input.select();
    });
    let close = move || {
        is_renaming.try_set(false);
        app.focus.send(Focus::Answer);
    };
    let rename = move |event: SubmitEvent| {
        event.prevent_default();
        app.act(|workspace| workspace.rename_row(&row, &name.get_untracked()))
            .map_or_else(|why| problem.set(why), |()| close());
    };
    view! {
        <form class="new-key" on:submit=rename on:keydown=move |event| _ = (event.key() == "Escape").then(close)>
            <PlainInput label="Name" text=(name.into(), name.into()) node_ref=node />
            <button type="submit" class="button">
                "Save"
            </button>
            <p class="problem" role="alert">
                {problem}
            </p>
        </form>
    }
}

#[component]
fn FieldByField() -> impl IntoView {
    let app = use_app();
    let blocks = Memo::new(move |_| app.comparison.read().field_by_field());
    view! {
        <section class="card field-by-field">
            <h2>"Two, field by field"</h2>
            <div class="fields">
                <Side label="From" side=0 />
                <Side label="To" side=1 />
            </div>
            <Blocks blocks />
        </section>
    }
}

#[component]
fn Edits() -> impl IntoView {
    let app = use_app();
    let blocks = Memo::new(move |_| {
        let draft = app.draft.read();
        compare(["As opened", "Now"], &Diff::of([&draft.imported, &draft.document]))
    });
    view! {
        <Show when=move || app.draft.with(|draft| draft.document != draft.imported)>
            <section class="card field-by-field edits">
                <h2>"Your edits to the open record"</h2>
                <Blocks blocks />
            </section>
        </Show>
    }
}

#[component]
fn Side(label: &'static str, side: usize) -> impl IntoView {
    let (app, id) = (use_app(), unique_id());
    let choices = Memo::new(move |_| {
        Vec::from_iter(app.comparison.read().readable_rows().map(|row| SelectOption::new(&row.name, &row.name)))
    });
    let value =
        Signal::derive(move || app.comparison.read().pair().map(|pair| pair[side].name.clone()).unwrap_or_default());
    let choose = Callback::new(move |name: String| app.act(|workspace| workspace.choose_side(side, &name)));
    view! {
        <div class="field">
            <label class="field-label" for=id.clone()>
                {label}
            </label>
            <Select id choices value on_choose=choose />
        </div>
    }
}
