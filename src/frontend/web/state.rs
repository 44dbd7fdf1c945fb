//! The page's signals. The history is the state; the rest is derived from it, or is a choice of view.

use std::sync::Arc;

use leptos::prelude::*;

use super::Host;
use super::actions::Action;
use crate::audit::Audit;
use crate::audit::record::fields::{self, LIMIT};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::Unit;
use crate::estimator::reading::{self, Reading};
use crate::estimator::scenario::Trainer;
use crate::frontend::web::derived::Derived;
use crate::frontend::workspace::inputs::Input;
use crate::frontend::workspace::shelf::Entry;
use crate::frontend::workspace::{Draft, History};

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Audit,
    Explore,
    Report,
    Records,
    Accuracy,
}

#[derive(Clone, Default)]
pub struct Notice {
    pub text: String,
    pub is_error: bool,
    pub actions: Vec<(String, Action)>,
    /// Text to copy by hand, where the clipboard refused it.
    pub to_copy: Option<String>,
}

/// Choices that change what is shown, and nothing in the record.
#[derive(Clone, Copy, PartialEq, Default)]
pub struct Choices {
    pub unit: Unit,
    /// None is the scenario's own stack.
    /// The trainer to write for, if not the scenario's own.
    pub framework: Option<Trainer>,
    /// What to type is for the scenario as it stands, not for the planner's answer.
    pub type_current: bool,
    /// The table of records: its column and direction, and the two that are compared.
    pub sort: (usize, bool),
    pub compared: [usize; 2],
}

#[derive(Clone, Copy)]
pub struct App {
    pub host: StoredValue<Host, LocalStorage>,
    pub history: RwSignal<History>,
    /// The input that has the cursor, and its text as typed. Writing a parsed value back would garble it.
    pub typing: RwSignal<Option<(String, String)>>,
    pub tab: RwSignal<Tab>,
    pub choices: RwSignal<Choices>,
    pub notice: RwSignal<Option<Notice>>,
    pub shelf: RwSignal<Vec<Entry>>,
    /// Goes up when another record is opened, and when storage changes.
    pub opened: RwSignal<u32>,
    pub stored: RwSignal<u32>,
    pub storage_fails: RwSignal<bool>,
    pub audit: Derived<Audit>,
    pub scenario: Derived<Explored>,
}

#[derive(PartialEq)]
pub struct Explored {
    pub json: Json,
    pub reading: Result<Reading, Vec<Problem>>,
    pub limit: Option<f64>,
}

impl App {
    pub fn new(host: Host) -> Self {
        let history = RwSignal::new(History::new(Draft::blank()));
        let audit = move || {
            let draft = &history.read().now;
            draft.unfinished_problem().map_or_else(|| Audit::of(&draft.document), Audit::refusing)
        };
        let scenario = move || {
            let draft = &history.read().now;
            let (json, limit) = (draft.scenario_json(), fields::get(draft.record(), LIMIT).and_then(Json::as_f64));
            Explored { reading: reading::read(&json), json, limit: limit.filter(|&limit| limit >= 0.0) }
        };
        Self {
            host: StoredValue::new_local(host),
            history,
            typing: RwSignal::new(None),
            tab: RwSignal::new(Tab::Audit),
            choices: RwSignal::new(Choices { compared: [1, 0], ..Choices::default() }),
            notice: RwSignal::new(None),
            shelf: RwSignal::new(Vec::new()),
            opened: RwSignal::new(0),
            stored: RwSignal::new(0),
            storage_fails: RwSignal::new(false),
            audit: Derived::always(audit),
            scenario: Derived::new(scenario),
        }
    }

    pub fn draft(self) -> Draft {
        self.history.read().now.clone()
    }

    pub fn draft_untracked(self) -> Draft {
        self.history.read_untracked().now.clone()
    }

    /// One step of history, or more of the last one if that came from the same `source`.
    pub fn change(self, source: Option<&str>, change: impl FnOnce(&mut Draft)) {
        let mut next = self.draft_untracked();
        change(&mut next);
        if source.is_none() {
            self.typing.set(None);
        }
        self.history.write().step(next, source);
    }

    pub fn type_into(self, input: &Input, text: &str) {
        let name = input.name();
        self.change(Some(&name), |draft| input.write(draft, text));
        // A request for the limit is answered by typing one.
        if name == LIMIT {
            self.notice.set(None);
        }
        self.typing.set(Some((name, text.into())));
    }

    pub fn stop_typing(self) {
        self.typing.set(None);
        self.history.write_untracked().end_step();
    }

    pub fn text_of(self, input: &Input) -> String {
        match &*self.typing.read() {
            Some((name, text)) if *name == input.name() => text.clone(),
            _ => self.value_of(input),
        }
    }

    pub fn value_of(self, input: &Input) -> String {
        input.read(&self.history.read().now, &self.scenario.read().json)
    }

    pub fn open(self, draft: Draft, tab: Tab) {
        super::persistence::set_aside(self);
        self.change(None, |now| *now = draft.clone());
        self.notice.set(None);
        self.tab.set(tab);
        *self.opened.write() += 1;
    }

    pub fn say(self, text: &str, actions: Vec<(String, Action)>) {
        self.notice.set(Some(Notice { text: text.into(), actions, ..Notice::default() }));
    }

    pub fn warn(self, text: &str, actions: Vec<(String, Action)>) {
        self.notice.set(Some(Notice { text: text.into(), is_error: true, actions, to_copy: None }));
    }
}

/// A function that several parts of a view may call.
pub type Shared<T> = Arc<dyn Fn() -> T + Send + Sync>;
