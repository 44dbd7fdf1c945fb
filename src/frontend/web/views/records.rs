//! Many files at once, any two compared, and the recent ones.

use std::sync::Arc;

use leptos::prelude::*;

use crate::audit::SCOPE;
use crate::audit::diff::Diff;
use crate::common::json::Document;
use crate::common::words::shortened;
use crate::frontend::report::compare::compare;
use crate::frontend::web::app::use_app;
use crate::frontend::web::browser::{local_time, storage};
use crate::frontend::web::components::{Blocks, Button, Choice, Look, Select, tone_class, unique_id};
use crate::frontend::workspace::shelf::{self, COLUMNS};
use crate::frontend::workspace::{Draft, Saved};

#[component]
pub fn Records() -> impl IntoView {
    let app = use_app();
    let hint =
        || view! { <p>"Drop several records on this page, or choose them with Open, for a table of verdicts."</p> };
    view! {
        <section class="card">
            <h2>"Many records"</h2>
            <Show when=move || !app.shelf.read().is_empty() fallback=hint>
                <Verdicts />
            </Show>
        </section>
        <Comparison />
        <Recent />
    }
}

#[component]
fn Opener(draft: Draft) -> impl IntoView {
    let (app, label) = (use_app(), shortened(&draft.name, 60));
    view! {
        <Button look=Look::Link name=format!("Open {label}") on_press=move || app.open(draft.clone())>
            {label}
        </Button>
    }
}

#[component]
fn Verdicts() -> impl IntoView {
    let (app, column, descending) = (use_app(), RwSignal::new(0), RwSignal::new(false));
    let head = move |(index, name): (usize, &'static str)| {
        let order = move || (column.get() == index).then(|| if descending.get() { "descending" } else { "ascending" });
        let sort = move || {
            descending.set(column.get_untracked() == index && !descending.get_untracked());
            column.set(index);
        };
        view! {
            <th scope="col" aria-sort=order>
                <Button look=Look::Link repeats=true on_press=sort>
                    {name}
                </Button>
            </th>
        }
    };
    // The shelf only grows, or is emptied, so an entry is known by its place in it.
    let row = move |index: usize| {
        let entry = app.shelf.read_untracked()[index].clone();
        let [name, verdict, rest @ ..] = entry.cells;
        let opener = match entry.document {
            Some(document) => view! { <Opener draft=Draft::of_record(&name, document) /> }.into_any(),
            None => name.into_any(),
        };
        let rest = rest.into_iter().zip(&COLUMNS[2..]).map(|(text, &label)| view! { <td data-label=label>{text}</td> });
        view! {
            <tr>
                <td>{opener}</td>
                <td class=tone_class(entry.status.into())>{verdict}</td>
                {rest.collect_view()}
            </tr>
        }
    };
    view! {
        <table class="table sortable">
            <caption>"Verdicts"</caption>
            <thead>
                <tr>{COLUMNS.into_iter().enumerate().map(head).collect_view()}</tr>
            </thead>
            <tbody>
                <For
                    each=move || shelf::sorted(&app.shelf.read(), column.get(), descending.get())
                    key=|index| *index
                    children=row
                />
            </tbody>
        </table>
        <p class="help">{SCOPE}</p>
        <div class="buttons">
            <Button on_press=move || app.shelf.set(Vec::new())>"Clear the table"</Button>
        </div>
    }
}

type Named = (String, Arc<Document>);

#[component]
fn Comparison() -> impl IntoView {
    let app = use_app();
    let all = Memo::new(move |_| {
        let own = app.with_draft(|draft| {
            [
                ("the open record".into(), draft.document.clone()),
                ("the open record as imported".into(), draft.imported.clone()),
            ]
        });
        let shelf = app.shelf.read();
        let dropped = shelf.iter().filter_map(|entry| Some((entry.name().into(), entry.document.clone()?)));
        own.into_iter().chain(dropped).collect::<Vec<Named>>()
    });
    let (from, to) = (RwSignal::new(1), RwSignal::new(0));
    let blocks = Memo::new(move |_| {
        let all = all.read();
        let [from, to] = [from, to].map(|side| all.get(side.get()).unwrap_or(&all[0]));
        compare([&from.0, &to.0], &Diff::of([&from.1, &to.1]))
    });
    view! {
        <section class="card">
            <h2>"Compare two"</h2>
            <div class="fields">
                <Side label="From" all chosen=from />
                <Side label="To" all chosen=to />
            </div>
            <Blocks blocks />
        </section>
    }
}

#[component]
fn Side(label: &'static str, all: Memo<Vec<Named>>, chosen: RwSignal<usize>) -> impl IntoView {
    let id = unique_id();
    let choices = Memo::new(move |_| {
        all.read()
            .iter()
            .enumerate()
            .map(|(index, (name, _))| Choice::new(&index.to_string(), name))
            .collect::<Vec<_>>()
    });
    let choose = Callback::new(move |index: String| chosen.set(index.parse().unwrap_or(0)));
    view! {
        <div class="field">
            <label class="field-label" for=id.clone()>
                {label}
            </label>
            <Select id choices value=Signal::derive(move || chosen.get().to_string()) on_choose=choose />
        </div>
    }
}

#[component]
fn Recent() -> impl IntoView {
    let app = use_app();
    let recent = Memo::new(move |_| {
        app.stored.track();
        let mut recent = storage::recent();
        recent.dedup_by(|one, other| one.1.draft.document.text == other.1.draft.document.text);
        recent
    });
    let row = |(_, saved): (String, Saved)| {
        let (time, population) = (local_time(saved.at), shortened(&saved.population(), 120));
        view! {
            <tr>
                <td>
                    <Opener draft=saved.draft />
                </td>
                <td data-label="Saved">{time}</td>
                <td>{population}</td>
            </tr>
        }
    };
    let clear = move || {
        storage::clear();
        app.stored.notify();
    };
    view! {
        <section class="card">
            <h2>"Recent, in this browser"</h2>
            <Show
                when=move || !recent.read().is_empty()
                fallback=|| view! { <p>"Records that you open or edit are kept here, up to twenty."</p> }
            >
                <table class="table" aria-label="Recent records">
                    <thead>
                        <tr>
                            <th scope="col">"Record"</th>
                            <th scope="col">"Saved"</th>
                            <th scope="col">"Population"</th>
                        </tr>
                    </thead>
                    <tbody>
                        <For
                            each=move || recent.get()
                            key=|(entry, saved)| (entry.clone(), saved.at.to_bits())
                            children=row
                        />
                    </tbody>
                </table>
                <div class="buttons">
                    <Button on_press=clear>"Clear recent records"</Button>
                </div>
            </Show>
        </section>
    }
}
