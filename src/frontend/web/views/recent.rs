//! The runs, records and comparisons in this browser's storage.

use leptos::prelude::*;

use crate::common::quantity::print::several;
use crate::frontend::web::app::use_app;
use crate::frontend::web::browser::clock::local_time;
use crate::frontend::web::components::{Button, Fold, Look};
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::{Notice, Recent, Stored};

#[component]
pub fn RecentList() -> impl IntoView {
    let app = use_app();
    let recent = Memo::new(move |_| {
        app.stored.track();
        app.workspace.read_untracked().recent()
    });
    let clear = move || {
        app.act(|workspace| workspace.clear_recent());
        app.stored.notify();
    };
    view! {
        <section class="card recent" tabindex="-1" node_ref=focus_target(Focus::Recent)>
            <h2>"Recent, in this browser"</h2>
            <p class="help">
                "All your work is kept until you clear it, and beside it the twenty files that you last opened."
            </p>
            <table class="table" aria-label="Recent records">
                <tbody>
                    {move || recent.get().into_iter().map(|recent| view! { <Entry recent /> }).collect_view()}
                </tbody>
            </table>
            <div class="buttons">
                <Button on_press=clear>"Clear recent records"</Button>
            </div>
        </section>
    }
}

#[component]
fn Entry(recent: Recent) -> impl IntoView {
    let Recent { latest, earlier } = recent;
    let (time, about) = (local_time(latest.at), latest.summary.about.clone());
    let version = |stored: Stored| {
        view! {
            <li>
                <Opener label=format!("{}: {}", local_time(stored.at), stored.summary.about) stored />
            </li>
        }
    };
    let earlier = (!earlier.is_empty()).then(|| {
        view! {
            <Fold title=several(earlier.len(), "earlier version")>
                <ul>{earlier.iter().cloned().map(version).collect_view()}</ul>
            </Fold>
        }
    });
    view! {
        <tr>
            <td>
                <Opener label=latest.summary.source.clone() stored=latest />
            </td>
            <td data-label="Saved">{time}</td>
            <td>{about} {earlier}</td>
        </tr>
    }
}

#[component]
fn Opener(label: String, stored: Stored) -> impl IntoView {
    let app = use_app();
    let open = move || match stored.item() {
        Some(item) => app.open(item),
        None => app.say(Notice::failure("This entry of storage is damaged, and cannot be opened.")),
    };
    view! {
        <Button look=Look::Link name=format!("Open {label}") on_press=open>
            {label}
        </Button>
    }
}
