//! What the parts of Explore share: the workers' latest answers, and whether those are for the run on screen.

use leptos::html;
use leptos::prelude::*;

use crate::api::Patch;
use crate::estimator::cost::MemoryPart;
use crate::estimator::scenario::Scenario;
use crate::frontend::chart::Size;
use crate::frontend::explore::RunQuery;
use crate::frontend::explore::details::{Details, DetailsRequest, View};
use crate::frontend::explore::plans::Cards;
use crate::frontend::web::app::{App, use_app};
use crate::frontend::web::components::chart_size;
use crate::frontend::web::workers::{self, Latest};

#[derive(Clone, Copy)]
pub struct Results {
    app: App,
    /// With their titles.
    pub views: Memo<Vec<(View, &'static str)>>,
    /// The chosen view, if this run has it.
    pub view: Memo<View>,
    /// The part of the memory bar that is open.
    pub part: RwSignal<Option<MemoryPart>>,
    /// The element that shows the view.
    pub panel: NodeRef<html::Div>,
    pub chart_size: Memo<Size>,
    pub details: Latest<DetailsRequest, Details>,
    pub plans: Latest<RunQuery, Cards>,
    /// Whether the estimate on screen only stands in, until the layout or the length is found.
    pub awaits_search: Memo<bool>,
    /// The share of the peak that the allocator loses, from the latest replay, and whether that was of this run.
    pub allocator_loss: Memo<Option<(f64, bool)>>,
    pub details_are_stale: Memo<bool>,
    pub plans_are_stale: Memo<bool>,
}

impl Results {
    pub fn new() -> Self {
        let (app, part, panel) = (use_app(), RwSignal::new(None), NodeRef::new());
        let views = Memo::new(move |_| {
            app.explored.with(|explored| View::all(explored.mode(), explored.run.has_trainers_file()))
        });
        let view = Memo::new(move |_| {
            let is_there = |chosen: &View| views.read().iter().any(|(view, _)| view == chosen);
            Some(app.showing.read().view).filter(is_there).unwrap_or_default()
        });
        let query = Memo::new(move |_| {
            let (explored, unit, limit) = (app.explored.get(), app.unit.get(), app.what_if.read().limit());
            explored
                .resolved()
                .filter(|_| !explored.awaits_search)
                .map(|resolved| RunQuery::about(resolved, unit, limit))
        });
        let size = chart_size(panel);
        let request = Memo::new(move |_| {
            Some(DetailsRequest { query: query.get()?, view: view.get(), chart_size: size.get(), part: part.get() })
        });
        let (details, plans) = (workers::latest_details(request), workers::latest_plans(query));
        let needs_replay = move || app.explored.read().scenario().is_some_and(Scenario::needs_replay);
        let replay = workers::latest_replay(Memo::new(move |_| query.get().filter(|_| needs_replay())));
        let is_current = move |asked: &RunQuery| query.read().as_ref() == Some(asked);
        Self {
            app,
            views,
            view,
            part,
            panel,
            chart_size: size,
            details,
            plans,
            awaits_search: Memo::new(move |_| app.explored.read().awaits_search),
            allocator_loss: Memo::new(move |_| {
                replay.read().as_ref().map(|last| (last.answer, is_current(&last.request)))
            }),
            details_are_stale: Memo::new(move |_| {
                !details.read().as_ref().is_some_and(|last| is_current(&last.request.query))
            }),
            plans_are_stale: Memo::new(move |_| !plans.read().as_ref().is_some_and(|last| is_current(&last.request))),
        }
    }

    pub fn show(self, view: View) {
        self.app.workspace.write().showing.view = view;
    }

    /// Brings a view to the eye from elsewhere on the page.
    pub fn go_to(self, view: View) {
        self.show(view);
        if let Some(panel) = self.panel.get_untracked() {
            panel.scroll_into_view();
            let _ = panel.focus();
        }
    }

    pub fn adopt(self, patch: &Patch) {
        self.app.act(|workspace| workspace.adopt(patch));
    }
}

pub fn use_results() -> Results {
    expect_context()
}
