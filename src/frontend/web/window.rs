//! What the window itself takes: drops, pastes, the keys for Undo, and printing.

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, DragEvent, Event, FileList, KeyboardEvent};

use super::app::App;
use super::browser::{self, listen as on, transfer};
use super::workers;
use crate::api::File;
use crate::common::code::Code;
use crate::common::pickle::is_pickle;
use crate::common::problem::Problem;
use crate::estimator::diagnosis::MOST_LOG_BYTES;
use crate::estimator::measured::{MOST_SNAPSHOT_BYTES, Measurement};
use crate::frontend::workspace::{Arrival, Tab, Way};

pub fn listen(app: App) {
    let has_files = |event: &Event| {
        event.unchecked_ref::<DragEvent>().data_transfer().is_some_and(|data| data.types().includes(&"Files".into(), 0))
    };
    let dragged = move |event: Event| {
        if has_files(&event) {
            event.prevent_default();
            if event.type_() == "drop" {
                files(app, event.unchecked_ref::<DragEvent>().data_transfer().and_then(|data| data.files()));
            }
        }
    };
    on("dragover", dragged);
    on("drop", dragged);
    on("paste", move |event| paste(app, event.unchecked_ref()));
    on("keydown", move |event| shortcut(app, event.unchecked_ref()));
    on("beforeprint", move |_| {
        // A form makes a poor printout.
        if app.tab.get_untracked() == Tab::Audit {
            app.show(Tab::Report);
        }
    });
}

fn paste(app: App, event: &ClipboardEvent) {
    let Some(data) = event.clipboard_data() else { return };
    if data.files().is_some_and(|files| files.length() > 0) && data.get_data("text/html").unwrap_or_default().is_empty()
    {
        event.prevent_default();
        return files(app, data.files());
    }
    let text = data.get_data("text/plain").unwrap_or_default();
    if browser::is_in_text_control(event) || text.trim().is_empty() {
        return;
    }
    event.prevent_default();
    app.act(|workspace| workspace.paste(&text));
}

/// While text is being typed, these keys are the browser's own. A field that has only been sent the focus, as after a
/// repair, has nothing of its own to undo.
fn shortcut(app: App, event: &KeyboardEvent) {
    let is_idle_field = browser::is_in(event, "[data-undo]") && app.typing.read_untracked().is_none();
    if (event.ctrl_key() || event.meta_key()) && (is_idle_field || !browser::is_in_text_control(event)) {
        let way = match (event.key().to_lowercase().as_str(), event.shift_key()) {
            ("z", false) => Way::Undo,
            ("z" | "y", _) => Way::Redo,
            _ => return,
        };
        app.act(|workspace| workspace.go(way));
        event.prevent_default();
    }
}

pub fn files(app: App, list: Option<FileList>) {
    let chosen: Vec<_> = list.iter().flat_map(|list| (0..list.length()).filter_map(|index| list.get(index))).collect();
    spawn_local(async move {
        let mut files = Vec::new();
        for file in chosen {
            files.push(arrival(app, &file).await.unwrap_or_else(|| Arrival::unreadable(&file.name())));
        }
        if !files.is_empty() {
            app.act(|workspace| workspace.import(files));
        }
    });
}

async fn arrival(app: App, file: &web_sys::File) -> Option<Arrival> {
    let name = file.name();
    if !is_pickle(&transfer::bytes_of(file, 2).await?.to_vec()) {
        // One byte past the limit is enough to refuse it.
        return Some(File::new(&name, transfer::bytes_of(file, MOST_LOG_BYTES + 1).await?.to_vec()).into());
    }
    if let Err(problem) = Measurement::check_snapshot_size(file.size()) {
        return Some(Arrival::of_snapshot(&name, Err(problem)));
    }
    let progress = move |share: f64| app.reading.set(Some(share));
    progress(0.0);
    let read =
        async { workers::read_snapshot(app, transfer::bytes_of(file, MOST_SNAPSHOT_BYTES).await?, progress).await }
            .await;
    app.reading.set(None);
    let failed =
        || Err(Problem::new(Code::Unreadable, "", "The browser could not read it, perhaps for lack of memory.".into()));
    Some(Arrival::of_snapshot(&name, read.unwrap_or_else(failed)))
}
