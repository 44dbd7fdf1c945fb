//! What the page's buttons do.

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use super::browser::{self, address, storage, transfer};
use super::importing;
use super::state::{App, Notice, Tab};
use crate::audit::Audit;
use crate::audit::record::derive::Claim;
use crate::audit::record::fields::LIMIT;
use crate::common::fix::Fix;
use crate::common::json::Json;
use crate::common::quantity::print::count;
use crate::estimator::plan;
use crate::estimator::reading::changes_between;
use crate::estimator::scenario::{Changes, Scenario};
use crate::frontend::link;
use crate::frontend::report::{self, markdown};
use crate::frontend::workspace::Draft;

/// Chat and mail programs cut links at about this length.
const LONG_LINK: usize = 2000;

#[derive(Clone)]
pub enum Action {
    Undo,
    Redo,
    Show(Tab),
    Dismiss,
    Open(Draft),
    Import {
        name: String,
        text: String,
    },
    SetText(String),
    Fix(Fix),
    FixScenario(Fix),
    AddKey,
    Adopt(Changes),
    /// Takes the scenario, with the plan that it makes possible.
    Remedy(Box<Scenario>),
    Follow,
    AskForLimit,
    AuditClaim,
    Sort(usize),
    ClearShelf,
    ClearRecent,
    Export,
    CopyJson,
    CopyLink,
    CopyReport,
    Copy(String),
    Print,
    SavePage,
    SaveChart(usize),
    SaveHostedFile(&'static str),
}

impl App {
    pub fn run(self, action: &Action) {
        match action {
            Action::Undo | Action::Redo => {
                self.typing.set(None);
                if matches!(action, Action::Undo) { self.history.write().undo() } else { self.history.write().redo() }
            }
            Action::Show(tab) => self.tab.set(*tab),
            Action::Dismiss => self.notice.set(None),
            Action::Open(draft) => self.open(draft.clone(), Tab::Audit),
            Action::Import { name, text } => importing::import(self, name, text.as_bytes()),
            Action::SetText(text) => self.change(None, |draft| draft.set_text(text)),
            Action::Fix(fix) => self.change(None, |draft| draft.apply(fix)),
            Action::FixScenario(fix) => self.change(None, |draft| draft.fix_scenario(fix)),
            Action::AddKey => self.add_key(),
            Action::Adopt(changes) => self.change(None, |draft| draft.change_scenario(changes)),
            Action::Remedy(scenario) => {
                let planned = plan::best(scenario).unwrap_or_else(|| (**scenario).clone());
                if let Ok(current) = &self.scenario.read_untracked().reading {
                    self.run(&Action::Adopt(changes_between(&current.scenario, &planned)));
                }
            }
            Action::Follow => {
                self.change(None, |draft| draft.follow(&browser::today()));
                self.ask_for_limit();
            }
            Action::AskForLimit => self.ask_for_limit(),
            Action::AuditClaim => self.audit_claim(),
            Action::Sort(column) => {
                self.choices.update(|choices| choices.sort = (*column, choices.sort == (*column, false)))
            }
            Action::ClearShelf => {
                self.choices.write().compared = [1, 0];
                self.shelf.write().clear();
            }
            Action::ClearRecent => {
                storage::clear();
                *self.stored.write() += 1;
            }
            Action::Copy(text) => self.copy(text.clone(), "Copied.", Vec::new()),
            Action::Print => drop(window().print()),
            Action::SaveChart(index) => transfer::download_element(&format!("chart-{index}")),
            Action::SaveHostedFile(path) => spawn_local(self.save_hosted_file(path)),
            _ => self.share(action),
        }
    }

    fn share(self, action: &Action) {
        let draft = self.draft_untracked();
        if draft.unfinished.is_some() {
            let discard = ("Go back to the last valid JSON".into(), Action::SetText(draft.document.text.clone()));
            return self.warn("The JSON view holds text that is not valid JSON yet. Correct it first.", vec![discard]);
        }
        let text = draft.document.text.clone();
        match action {
            Action::Export => transfer::download(&file_name(&draft, "json"), "application/json", &text),
            Action::CopyJson => self.copy(text, "The record is copied.", Vec::new()),
            Action::CopyLink => self.copy_link(&text),
            Action::CopyReport => {
                let report = markdown::render(&report::audit::full(&Audit::of(&draft.document), Some(&draft.document)));
                self.copy(report, "The report is copied as Markdown.", Vec::new());
            }
            _ => spawn_local(self.save_page(draft)),
        }
    }

