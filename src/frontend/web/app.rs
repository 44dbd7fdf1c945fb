//! The workspace as a signal, and the parts of it that views follow.

use std::sync::Arc;

use leptos::html;
use leptos::prelude::*;

use super::browser::Host;
use super::focus::FocusSender;
use crate::audit::Audit;
use crate::common::quantity::Unit;
use crate::frontend::explore::RunQuery;
use crate::frontend::workspace::comparison::Comparison;
use crate::frontend::workspace::inputs::Input;
use crate::frontend::workspace::{Draft, Explored, Item, ItemKind, Notice, Showing, Tab, WhatIf, Workspace};

#[derive(Clone, Copy)]
pub struct App {
    pub host: StoredValue<Host, LocalStorage>,
    pub workspace: RwSignal<Workspace>,
    /// The input that has the cursor, and its text as typed. Writing a parsed value back would garble it.
    pub typing: RwSignal<Option<(Input, String)>>,
    pub focus: FocusSender,
    pub file_input: NodeRef<html::Input>,
    /// Notified when browser storage may have changed.
    pub stored: Trigger,
    /// Whether storage lacks something that is open.
    pub is_unstored: RwSignal<bool>,
    /// The share of a snapshot that a worker has read, while it reads.
    pub reading: RwSignal<Option<f64>>,
    pub showing: Memo<Showing>,
    pub tab: Memo<Tab>,
    pub unit: Memo<Unit>,
    pub what_if: Memo<Arc<WhatIf>>,
    pub explored: Memo<Arc<Explored>>,
    pub draft: Memo<Arc<Draft>>,
    pub audit: Memo<Arc<Audit>>,
    pub comparison: Memo<Arc<Comparison>>,
}

pub fn use_app() -> App {
    expect_context()
}

/// It changes when the workspace has another `Arc` there.
fn part<T: Send + Sync + 'static>(workspace: RwSignal<Workspace>, get: fn(&Workspace) -> &Arc<T>) -> Memo<Arc<T>> {
    let differs = |before: Option<&Arc<T>>, after: Option<&Arc<T>>| before.map(Arc::as_ptr) != after.map(Arc::as_ptr);
    Memo::new_with_compare(move |_| get(&workspace.read()).clone(), differs)
}

impl App {
    pub fn new(host: Host, workspace: Workspace) -> Self {
        let workspace = RwSignal::new(workspace);
        let (showing, draft) = (Memo::new(move |_| workspace.read().showing), part(workspace, Workspace::draft));
        Self {
            host: StoredValue::new_local(host),
            workspace,
            typing: RwSignal::new(None),
            focus: FocusSender::default(),
            file_input: NodeRef::new(),
            stored: Trigger::new(),
            is_unstored: RwSignal::new(false),
            reading: RwSignal::new(None),
            showing,
            tab: Memo::new(move |_| showing.read().tab),
            unit: Memo::new(move |_| showing.read().unit),
            what_if: part(workspace, Workspace::what_if),
            explored: part(workspace, Workspace::explored),
            draft,
            audit: Memo::new_with_compare(move |_| Arc::new(draft.read().audit()), |_, _| true),
            comparison: part(workspace, Workspace::comparison),
        }
    }

    /// Whatever the user does, other than typing, goes through here.
    pub fn act<T>(self, action: impl FnOnce(&mut Workspace) -> T) -> T {
        self.typing.set(None);
        action(&mut self.workspace.write())
    }

    /// For a menu, a radio button and the like.
    pub fn choose(self, input: &Input, value: &str) {
        self.act(|workspace| workspace.choose(input, value));
    }

    pub fn type_into(self, input: &Input, text: &str) {
        self.workspace.write().type_into(input, text);
        self.typing.set(Some((input.clone(), text.into())));
    }

    pub fn stop_typing(self) {
        self.typing.set(None);
        // The browser may call this while the page is drawn, and nothing on the page depends on it.
        self.workspace.try_update_untracked(Workspace::stop_typing);
    }

    /// What an input shows.
    pub fn text_of(self, input: Input) -> Memo<String> {
        Memo::new(move |_| match &*self.typing.read() {
            Some((typed_in, text)) if *typed_in == input => text.clone(),
            _ => self.workspace.read().text_of(&input),
        })
    }

    /// What workers are asked about. None until the run has its layout and an estimate.
    pub fn query(self) -> Option<RunQuery> {
        let (explored, unit, limit) = (self.explored.get(), self.unit.get(), self.what_if.read().limit());
        explored.resolved().filter(|_| !explored.awaits_search).map(|resolved| RunQuery::about(resolved, unit, limit))
    }

    /// Changes when another item of this kind is opened, and stays through its edits.
    pub fn opening(self, kind: ItemKind) -> Memo<u32> {
        Memo::new(move |_| self.workspace.read().opening(kind))
    }

    pub fn open(self, item: Item) {
        self.act(|workspace| workspace.open(item));
    }

    /// One step of the record's history.
    pub fn change_record(self, change: impl FnOnce(&mut Draft)) {
        self.act(|workspace| workspace.change_record(change));
    }

    pub fn show(self, tab: Tab) {
        self.act(|workspace| workspace.show(tab));
    }

    /// In the place of the last notice. None dismisses that.
    pub fn say(self, notice: impl Into<Option<Notice>>) {
        self.workspace.write().notice = notice.into();
    }

    pub fn choose_files(self) {
        self.file_input.get_untracked().inspect(|input| input.click());
    }
}
