//! Turns "so much less memory for so many more FLOPs" into a record, and says which policies would give it.

use leptos::prelude::*;
use leptos::slice;
use web_sys::SubmitEvent;

use crate::audit::Status;
use crate::audit::claim::Base;
use crate::common::choice::Choice;
use crate::frontend::explore::claim::ClaimRequest;
use crate::frontend::report::{Block, markdown};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Look, PlainInput, Select, aria, tone_class, unique_id};
use crate::frontend::web::focus::Focus;
use crate::frontend::web::workers;
use crate::frontend::workspace::Notice;
use crate::frontend::workspace::options::SelectOption;

#[component]
pub fn ClaimForm() -> impl IntoView {
    let (app, id, problem) = (use_app(), unique_id(), RwSignal::new(String::new()));
    let workspace = app.workspace;
    let (base, set_base) = slice!(workspace.unsent.flops_of);
    let run = move || match app.explored.read().scenario() {
        Some(scenario) => {
            let (run, plan) = (scenario.title(), scenario.explain_plan());
            format!("It is checked on the run in Explore: {run}. {plan}. Set that to the claim's run first.")
        }
        None => "First set the run and the policy that the claim is about, in Explore.".into(),
    };
    let check = move |event: SubmitEvent| {
        event.prevent_default();
        let checked = app.act(|workspace| workspace.check_claim());
        if checked.is_ok() {
            app.focus.send(Focus::Answer);
        }
        problem.set(checked.err().unwrap_or_default());
    };
    let bases = Base::ALL.iter().map(|base| SelectOption::new(base.name(), base.described()));
    let choices = Vec::from_iter([SelectOption::new("", "The claim does not say")].into_iter().chain(bases));
    view! {
        <form class="fields" on:submit=check>
            <p class="help wide">{run}</p>
            <PlainInput label="Less memory, %" text=slice!(workspace.unsent.memory_percent) />
            <PlainInput label="More FLOPs, %" text=slice!(workspace.unsent.flops_percent) />
            <div class="field wide">
                <label class="field-label" for=id.clone()>
                    "The FLOPs are a share of"
                </label>
                <Select
                    id
                    choices
                    value=Signal::derive(move || base.get().map_or("", Base::name).to_owned())
                    on_choose=Callback::new(move |name: String| set_base.set(Base::spelt(&name)))
                />
            </div>
            <p class="problem wide" role="alert">
                {problem}
            </p>
            <button type="submit" class="button">
                "Check the claim"
            </button>
        </form>
    }
}

/// For a record that holds a claim in percent.
#[component]
pub fn ClaimCard() -> impl IntoView {
    let app = use_app();
    let request = Memo::new(move |_| ClaimRequest::of(app.draft.read().record()));
    let latest = workers::latest_claim(request);
    let answer = Memo::new(move |_| {
        let (request, last) = (request.get()?, latest.read());
        last.as_ref().filter(|last| last.request == request).map(|last| last.answer.clone())
    });
    let is_awaited = Signal::derive(move || answer.read().is_none());
    let blocks = Signal::derive(move || answer.get().map(|answer| answer.comment).unwrap_or_default());
    let copy = move || {
        let mut blocks = blocks.get_untracked();
        if let Some(Block::Details(_, report)) = blocks.last_mut()
            && app.audit.read_untracked().status() != Status::Invalid
        {
            report.extend(app.workspace.read_untracked().report().unwrap_or_default());
        }
        app.copy(markdown::render(&blocks), Notice::new("The comment is copied as Markdown."));
    };
    view! {
        <Show when=move || request.read().is_some() && (is_awaited.get() || !blocks.read().is_empty())>
            <section class="card claim" aria-label="The claim" aria-busy=move || aria(is_awaited.get())>
                <div class="lead">
                    <h2 class=move || {
                        format!("answer {}", tone_class(answer.get().unwrap_or_default().tone))
                    }>{move || answer.get().map_or("Trying each policy…".into(), |answer| answer.heading)}</h2>
                    <Button look=Look::Small disabled=is_awaited on_press=copy>
                        "Copy the review comment"
                    </Button>
                </div>
                <Blocks blocks />
            </section>
        </Show>
    }
}
