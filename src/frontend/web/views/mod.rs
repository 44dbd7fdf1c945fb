//! The page, from the top down.

mod accuracy;
mod audit;
mod compare;
mod explore;
mod followed_row;
mod header;
mod recent;
mod refusal;
mod report;
mod toast;

use leptos::prelude::*;

use super::app::use_app;
use crate::frontend::workspace::Tab;
use accuracy::AccuracyView;
use audit::AuditView;
use compare::Compare;
use explore::Explore;
use header::Header;
use refusal::UnlessRefused;
use report::Report;
use toast::Toast;

#[component]
pub fn Page() -> impl IntoView {
    let app = use_app();
    let is_refused = Memo::new(move |_| app.workspace.read().refused.is_some());
    Effect::watch(
        move || (app.tab.get(), is_refused.get()),
        |_, _, _| window().scroll_to_with_x_and_y(0.0, 0.0),
        false,
    );
    let view = move || match app.tab.get() {
        Tab::Explore => view! { <Explore /> }.into_any(),
        Tab::Audit => view! { <AuditView /> }.into_any(),
        Tab::Report => view! {
            <OneColumn>
                <Report />
            </OneColumn>
        }
        .into_any(),
        Tab::Compare => view! {
            <OneColumn>
                <Compare />
            </OneColumn>
        }
        .into_any(),
        Tab::Accuracy => view! {
            <OneColumn>
                <AccuracyView />
            </OneColumn>
        }
        .into_any(),
    };
    view! {
        <Header />
        <main>
            <Show when=move || app.is_unstored.get()>
                <p class="banner" role="status">
                    "Browser storage is blocked or full, so your work is kept only in this tab. "
                    <button type="button" on:click=move |_| app.export()>
                        "Export it"
                    </button>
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
