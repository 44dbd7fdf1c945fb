//! The verdict, with what it is about, its scope, and the two gauges.

use leptos::prelude::*;

use super::gauge::GaugeView;
use crate::audit::SCOPE;
use crate::common::json::Json;
use crate::frontend::report::verdict::{self, Gauge};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Look, tone_class};
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::Workspace;

#[component]
pub fn Verdict() -> impl IntoView {
    let app = use_app();
    let verdict = Memo::new(move |_| {
        let audit = app.audit.get();
        app.draft.with(|draft| verdict::Verdict::of(&audit, |problem| draft.awaits(problem)))
    });
    let source = move || app.draft.read().source();
    view! {
        <section class="card verdict" aria-label="Verdict">
            <div class="judgement">
                <h2 class="answer" aria-live="polite">
                    <span
                        class=move || tone_class(verdict.read().tone)
                        data-status=move || verdict.read().status.name()
                    >
                        {move || verdict.read().word}
                    </span>
                    ": "
                    {move || verdict.read().reason.clone()}
                </h2>
                <p class="population">{move || verdict.read().population.clone()}</p>
                <p class="help">{move || verdict.read().provenance.clone()} " · " {source}</p>
            </div>
            <div class="gauges">
                <GaugeView label="FLOP tax" key="flop_tax" gauge=Memo::new(move |_| Gauge::of_tax(&app.audit.read())) />
                <GaugeView
                    label="Memory saved"
                    key="saved_gb"
                    gauge=Memo::new(move |_| Gauge::of_saving(&app.audit.read()))
                />
            </div>
            <p class="help scope">{SCOPE}</p>
            <ScenarioLine />
        </section>
    }
}

/// Whether the figures are held against a scenario, and the ways from this record to others.
#[component]
fn ScenarioLine() -> impl IntoView {
    let app = use_app();
    let has_scenario = Memo::new(move |_| app.draft.read().has_scenario());
    let then_to_answer = move |action: fn(&mut Workspace)| {
        move || {
            app.act(action);
            app.focus.send(Focus::Answer);
        }
    };
    let words = move || match (has_scenario.get(), app.explored.read().scenario()) {
        (true, _) => "The record has a scenario, which its figures are held against.".into(),
        (false, Some(run)) => {
            format!("Do you doubt the figures? Set up their run in Explore, which now has {}.", run.model.title())
        }
        (false, None) => "Do you doubt the figures? Set up their run in Explore.".to_owned(),
    };
    let attach = move || {
        view! {
            <Button look=Look::Link on_press=then_to_answer(Workspace::attach_run)>
                "Hold them against that run"
            </Button>
        }
    };
    let remove = then_to_answer(|workspace| workspace.change_record(|draft| draft.set_scenario(Json::Null)));
    view! {
        <div class="lead">
            <p class="help">{words}</p>
            <Show when=move || has_scenario.get() fallback=attach>
                <Button look=Look::Link on_press=then_to_answer(Workspace::explore_record)>
                    "Explore the scenario"
                </Button>
                <Button look=Look::Link on_press=remove>
                    "Remove the scenario"
                </Button>
            </Show>
            <Button look=Look::Link on_press=move || app.audit_run()>
                "Audit the run in Explore"
            </Button>
        </div>
    }
}
