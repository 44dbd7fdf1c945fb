//! Recent records and comparisons in local storage, and in session storage which of them are this tab's.

use itertools::Itertools;
use leptos::prelude::window;
use ordered_float::OrderedFloat;
use web_sys::Storage;

use crate::audit::record::is_comparison;
use crate::frontend::workspace::{Draft, Saved};

const ENTRY: &str = "recompute-tax:record:";
const TAB: [&str; 3] = ["recompute-tax:tab:view", "recompute-tax:tab:record", "recompute-tax:tab:comparison"];
/// Of each kind, so that what was only looked at never pushes out work.
const MAX_ENTRIES: usize = 20;

fn kind(draft: &Draft) -> (bool, bool) {
    (is_comparison(draft.record()), draft.is_work())
}

fn local() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

fn get(entry: &str) -> Option<String> {
    local()?.get_item(entry).ok()?
}

fn put(entry: &str, text: &str) -> bool {
    local().is_some_and(|storage| storage.set_item(entry, text).is_ok())
}

fn remove(entry: &str) {
    let _ = local().map(|storage| storage.remove_item(entry));
}

fn entries() -> Vec<String> {
    let Some(storage) = local() else { return Vec::new() };
    let keys = (0..storage.length().unwrap_or(0)).filter_map(|index| storage.key(index).ok()?);
    keys.filter(|key| key.starts_with(ENTRY)).collect()
}

pub fn load(entry: &str) -> Option<Saved> {
    Saved::from_text(&get(entry)?)
}

pub fn is_available() -> bool {
    local().is_some()
}

pub fn new_entry() -> String {
    format!("{ENTRY}{:x}", (js_sys::Math::random() * 9e15) as u64)
}

/// The latest first.
pub fn recent() -> Vec<(String, Saved)> {
    let saved = entries().into_iter().filter_map(|entry| load(&entry).map(|saved| (entry, saved)));
    saved.into_iter().sorted_by_cached_key(|(_, saved)| OrderedFloat(-saved.at)).collect::<Vec<_>>()
}

/// The entry that holds just this already.
pub fn entry_of(draft: &Draft) -> Option<String> {
    let text = |draft: &Draft| Saved { draft: draft.clone(), at: 0.0 }.to_text();
    let own = text(draft);
    recent().into_iter().find(|(_, saved)| text(&saved.draft) == own).map(|(entry, _)| entry)
}

/// Whether it was stored. In a full store, records that were only looked at make room for work, and nothing else does.
pub fn save(entry: &str, saved: &Saved) -> bool {
    let (is_new, text) = (get(entry).is_none(), saved.to_text());
    let drop_beyond = |most: usize, of_kind: (bool, bool)| {
        let others = recent().into_iter().filter(|(other, saved)| other != entry && kind(&saved.draft) == of_kind);
        others.skip(most).for_each(|(oldest, _)| remove(&oldest));
    };
    let mut is_stored = put(entry, &text);
    if !is_stored && saved.draft.is_work() {
        drop_beyond(0, (false, false));
        is_stored = put(entry, &text);
    }
    if is_stored && is_new {
        drop_beyond(MAX_ENTRIES - 1, kind(&saved.draft));
    }
    is_stored
}

/// Returns what it has removed.
pub fn clear() -> Vec<(String, String)> {
    let held: Vec<_> = entries().into_iter().filter_map(|entry| Some((entry.clone(), get(&entry)?))).collect();
    held.iter().for_each(|(entry, _)| remove(entry));
    held
}

/// Whether all were stored. An entry that has been written since stays as it is.
pub fn put_back(held: &[(String, String)]) -> bool {
    held.iter().filter(|(entry, text)| get(entry).is_none() && !put(entry, text)).count() == 0
}

/// A copy of the state in the tab's history. Chromium drops that state if a reload sets out just as it is written.
pub fn mark_this_tab(state: &[String; 3]) {
    let Ok(Some(session)) = window().session_storage() else { return };
    if TAB.iter().zip(state).any(|(key, part)| session.set_item(key, part).is_err()) {
        TAB.iter().for_each(|key| drop(session.remove_item(key)));
    }
}

pub fn this_tab() -> Option<[String; 3]> {
    let session = window().session_storage().ok()??;
    let [view, record, comparison] = TAB.map(|key| session.get_item(key).ok()?);
    Some([view?, record?, comparison?])
}
