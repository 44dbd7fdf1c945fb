//! The ways that a record leaves the page.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use super::app::{App, Tab};
use super::browser::{address, transfer};
use super::focus::Focus;
use super::notices::{Notice, Offer};
use crate::audit::Audit;
use crate::common::json::Document;
use crate::common::quantity::print::count;
use crate::frontend::link;
use crate::frontend::report::{self, markdown};
use crate::frontend::workspace::inputs::Input;

/// Chat and mail programs cut links at about this length.
const LONG_LINK: usize = 2000;

impl App {
    /// None while the text on screen is not the record's.
    fn shareable(self) -> Option<Arc<Document>> {
        let draft = self.draft();
        if draft.unfinished.is_some() {
            self.show(Tab::Audit);
            self.send_focus(Focus::Input(Input::Text));
            self.say(Notice::failure("The text is not valid JSON yet. Correct it, or discard it, first."));
        }
        draft.unfinished.is_none().then_some(draft.document)
    }

    fn file_name(self, extension: &str) -> String {
        let draft = self.draft();
        // A scenario's or a config's file must not be overwritten by the record that was made from it.
        let own = draft.name.strip_suffix(".json").filter(|_| !draft.follows);
        format!("{}.{extension}", own.unwrap_or("recompute-tax-record"))
    }

    pub fn export(self) {
        let Some(document) = self.shareable() else { return };
        transfer::download(&self.file_name("json"), "application/json", &document.text);
        if self.draft().follows && self.limit.get_untracked().is_none() {
            let notice = Notice::new("Exported as a record. An audit of it will ask for a tax limit.");
            self.say(notice.offering("Set a limit", Offer::SetLimit));
        }
    }

    pub fn copy_json(self) {
        self.shareable().inspect(|document| self.copy(document.text.clone(), Notice::new("The record is copied.")));
    }

    pub fn copy_report(self) {
        let Some(document) = self.shareable() else { return };
        let report = markdown::render(&report::audit::full(&Audit::of(&document), Some(&document)));
        self.copy(report, Notice::new("The report is copied as Markdown."));
    }

    pub fn copy_link(self) {
        let Some(document) = self.shareable() else { return };
        let link = address::link(&link::fragment(&document.text));
        let mut notice = Notice::new("Link copied. It contains the whole record: anyone who has it can read the data.");
        if address::is_on_disk() {
            notice.text +=
                " This page is on your disk, so the link has no address. Paste it into any copy of the page.";
        }
        if link.len() > LONG_LINK {
            notice.text +=
                &format!(" At {} characters it may be cut on the way; the file is safer.", count(link.len() as f64));
            notice = notice.offering("Download the file", Offer::Export);
        }
        self.copy(link, notice);
    }

    /// Says `done` once the clipboard has the text.
    pub fn copy(self, text: String, done: Notice) {
        spawn_local(async move {
            let refused = Notice::failure("The browser refused the clipboard. Copy the text from here.");
            self.say(if transfer::copy(&text).await { done } else { Notice { to_copy: Some(text), ..refused } });
        });
    }

    pub fn save_page(self) {
        let Some(document) = self.shareable() else { return };
        let page = self.host.with_value(|host| host.saved_page(&link::fragment(&document.text)));
        spawn_local(async move {
            match JsFuture::from(page).await.ok().and_then(|page| page.as_string()) {
                Some(page) => transfer::download(&self.file_name("html"), "text/html", &page),
                None => self.say(Notice::failure("The page could not be saved. Export the JSON instead.")),
            }
        });
    }

    pub fn save_hosted_file(self, path: &'static str) {
        spawn_local(async move {
            match transfer::fetch(path).await {
                Some(text) => transfer::download(path.rsplit('/').next().unwrap_or(path), "text/plain", &text),
                None => self.say(Notice::failure(&format!("{path} could not be fetched from this page's host."))),
            }
        });
    }
}
