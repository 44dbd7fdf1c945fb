//! Files, drops, pastes and links all come in here. One that fails leaves the open record alone.

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, DragEvent, Event, FileList, KeyboardEvent};

use super::app::{App, Tab};
use super::browser::{self, listen as on, transfer};
use super::notices::{Notice, Offer, Refused};
use crate::audit::record::{Kind, fields, is_comparison, kind_of};
use crate::common::code::Code;
use crate::common::json::{self, Document, Json, Repaired};
use crate::common::problem::Problem;
use crate::frontend::workspace::shared;
use crate::frontend::workspace::shelf::rows_of_file;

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
    if text.contains("#r") && !text.contains('{') {
        open_link(app, &text);
    } else {
        import(app, "Pasted text", text.as_bytes());
    }
}

/// In a text control these keys are the browser's own.
fn shortcut(app: App, event: &KeyboardEvent) {
    if (event.ctrl_key() || event.meta_key()) && !browser::is_in_text_control(event) {
        match (event.key().as_str(), event.shift_key()) {
            ("z", false) => app.undo(),
            ("z" | "Z" | "y", _) => app.redo(),
            _ => return,
        }
        event.prevent_default();
    }
}

/// One file is opened; several go into the comparison, as does any that is dropped there.
pub fn files(app: App, list: Option<FileList>) {
    let files: Vec<_> = list.iter().flat_map(|list| (0..list.length()).filter_map(|index| list.get(index))).collect();
    spawn_local(async move {
        let mut rows = Vec::new();
        for file in &files {
            let unreadable =
                || Problem::new(Code::Unreadable, "", "The browser could not read it. Is it a folder?".into());
            let bytes = transfer::bytes_of(file).await.ok_or_else(unreadable);
            let read = bytes.clone().and_then(|bytes| document_of(&bytes));
            let is_row =
                app.tab.get_untracked() == Tab::Compare && !read.as_ref().is_ok_and(|read| is_comparison(&read.value));
            match bytes {
                Ok(bytes) if files.len() == 1 && !is_row => return import(app, &file.name(), &bytes),
                _ => rows.extend(rows_of_file(&file.name(), read, &browser::today())),
            }
        }
        if !rows.is_empty() {
            app.add_rows(rows);
        }
    });
}

/// JSON that is none of ours opens as a record, and so would take a secret into the address and storage.
fn document_of(bytes: &[u8]) -> Result<Document, Problem> {
    let document = Document::read(bytes)?;
    if kind_of(&document.value) == Kind::Record && !is_ours(&document.value) && *document.masked() != document {
        let message = "This is no record or scenario, and it seems to hold a token or a password.";
        return Err(Problem::new(Code::UnsupportedFile, "", message.into()));
    }
    Ok(document)
}

fn is_ours(json: &Json) -> bool {
    is_comparison(json) || json.members().iter().any(|(key, _)| fields::find(key).is_some())
}

pub fn import(app: App, name: &str, bytes: &[u8]) {
    match document_of(bytes).and_then(|document| app.draft().importing(name, document, &browser::today())) {
        Ok((draft, kind)) => {
            let (is_known, before) = (is_ours(draft.record()), app.draft());
            app.open(draft);
            app.opened.set(kind == Kind::Scenario);
            if !is_known {
                let notice = Notice::new(
                    "This is no scenario or config.json, and it has none of a record's fields. For DeepSpeed's or PEFT's file, use the command.",
                );
                app.say(notice.offering("Back to my work", Offer::Open(before)));
            }
        }
        Err(problem) => {
            // Text that is edited is stored.
            let is_editable = |text: &String| !text.trim().is_empty();
            let text = Document::read(bytes).err().and_then(|error| error.text).filter(is_editable);
            let repaired = text.as_deref().and_then(json::repaired);
            app.refuse(Refused { text, repaired, ..Refused::of(name, problem) });
        }
    }
}

pub fn open_repaired(app: App, name: &str, Repaired { text, changes }: Repaired) {
    import(app, name, text.as_bytes());
    app.say(Notice::of_repair(changes));
}

/// Whether the link was opened.
pub fn open_link(app: App, text: &str) -> bool {
    match shared::open(text, &browser::today()) {
        Ok((draft, showing)) => {
            app.open(draft);
            if app.refused.read_untracked().is_none() {
                app.show(showing.tab);
                app.showing.set(showing);
            }
        }
        Err(problem) => app.refuse(Refused::of_link(problem)),
    }
    app.refused.read_untracked().is_none()
}
