//! Turns "so much less memory for so many more FLOPs" into a record's figures.

use leptos::prelude::*;
use web_sys::SubmitEvent;

use super::Unsent;
use crate::audit::record::derive::Claim;
use crate::common::json::Json;
use crate::frontend::web::app::use_app;
use crate::frontend::web::browser;
use crate::frontend::web::components::{Choice, PlainInput, Select, unique_id};

const OF_STEP: &str = "step";
const OF_FORWARD_PASS: &str = "forward";

#[component]
pub fn ClaimForm() -> impl IntoView {
    let (app, id, problem) = (use_app(), unique_id(), RwSignal::new(""));
    let Unsent { memory_percent: memory, flops_percent: flops, of_forward_pass, .. } = expect_context();
    let base = Signal::derive(move || if of_forward_pass.get() { OF_FORWARD_PASS } else { OF_STEP }.to_owned());
    let run = move || {
        let audit = app.audit.read();
        match audit.scenario() {
            Some(scenario) => format!(
                "The claim is about {}; {}. Explore changes that.",
                scenario.describe_run(),
                scenario.describe_plan()
            ),
            None => "First set the run and the policy that the claim is about, in Explore.".into(),
        }
    };
    let audit = move |event: SubmitEvent| {
        event.prevent_default();
        let percent = |text: RwSignal<String>| Json::typed(text.get_untracked().trim().trim_end_matches('%')).as_f64();
        let (Some(memory_percent @ 0.0..=100.0), Some(flops_percent @ 0.0..=1e4)) = (percent(memory), percent(flops))
        else {
            return problem.set("A claim needs two numbers: the memory saved, from 0 to 100 %, and the extra FLOPs.");
        };
        let explored = app.explored.get_untracked();
        let Some(run) = explored.run.as_ref().ok().filter(|_| app.draft().has_scenario()) else {
            return problem.set("A claim needs a valid scenario. Set one in Explore.");
        };
        problem.set("");
        let claim = Claim { memory_percent, flops_percent, of_step: !of_forward_pass.get_untracked() };
        app.change(|draft| draft.claim(run, claim, &browser::today()));
        app.audit_scenario();
    };
    let choices = vec![Choice::new(OF_STEP, "a whole step"), Choice::new(OF_FORWARD_PASS, "the forward pass")];
    view! {
        <form class="fields" on:submit=audit>
            <p class="help wide">{run}</p>
            <PlainInput label="Less activation memory, %" text=memory />
            <PlainInput label="More FLOPs, %" text=flops />
            <div class="field wide">
                <label class="field-label" for=id.clone()>
                    "Those FLOPs are a share of"
                </label>
                <Select
                    id
                    choices
                    value=base
                    on_choose=Callback::new(move |chosen| of_forward_pass.set(chosen == OF_FORWARD_PASS))
                />
            </div>
            <p class="problem wide" role="alert">
                {problem}
            </p>
            <button type="submit" class="button">
                "Audit the claim"
            </button>
        </form>
    }
}
