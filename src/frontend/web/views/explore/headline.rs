//! The answer: whether the run fits, and what that costs.

use leptos::prelude::*;

use super::no_estimate::NoEstimate;
use super::results::use_results;
use super::stale::MaybeStale;
use crate::estimator::scenario::Mode;
use crate::frontend::explore::headline::{Headline, Stat};
use crate::frontend::explore::outlook::Outlook;
use crate::frontend::report::Tone;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Fold, Keyed, MemoryBar, aria, tone_class};
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::form_words::in_form_words;

#[component]
pub fn HeadlineCard() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let estimated = Memo::new(move |_| {
        let (unit, limit) = (app.unit.get(), app.what_if.read().limit());
        let loss = results.allocator_loss.get().map(|(loss, _)| loss);
        app.explored.read().estimated.as_ref().ok().map(|(run, own)| Headline::with_loss(run, own, loss, unit, limit))
    });
    let headline = Memo::new(move |_| estimated.get().unwrap_or_default());
    view! {
        <section class="card headline" aria-label="The answer" tabindex="-1" node_ref=focus_target(Focus::Answer)>
            <MaybeStale when=results.awaits_search label="Trying layouts…">
                <Show when=move || estimated.read().is_some() fallback=NoEstimate>
                    <Estimate headline />
                </Show>
            </MaybeStale>
        </section>
    }
}

/// A part of the latest outlook.
fn of_outlook<T: PartialEq + Send + Sync + 'static>(part: fn(&Outlook) -> Option<T>) -> Memo<Option<T>> {
    let results = use_results();
    Memo::new(move |_| part(&results.outlook.read().as_ref()?.answer))
}

#[component]
fn Estimate(headline: Memo<Headline>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    // The key of the figure whose meaning and formula are shown.
    let explained = RwSignal::new(None::<String>);
    let stats = Memo::new(move |_| headline.read().stats.clone());
    let longest = of_outlook(|outlook| Some(outlook.longest.clone()));
    let longest = Memo::new(move |_| {
        longest.get().unwrap_or(Stat { label: "Longest context".into(), value: "…".into(), ..Stat::default() })
    });
    let explanation = move || {
        let key = explained.get()?;
        let stat = stats.get().into_iter().chain([longest.get()]).find(|stat| stat.figure.key == key)?;
        let formula = format!("{} = {} = {}.", stat.figure.label, stat.figure.text, stat.figure.formula);
        Some(view! {
            <div class="explanation">
                <p>{stat.help}</p>
                <p class="formula">{formula}</p>
            </div>
        })
    };
    let uneven_length = of_outlook(|outlook| outlook.uneven_length.clone());
    let warnings = Memo::new(move |_| {
        let of_files = app.explored.read().gathered.warnings().collect();
        let own = headline.read().warnings.iter().map(|warning| in_form_words(warning, "")).collect();
        let uneven = Vec::from_iter(uneven_length.get().filter(|_| !results.outlook_is_stale.get()));
        [uneven, of_files, app.what_if.read().caveats.clone(), own].concat()
    });
    view! {
        <div class="headline-top">
            <div class="headline-verdict">
                <Verdict headline />
                <Remark headline />
            </div>
            <div class="stats">
                <Keyed items=stats key=|stat: &Stat| stat.figure.key.clone() let:stat>
                    <StatView stat explained />
                </Keyed>
                <MaybeStale when=results.outlook_is_stale>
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
    }
}

#[component]
fn Verdict(headline: Memo<Headline>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let verdict = Memo::new(move |_| {
        let current = results.allocator_loss.get().filter(|(_, is_current)| *is_current);
        app.explored.read().verdict(current.map(|(loss, _)| loss))
    });
    let need = move |part: usize| move || headline.read().need[part].clone();
    let serves = of_outlook(|outlook| outlook.serves.clone());
    view! {
        <h2 class="answer" aria-live="polite" aria-busy=move || aria(verdict.get().1 == Tone::Neutral)>
            <span class=move || tone_class(verdict.get().1)>{move || verdict.get().0} " "</span>
            {need(0)}
            <span data-figure="peak_bytes" data-value=move || headline.read().peak_bytes.to_string()>
                {need(1)}
            </span>
            <span class="usable-part">{need(2)}</span>
            <small>{need(3)}</small>
            <Show when=move || app.explored.read().mode() == Mode::Prefill && serves.read().is_some()>
                <span
                    class="serves"
                    class:greyed=results.outlook_is_stale
                    data-figure="most_sequences"
                    data-value=move || serves.get().map(|(most, _)| most.to_string())
                >
                    " "
                    {move || serves.get().map(|(_, words)| words)}
                </span>
            </Show>
        </h2>
    }
}

/// What is not counted, what is in the way, or what recomputation trades. The tensor that failed says more than those.
#[component]
fn Remark(headline: Memo<Headline>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let in_the_way = of_outlook(|outlook| outlook.in_the_way.clone());
    let has_failed = Memo::new(move |_| app.explored.read().run.has_failed());
    let own = Memo::new(move |_| {
        headline.read().remark.clone().filter(|_| {
            !has_failed.get() || app.explored.read().scenario().is_some_and(|run| run.not_counted.is_some())
        })
    });
    let waits = Memo::new(move |_| own.read().is_none() && !headline.read().fits && !has_failed.get());
    // A memo, since Leptos does not wake a view for `own` if it has changed while that view was checking `waits`.
    let text = Memo::new(move |_| if waits.get() { in_the_way.get() } else { own.get() });
    view! {
        <MaybeStale when=Signal::derive(move || waits.get() && results.outlook_is_stale.get())>
            <p>{text}</p>
        </MaybeStale>
    }
}

/// The tensor that the error is about, and under it the reasons.
#[component]
fn WhatFailed() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let failure = Memo::new(move |_| results.options.read().as_ref()?.answer.failure.clone());
    let sentence = move || {
        let when = if app.explored.read().run.has_failed() { "" } else { "Before your changes: " };
        failure
            .get()
            .map_or("Looking for the tensor that failed…".into(), |failure| format!("{when}{}", failure.sentence))
    };
    view! {
        <MaybeStale when=results.options_are_stale>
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

/// It opens to the figure's meaning and its formula.
#[component]
fn StatView(stat: Memo<Stat>, explained: RwSignal<Option<String>>) -> impl IntoView {
    let is_open = move || explained.read().as_ref() == Some(&stat.read().figure.key);
    let toggle = move |_| explained.set((!is_open()).then(|| stat.read().figure.key.clone()));
    view! {
        <button type="button" class="stat" aria-expanded=move || aria(is_open()) on:click=toggle>
            <span class="stat-label">{move || stat.read().label.clone()}</span>
            <strong
                data-figure=move || stat.read().figure.key.clone()
                data-value=move || stat.read().figure.value.map(|value| value.to_string())
            >
                {move || stat.read().value.clone()}
            </strong>
            <span class=move || format!("stat-note {}", tone_class(stat.read().tone))>
                {move || stat.read().note.clone()}
            </span>
        </button>
    }
}
