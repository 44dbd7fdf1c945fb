//! What the parts of Explore share: the workers' latest answers, and whether those are for the run on screen.

use leptos::prelude::*;

use crate::api::Patch;
use crate::estimator::scenario::Scenario;
use crate::frontend::explore::RunQuery;
use crate::frontend::explore::options::Options;
use crate::frontend::explore::outlook::Outlook;
use crate::frontend::explore::panel::View;
use crate::frontend::web::app::{App, use_app};
use crate::frontend::web::workers::{self, Latest};

#[derive(Clone, Copy)]
pub struct Results {
    app: App,
    pub query: Memo<Option<RunQuery>>,
    pub view: Memo<View>,
    pub outlook: Latest<RunQuery, Outlook>,
    pub options: Latest<RunQuery, Options>,
    /// Whether the estimate on screen only stands in, until the layout or the length is found.
    pub awaits_search: Memo<bool>,
    /// The share of the peak that the allocator loses, from the latest replay, and whether that was of this run.
    pub allocator_loss: Memo<Option<(f64, bool)>>,
    pub outlook_is_stale: Memo<bool>,
    pub options_are_stale: Memo<bool>,
}

impl Results {
    pub fn new() -> Self {
        let app = use_app();
        let query = Memo::new(move |_| app.query());
        let (outlook, options) = (workers::latest_outlook(query), workers::latest_options(query));
        let needs_replay = move || app.explored.read().scenario().is_some_and(Scenario::needs_replay);
        let replay = workers::latest_replay(Memo::new(move |_| query.get().filter(|_| needs_replay())));
        let is_current = move |asked: &RunQuery| query.read().as_ref() == Some(asked);
        Self {
            app,
            query,
            view: Memo::new(move |_| app.showing.read().view),
            outlook,
            options,
            awaits_search: Memo::new(move |_| app.explored.read().awaits_search),
            allocator_loss: Memo::new(move |_| {
                replay.read().as_ref().map(|last| (last.answer, is_current(&last.request)))
            }),
            outlook_is_stale: Memo::new(move |_| {
                !outlook.read().as_ref().is_some_and(|last| is_current(&last.request))
            }),
            options_are_stale: Memo::new(move |_| {
                !options.read().as_ref().is_some_and(|last| is_current(&last.request))
            }),
        }
    }

    pub fn show(self, view: View) {
        self.app.workspace.write().showing.view = view;
    }

    pub fn adopt(self, patch: &Patch) {
        self.app.act(|workspace| workspace.adopt(patch));
    }
}

pub fn use_results() -> Results {
    expect_context()
}
