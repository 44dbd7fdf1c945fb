//! The page, from the top down.

mod accuracy;
mod audit;
mod explore;
mod header;
mod records;
mod refusal;
mod report;
mod toast;

use leptos::prelude::*;

use super::app::{Tab, use_app};
use accuracy::Accuracy;
use audit::{AuditView, Unsent};
use explore::Explore;
use header::Header;
use records::Records;
use refusal::UnlessRefused;
use report::Report;
use toast::Toast;

#[component]
pub fn Page() -> impl IntoView {
    let app = use_app();
    provide_context(Unsent::default());
    let tab = Memo::new(move |_| app.tab.get());
    let view = move || match tab.get() {
        Tab::Explore => view! { <Explore /> }.into_any(),
        Tab::Audit => view! { <AuditView /> }.into_any(),
        Tab::Report => view! {
            <div class="reading">
                <UnlessRefused>
                    <Report />
                </UnlessRefused>
            </div>
        }
        .into_any(),
        Tab::Records => view! {
            <div class="reading">
                <UnlessRefused>
                    <Records />
                </UnlessRefused>
            </div>
        }
        .into_any(),
        Tab::Accuracy => view! {
            <div class="reading">
                <UnlessRefused>
                    <Accuracy />
                </UnlessRefused>
            </div>
        }
        .into_any(),
    };
    view! {
        <Header />
        <main>
            <Show when=move || app.storage_fails.get()>
                <p class="banner" role="status">
                    "Browser storage is blocked or full, so your work is kept only in the address. Export it to be safe."
                </p>
            </Show>
            {view}
            <Toast />
        </main>
    }
}
