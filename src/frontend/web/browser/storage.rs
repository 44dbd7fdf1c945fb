//! Recent records in local storage, and in session storage which of them is this tab's.

use leptos::prelude::window;
use web_sys::Storage;

use crate::common::sorted_by;
use crate::frontend::link::sha256;
use crate::frontend::workspace::Saved;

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

/// The latest first.
pub fn recent() -> Vec<(String, Saved)> {
    let saved = entries().into_iter().filter_map(|entry| load(&entry).map(|saved| (entry, saved)));
    sorted_by(saved, |(_, saved)| -saved.at)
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

/// This tab's entry, whether it is being explored, and the digests of its present and its previous address. A reload
/// can set out with the previous one just as the page writes the present one.
fn marker(fragment: &str) -> Option<[String; 4]> {
    let marker = session()?.get_item(TAB).ok()??;
    let marker: [String; 4] = marker.split(' ').map(String::from).collect::<Vec<_>>().try_into().ok()?;
    marker[2..].contains(&sha256(fragment.as_bytes())).then_some(marker)
}

/// Without an `entry`, the one that was marked before stays.
pub fn mark_this_tab(entry: Option<&String>, [earlier, now]: [&str; 2], exploring: bool) {
    let marked = marker(earlier);
    let previous =
        marked.clone().filter(|_| earlier == now).map_or(sha256(earlier.as_bytes()), |[.., previous]| previous);
    if let Some(entry) = entry.cloned().or(marked.map(|[entry, ..]| entry)) {
        let marker = format!("{entry} {exploring} {} {previous}", sha256(now.as_bytes()));
        let _ = session().map(|storage| storage.set_item(TAB, &marker));
    }
}

/// This tab's record and whether it was being explored, if the address is the one that it left. The previous address
/// counts only on a reload: opened on purpose, it is a link to what the record was then.
pub fn this_tab(fragment: &str, reloaded: bool) -> Option<(Saved, bool)> {
    let [entry, exploring, present, _] = marker(fragment)?;
    Some((load(&entry).filter(|_| reloaded || present == sha256(fragment.as_bytes()))?, exploring == "true"))
}
