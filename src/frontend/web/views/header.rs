//! The title, the toolbar, the tabs, and messages.

use std::sync::Arc;

use leptos::prelude::*;

use super::controls::{Button, button, group, live, menu, paragraph};
use crate::audit::record::Kind;
use crate::frontend::web::actions::Action;
use crate::frontend::web::state::{App, Tab};
use crate::frontend::web::{browser, importing};
use crate::frontend::workspace::examples::{self, EXAMPLES};

const TABS: [(Tab, &str); 5] = [
    (Tab::Audit, "Audit"),
    (Tab::Explore, "Explore"),
    (Tab::Report, "Report"),
    (Tab::Records, "Records"),
    (Tab::Accuracy, "Accuracy"),
];

pub fn view(app: App) -> AnyView {
    let tabs = live(move || {
        let tab = |&(tab, label): &(Tab, &str)| {
            Button { current: app.tab.get() == tab, ..Button::new(label, "tab") }.doing(app, Action::Show(tab))
        };
        TABS.iter().map(tab).collect::<Vec<_>>().into_any()
    });
    let undo = live(move || {
        let history = app.history.read();
        let step =
            |label, possible: bool, action| Button { inert: !possible, ..Button::new(label, "") }.doing(app, action);
        vec![step("Undo", history.can_undo(), Action::Undo), step("Redo", history.can_redo(), Action::Redo)].into_any()
    });
    let chosen = move |event: web_sys::Event| {
        let input = event_target::<web_sys::HtmlInputElement>(&event);
        importing::files(app, input.files());
        // Otherwise choosing the same file again would be no change.
        input.set_value("");
    };
    let sharing = vec![
        button(app, "Copy JSON", Action::CopyJson),
        button(app, "Copy link", Action::CopyLink),
        Button::new("Export JSON", "primary").doing(app, Action::Export),
    ];
    view! {
        <header>
            <div class="brand">
                <h1>"Recompute Tax"</h1>
                <p>
                    "Recomputing activations saves GPU memory and costs arithmetic: the FLOP tax. "
                    "Audit a claim about that trade, or explore your own, offline."
                </p>
            </div>
            <div class="bar">
                <nav aria-label="Views">{tabs}</nav>
                <div class="buttons">
                    {example_menu(app)}
                    <label class="file" title="A record, a scenario or a config.json. You can also drop or paste one.">
                        "Open files…"
                        <input type="file" multiple on:change=chosen />
                    </label>
                    {undo}
                    {sharing}
                </div>
            </div>
        </header>
    }
    .into_any()
}

fn example_menu(app: App) -> AnyView {
    let options = || {
        let labels = EXAMPLES.iter().map(|example| example.0).chain(["Blank record"]);
        let examples = labels.enumerate().map(|(index, label)| (index.to_string(), label.to_owned()));
        ([(String::new(), "Examples…".to_owned())].into_iter().chain(examples).collect(), String::new())
    };
    let open = move |index: String| {
        if let Ok(index) = index.parse() {
            let (draft, kind) = examples::open(index, &browser::today());
            app.open(draft, if kind == Kind::Record { Tab::Audit } else { Tab::Explore });
        }
    };
    menu("examples", None, Some("Examples"), Arc::new(options), Arc::new(open))
}

pub fn notices(app: App) -> AnyView {
    let notice = live(move || {
        let Some(notice) = app.notice.get() else { return ().into_any() };
        let actions = notice.actions.into_iter().chain([("Dismiss".into(), Action::Dismiss)]);
        let buttons = actions.map(|(label, action)| Button::new(&label, "small").doing(app, action)).collect();
        let to_copy = notice
            .to_copy
            .map(|text| view! { <textarea readonly aria-label="Text to copy" prop:value=text></textarea> });
        group(
            if notice.is_error { "notice failed" } else { "notice" },
            vec![paragraph("", &notice.text), to_copy.into_any(), group("buttons", buttons)],
        )
    });
    let storage = live(move || {
        let text =
            "Browser storage is blocked or full, so this record is kept only in the address. Export it to be safe.";
        app.storage_fails.get().then(|| paragraph("banner", text)).into_any()
    });
    view! { <div role="status">{storage} {notice}</div> }.into_any()
}
