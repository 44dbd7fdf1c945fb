//! The ways into and out of the comparison. None of them loses a row without a way back.

use std::sync::Arc;

use super::comparison::{Comparison, Row};
use super::history::Way;
use super::item::{Item, ItemKind};
use super::notice::{Followup, Notice};
use super::showing::Tab;
use super::state::{Follower, Workspace};
use super::what_if::WhatIf;
use crate::api::Patch;
use crate::common::words::shortened;

impl Workspace {
    /// One step of the comparison's history, unless it is beyond the limits.
    fn set_comparison(&mut self, comparison: Comparison, source: Option<&str>) -> bool {
        match comparison.within_limits() {
            Ok(comparison) => {
                self.comparisons.edit(comparison, 0, source);
                true
            }
            Err(problem) => {
                self.say(Notice::failure(&format!("The comparison is unchanged. {}", problem.message)));
                false
            }
        }
    }

    pub fn add_rows(&mut self, rows: Vec<Row>) {
        self.begin();
        self.show(Tab::Compare);
        let (before, added) = (self.comparison().rows.len(), rows.len());
        if self.set_comparison(self.comparison().with(rows), None) && self.comparison().rows.len() < before + added {
            self.say(Notice::new("What was in Compare already is not added again."));
        }
    }

    pub fn add_record(&mut self) {
        self.add_rows(vec![Row::of_record(self.draft())]);
    }

    pub fn remove_row(&mut self, name: &str) {
        self.begin();
        self.set_comparison(self.comparison().without(name), None);
        self.say(Notice::new("The row is removed.").offering("Undo that", Followup::UndoInComparison));
    }

    /// The error says why the row keeps its name.
    pub fn rename_row(&mut self, row: &Arc<Row>, name: &str) -> Result<(), &'static str> {
        self.begin();
        let name = shortened(name.trim(), 200);
        if name.is_empty() {
            return Err("Give the row a name.");
        }
        if self.comparison().rows.iter().any(|other| other.name == name && other.name != row.name) {
            return Err("Another row has that name.");
        }
        let renamed = |row: &Row| Arc::new(row.clone().renamed(name.clone()));
        let new = renamed(row);
        if self.set_comparison(self.comparison().renaming(row, new.clone()), None) {
            for follower in self.followers.iter_mut().filter(|follower| Arc::ptr_eq(&follower.now, row)) {
                (follower.as_opened, follower.now) = (renamed(&follower.as_opened), new.clone());
            }
        }
        Ok(())
    }

    pub fn undo_in_comparison(&mut self) {
        self.go_in(ItemKind::Comparison, Way::Undo);
    }

    /// `side` is 0 for From and 1 for To.
    pub fn choose_side(&mut self, side: usize, name: &str) {
        self.set_comparison(self.comparison().with_side(side, name), None);
    }

    /// Pins the run on screen, after `patch`. If that is an edited row as it stands, the edit becomes the new row, and
    /// the old one goes back to how it was opened.
    pub fn pin(&mut self, patch: &Patch) {
        self.begin();
        self.settle();
        let Some(resolved) = self.explored.resolved() else { return };
        let run = resolved.settled_run().without_error().changed(&patch.changes());
        let pinned = WhatIf { name: self.comparison().free_pin_name(), run, ..WhatIf::clone(self.what_if()) };
        let after = if patch.is_empty() { Some(resolved.clone()) } else { resolved.after(&patch.changes()) };
        let pin = Row::of_run(&pinned, after.as_ref(), &self.today());
        let edited = self
            .follower(ItemKind::Run)
            .filter(|follower| patch.is_empty() && !follower.as_opened.holds_same(&pin))
            .cloned();
        let same = self.comparison().rows.iter().find(|row| row.holds_same(&pin));
        let (comparison, words) = match (edited, same) {
            (Some(Follower { as_opened, now, .. }), _) => {
                let words = format!(
                    "Your changes are now {}, and {} is back as you opened it.",
                    pin.name,
                    shortened(&now.name, 60)
                );
                (self.comparison().replacing(&now, as_opened).with(vec![pin]), words)
            }
            (None, Some(same)) => (
                Comparison::clone(self.comparison()),
                format!("This is in Compare already, as {}.", shortened(&same.name, 60)),
            ),
            (None, None) => {
                let words = format!("This is in Compare as {}.", pin.name);
                (self.comparison().with(vec![pin]), words)
            }
        };
        if self.set_comparison(comparison, None) {
            self.say(Notice::new(&words).offering("Compare them", Followup::Compare));
        }
    }

    /// The row then follows the edits of what it has opened.
    pub fn open_row(&mut self, row: &Arc<Row>) {
        let item = match (row.what_if(), row.draft()) {
            (Some(what_if), _) => Item::Run(what_if.clone().into()),
            (_, Some(draft)) => Item::Record(draft.into()),
            (None, None) => return,
        };
        self.open(item.clone());
        self.follow(item.kind(), row);
    }

    pub(super) fn follow(&mut self, kind: ItemKind, row: &Arc<Row>) {
        self.followers.push(Follower { opening: self.opening(kind), as_opened: row.clone(), now: row.clone() });
    }

    fn follower(&self, kind: ItemKind) -> Option<&Follower> {
        let is_there = |follower: &&Follower| self.comparison().rows.iter().any(|row| Arc::ptr_eq(row, &follower.now));
        self.followers.iter().find(|follower| follower.opening == self.opening(kind)).filter(is_there)
    }

    /// The name of the row that follows the run or the record.
    pub fn followed_row(&self, kind: ItemKind) -> Option<&str> {
        self.follower(kind).map(|follower| follower.now.name.as_str())
    }

    /// Edits that follow each other are one step of the comparison's history.
    pub(super) fn update_followers(&mut self) {
        for kind in [ItemKind::Run, ItemKind::Record] {
            let Some(before) = self.follower(kind).map(|follower| follower.now.clone()) else { continue };
            let row = match kind {
                ItemKind::Run if self.explored.awaits_search || before.is_of_run(self.what_if()) => continue,
                ItemKind::Run => Row::of_run(self.what_if(), self.explored.resolved(), &self.today()),
                _ if before.is_of_record(self.draft()) => continue,
                _ => Row::of_record(self.draft()),
            };
            let (row, opening) = (Arc::new(row.renamed(before.name.clone())), self.opening(kind));
            if self.set_comparison(self.comparison().replacing(&before, row.clone()), Some(&before.name)) {
                self.followers
                    .iter_mut()
                    .filter(|follower| follower.opening == opening)
                    .for_each(|follower| follower.now = row.clone());
            }
        }
    }
}
