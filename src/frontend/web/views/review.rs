//! The Report and Accuracy tabs: pages to read.

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use super::blocks::blocks;
use super::controls::{Button, button, group, heading, live, paragraph};
use crate::frontend::report::{self, Block};
use crate::frontend::web::actions::Action;
use crate::frontend::web::browser::address;
use crate::frontend::web::state::App;

pub fn report(app: App) -> AnyView {
    let buttons = vec![
        Button::new("Copy Markdown", "primary").doing(app, Action::CopyReport),
        button(app, "Print", Action::Print),
        button(app, "Save as one HTML file", Action::SavePage),
        paragraph("help", "Paste the Markdown into a pull request. The HTML file is this app with the record inside."),
    ];
    let report = live(move || {
        let draft = app.draft();
        blocks(app, report::audit::full(&app.audit.read(), draft.unfinished.is_none().then_some(&draft.document)))
    });
    group("panel reading", vec![group("buttons", buttons), report])
}

pub fn accuracy(app: App) -> AnyView {
    let page = RwSignal::new(String::from("Loading the figures…"));
    spawn_local(async move {
        let text =
            JsFuture::from(app.host.with_value(|host| host.accuracy())).await.ok().and_then(|text| text.as_string());
        page.try_set(
            text.filter(|text| !text.is_empty())
                .unwrap_or("The figures could not be fetched from this page's host.".into()),
        );
    });
    let figures = live(move || blocks(app, report::accuracy::blocks(&page.get())));
    let how = "measure.py runs a record's scenario in PyTorch, from its config alone, and writes a measured record. Export \
               the JSON, run the script, and drop its result on this page to see it beside the estimate.";
    let files = [
        ("Download measure.py", "measure.py"),
        ("Record schema", "schema/record.schema.json"),
        ("Scenario schema", "schema/scenario.schema.json"),
    ];
    let downloads = match address::is_on_disk() {
        true => paragraph("help", "The script is served with the hosted page, and ./dev build puts it in dist/."),
        false => group(
            "buttons",
            files.into_iter().map(|(label, path)| button(app, label, Action::SaveHostedFile(path))).collect(),
        ),
    };
    let measuring = blocks(
        app,
        vec![
            Block::Paragraph(how.into()),
            Block::Code("uv run measure.py record.json --output measured.json\n".into()),
        ],
    );
    group("panel reading", vec![figures, heading("Measure it yourself"), measuring, downloads])
}
