//! The page, from the top down.

mod accuracy;
mod audit;
mod compare;
mod explore;
mod header;
mod recent;
mod refusal;
mod report;
mod toast;

use leptos::prelude::*;

use super::app::{Tab, use_app};
use accuracy::Accuracy;
use audit::{AuditView, Unsent};
use compare::Compare;
use explore::Explore;
use header::Header;
use refusal::UnlessRefused;
use report::Report;
use toast::Toast;

#[component]
pub fn Page() -> impl IntoView {
    let app = use_app();
    provide_context(Unsent::default());
    let view = move || match app.tab.get() {
        Tab::Explore => view! { <Explore /> }.into_any(),
        Tab::Audit => view! { <AuditView /> }.into_any(),
        Tab::Report => view! { <OneColumn><Report /></OneColumn> }.into_any(),
        Tab::Compare => view! { <OneColumn><Compare /></OneColumn> }.into_any(),
        Tab::Accuracy => view! { <OneColumn><Accuracy /></OneColumn> }.into_any(),
    };
    view! {
        <Header />
        <main>
            <Show when=move || app.storage_fails.get()>
                <p class="banner" role="status">
                    "Browser storage is blocked or full, so your work is kept only in this tab and its address. Export it to be safe."
                </p>
            </Show>
            {view}
            <Toast />
        </main>
    }
}

/// One column, for a view that has no form.
#[component]
fn OneColumn(children: ChildrenFn) -> impl IntoView {
    view! {
        <div class="reading">
            <UnlessRefused children />
        </div>
    }
}
