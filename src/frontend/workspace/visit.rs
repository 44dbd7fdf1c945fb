//! What a visit opens on: this tab's own state, or else a link, or else the last work, or else the examples.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::examples;
use super::item::{Item, ItemKind};
use super::keeper::{Claimed, Keeper, Stored, Surroundings};
use super::links::{self, Linked};
use super::notice::{Followup, Notice, Refused};
use super::showing::{Showing, Tab, Unsent};
use super::state::Workspace;

/// All that is open in a tab. It outlasts a reload whatever becomes of storage.
#[derive(Serialize, Deserialize)]
struct TabState {
    visit: String,
    open: Vec<OpenItem>,
    showing: Showing,
    unsent: Unsent,
}

#[derive(Serialize, Deserialize)]
struct OpenItem {
    text: String,
    claimed: Option<Claimed>,
    /// The row that follows it.
    row: Option<String>,
}

/// How the page was come to.
#[derive(Default)]
pub struct Visit {
    /// The `tab_state` that was left with this entry of the tab's history.
    pub history_state: Option<String>,
    /// The last `tab_state` in this tab, which may be of a later visit.
    pub session_state: Option<String>,
    pub link: Option<String>,
    pub is_reload: bool,
}

impl Workspace {
    pub fn start(
        surroundings: Arc<dyn Surroundings>,
        Visit { history_state, session_state, link, is_reload }: Visit,
    ) -> Self {
        let (linked, refusal) = match link.as_deref().map(links::open).transpose() {
            Ok(linked) => (linked, None),
            Err(problem) => (None, Some(Refused::of_link(problem))),
        };
        let [of_history, of_session] =
            [history_state, session_state].map(|text| serde_json::from_str::<TabState>(&text?).ok());
        // The session's has the last keys too. Chromium also drops the history's if a reload starts just as it is written.
        let is_this_visit =
            |state: &TabState| of_history.as_ref().map_or(is_reload, |earlier| earlier.visit == state.visit);
        // Back may have been pressed while the page was loading, so the view is the history's.
        let tab = of_history.as_ref().map(|state| state.showing.tab);
        let restored = of_session
            .filter(is_this_visit)
            .or(of_history)
            .and_then(|state| Self::restored(surroundings.clone(), state));
        let mut workspace = restored.unwrap_or_else(|| Self::afresh(surroundings, linked, is_reload));
        tab.into_iter().for_each(|tab| workspace.show(tab));
        workspace.notice.take_if(|_| refusal.is_some());
        workspace.refused = refusal;
        workspace
    }

    pub fn tab_state(&self) -> String {
        let open = |&kind: &ItemKind| OpenItem {
            text: self.item(kind).to_text(),
            claimed: self.keeper.claimed.get(&self.opening(kind)).cloned(),
            row: self.followed_row(kind).map(String::from),
        };
        let state = TabState {
            visit: self.visit.clone(),
            open: ItemKind::ALL.iter().map(open).collect(),
            showing: self.showing,
            unsent: self.unsent.masked(),
        };
        serde_json::to_string(&state).expect("it has only text for keys")
    }

    /// Whether the page shows what it would on a first visit.
    pub fn shows_opening_page(&self) -> bool {
        self.showing == Showing::default() && self.subject().is_pristine()
    }

    /// The view that a `tab_state` was on.
    pub fn tab_in(state: &str) -> Option<Tab> {
        Some(serde_json::from_str::<TabState>(state).ok()?.showing.tab)
    }

    fn restored(
        surroundings: Arc<dyn Surroundings>,
        TabState { visit, open, showing, unsent }: TabState,
    ) -> Option<Self> {
        let items: Vec<Item> = open.iter().map(|open| Item::of_text(&open.text)).collect::<Option<_>>()?;
        let mut workspace = Self::with(surroundings, items.clone());
        (workspace.visit, workspace.showing, workspace.unsent) = (visit, showing, unsent);
        for (OpenItem { claimed, row, .. }, kind) in open.into_iter().zip(items.iter().map(Item::kind)) {
            workspace
                .keeper
                .claimed
                .extend(claimed.map(|claimed| (workspace.opening(kind), claimed)).into_iter().collect_vec());
            if let Some(row) = workspace.comparison().rows.iter().find(|own| Some(&own.name) == row.as_ref()).cloned() {
                workspace.follow(kind, &row);
            }
        }
        Some(workspace)
    }

    /// Opens the latest stored run, record and comparison. A link's item replaces the stored one of its kind.
    fn afresh(surroundings: Arc<dyn Surroundings>, linked: Option<Linked>, is_reload: bool) -> Self {
        let all = Keeper::new(surroundings.clone()).all();
        let latest =
            all.iter().unique_by(|stored| stored.summary.kind).filter_map(|stored| Some((stored, stored.item()?)));
        let mut latest: Vec<(&Stored, Item)> = latest.collect();
        let last_form = latest.iter().map(|(_, item)| item.kind()).find(|&kind| kind != ItemKind::Comparison);
        let (mut of_link, showing) = linked.map(|linked| (linked.items, linked.showing)).unzip();
        let mut of_link = of_link.take().unwrap_or_default();
        // After a new release, the tab's state is of no use, but storage has what the address lacks.
        let is_stored = |item: &Item| {
            let is_same = |stored: &Item| {
                links::fragment(stored, Showing::default()) == links::fragment(item, Showing::default())
            };
            is_reload && latest.iter().any(|(_, stored)| is_same(stored) || has_same_record(stored, item))
        };
        of_link.retain(|item| !is_stored(item));
        latest.retain(|(_, stored)| of_link.iter().all(|item| item.kind() != stored.kind()));

        let mut workspace = Self::with(surroundings, latest.iter().map(|(_, item)| item.clone()).chain(of_link));
        for (stored, item) in &latest {
            workspace.keeper.claimed.insert(workspace.opening(item.kind()), stored.claim());
        }
        match (showing, last_form) {
            (Some(showing), _) => workspace.showing = showing,
            (None, Some(kind)) => {
                workspace.show(if kind == ItemKind::Record { Tab::Audit } else { Tab::Explore });
                let example = Followup::Open(Item::Run(examples::RUNS[0].what_if().into()));
                workspace.say(
                    Notice::new("This is your last work, from this browser's storage.")
                        .offering("Open the example", example),
                );
            }
            (None, None) => {}
        }
        workspace
    }
}

/// A link has no unfinished text.
fn has_same_record(stored: &Item, linked: &Item) -> bool {
    matches!((stored, linked), (Item::Record(one), Item::Record(other)) if one.document.text == other.document.text)
}
