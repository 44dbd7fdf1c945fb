//! The answer: whether the run fits, and what that costs.

use leptos::prelude::*;

use super::memory_bar::MemoryBar;
use super::no_estimate::NoEstimate;
use super::results::use_results;
use super::stale::MaybeStale;
use crate::api::Patch;
use crate::frontend::explore::headline::{Headline, Stat};
use crate::frontend::report::Tone;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Fold, Keyed, Look, aria, tone_class};
use crate::frontend::web::focus::{Focus, focus_target};

#[component]
pub fn HeadlineCard() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let estimated = Memo::new(move |_| {
        let (unit, limit, loss) = (app.unit.get(), app.what_if.read().limit(), results.allocator_loss.get());
        app.explored.read().candidate().map(|run| Headline::with_latest_replay(run, loss, unit, limit))
    });
    let headline = Memo::new(move |_| estimated.get().unwrap_or_default());
    view! {
        <section class="card headline" aria-label="The answer" tabindex="-1" node_ref=focus_target(Focus::Answer)>
            <Show when=move || estimated.read().is_some() fallback=NoEstimate>
                <Estimate headline />
            </Show>
        </section>
    }
}

#[component]
fn Estimate(headline: Memo<Headline>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    // The key of the figure whose meaning and formula are shown.
    let explained = RwSignal::new(None::<String>);
    let (fits, peak) = (Memo::new(move |_| headline.read().fits), Memo::new(move |_| headline.read().peak.clone()));
    let stats = Memo::new(move |_| headline.read().stats.clone());
    let longest = Memo::new(move |_| results.details.read().as_ref().map(|last| last.answer.longest.clone()));
    let longest = Memo::new(move |_| {
        longest.get().unwrap_or(Stat { label: "Longest context".into(), value: "…".into(), ..Stat::default() })
    });
    let explanation = move || {
        let key = explained.get()?;
        let stat = stats.get().into_iter().chain([peak.get(), longest.get()]).find(|stat| stat.figure.key == key)?;
        let formula = format!("{} = {} = {}.", stat.figure.label, stat.figure.text, stat.figure.formula);
        Some(view! {
            <div class="explanation">
                <p>{stat.help}</p>
                <p class="formula">{formula}</p>
            </div>
        })
    };
    let warnings = Memo::new(move |_| {
        let of_files = app.explored.read().gathered.warnings().collect();
        [of_files, app.what_if.read().caveats.clone(), headline.read().warnings.clone()].concat()
    });
    let verdict = Memo::new(move |_| {
        let current = results.allocator_loss.get().filter(|(_, is_current)| *is_current);
        app.explored.read().verdict(current.map(|(loss, _)| loss))
    });
    view! {
        <div class="headline-top">
            <div class="headline-verdict">
                <h2 class="answer" aria-live="polite" aria-busy=move || aria(verdict.get().1 == Tone::Neutral)>
                    <span class=move || tone_class(verdict.get().1)>{move || verdict.get().0} " "</span>
                    <Explain stat=peak explained>
                        <Value stat=peak />
                        " of "
                        {move || headline.read().usable.clone()}
                    </Explain>
                </h2>
                <p class="help">{move || peak.read().note.clone()}</p>
            </div>
            <div class="stats">
                <Keyed items=stats key=|stat: &Stat| stat.figure.key.clone() let:stat>
                    <StatView stat explained />
                </Keyed>
                <MaybeStale when=results.details_are_stale>
                    <StatView stat=longest explained />
                </MaybeStale>
            </div>
        </div>
        <Show when=move || app.explored.read().run.error().is_some()>
            <WhatFailed />
        </Show>
        {explanation}
        <MemoryBar bar=Memo::new(move |_| headline.read().bar.clone()) />
        <For each=move || warnings.get() key=String::clone let:warning>
            <p class="warning caution">{warning}</p>
        </For>
        <div class="lead">
            <Outlook fits />
            <Button
                look=Look::Link
                disabled=results.awaits_search
                on_press=move || app.act(|workspace| workspace.pin(&Patch::default()))
            >
                "Pin to compare"
            </Button>
            <Button look=Look::Link disabled=results.awaits_search on_press=move || app.audit_run()>
                "Audit this run"
            </Button>
        </div>
    }
}

/// The tensor that the error is about, and under it the reasons.
#[component]
fn WhatFailed() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let failure = Memo::new(move |_| results.plans.read().as_ref()?.answer.failure.clone());
    let sentence = move || {
        let when = if app.explored.read().run.has_failed() { "" } else { "Before your changes: " };
        failure
            .get()
            .map_or("Looking for the tensor that failed…".into(), |failure| format!("{when}{}", failure.sentence))
    };
    view! {
        <MaybeStale when=results.plans_are_stale>
            <div class="failure">
                {move || failure.get()?.other_cause.map(|cause| view! { <p class="warning caution">{cause}</p> })}
                <Fold title=Signal::derive(sentence) lazy=true>
                    <Blocks blocks=Signal::derive(move || {
                        failure.get().map(|failure| failure.findings).unwrap_or_default()
                    }) />
                </Fold>
            </div>
        </MaybeStale>
    }
}

#[component]
fn Value(stat: Memo<Stat>) -> impl IntoView {
    view! {
        <strong
            data-figure=move || stat.read().figure.key.clone()
            data-value=move || stat.read().figure.value.map(|value| value.to_string())
        >
            {move || stat.read().value.clone()}
        </strong>
    }
}

/// Opens a figure to its meaning and its formula.
#[component]
fn Explain(stat: Memo<Stat>, explained: RwSignal<Option<String>>, children: Children) -> impl IntoView {
    let is_open = move || explained.read().as_ref() == Some(&stat.read().figure.key);
    let toggle = move |_| explained.set((!is_open()).then(|| stat.read().figure.key.clone()));
    view! {
        <button type="button" class="explain" aria-expanded=move || aria(is_open()) on:click=toggle>
            {children()}
        </button>
    }
}

#[component]
fn StatView(stat: Memo<Stat>, explained: RwSignal<Option<String>>) -> impl IntoView {
    view! {
        <div class="stat">
            <Explain stat explained>
                <span class="stat-label">{move || stat.read().label.clone()}</span>
                <Value stat />
                <span class=move || {
                    format!("stat-note {}", tone_class(stat.read().tone))
                }>{move || stat.read().note.clone()}</span>
            </Explain>
        </div>
    }
}

/// What would go further, or what is in the way.
#[component]
fn Outlook(fits: Memo<bool>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let words = move || match fits.get() {
        // The tensor that failed says more.
        _ if app.explored.read().run.has_failed() => Some(String::new()),
        true => results.plans.read().as_ref()?.answer.further.clone(),
        false => results.details.read().as_ref()?.answer.in_the_way.clone(),
    };
    let is_stale = move || if fits.get() { results.plans_are_stale.get() } else { results.details_are_stale.get() };
    view! {
        <MaybeStale when=Signal::derive(is_stale)>
            <p>{move || words().unwrap_or("…".into())}</p>
        </MaybeStale>
    }
}
