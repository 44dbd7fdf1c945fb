//! The page, from the top down. Users' text only ever becomes text nodes and attribute values.

mod answer;
mod audit;
mod blocks;
mod chart;
mod controls;
mod explore;
mod header;
mod record_form;
mod record_panel;
mod records;
mod review;
mod scenario_form;
mod verdict;

use leptos::prelude::*;

use super::derived::Derived;
use super::state::{App, Tab};
use controls::live;

pub fn page(app: App) -> AnyView {
    let tab = Derived::new(move || app.tab.get() as usize);
    // Each tab is built afresh; rebuilt in place, one's inputs would be reused as another's.
    let panel = move |shown: Tab, view: fn(App) -> AnyView| {
        live(move || if tab.get() == shown as usize { view(app) } else { ().into_any() })
    };
    let panels = vec![
        panel(Tab::Audit, audit::view),
        panel(Tab::Explore, explore::view),
        panel(Tab::Report, review::report),
        panel(Tab::Records, records::view),
        panel(Tab::Accuracy, review::accuracy),
    ];
    view! {
        {header::view(app)}
        <main>
            {verdict::view(app)}
            {header::notices(app)}
            {panels}
        </main>
    }
    .into_any()
}
