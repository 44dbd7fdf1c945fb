//! What a log or a snapshot says, against the estimate.

use leptos::html;
use leptos::prelude::*;

use super::results::use_results;
use super::stale::MaybeStale;
use crate::frontend::chart::Size;
use crate::frontend::explore::measured::{MeasuredAnswer, MeasuredRequest};
use crate::frontend::report::measured::what_was_measured;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, ChartView, Fold, Look, chart_size, tone_class};
use crate::frontend::web::focus::Focus;
use crate::frontend::web::workers;
use crate::frontend::workspace::Workspace;

const CHART_HEIGHT: f64 = 260.0;

#[component]
pub fn MeasuredCard() -> impl IntoView {
    let app = use_app();
    let figure = Memo::new(move |_| {
        let what_if = app.what_if.read();
        what_if.run.measurements().next().map(|file| what_was_measured(file.measurement, app.unit.get()))
    });
    let has_estimate = Memo::new(move |_| app.explored.read().estimated.is_ok());
    let alone = move || {
        view! {
            <h2>{figure} "."</h2>
            <p>"To hold it against an estimate, add the run's config or script, or fill in the form."</p>
        }
    };
    view! {
        <Show when=move || figure.read().is_some()>
            <section class="card measurement" aria-label="Measured">
                <Show when=move || has_estimate.get() fallback=alone>
                    <AgainstEstimate />
                </Show>
            </section>
        </Show>
    }
}

#[component]
fn AgainstEstimate() -> impl IntoView {
    let (results, node) = (use_results(), NodeRef::<html::Div>::new());
    let size = chart_size(node);
    let request = Memo::new(move |_| {
        Some(MeasuredRequest { query: results.query.get()?, chart_size: Size { height: CHART_HEIGHT, ..size.get() } })
    });
    let latest = workers::latest_measured(request);
    let is_stale = Memo::new(move |_| latest.read().as_ref().map(|last| &last.request) != request.read().as_ref());
    let answer = Memo::new(move |_| {
        let waiting =
            || MeasuredAnswer { verdict: "Holding it against the estimate…".into(), ..MeasuredAnswer::default() };
        latest.read().as_ref().map_or_else(waiting, |last| last.answer.clone())
    });
    let chart = Memo::new(move |_| answer.read().chart.clone());
    view! {
        <div node_ref=node>
            <MaybeStale when=is_stale>
                <h2 class=move || tone_class(answer.read().tone) data-measured=move || answer.read().agreement.clone() aria-live="polite">
                    {move || answer.read().verdict.clone()}
                </h2>
                <p>{move || answer.read().reasons.clone()}</p>
                <NextSteps answer is_stale />
                <Blocks blocks=Memo::new(move |_| answer.read().unexpected.clone()) />
                <Show when=move || chart.read().is_some()>
                    <ChartView chart=Memo::new(move |_| chart.get().unwrap_or_default()) />
                </Show>
                <Fold title="Each figure against its estimate" lazy=true>
                    <Blocks blocks=Memo::new(move |_| answer.read().details.clone()) />
                </Fold>
            </MaybeStale>
        </div>
    }
}

#[component]
fn NextSteps(answer: Memo<MeasuredAnswer>, is_stale: Memo<bool>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let adopt = move || {
        answer.get_untracked().as_it_ran.iter().for_each(|patch| results.adopt(patch));
        app.focus.send(Focus::Answer);
    };
    let record = move || {
        app.act(Workspace::audit_measured);
        app.focus.send(Focus::Answer);
    };
    view! {
        <Show when=move || answer.read().as_it_ran.is_some()>
            <div class="buttons">
                <Button look=Look::Small disabled=is_stale on_press=adopt>
                    "Estimate the run as it ran"
                </Button>
            </div>
        </Show>
        <Show when=move || answer.read().on_pair.is_some()>
            <div class="lead">
                <p>{move || answer.read().on_pair.clone()}</p>
                <Button look=Look::Small on_press=record>
                    "Make a measured record"
                </Button>
            </div>
        </Show>
    }
}
