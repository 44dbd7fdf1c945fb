//! Explore answers one question: does this run fit, and if not, what would?

mod results;
mod stale;

// The form.
mod form;
mod model_picker;
mod paste_box;
mod settings;

// The answer, and the tabs under it.
mod alternatives;
mod hardware;
mod headline;
mod measured;
mod no_estimate;
mod options;
mod panel;

use crate::frontend::report::measured::standing;
use leptos::context::Provider;
use leptos::prelude::*;

use super::followed_row::FollowedRow;
use super::refusal::UnlessRefused;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, FormProblems, Look};
use crate::frontend::workspace::{ItemKind, Tab};

use form::{HowItRuns, WhatRuns};
use headline::HeadlineCard;
use measured::MeasuredCard;
use panel::PanelCard;
use paste_box::PasteBox;

use results::Results;
use settings::AllSettings;

#[component]
pub fn Explore() -> impl IntoView {
    let app = use_app();
    let problems = FormProblems(Memo::new(move |_| {
        app.explored.read().problems().into_iter().chain(app.what_if.read().limit_problem()).collect()
    }));
    view! {
        <Provider value=problems>
            <div class="split explore">
                <div class="sidebar">
                    <PasteBox />
                    <WhatRuns />
                    <div class="later-inputs">
                        <HowItRuns />
                        <AllSettings />
                    </div>
                </div>
                <div class="results">
                    <UnlessRefused>
                        <Answers />
                    </UnlessRefused>
                </div>
            </div>
        </Provider>
    }
}

#[component]
fn Answers() -> impl IntoView {
    let (app, results) = (use_app(), Results::new());
    view! {
        <Provider value=results>
            <FollowedRow kind=ItemKind::Run />
            <HeadlineCard />
            <MeasuredCard />
            <PanelCard />
            <p class="help footnote">
                {move || standing(&app.what_if.read().run)} " "
                <Button look=Look::Link on_press=move || app.show(Tab::Accuracy)>
                    "How accurate are they?"
                </Button>
            </p>
        </Provider>
    }
}
