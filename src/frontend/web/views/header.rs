//! The title, the views, and the ways in and out.

use leptos::prelude::*;
use web_sys::{Event, HtmlInputElement};

use crate::api::Patch;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Menu, MenuHeading, MenuItem, Tabs};
use crate::frontend::web::focus::Focus;
use crate::frontend::web::window;
use crate::frontend::workspace::examples::{Example, RECORDS, RUNS};
use crate::frontend::workspace::{Item, ItemKind, Tab, Way, Workspace};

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
            <h1>"Recompute Tax"</h1>
            <Tabs
                label="Views"
                tabs=[Tab::Explore, Tab::Audit, Tab::Compare].map(|tab| (tab, tab.name())).to_vec()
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
                <Open />
                <input type="file" multiple hidden node_ref=app.file_input on:change=chosen />
                <Button on_press=move || app.export()>"Export JSON"</Button>
                <Share />
            </div>
        </header>
    }
}

#[component]
fn Open() -> impl IntoView {
    let app = use_app();
    let run = move |example: &'static Example| {
        view! { <MenuItem label=example.label on_press=move || app.open(Item::Run(example.what_if().into())) /> }
    };
    let record = move |example: &'static Example| {
        view! { <MenuItem label=example.label on_press=move || app.open(Item::Record(example.draft().into())) /> }
    };
    let recent = move || {
        app.show(Tab::Compare);
        app.focus.send(Focus::Recent);
    };
    view! {
        <Menu label="Open">
            <MenuItem label="Files…" on_press=move || app.choose_files() />
            <MenuItem label="Recent work" on_press=recent />
            <MenuHeading text="Examples to explore" />
            {RUNS.iter().map(run).collect_view()}
            <MenuHeading text="Examples to audit" />
            {RECORDS.iter().map(record).collect_view()}
        </Menu>
    }
}

#[component]
fn Share() -> impl IntoView {
    let app = use_app();
    let of_subject = move || match app.workspace.read_untracked().subject().kind() {
        ItemKind::Run => view! {
            <MenuItem label="Report" on_press=move || app.show(Tab::Report) />
            <MenuItem label="Add to Compare" on_press=move || app.act(|workspace| workspace.pin(&Patch::default())) />
            <MenuItem label="Audit this run" on_press=move || app.audit_run() />
        }
        .into_any(),
        ItemKind::Record => view! {
            <MenuItem label="Report" on_press=move || app.show(Tab::Report) />
            <MenuItem label="Add to Compare" on_press=move || app.act(Workspace::add_record) />
        }
        .into_any(),
        ItemKind::Comparison => {
            let copy = move || {
                let report = app.workspace.read_untracked().report();
                app.copy_report(&report.unwrap_or_default());
            };
            view! {
                <MenuItem label="Copy Markdown" on_press=copy />
                <MenuItem label="Print" on_press=|| drop(leptos::prelude::window().print()) />
            }
            .into_any()
        }
    };
    view! {
        <Menu label="Share" primary=true>
            <MenuItem label="Copy link" on_press=move || app.copy_link() />
            <MenuItem label="Save as one HTML file" on_press=move || app.save_page() />
            {of_subject()}
        </Menu>
    }
}
