//! Downloads and the clipboard.

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use super::app::App;
use super::browser::{address, transfer};
use super::focus::Focus;
use crate::common::quantity::print::count;
use crate::frontend::report::{Block, markdown};
use crate::frontend::workspace::inputs::RecordInput;
use crate::frontend::workspace::{Exported, Followup, Item, Notice, Tab};

/// Chat and mail programs cut links at about this length.
const LONG_LINK: usize = 2000;

impl App {
    /// None while the text on screen is not the record's.
    fn shareable(self) -> Option<Item> {
        let subject = self.workspace.read_untracked().subject();
        if matches!(&subject, Item::Record(draft) if draft.unfinished.is_some()) {
            self.show(Tab::Audit);
            self.focus.send(Focus::Input(RecordInput::Text.into()));
            self.say(Notice::failure("The text is not valid JSON yet. Correct it, or discard it, first."));
            return None;
        }
        Some(subject)
    }

    pub fn export(self) {
        let Some(subject) = self.shareable() else { return };
        self.download(&subject);
        if matches!(subject, Item::Run(what_if) if what_if.limit().is_none()) {
            let notice = Notice::new("Exported as a record. An audit of it will ask for a tax limit.");
            self.say(notice.offering("Set a limit", Followup::AuditRun));
        }
    }

    pub fn download(self, item: &Item) {
        let Exported { name, text } = self.act(|workspace| workspace.exported(item));
        transfer::download(&format!("{name}.json"), "application/json", &text);
    }

    pub fn copy_report(self, blocks: &[Block]) {
        if self.shareable().is_some() {
            self.copy(markdown::render(blocks), Notice::new("The report is copied as Markdown."));
        }
    }

    pub fn copy_link(self) {
        let Some(subject) = self.shareable() else { return };
        let link = address::link(&self.workspace.read_untracked().fragment());
        let mut notice = Notice::new(&match &subject {
            Item::Run(what_if) if !what_if.run.files.is_empty() => {
                "Link copied. It contains the run's settings, and none of your files' text: anyone who has it can read the data.".into()
            }
            _ => format!("Link copied. It contains the whole {}: anyone who has it can read the data.", subject.kind().name()),
        });
        if address::is_on_disk() {
            notice.text +=
                " This page is on your disk, so the link has no address. Paste it into any copy of the page.";
        }
        if link.len() > LONG_LINK {
            notice.text +=
                &format!(" At {} characters it may be cut on the way; the file is safer.", count(link.len() as f64));
            notice = notice.offering("Download the file", Followup::Export(subject));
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
        let Some(subject) = self.shareable() else { return };
        let (name, fragment) = self.act(|workspace| (workspace.exported(&subject).name, workspace.fragment_of_form()));
        let page = self.host.with_value(|host| host.saved_page(&fragment));
        spawn_local(async move {
            match JsFuture::from(page).await.ok().and_then(|page| page.as_string()) {
                Some(page) => transfer::download(&format!("{name}.html"), "text/html", &page),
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

    /// Makes the run's record, and goes to the one field that a run cannot fill in.
    pub fn audit_run(self) {
        self.act(|workspace| workspace.audit_run());
        self.focus.send(match self.what_if.read_untracked().limit() {
            Some(_) => Focus::Answer,
            None => Focus::Input(RecordInput::limit().into()),
        });
    }
}
