//! The page's state: a run, a record and a comparison, each with its history. All else is derived, or a choice of view.

use std::sync::Arc;

use super::comparison::{Comparison, Row};
use super::draft::Draft;
use super::examples;
use super::explored::Explored;
use super::history::{History, Way};
use super::item::{Item, ItemKind};
use super::keeper::{Keeper, Recent, Surroundings};
use super::notice::{Followup, Notice, Refused};
use super::showing::{Form, Showing, Tab, Unsent};
use super::what_if::WhatIf;
use crate::api::Found;
use crate::common::words::shortened;

pub struct Workspace {
    pub(super) runs: History<WhatIf>,
    pub(super) records: History<Draft>,
    pub(super) comparisons: History<Comparison>,
    pub showing: Showing,
    pub unsent: Unsent,
    pub notice: Option<Notice>,
    /// It stands where the verdict would, which is not about that file.
    pub refused: Option<Refused>,
    /// The opening of a run whose form should show the keys that it sets.
    pub unfolded: Option<u32>,
    pub(super) keeper: Keeper,
    pub(super) explored: Arc<Explored>,
    /// What the search found last. It stands in for the next answer, and has no part in that answer.
    last_found: Found,
    /// The rows that were opened, and follow the edits of the run and of the record.
    pub(super) followers: Vec<Follower>,
    openings: u32,
    /// Tells this tab's states from those of other visits in the same tab. It outlasts a reload.
    pub(super) visit: String,
}

#[derive(Clone)]
pub(super) struct Follower {
    pub opening: u32,
    pub as_opened: Arc<Row>,
    /// It follows only for as long as the comparison has this very row.
    pub now: Arc<Row>,
}

impl Workspace {
    /// `items` take the place of what a first visit has open.
    pub(super) fn with(surroundings: Arc<dyn Surroundings>, items: impl IntoIterator<Item = Item>) -> Self {
        let mut what_if = Arc::new(examples::RUNS[0].what_if());
        let (mut draft, mut comparison) = (Arc::new(examples::opening_record(&surroundings.today())), Arc::default());
        for item in items {
            match item {
                Item::Run(own) => what_if = own,
                Item::Record(own) => draft = own,
                Item::Comparison(own) => comparison = own,
            }
        }
        Self {
            explored: Arc::new(Explored::of(&what_if.run, &Found::default())),
            runs: History::new(what_if, 0),
            records: History::new(draft, 1),
            comparisons: History::new(comparison, 2),
            showing: Showing::default(),
            unsent: Unsent::default(),
            notice: None,
            refused: None,
            unfolded: None,
            visit: surroundings.unique(),
            keeper: Keeper::new(surroundings),
            last_found: Found::default(),
            followers: Vec::new(),
            openings: 2,
        }
    }

    pub fn what_if(&self) -> &Arc<WhatIf> {
        self.runs.now()
    }

    pub fn draft(&self) -> &Arc<Draft> {
        self.records.now()
    }

    pub fn comparison(&self) -> &Arc<Comparison> {
        self.comparisons.now()
    }

    pub fn explored(&self) -> &Arc<Explored> {
        &self.explored
    }

    pub fn item(&self, kind: ItemKind) -> Item {
        match kind {
            ItemKind::Run => self.what_if().clone().into(),
            ItemKind::Record => self.draft().clone().into(),
            ItemKind::Comparison => self.comparison().clone().into(),
        }
    }

    pub fn items(&self) -> Vec<Item> {
        ItemKind::ALL.iter().map(|&kind| self.item(kind)).collect()
    }

    /// A number that changes when another item of this kind is opened, and stays through its edits.
    pub fn opening(&self, kind: ItemKind) -> u32 {
        match kind {
            ItemKind::Run => self.runs.opening(),
            ItemKind::Record => self.records.opening(),
            ItemKind::Comparison => self.comparisons.opening(),
        }
    }

    pub(super) fn today(&self) -> String {
        self.keeper.surroundings.today()
    }

    pub fn say(&mut self, notice: Notice) {
        self.notice = Some(match self.notice.take() {
            Some(earlier) => earlier.and(notice),
            None => notice,
        });
    }

    /// Whatever was said of things as they were no longer holds.
    pub(super) fn begin(&mut self) {
        (self.notice, self.refused) = (None, None);
    }

    pub fn show(&mut self, tab: Tab) {
        self.refused = None;
        self.notice.take_if(|notice| matches!(notice.followup, Some((_, Followup::Compare))));
        self.showing.tab = tab;
        match tab {
            Tab::Explore => self.showing.form = Form::Run,
            Tab::Audit => self.showing.form = Form::Record,
            Tab::Report | Tab::Compare | Tab::Accuracy => {}
        }
    }

