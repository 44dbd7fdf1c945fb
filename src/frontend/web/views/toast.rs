//! The latest notice, over the foot of the window, wherever the page is scrolled to.

use std::time::Duration;

use leptos::prelude::*;

use crate::frontend::web::app::{App, use_app};
use crate::frontend::web::components::{Button, Look, tone_class};
use crate::frontend::workspace::{Followup, Notice, Tab};

/// Time enough to read it at a slow pace.
fn reading_time(notice: &Notice) -> Duration {
    Duration::from_millis(4000 + 60 * notice.text.len() as u64)
}

#[component]
pub fn Toast() -> impl IntoView {
    let app = use_app();
    let notice = Memo::new(move |_| app.workspace.read().notice.clone());
    Effect::new(move || {
        let Some(time) = notice.read().as_ref().filter(|notice| notice.is_passing()).map(reading_time) else {
            return;
        };
        if let Ok(timer) = set_timeout_with_handle(move || app.say(None), time) {
            on_cleanup(move || timer.clear());
        }
    });
    view! {
        <div class="toasts" role="status">
            <Show when=move || app.reading.read().is_none() fallback=Reading>
                {move || notice.get().map(|notice| view! { <NoticeView notice /> })}
            </Show>
        </div>
    }
}

#[component]
fn Reading() -> impl IntoView {
    let app = use_app();
    view! {
        <div class="notice">
            <p>"Reading the snapshot. It stays in this browser."</p>
            <progress aria-label="Reading the snapshot" value=move || app.reading.get()></progress>
        </div>
    }
}

fn follow_up(app: App, followup: &Followup) {
    app.say(None);
    match followup {
        Followup::Open(item) => app.open(item.clone()),
        Followup::Export(item) => app.download(item),
        Followup::UndoInComparison => app.act(|workspace| workspace.undo_in_comparison()),
        Followup::PutBack(held) => {
            app.act(|workspace| workspace.put_back(held));
            app.stored.notify();
        }
        Followup::Compare => app.show(Tab::Compare),
        Followup::AuditRun => app.audit_run(),
    }
}

#[component]
fn NoticeView(notice: Notice) -> impl IntoView {
    let (app, Notice { text, items, tone, followup, to_copy }) = (use_app(), notice);
    let followup = followup.map(|(label, followup)| {
        view! {
            <Button look=Look::Small on_press=move || follow_up(app, &followup)>
                {label}
            </Button>
        }
    });
    view! {
        <div class="notice">
            <div class="notice-text" tabindex=(!items.is_empty()).then_some("0")>
                <p class=tone_class(tone)>{text}</p>
                {(!items.is_empty())
                    .then(|| {
                        view! { <ul>{items.iter().map(|item| view! { <li>{item.clone()}</li> }).collect_view()}</ul> }
                    })}
                {to_copy.map(|text| view! { <textarea readonly aria-label="Text to copy" prop:value=text></textarea> })}
            </div>
            <div class="buttons">
                {followup} <Button look=Look::Link on_press=move || app.say(None)>
                    "Dismiss"
                </Button>
            </div>
        </div>
    }
}
