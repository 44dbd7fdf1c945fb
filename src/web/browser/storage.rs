//! Recent records in local storage, and in session storage which of them is this tab's.

use leptos::prelude::window;
use web_sys::Storage;

use crate::share::sha256;
use crate::workspace::{Draft, Saved};

const ENTRY: &str = "recompute-tax:record:";
const TAB: &str = "recompute-tax:tab";
const MAX_ENTRIES: usize = 20;

fn local() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

fn session() -> Option<Storage> {
    window().session_storage().ok().flatten()
}

fn load(entry: &str) -> Option<Saved> {
    Saved::from_text(&local()?.get_item(entry).ok()??)
}

fn entries() -> Vec<String> {
    let Some(storage) = local() else { return Vec::new() };
    let keys = (0..storage.length().unwrap_or(0)).filter_map(|index| storage.key(index).ok()?);
    keys.filter(|key| key.starts_with(ENTRY)).collect()
}

fn remove(entry: &str) {
    let _ = local().map(|storage| storage.remove_item(entry));
}

pub fn is_available() -> bool {
    local().is_some()
}

pub fn new_entry() -> String {
    format!("{ENTRY}{:x}", (js_sys::Math::random() * 9e15) as u64)
}

pub fn holds_another(entry: &str, draft: &Draft) -> bool {
    load(entry).is_some_and(|saved| saved.draft.imported.text != draft.imported.text)
}

/// The latest first.
pub fn recent() -> Vec<(String, Saved)> {
    let mut recent: Vec<(String, Saved)> = Vec::new();
    for (entry, saved) in entries().into_iter().filter_map(|entry| Some((entry.clone(), load(&entry)?))) {
        recent.insert(recent.partition_point(|(_, other)| other.at > saved.at), (entry, saved));
    }
    recent
}

/// Whether it was stored. A full store is reported, and no other record is given up to make room.
pub fn save(entry: &str, saved: &Saved) -> bool {
    let is_new = !entries().iter().any(|other| other == entry);
    let stored = local().is_some_and(|storage| storage.set_item(entry, &saved.to_text()).is_ok());
    if stored && is_new {
        let others = recent().into_iter().filter(|(other, _)| other != entry);
        others.skip(MAX_ENTRIES - 1).for_each(|(oldest, _)| remove(&oldest));
    }
    stored
}

pub fn clear() {
    entries().iter().for_each(|entry| remove(entry));
    let _ = session().map(|storage| storage.remove_item(TAB));
}

fn marker() -> Option<[String; 3]> {
    let marker = session()?.get_item(TAB).ok()??;
    marker.split(' ').map(String::from).collect::<Vec<_>>().try_into().ok()
}

/// Without an `entry`, the one that was marked before stays.
pub fn mark_this_tab(entry: Option<&String>, fragment: &str, exploring: bool) {
    if let Some(entry) = entry
        .cloned()
        .or(marker().filter(|[_, digest, _]| *digest == sha256(fragment.as_bytes())).map(|[entry, ..]| entry))
    {
        let _ = session()
            .map(|storage| storage.set_item(TAB, &format!("{entry} {} {exploring}", sha256(fragment.as_bytes()))));
    }
}

/// After a reload: this tab's record and whether it was being explored, if the address is still the one it left.
pub fn this_tab(fragment: &str) -> Option<(Saved, bool)> {
    let [entry, _, exploring] = marker().filter(|[_, digest, _]| *digest == sha256(fragment.as_bytes()))?;
    Some((load(&entry)?, exploring == "true"))
}
