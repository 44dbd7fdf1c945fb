//! What to change: the options on the left, and beside them what to type for the one that is chosen.

use leptos::prelude::*;

use super::results::use_results;
use super::stale::MaybeStale;
use crate::frontend::explore::options::{Card, Typed};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, ChangedLines, Fold, Keyed, Look, RewriteView};
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::ItemKind;

/// Beside the run as it is, so many are shown at first.
const AT_FIRST: usize = 3;

#[derive(Clone, PartialEq)]
enum Chosen {
    Best,
    /// After Use, so that what to type for that option stays in view.
    InUse,
    Titled(String),
}

#[component]
pub fn OptionList() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let options =
        Memo::new(move |_| results.options.read().as_ref().map(|last| last.answer.clone()).unwrap_or_default());
    let (chosen, shows_all, opening) = (RwSignal::new(Chosen::Best), RwSignal::new(false), app.opening(ItemKind::Run));
    let fits = Memo::new(move |_| options.read().further.is_some());
    let start_again = move || chosen.set(Chosen::Best);
    Effect::watch(move || opening.get(), move |_, _, _| start_again(), false);
    Effect::watch(move || fits.get(), move |&fits, _, _| _ = (!fits).then(start_again), false);
    let cards = Memo::new(move |_| {
        let all = options.get().cards.into_iter().enumerate();
        let shown = all.filter(|(place, card)| shows_all.get() || *place < AT_FIRST || card.patch.is_empty());
        Vec::from_iter(shown.map(|(_, card)| card))
    });
    let card = Memo::new(move |_| {
        let is_chosen = |card: &&Card| match &*chosen.read() {
            Chosen::Best => true,
            Chosen::InUse => card.patch.is_empty(),
            Chosen::Titled(title) => card.title == *title,
        };
        cards.with(|cards| cards.iter().find(is_chosen).or(cards.first()).cloned())
    });
    let title = Memo::new(move |_| card.get().map(|card| card.title));
    let more = move || match options.read().cards.len() - cards.read().len() {
        0 => "Show fewer".into(),
        more => format!("Show {more} more"),
    };
    view! {
        <MaybeStale when=results.options_are_stale label="Updating…">
            <p class="obstacle">{move || options.read().lead.clone()}</p>
            <div class="options">
                <div class="option-list">
                    <div class="cards" role="group" aria-label="Options">
                        <Keyed items=cards key=|card: &Card| card.title.clone() let:card>
                            <OptionCard card chosen is_chosen=Signal::derive(move || title.read().as_ref() == Some(&card.read().title)) />
                        </Keyed>
                    </div>
                    <Show when={move || shows_all.get() || options.read().cards.len() > cards.read().len()}>
                        <Button look=Look::Link on_press=move || shows_all.update(|all| *all = !*all)>
                            {more}
                        </Button>
                    </Show>
                    <p class="help further">{move || options.read().further.clone()}</p>
                </div>
                <section class="typed" aria-label="What to type">
                    {move || card.get().map(|card| view! { <WhatToType card /> })}
                </section>
            </div>
        </MaybeStale>
    }
}

#[component]
fn OptionCard(card: Memo<Card>, chosen: RwSignal<Chosen>, is_chosen: Signal<bool>) -> impl IntoView {
    let (app, results, title) = (use_app(), use_results(), card.get_untracked().title);
    let adopt = move || {
        results.adopt(&card.get_untracked().patch);
        chosen.set(Chosen::InUse);
        app.focus.send(Focus::Answer);
    };
    let name = StoredValue::new(format!("Use: {title}"));
    view! {
        <div class="option" class:chosen=is_chosen>
            <label>
                <input
                    type="radio"
                    name="option"
                    prop:checked=is_chosen
                    on:change=move |_| chosen.set(Chosen::Titled(card.get_untracked().title))
                />
                <b>{title}</b>
                <span class="help">
                    {move || card.read().facts.clone()}
                    <Show when=move || card.read().over_limit>
                        " " <span class="caution">"over your tax limit"</span>
                    </Show>
                </span>
            </label>
            <Show when=move || !card.read().patch.is_empty() fallback=|| view! { <span class="badge">"in use"</span> }>
                <Button
                    look=Signal::derive(move || if is_chosen.get() { Look::Primary } else { Look::Plain })
                    name=name.get_value()
                    disabled=results.options_are_stale
                    on_press=adopt
                >
                    "Use"
                </Button>
            </Show>
        </div>
    }
}

#[component]
fn WhatToType(card: Card) -> AnyView {
    match card.typed {
        Typed::Files(rewrite) => {
            view! { <RewriteView rewrite purpose=card.title disabled=use_results().options_are_stale /> }.into_any()
        }
        Typed::Text { lines, whole } if lines.is_empty() => view! { <Blocks blocks=whole /> }.into_any(),
        Typed::Text { lines, whole } => view! {
            <ChangedLines lines />
            <Fold title="The whole text to type".to_owned() lazy=true>
                <Blocks blocks=whole.clone() />
            </Fold>
        }
        .into_any(),
    }
}
