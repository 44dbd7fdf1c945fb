//! Files, drops, pastes and links all come in here. One that fails leaves the open record alone.

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, DragEvent, Event, FileList, KeyboardEvent};

use super::app::{App, Tab};
use super::browser::{self, listen as on, transfer};
use super::notices::{Notice, Offer, Refused};
use crate::audit::record::{Kind, derive, fields};
use crate::common::code::Code;
use crate::common::json::{self, Document, Repaired};
use crate::common::problem::Problem;
use crate::frontend::link;
use crate::frontend::workspace::shelf::Entry;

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

/// One file is opened; several go into the table of records.
pub fn files(app: App, list: Option<FileList>) {
    let files: Vec<_> = list.iter().flat_map(|list| (0..list.length()).filter_map(|index| list.get(index))).collect();
    spawn_local(async move {
        let mut entries = Vec::new();
        for file in &files {
            let unreadable =
                || Problem::new(Code::Unreadable, "", "The browser could not read it. Is it a folder?".into());
            match transfer::bytes_of(file).await.ok_or_else(unreadable) {
                Ok(bytes) if files.len() == 1 && app.tab.get_untracked() != Tab::Records => {
                    return import(app, &file.name(), &bytes);
                }
                bytes => entries.push(Entry::new(&file.name(), bytes.and_then(|bytes| Ok(Document::read(&bytes)?)))),
            }
        }
        if !entries.is_empty() {
            app.shelf.write().extend(entries);
            app.show(Tab::Records);
        }
    });
}

pub fn import(app: App, name: &str, bytes: &[u8]) {
    let read = Document::read(bytes);
    let text = read.as_ref().err().and_then(|error| error.text.clone()).filter(|text| !text.trim().is_empty());
    match read.map_err(Problem::from).and_then(|document| app.draft().importing(name, document, &browser::today())) {
        Ok((draft, kind)) => {
            let has_field = draft.record().members().iter().any(|(key, _)| fields::find(key).is_some());
            let before = app.draft();
            app.open(draft);
            app.opened.set(kind == Kind::Scenario);
            if !has_field {
                let notice = Notice::new("This is no scenario or config.json, and it has none of a record's fields.");
                app.say(notice.offering("Back to my work", Offer::Open(before)));
            }
        }
        Err(problem) => {
            let repaired = text.as_deref().and_then(json::repaired);
            app.refuse(Refused { name: name.into(), problem, text, repaired });
        }
    }
}

pub fn open_repaired(app: App, name: &str, Repaired { text, changes }: Repaired) {
    import(app, name, text.as_bytes());
    app.say(Notice::of_repair(changes));
}

/// Whether the link was opened.
pub fn open_link(app: App, text: &str) -> bool {
    let opened = link::open(text)
        .and_then(|bytes| app.draft().importing("Shared link", Document::read(&bytes)?, &browser::today()));
    match opened {
        Ok((mut draft, _)) => {
            // It was sent from Explore, and makes no claim to be audited.
            draft.follows |= derive::is_what_if(draft.record());
            app.open(draft);
            true
        }
        Err(problem) => {
            app.refuse(Refused { name: "The link".into(), problem, text: None, repaired: None });
            false
        }
    }
}
