//! Where the user's own text comes in, and the files that make up the run.

use crate::common::quantity::Unit;
use std::sync::Arc;

use leptos::prelude::*;
use leptos::slice;
use wasm_bindgen::JsCast;
use web_sys::{Event, HtmlTextAreaElement, InputEvent};

use crate::api::RunFile;
use crate::common::words::shortened;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Look, unique_id};
use crate::frontend::web::focus::{Focus, focus_target};

/// A phone's keyboard pastes as if it typed. No key adds this many bytes at once.
const LONGEST_WORD: usize = 24;

#[component]
pub fn PasteBox() -> impl IntoView {
    let (app, id) = (use_app(), unique_id());
    let workspace = app.workspace;
    let (text, set_text) = slice!(workspace.unsent.text);
    let files = Memo::new(move |_| app.what_if.read().run.files.clone());
    let chips = move || {
        let files = files.get();
        let chip = |file: &Arc<RunFile>| {
            // The parts of one text share its name.
            let is_part = files.iter().filter(|other| other.name() == file.name()).count() > 1;
            let name = shortened(file.name(), 60);
            view! { <Chip file=file.clone() name=if is_part { format!("{name}: {}", told_apart(file, app.unit.get())) } else { name } /> }
        };
        files.iter().map(chip).collect_view()
    };
    let read = move || app.act(|workspace| workspace.send_pasted());
    let changed = move |event: Event| {
        let area = event_target::<HtmlTextAreaElement>(&event);
        let is_pasted = event.dyn_ref::<InputEvent>().is_some_and(|event| event.input_type().starts_with("insertFrom"))
            || area.value().len() > text.read_untracked().len() + LONGEST_WORD;
        set_text.set(area.value());
        if is_pasted && read() {
            // The signal is empty before and after, so nothing else would empty the box.
            area.set_value("");
        }
    };
    view! {
        <div class="paste-box">
            <label for=id.clone()>"Paste a config, script, error or log"</label>
            <textarea
                id=id
                name="paste"
                rows=move || if text.read().is_empty() { 1 } else { 6 }
                placeholder="It stays in this browser"
                spellcheck="false"
                autocomplete="off"
                node_ref=focus_target(Focus::PasteBox)
                prop:value=text
                on:input=changed
            ></textarea>
            <Show when=move || !text.read().trim().is_empty()>
                <Button look=Look::Small on_press=move || _ = read()>
                    "Read this text"
                </Button>
            </Show>
            <ul class="chips" aria-label="Your files" hidden=move || files.read().is_empty()>
                {chips}
            </ul>
        </div>
    }
}

/// Most snapshots have one name.
fn told_apart(file: &RunFile, unit: Unit) -> String {
    let figure = file.measurement().and_then(|measurement| measurement.main_figure());
    figure.map_or(file.title().into(), |(_, bytes)| format!("{} of {}", file.title(), unit.bytes(bytes)))
}

#[component]
fn Chip(file: Arc<RunFile>, name: String) -> impl IntoView {
    let (app, title) = (use_app(), file.title());
    let label = format!("Remove {name}");
    let remove = move || {
        app.act(|workspace| workspace.remove_file(&file));
        app.focus.send(Focus::PasteBox);
    };
    view! {
        <li title=title>
            <code>{name}</code>
            <Button look=Look::Link name=label on_press=remove>
                "✕"
            </Button>
        </li>
    }
}
