//! Explore answers one question: does this run fit, and if not, what would?

mod alternatives;
mod folds;
mod form;
mod headline;
mod memory_bar;
mod model_picker;
mod no_estimate;
mod panel;
mod paste_box;
mod plans;
mod results;
mod stale;

use leptos::context::Provider;
use leptos::prelude::*;

use super::followed_row::FollowedRow;
use super::refusal::UnlessRefused;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::FormProblems;
use crate::frontend::workspace::ItemKind;
use folds::Folds;
use form::{HowItRuns, WhatRuns};
use headline::HeadlineCard;
use panel::PanelCard;
use paste_box::PasteBox;
use plans::PlanCards;
use results::Results;
use stale::MaybeStale;

#[component]
pub fn Explore() -> impl IntoView {
    let app = use_app();
    let problems = FormProblems(Memo::new(move |_| {
        app.explored.read().problems().into_iter().chain(app.what_if.read().limit_problem()).collect()
    }));
    view! {
        <div class="split explore">
            <div class="sidebar">
                <PasteBox />
                <Provider value=problems>
                    <WhatRuns />
                    <div class="later-inputs">
                        <HowItRuns />
                        <Folds />
                    </div>
                </Provider>
            </div>
            <div class="results">
                <UnlessRefused>
                    <Answers />
                </UnlessRefused>
            </div>
        </div>
    }
}

#[component]
fn Answers() -> impl IntoView {
    let results = Results::new();
    view! {
        <Provider value=results>
            <FollowedRow kind=ItemKind::Run />
            <MaybeStale when=results.awaits_search>
                <HeadlineCard />
            </MaybeStale>
            <PlanCards />
            <PanelCard />
        </Provider>
    }
}
