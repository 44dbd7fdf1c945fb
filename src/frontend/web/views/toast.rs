//! The latest notice, over the foot of the window, wherever the page is scrolled to.

use std::time::Duration;

use leptos::prelude::*;

use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Look, tone_class};
use crate::frontend::web::notices::Notice;

/// Time enough to read it at a slow pace.
fn reading_time(notice: &Notice) -> Duration {
    Duration::from_millis(4000 + 60 * notice.text.len() as u64)
}

#[component]
pub fn Toast() -> impl IntoView {
    let app = use_app();
    Effect::new(move || {
        let Some(time) = app.notice.read().as_ref().filter(|notice| notice.is_passing()).map(reading_time) else {
            return;
        };
        if let Ok(timer) = set_timeout_with_handle(move || app.notice.set(None), time) {
            on_cleanup(move || timer.clear());
        }
    });
    let notice = Memo::new(move |_| app.notice.get());
    view! {
        <div class="toasts" role="status">
            {move || notice.get().map(|notice| view! { <NoticeView notice /> })}
        </div>
    }
}

#[component]
fn NoticeView(notice: Notice) -> impl IntoView {
    let (app, Notice { text, items, tone, offer, to_copy }) = (use_app(), notice);
    let offer = offer.map(|(label, offer)| {
        view! {
            <Button look=Look::Small on_press=move || app.take_offer(offer.clone())>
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
                {offer} <Button look=Look::Link on_press=move || app.notice.set(None)>
                    "Dismiss"
                </Button>
            </div>
        </div>
    }
}
