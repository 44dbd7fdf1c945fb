//! The four tabs under the headline.

use leptos::html;
use leptos::prelude::*;

use super::alternatives::AlternativesTable;
use super::hardware::Hardware;
use super::options::OptionList;
use super::results::use_results;
use super::stale::MaybeStale;
use crate::api::Patch;
use crate::frontend::chart::Size;
use crate::frontend::explore::panel::{PanelRequest, Plot, View};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, ChartView, Tabs, chart_size};
use crate::frontend::web::workers;

#[component]
pub fn PanelCard() -> impl IntoView {
    let (app, results, node) = (use_app(), use_results(), NodeRef::<html::Div>::new());
    let (tab, size) = (Memo::new(move |_| results.view.get().tab()), chart_size(node));
    let has_nothing = move || results.options.read().is_none() && app.explored.read().estimated.is_err();
    let view = move || match tab.get() {
        View::Changes => view! { <OptionList /> }.into_any(),
        View::Hardware => view! {
            <Hardware size />
            <Answer size />
        }
        .into_any(),
        View::TradeOffs(_) | View::Working => view! { <Answer size /> }.into_any(),
    };
    view! {
        <section class="card panel" aria-label="Details" class:empty=has_nothing>
            <Tabs label="Details" tabs=View::TABS.to_vec() current=tab on_choose=Callback::new(move |view| results.show(view)) />
            <div class="panel-view" node_ref=node>
                {view}
            </div>
        </section>
    }
}

/// The table, the chart and the blocks that a worker makes for the tab in view.
#[component]
fn Answer(size: Memo<Size>) -> impl IntoView {
    let results = use_results();
    let request = Memo::new(move |_| {
        Some(PanelRequest { query: results.query.get()?, view: results.view.get(), chart_size: size.get() })
    });
    let latest = workers::latest_panel(request);
    let is_stale = Memo::new(move |_| {
        latest.read().as_ref().map(|last| &last.request) != request.read().as_ref() || request.read().is_none()
    });
    let panel = Memo::new(move |_| latest.read().as_ref().map(|last| last.answer.clone()).unwrap_or_default());
    let alternatives = Memo::new(move |_| panel.read().alternatives.clone());
    let chart = Memo::new(move |_| panel.read().chart.clone().unwrap_or_default());
    // A stale point or row would change the run into one that it does not describe.
    let adopt = Callback::new(move |patch: Patch| {
        if !is_stale.get_untracked() {
            results.adopt(&patch);
        }
    });
    view! {
        <div class="panel-answer">
            <MaybeStale when=is_stale label="Updating…">
                <AlternativesTable alternatives is_stale on_adopt=adopt />
                <Blocks blocks=Memo::new(move |_| panel.read().blocks.clone()) />
                <Show when=move || matches!(results.view.get(), View::TradeOffs(_)) && latest.read().is_some()>
                    <Plots />
                    <p class="help">{move || panel.read().on_chart.clone()}</p>
                </Show>
                <Show when=move || panel.read().chart.is_some()>
                    <ChartView chart on_adopt=adopt />
                </Show>
            </MaybeStale>
        </div>
    }
}

#[component]
fn Plots() -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let plots = Memo::new(move |_| {
        let mode = app.explored.read().mode();
        Vec::from_iter(Plot::ALL.iter().filter_map(|&plot| Some((View::TradeOffs(plot), plot.title(mode)?))))
    });
    view! {
        <div class="plots">
            <Tabs label="Charts" tabs=plots current=results.view on_choose=Callback::new(move |view| results.show(view)) />
        </div>
    }
}
