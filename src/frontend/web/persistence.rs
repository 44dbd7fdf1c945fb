//! Keeps the address and browser storage in step with the open record.
//!
//! Each record that a tab opens gets a storage entry of its own, so two tabs never write to the same one.

use std::cell::RefCell;
use std::time::Duration;

use leptos::prelude::*;

use super::app::{App, Tab};
use super::browser::{self, address, listen, storage};
use super::importing;
use super::notices::{Notice, Offer};
use crate::frontend::link;
use crate::frontend::workspace::{Draft, History, Saved, examples};

/// Safari allows 100 changes of the address in 30 seconds.
const DELAY: Duration = Duration::from_millis(400);

#[derive(Default)]
struct Progress {
    entry: Option<String>,
    /// What the address and storage last got, or what the page opened on.
    saved: Option<Draft>,
    waiting: bool,
}

thread_local! {
    static PROGRESS: RefCell<Progress> = RefCell::default();
}

pub fn start(app: App) {
    restore(app);
    Effect::new(move || {
        app.history.track();
        if !PROGRESS.with_borrow_mut(|progress| std::mem::replace(&mut progress.waiting, true)) {
            set_timeout(move || save(app, true), DELAY);
        }
    });
    listen("recompute-tax:flush", move |_| save(app, true));
    // By now the next page's address is decided, so only storage can take the last keys.
    listen("pagehide", move |_| save(app, false));
    listen("storage", move |_| app.stored.notify());
    listen("beforeprint", move |_| {
        // A form makes a poor printout.
        if app.tab.get_untracked() == Tab::Audit {
            app.tab.set(Tab::Report);
        }
    });
    listen("hashchange", move |_| follow_address(app));
}

fn restore(app: App) {
    let fragment = address::fragment();
    let own = storage::this_tab(&fragment, app.host.with_value(|host| host.reloaded()));
    let embedded = app.host.with_value(|host| host.embedded());
    let start = |draft: Draft| {
        app.tab.set(if draft.follows { Tab::Explore } else { Tab::Audit });
        app.history.set(History::new(draft));
    };
    let example = || examples::SCENARIOS[0].open(&browser::today());
    PROGRESS.with_borrow_mut(|progress| progress.saved = Some(Draft::blank()));
    let mut is_new = false;
    match (own, Some(fragment).filter(|fragment| !fragment.is_empty()).or(embedded)) {
        (Some((saved, exploring)), _) => {
            // The address may lack the last keys.
            is_new =
                saved.draft.unfinished.is_none() && link::fragment(&saved.draft.document.text) != address::fragment();
            start(saved.draft);
            app.tab.set(if exploring { Tab::Explore } else { Tab::Audit });
        }
        (None, Some(link)) => {
            is_new = importing::open_link(app, &link);
            start(app.draft());
        }
        (None, None) => match storage::recent().into_iter().next() {
            Some((_, latest)) => {
                start(latest.draft);
                let notice = Notice::new("This is your last work, from this browser's storage.");
                app.say(notice.offering("Open the example", Offer::Open(example())));
                is_new = true;
            }
            None => start(example()),
        },
    }
    PROGRESS.with_borrow_mut(|progress| progress.saved = (!is_new).then(|| app.draft()));
    app.storage_fails.set(!storage::is_available());
}

/// A second link in the same tab changes only the fragment.
fn follow_address(app: App) {
    let (fragment, before) = (address::fragment(), app.draft());
    let own = link::fragment(&before.document.text);
    if fragment == own {
        return;
    }
    if !fragment.is_empty() && importing::open_link(app, &fragment) {
        app.say(
            Notice::new("The link is open. Your earlier work is kept.").offering("Back to it", Offer::Open(before)),
        );
    } else {
        address::set_fragment(&own);
    }
}

/// Saves the open record, and leaves its entry behind, before another one is opened.
pub fn set_aside(app: App) {
    save(app, false);
    PROGRESS.with_borrow_mut(|progress| (progress.entry, progress.saved) = (None, None));
}

fn save(app: App, in_address: bool) {
    let (draft, earlier) = (app.draft(), address::fragment());
    let (changed, entry) = PROGRESS.with_borrow_mut(|progress| {
        progress.waiting &= !in_address;
        let saved = progress.saved.replace(draft.clone());
        let changed = saved.as_ref() != Some(&draft);
        // Undoing an import brings another record back, which must not overwrite this one's entry.
        if saved.is_some_and(|saved| saved.imported.text != draft.imported.text) {
            progress.entry = None;
        }
        (changed, progress.entry.get_or_insert_with(storage::new_entry).clone())
    });
    if changed {
        if in_address && !address::set_fragment(&link::fragment(&draft.document.text)) {
            app.say(Notice::failure(
                "This record is too large for a link, so the address does not hold it. Export the file.",
            ));
        }
        app.storage_fails.set(!storage::save(&entry, &Saved { draft, at: js_sys::Date::now() }));
        app.stored.notify();
    }
    storage::mark_this_tab(
        changed.then_some(&entry),
        [&earlier, &address::fragment()],
        app.tab.get_untracked() == Tab::Explore,
    );
}
