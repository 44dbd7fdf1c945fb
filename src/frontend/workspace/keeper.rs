//! Keeps what is open in the browser's storage. Work is never dropped to make room, and no tab overwrites another's.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::comparison::Comparison;
use super::item::{Item, ItemKind, Summary, draft_of};
use super::migration;
use crate::audit::record::is_comparison;
use crate::common::digest::sha256;
use crate::common::json::{Document, Json};
use crate::frontend::link::SEPARATOR;

const ENTRY: &str = "recompute-tax:record:";
/// It holds a scenario with no key but `gpu_prices`.
pub const PRICES: &str = "recompute-tax:prices";
/// The most entries that are kept of files that were opened and not edited.
const MOST_OPENED: usize = 20;

/// What the workspace needs of the world outside it.
pub trait Surroundings: Send + Sync {
    fn keys(&self) -> Vec<String>;
    fn get(&self, key: &str) -> Option<String>;
    /// Whether it was stored.
    fn set(&self, key: &str, text: &str) -> bool;
    fn remove(&self, key: &str);
    /// Text that no other tab will come up with.
    fn unique(&self) -> String;
    /// Milliseconds since 1970.
    fn now(&self) -> f64;
    fn today(&self) -> String;
}

/// An entry of storage.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub key: String,
    /// Milliseconds since 1970.
    pub at: f64,
    pub summary: Summary,
    /// As `Item::to_text` gives it.
    text: String,
}

/// One run, record or comparison in the list of recent ones.
#[derive(Debug, Clone, PartialEq)]
pub struct Recent {
    pub latest: Stored,
    /// Edits that went another way, in another tab or after its file was opened again.
    pub earlier: Vec<Stored>,
}

/// Where an open item is stored, and the digest of what this tab last saw there.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Claimed {
    key: String,
    digest: String,
}

#[derive(Clone)]
pub struct Keeper {
    pub surroundings: Arc<dyn Surroundings>,
    /// The entry of each open item, by the number of its opening.
    pub claimed: HashMap<u32, Claimed>,
}

impl Stored {
    /// An entry is a header with its version and its time, and then the item.
    fn read(key: &str, entry: &str) -> Option<Self> {
        let (header, rest) = entry.split_once(SEPARATOR)?;
        let header = Document::read(header.as_bytes()).ok()?.value;
        let text = match header.get("version")?.as_f64()? {
            1.0 => of_version_1(&header, rest)?.to_text(),
            2.0 => rest.into(),
            _ => return None,
        };
        Some(Self { key: key.into(), at: header.get("at")?.as_f64()?, summary: Summary::of_text(&text)?, text })
    }

    pub fn item(&self) -> Option<Item> {
        Item::of_text(&self.text)
    }

    pub(super) fn claim(&self) -> Claimed {
        Claimed { key: self.key.clone(), digest: sha256(self.text.as_bytes()) }
    }
}

fn of_version_1(header: &Json, parts: &str) -> Option<Item> {
    let draft = draft_of(header, parts)?;
    if is_comparison(draft.record()) {
        return Some(Item::Comparison(Comparison::of_json(draft.record()).ok()?.into()));
    }
    let is_run = header.get("follows") == Some(&true.into()) && migration::is_only_a_what_if(&draft);
    let what_if = is_run.then(|| migration::what_if_of(&draft, header.get("other_mode"))).flatten();
    Some(what_if.map_or_else(|| Item::Record(draft.into()), |what_if| Item::Run(what_if.into())))
}

impl Keeper {
    pub fn new(surroundings: Arc<dyn Surroundings>) -> Self {
        Self { surroundings, claimed: HashMap::new() }
    }

    fn load(&self, key: &str) -> Option<Stored> {
        Stored::read(key, &self.surroundings.get(key)?)
    }

    fn keys(&self) -> impl Iterator<Item = String> {
        self.surroundings.keys().into_iter().filter(|key| key.starts_with(ENTRY))
    }

    /// The latest first.
    pub fn all(&self) -> Vec<Stored> {
        self.keys().filter_map(|key| self.load(&key)).sorted_by_key(|stored| OrderedFloat(-stored.at)).collect()
    }

    /// One for each run, record and comparison. Where one has been edited, its mere original is left out.
    pub fn recent(&self) -> Vec<Recent> {
        let all = self
            .all()
            .into_iter()
            .filter(|stored| stored.summary.is_work || stored.summary.kind != ItemKind::Comparison)
            .collect_vec();
        let of_lineage = |lineage: &String| {
            let versions = all.iter().filter(|stored| stored.summary.lineage == *lineage);
            let mut work = versions.clone().filter(|stored| stored.summary.is_work).cloned();
            Some(Recent { latest: work.next().or_else(|| versions.clone().next().cloned())?, earlier: work.collect() })
        };
        all.iter().map(|stored| &stored.summary.lineage).unique().filter_map(of_lineage).collect()
    }

    /// Makes sure that an entry holds this item, and says whether one does. `opening` is the same through its edits.
    pub fn keep(&mut self, opening: u32, item: &Item) -> bool {
        let claimed = self.claimed.get(&opening);
        if claimed.is_none() && item.is_pristine() {
            return true;
        }
        let text = item.to_text();
        let own = match claimed.map(|claimed| (claimed, self.load(&claimed.key))) {
            Some((_, Some(stored))) if stored.text == text => return true,
            Some((claimed, Some(stored))) if stored.claim() == *claimed => Some(stored.key),
            // Another tab has written there or cleared it.
            Some(_) | None => None,
        };
        let twin = || self.all().into_iter().find(|stored| stored.text == text).map(|stored| stored.key);
        let (key, is_new) = own
            .or_else(twin)
            .map_or_else(|| (format!("{ENTRY}{}", self.surroundings.unique()), true), |key| (key, false));
        let header = Json::object([("version", 2u32.into()), ("at", self.surroundings.now().into())]);
        let entry = format!("{}{SEPARATOR}{text}", header.compact());
        let mut is_stored = self.surroundings.set(&key, &entry);
        if !is_stored && item.is_work() {
            self.drop_opened_beyond(0, &key);
            is_stored = self.surroundings.set(&key, &entry);
        }
        if is_stored {
            if is_new {
                self.drop_opened_beyond(MOST_OPENED - usize::from(!item.is_work()), &key);
            }
            self.claimed.insert(opening, Claimed { key, digest: sha256(text.as_bytes()) });
        }
        is_stored
    }

    fn drop_opened_beyond(&self, most: usize, spared: &str) {
        let opened = self.all().into_iter().filter(|stored| !stored.summary.is_work && stored.key != spared);
        opened.skip(most).for_each(|stored| self.surroundings.remove(&stored.key));
    }

    /// Returns each key that it has removed, with its text.
    pub fn clear(&mut self) -> Vec<(String, String)> {
        let keys = self.keys().chain([PRICES.into()]);
        let held = keys.filter_map(|key| Some((key.clone(), self.surroundings.get(&key)?))).collect_vec();
        held.iter().for_each(|(key, _)| self.surroundings.remove(key));
        self.claimed.clear();
        held
    }

    /// Whether all are stored again. What is there already is left as it is.
    pub fn put_back(&self, held: &[(String, String)]) -> bool {
        let present = self.all();
        let is_present = |key: &str, entry: &str| {
            Stored::read(key, entry).is_some_and(|old| present.iter().any(|stored| stored.text == old.text))
        };
        held.iter().filter(|(key, entry)| !is_present(key, entry) && !self.surroundings.set(key, entry)).count() == 0
    }
}
