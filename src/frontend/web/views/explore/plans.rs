//! Up to three plans that fit, the changes after which one would, or the fixes for an error.

use leptos::prelude::*;

use super::results::use_results;
use super::stale::MaybeStale;
use crate::frontend::explore::details::View;
use crate::frontend::explore::plans::Card;
use crate::frontend::report::diagnosis::CANNOT_BE_FILED;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Keyed, Look, RewriteView};
use crate::frontend::web::focus::Focus;

/// More cards than this would push the view under them out of sight.
const ONE_ROW: usize = 3;

#[component]
pub fn PlanCards() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let plans = Memo::new(move |_| results.plans.read().as_ref().map(|last| last.answer.clone()));
    let shows_all = RwSignal::new(false);
    let all = Memo::new(move |_| plans.get().map(|plans| plans.cards).unwrap_or_default());
    let cards = Memo::new(move |_| {
        Vec::from_iter(all.get().into_iter().take(if shows_all.get() { usize::MAX } else { ONE_ROW }))
    });
    let more =
        move || if shows_all.get() { "Show fewer".into() } else { format!("Show all {} changes", all.read().len()) };
    let lead = Memo::new(move |_| plans.get().and_then(|plans| plans.lead));
    let has_files = Memo::new(move |_| app.explored.read().run.has_trainers_file());
    let is_valid = move || app.explored.read().estimated.is_ok();
    view! {
        <section class="plans" aria-label="Plans" hidden=move || plans.read().is_none() && !is_valid()>
            <MaybeStale when=results.plans_are_stale labelled=true>
                <div class="lead">
                    <p class="obstacle">{lead}</p>
                    <Show when={move || all.read().len() > ONE_ROW}>
                        <Button look=Look::Link on_press=move || shows_all.update(|all| *all = !*all)>
                            {more}
                        </Button>
                    </Show>
                </div>
                <div class="cards" class:with-files=has_files>
                    <Keyed items=cards key=|card: &Card| card.title.clone() let:card>
                        <PlanCard card has_files is_a_change=Signal::derive(move || lead.read().is_some()) />
                    </Keyed>
                </div>
            </MaybeStale>
        </section>
    }
}

#[component]
fn PlanCard(card: Memo<Card>, has_files: Memo<bool>, is_a_change: Signal<bool>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let is_in_use = Memo::new(move |_| card.read().patch.is_empty());
    let press = move || {
        if is_in_use.get_untracked() {
            return results.go_to(View::Settings);
        }
        results.adopt(&card.get_untracked().patch);
        if is_a_change.get_untracked() {
            app.focus.send(Focus::Answer);
        }
    };
    let label = move || if is_in_use.get() { "What to type" } else { "Use" };
    let look = Signal::derive(move || if is_in_use.get() { Look::Primary } else { Look::Plain });
    let name = Signal::derive(move || Some(format!("{}: {}", label(), card.read().title)));
    let pin_name = Signal::derive(move || Some(format!("Pin: {}", card.read().title)));
    let pin = move || app.act(|workspace| workspace.pin(&card.get_untracked().patch));
    let rewrite = Memo::new(move |_| has_files.get().then(|| card.read().rewrite.clone()));
    let files = move || {
        Some(match rewrite.get()? {
            Some(rewrite) => {
                view! { <RewriteView rewrite purpose=card.get_untracked().title disabled=results.plans_are_stale /> }
                    .into_any()
            }
            None => view! { <p class="help">{CANNOT_BE_FILED}</p> }.into_any(),
        })
    };
    view! {
        <div class="card offer" class:in-use=is_in_use>
            <div class="plan">
                <h3>
                    {move || card.read().title.clone()} <Show when=move || card.read().needs_code>
                        <span class="help">" · needs code"</span>
                    </Show> <Show when=move || is_in_use.get()>
                        <span class="badge">"in use"</span>
                    </Show>
                </h3>
                <p>{move || card.read().plan.clone()}</p>
                <p class="help">
                    {move || card.read().cost.clone()}
                    <Show when=move || {
                        card.read().over_limit
                    }>" " <span class="caution">"over your tax limit"</span></Show>
                </p>
                <div class="buttons">
                    <Button look=Look::Link name=pin_name disabled=results.plans_are_stale on_press=pin>
                        "Pin"
                    </Button>
                    <Button look name disabled=results.plans_are_stale on_press=press>
                        {label}
                    </Button>
                </div>
            </div>
            {files}
        </div>
    }
}
