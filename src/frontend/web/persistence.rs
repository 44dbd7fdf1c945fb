//! Keeps the address, the tab's history and browser storage in step with the workspace.
//!
//! The address holds what is on screen. Beside it, the tab's history holds all that is open, which is how a reload
//! finds what no link carries. Each change of view is a step that Back undoes; no work is undone with it.

use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::StorageEvent;

use super::app::App;
use super::browser::storage::{self, Browser};
use super::browser::{Host, address, listen};
use crate::frontend::workspace::{Notice, Tab, Visit, Workspace};

/// Safari allows 100 changes of the address in 30 seconds.
const DELAY: Duration = Duration::from_millis(400);

#[derive(Clone, Copy)]
struct Saver {
    app: App,
    /// The view of the history's present entry.
    tab: StoredValue<Tab>,
    is_waiting: StoredValue<bool>,
    /// Whether the address lacks the last state, which was too large.
    is_unlinked: StoredValue<bool>,
}

pub fn start(host: Host) -> App {
    let link = Some(address::fragment()).filter(|fragment| !fragment.is_empty()).or(host.embedded());
    let visit = Visit {
        history_state: address::state(),
        session_state: storage::of_this_tab(),
        link,
        is_reload: host.reloaded(),
    };
    let app = App::new(host, Workspace::start(Arc::new(Browser), visit));
    let tab = StoredValue::new(app.tab.get_untracked());
    let saver = Saver { app, tab, is_waiting: StoredValue::default(), is_unlinked: StoredValue::default() };
    // A link that was refused stays in the address, to be looked at, and the example needs none.
    let needs_no_link =
        app.workspace.with_untracked(|workspace| workspace.refused.is_some() || workspace.shows_opening_page());
    if needs_no_link {
        address::set_state(&saver.store());
    } else {
        saver.save();
    }

    let saved = Memo::new(move |_| {
        app.workspace.with(|workspace| (workspace.items(), workspace.showing, workspace.unsent.clone()))
    });
    Effect::watch(move || saved.get(), move |_, _, _| saver.save_soon(), false);
    listen("recompute-tax:flush", move |_| saver.save());
    // By now the next page's address is decided, so only storage can take the last keys.
    listen("pagehide", move |_| _ = saver.store());
    listen("storage", move |event| {
        // Another tab may have removed what this one has open. In a full storage, two tabs would take turns for ever.
        if event.unchecked_ref::<StorageEvent>().new_value().is_none() && !app.is_unstored.get_untracked() {
            saver.store();
        }
        app.stored.notify();
    });
    listen("popstate", move |_| saver.follow_history());
    app
}

impl Saver {
    /// Back and Forward come here, and so does a second link in the same tab.
    fn follow_history(self) {
        let (app, fragment) = (self.app, address::fragment());
        match address::state().as_deref().and_then(Workspace::tab_in) {
            Some(tab) => app.show(tab),
            None if fragment.is_empty() || fragment == app.workspace.read_untracked().fragment() => {}
            None => app.act(|workspace| workspace.open_link(&fragment)),
        }
        self.tab.set_value(app.tab.get_untracked());
        self.save();
    }

    /// A change of view is saved at once, since Back may follow it.
    fn save_soon(self) {
        if self.tab.get_value() != self.app.tab.get_untracked() {
            self.save();
        } else if !self.is_waiting.get_value() {
            self.is_waiting.set_value(true);
            set_timeout(move || self.save(), DELAY);
        }
    }

    fn save(self) {
        self.is_waiting.set_value(false);
        let (app, state) = (self.app, self.store());
        let (tab, fragment) = (app.tab.get_untracked(), app.workspace.read_untracked().fragment());
        let is_linked = address::set(&fragment, &state, self.tab.get_value() != tab);
        self.tab.set_value(tab);
        if !is_linked && !self.is_unlinked.get_value() {
            let notice =
                Notice::failure("This is too large for a link, so the address does not hold it. Export the file.");
            app.workspace.write().say(notice);
        }
        self.is_unlinked.set_value(!is_linked);
    }

    /// Returns the tab's state.
    fn store(self) -> String {
        let is_stored = self.app.workspace.write_untracked().store();
        let state = self.app.workspace.read_untracked().tab_state();
        storage::set_for_this_tab(&state);
        self.app.is_unstored.set(!is_stored);
        self.app.stored.notify();
        state
    }
}