    /// Replaces the open item of the same kind. That one stays in storage, and a notice says so if it cannot.
    pub fn open(&mut self, item: Item) {
        self.begin();
        self.put(item);
    }

    pub(super) fn put(&mut self, item: Item) {
        let (kind, earlier) = (item.kind(), self.item(item.kind()));
        let is_stored = self.keep(kind);
        self.openings += 1;
        match item.clone() {
            Item::Run(what_if) => self.runs.open(what_if, 0, self.openings),
            Item::Record(draft) => self.records.open(draft.clone(), draft.document.text.len(), self.openings),
            Item::Comparison(comparison) => self.comparisons.open(comparison, 0, self.openings),
        }
        self.explore();
        self.show([Tab::Explore, Tab::Audit, Tab::Compare][kind as usize]);
        if earlier.is_work() && earlier != item {
            self.say(left_behind(earlier, is_stored));
        }
    }

    /// Which history Undo and Redo are for.
    fn kind_in_view(&self) -> ItemKind {
        match (self.showing.tab, self.showing.form) {
            (Tab::Compare, _) => ItemKind::Comparison,
            (_, Form::Run) => ItemKind::Run,
            (_, Form::Record) => ItemKind::Record,
        }
    }

    pub fn can(&self, way: Way) -> bool {
        match self.kind_in_view() {
            ItemKind::Run => self.runs.can(way),
            ItemKind::Record => self.records.can(way),
            ItemKind::Comparison => self.comparisons.can(way),
        }
    }

    /// Undoes or redoes a step of what is in view.
    pub fn go(&mut self, way: Way) {
        self.go_in(self.kind_in_view(), way);
    }

    pub(super) fn go_in(&mut self, kind: ItemKind, way: Way) {
        self.begin();
        let (opening, earlier, is_stored) = (self.opening(kind), self.item(kind), self.keep(kind));
        match kind {
            ItemKind::Run => self.runs.go(way),
            ItemKind::Record => self.records.go(way),
            ItemKind::Comparison => self.comparisons.go(way),
        }
        if opening != self.opening(kind) && earlier.is_work() && !is_stored {
            self.say(left_behind(earlier, false));
        }
        self.explore();
    }

    /// Brings what follows from the run, and the rows that follow what is open, up to date.
    pub(super) fn explore(&mut self) {
        if self.explored.run != self.what_if().run {
            self.explored = Arc::new(Explored::of(&self.what_if().run, &self.last_found));
        }
        self.update_followers();
    }

    /// Takes the answer of the search that the run awaits.
    pub fn take_found(&mut self, found: Option<Found>) {
        self.explored = Arc::new(Explored::searched(&self.what_if().run, found.as_ref()));
        self.last_found = found.unwrap_or_default();
        self.update_followers();
    }

    /// Searches here and now, for what cannot wait for a worker.
    pub fn settle(&mut self) {
        if self.explored.awaits_search {
            self.take_found(self.explored.run.resolve().ok().map(|resolved| resolved.found));
        }
    }

    fn keep(&mut self, kind: ItemKind) -> bool {
        self.keeper.keep(self.opening(kind), &self.item(kind))
    }

    /// Stores all that is open, and what is in view last, so that the next visit opens on that.
    /// Whether storage now has it all.
    pub fn store(&mut self) -> bool {
        let mut kinds = ItemKind::ALL.to_vec();
        kinds.sort_by_key(|&kind| kind == self.kind_in_view());
        kinds.into_iter().filter(|&kind| !self.keep(kind)).count() == 0
    }

    pub fn recent(&self) -> Vec<Recent> {
        self.keeper.recent()
    }

    pub fn clear_recent(&mut self) {
        self.begin();
        let held = self.keeper.clear();
        self.store();
        self.say(
            Notice::new("Recent is cleared, except for what is open.").offering("Undo that", Followup::PutBack(held)),
        );
    }

    pub fn put_back(&mut self, held: &[(String, String)]) {
        self.begin();
        if !self.keeper.put_back(held) {
            let notice = Notice::failure("Storage is full, so not all of it is back.");
            self.say(notice.offering("Try again", Followup::PutBack(held.into())));
        }
    }
}

fn left_behind(earlier: Item, is_stored: bool) -> Notice {
    let what = match &earlier {
        Item::Run(what_if) => format!("Your earlier run ({})", shortened(&what_if.name, 60)),
        Item::Record(draft) => format!("Your earlier record ({})", shortened(&draft.name, 60)),
        Item::Comparison(_) => "Your earlier comparison".into(),
    };
    match is_stored {
        true => Notice::new(&format!("{what} is kept under Recent.")).offering("Back to it", Followup::Open(earlier)),
        false => Notice::failure(&format!(
            "{what} is not kept: browser storage is full or blocked. Undo has it until you reload."
        ))
        .offering("Export it", Followup::Export(earlier)),
    }
}
