//! The policies, the charts, what to type and the working, one at a time.

use leptos::prelude::*;

use super::alternatives::AlternativesTable;
use super::results::use_results;
use super::stale::MaybeStale;
use crate::api::Patch;
use crate::frontend::explore::details::Panel;
use crate::frontend::report::diagnosis::CANNOT_BE_FILED;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, ChartView, RewriteView, Tabs};

#[component]
pub fn PanelCard() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let panel = Memo::new(move |_| {
        let details = results.details.read();
        details.as_ref().filter(|last| last.request.view == results.view.get()).map(|last| last.answer.panel.clone())
    });
    let alternatives =
        Memo::new(move |_| if let Some(Panel::Alternatives(rows)) = panel.get() { rows } else { Default::default() });
    let chart =
        Memo::new(move |_| if let Some(Panel::Chart(chart)) = panel.get() { chart } else { Default::default() });
    let blocks = Memo::new(move |_| match panel.get() {
        Some(Panel::Blocks(blocks) | Panel::Files(_, blocks)) => blocks,
        _ => Vec::new(),
    });
    let rewrite =
        Memo::new(move |_| if let Some(Panel::Files(rewrite, _)) = panel.get() { Some(rewrite) } else { None });
    let files = move || {
        Some(match rewrite.get()? {
            Some(rewrite) if rewrite.is_empty() => {
                view! { <p>"Your files start the run on screen as they are."</p> }.into_any()
            }
            Some(rewrite) => {
                view! { <RewriteView rewrite purpose="the run on screen".into() disabled=results.details_are_stale /> }
                    .into_any()
            }
            None => view! { <p>{CANNOT_BE_FILED}</p> }.into_any(),
        })
    };
    // A stale point or row would change the run into one that it does not describe.
    let adopt = Callback::new(move |patch: Patch| {
        if !results.details_are_stale.get_untracked() {
            results.adopt(&patch);
        }
    });
    let in_layout = move || {
        let layout = results.details.read().as_ref()?.answer.chart_layout.clone()?;
        Some(format!("All points are in this layout: {layout}. A point that you use gets its own automatic layout."))
    };
    let is_stale = Memo::new(move |_| results.details_are_stale.get() || panel.read().is_none());
    let has_nothing = move || results.details.read().is_none() && app.explored.read().estimated.is_err();
    view! {
        <section class="card panel" aria-label="Details" class:empty=has_nothing>
            <Tabs
                label="Details"
                tabs=results.views
                current=results.view
                on_choose=Callback::new(move |view| results.show(view))
            />
            <div class="panel-view" tabindex="-1" node_ref=results.panel>
                <MaybeStale when=is_stale labelled=true>
                    <Show when=move || !alternatives.read().columns.is_empty()>
                        <AlternativesTable alternatives on_adopt=adopt />
                    </Show>
                    <Show when=move || !chart.read().paths.is_empty()>
                        <p class="help">{in_layout}</p>
                        <ChartView chart on_adopt=adopt />
                    </Show>
                    {files}
                    <Blocks blocks />
                </MaybeStale>
            </div>
        </section>
    }
}
