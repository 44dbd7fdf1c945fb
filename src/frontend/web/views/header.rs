//! The title, the views, and the ways in and out.

use leptos::prelude::*;
use web_sys::{Event, HtmlInputElement};

use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Look, Menu, MenuHeading, MenuItem, Tabs};
use crate::frontend::web::window;
use crate::frontend::workspace::Tab;
use crate::frontend::workspace::examples::{Example, RECORDS, SCENARIOS};
use crate::frontend::workspace::{Draft, Item, Way};

#[component]
pub fn Header() -> impl IntoView {
    let app = use_app();
    let chosen = move |event: Event| {
        let input = event_target::<HtmlInputElement>(&event);
        window::files(app, input.files());
        // Otherwise choosing the same file again would be no change.
        input.set_value("");
    };
    let [cannot_undo, cannot_redo] =
        [Way::Undo, Way::Redo].map(|way| Memo::new(move |_| !app.workspace.read().can(way)));
    let go = move |way| app.act(|workspace| workspace.go(way));
    view! {
        <header class="header">
            <hgroup>
                <h1>"Recompute Tax"</h1>
                <p class="help">"GPU memory against extra FLOPs"</p>
            </hgroup>
            <Tabs
                label="Views"
                tabs=Vec::from_iter(Tab::ALL.iter().map(|&tab| (tab, tab.name())))
                current=app.tab
                on_choose=Callback::new(move |tab| app.show(tab))
            />
            <div class="history buttons">
                <Button name="Undo" repeats=true disabled=cannot_undo on_press=move || go(Way::Undo)>
                    "↶"
                </Button>
                <Button name="Redo" repeats=true disabled=cannot_redo on_press=move || go(Way::Redo)>
                    "↷"
                </Button>
            </div>
            <div class="toolbar buttons">
                <Examples />
                <Button on_press=move || app.choose_files()>"Open…"</Button>
                <input type="file" multiple hidden node_ref=app.file_input on:change=chosen />
                <Button on_press=move || app.export()>"Export JSON"</Button>
                <Button look=Look::Primary on_press=move || app.copy_link()>
                    "Copy link"
                </Button>
            </div>
        </header>
    }
}

#[component]
fn Examples() -> impl IntoView {
    let app = use_app();
    let run = move |example: &'static Example| {
        view! { <MenuItem label=example.label on_press=move || app.open(Item::Run(example.what_if().into())) /> }
    };
    let record = move |example: &'static Example| {
        view! { <MenuItem label=example.label on_press=move || app.open(Item::Record(example.draft().into())) /> }
    };
    view! {
        <Menu label="Examples">
            <MenuHeading text="Runs to explore" />
            {SCENARIOS.iter().map(run).collect_view()}
            <MenuHeading text="Records to audit" />
            {RECORDS.iter().map(record).collect_view()}
            <MenuItem label="Blank record" on_press=move || app.open(Item::Record(Draft::blank().into())) />
        </Menu>
    }
}
