//! The Records tab: many files at once, any two compared, and the recent ones.

use std::sync::Arc;

use leptos::prelude::*;

use super::blocks::{blocks, cell, head, row, table};
use super::controls::{Button, button, group, heading, labelled, live, menu, paragraph};
use crate::audit::diff::Diff;
use crate::common::json::Document;
use crate::common::words::shortened;
use crate::frontend::report::compare::compare;
use crate::frontend::web::actions::Action;
use crate::frontend::web::browser::{local_time, storage};
use crate::frontend::web::state::App;
use crate::frontend::workspace::Draft;
use crate::frontend::workspace::shelf::{self, COLUMNS};

pub fn view(app: App) -> AnyView {
    let side = |side: usize, id: &'static str, label: &str| {
        let options = move || {
            let names = comparable(app).into_iter().enumerate().map(|(index, (name, _))| (index.to_string(), name));
            (names.collect(), app.choices.read().compared[side].to_string())
        };
        let choose = move |index: String| app.choices.write().compared[side] = index.parse().unwrap_or(0);
        labelled(id, label, "field", vec![menu(id, None, None, Arc::new(options), Arc::new(choose))])
    };
    let comparison = live(move || {
        let (all, [from, to]) = (comparable(app), app.choices.read().compared);
        let both = all.get(from).zip(all.get(to));
        both.map(|(from, to)| blocks(app, compare([&from.0, &to.0], &Diff::of([&from.1, &to.1])))).into_any()
    });
    let panels = vec![
        group("panel", vec![heading("Many records"), live(move || verdicts(app))]),
        group(
            "panel",
            vec![
                heading("Compare two"),
                group("fields", vec![side(0, "compare-from", "From"), side(1, "compare-to", "To")]),
                comparison,
            ],
        ),
        group("panel", vec![heading("Recent, in this browser"), live(move || recent(app))]),
    ];
    group("stack", panels)
}

fn comparable(app: App) -> Vec<(String, Arc<Document>)> {
    let draft = app.draft();
    let own = [("the open record".into(), draft.document), ("the open record as imported".into(), draft.imported)];
    let shelf = app.shelf.read();
    own.into_iter()
        .chain(shelf.iter().filter_map(|entry| Some((entry.name().into(), entry.document.clone()?))))
        .collect()
}

fn opener(app: App, draft: Draft) -> AnyView {
    let label = shortened(&draft.name, 60);
    Button { name: Some(format!("Open {label}")), ..Button::new(&label, "link") }.doing(app, Action::Open(draft))
}

fn verdicts(app: App) -> AnyView {
    let (entries, (column, descending)) = (app.shelf.read(), app.choices.read().sort);
    if entries.is_empty() {
        return paragraph(
            "",
            "Drop several records on this page, or choose them with Open files, for a table of verdicts.",
        );
    }
    let heads = COLUMNS.iter().enumerate().map(|(index, name)| {
        let order = (index == column).then_some(if descending { "descending" } else { "ascending" });
        head("", order, Button::new(name, "link").doing(app, Action::Sort(index)))
    });
    let rows = shelf::sorted(&entries, column, descending).into_iter().map(|index| {
        let entry = &entries[index];
        let draft = entry.document.as_ref().map(|document| Draft::of_record(entry.name(), document.clone()));
        let name = draft.map_or(entry.name().to_owned().into_any(), |draft| opener(app, draft));
        row(
            "",
            [name]
                .into_iter()
                .chain(entry.cells[1..].iter().map(|text| text.clone().into_any()))
                .map(|content| cell("", content))
                .collect(),
        )
    });
    let verdicts = table(format!("Verdicts. {}", crate::audit::SCOPE), heads.collect(), rows.collect());
    group("blocks", vec![verdicts, button(app, "Clear the table", Action::ClearShelf)])
}

fn recent(app: App) -> AnyView {
    app.stored.track();
    let mut recent = storage::recent();
    recent.dedup_by(|one, other| one.1.draft.document.text == other.1.draft.document.text);
    if recent.is_empty() {
        return paragraph("", "Records that you open or edit are kept here, up to twenty.");
    }
    let rows = recent.into_iter().map(|(_, saved)| {
        let texts = [local_time(saved.at), shortened(&saved.population(), 120)].map(IntoAny::into_any);
        row("", [opener(app, saved.draft)].into_iter().chain(texts).map(|content| cell("", content)).collect())
    });
    let heads = ["Record", "Saved", "Population"].map(|name| head("", None, name.to_owned().into_any()));
    group(
        "blocks",
        vec![
            table("Recent records".into(), heads.into(), rows.collect()),
            button(app, "Clear recent records", Action::ClearRecent),
        ],
    )
}