    fn copy_link(self, text: &str) {
        let link = address::link(&link::fragment(text));
        let mut message =
            String::from("Link copied. It contains the whole record: anyone who has it can read the data.");
        if address::is_on_disk() {
            message += " This page is on your disk, so the link has no address. Paste it into any copy of the page.";
        }
        let mut actions = Vec::new();
        if link.len() > LONG_LINK {
            message +=
                &format!(" At {} characters it may be cut on the way; the file is safer.", count(link.len() as f64));
            actions.push(("Download the file".into(), Action::Export));
        }
        self.copy(link, &message, actions);
    }

    fn copy(self, text: String, message: &str, actions: Vec<(String, Action)>) {
        let message = message.to_owned();
        spawn_local(async move {
            if transfer::copy(&text).await {
                return self.say(&message, actions);
            }
            let refused = "The browser refused the clipboard. Copy it from here; it contains the data.".into();
            self.notice.set(Some(Notice { text: refused, is_error: true, actions, to_copy: Some(text) }));
        });
    }

    async fn save_page(self, draft: Draft) {
        let page = self.host.with_value(|host| host.saved_page(&link::fragment(&draft.document.text)));
        match JsFuture::from(page).await.ok().and_then(|page| page.as_string()) {
            Some(page) => transfer::download(&file_name(&draft, "html"), "text/html", &page),
            None => self.warn("The page could not be saved. Export the JSON instead.", Vec::new()),
        }
    }

    async fn save_hosted_file(self, path: &'static str) {
        match transfer::fetch(path).await {
            Some(text) => transfer::download(path.rsplit('/').next().unwrap_or(path), "text/plain", &text),
            None => self.warn(&format!("{path} could not be fetched from this page's host."), Vec::new()),
        }
    }

    fn add_key(self) {
        let key = browser::value_of("new-key");
        let record = self.draft_untracked().document;
        let taken = record.value.members().iter().any(|(other, _)| crate::common::spelling::alike(other, &key));
        if key.trim().is_empty() || taken {
            return self
                .warn(if taken { "The record has that key already." } else { "Give the new key a name." }, Vec::new());
        }
        self.change(None, |draft| draft.set_field(key.trim(), "".into()));
        self.notice.set(None);
        browser::clear("new-key");
        browser::focus_named(key.trim());
    }

    fn ask_for_limit(self) {
        if self.scenario.read_untracked().limit.is_none() {
            self.say(
                "The record has no tax limit. Enter the most that you accept, in percent of the forward pass.",
                Vec::new(),
            );
            browser::focus_named(LIMIT);
        }
    }

    fn audit_claim(self) {
        let percent = |id: &str| Json::typed(browser::value_of(id).trim().trim_end_matches('%')).as_f64();
        let (Some(memory_percent @ 0.0..=100.0), Some(flops_percent @ 0.0..=1e4)) =
            (percent("claim-memory"), percent("claim-flops"))
        else {
            return self.warn(
                "A claim needs two numbers: the memory saved, from 0 to 100 %, and the extra FLOPs.",
                Vec::new(),
            );
        };
        let Ok(reading) = self.scenario.read_untracked().reading.clone() else { return };
        let claim = Claim { memory_percent, flops_percent, of_step: browser::value_of("claim-base") == "step" };
        self.change(None, |draft| draft.claim(&reading.scenario, claim, &browser::today()));
        self.notice.set(None);
        self.tab.set(Tab::Audit);
        window().scroll_to_with_x_and_y(0.0, 0.0);
        self.ask_for_limit();
    }
}

fn file_name(draft: &Draft, extension: &str) -> String {
    format!("{}.{extension}", draft.name.strip_suffix(".json").unwrap_or("recompute-tax-record"))
}
