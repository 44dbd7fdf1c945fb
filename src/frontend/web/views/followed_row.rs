use leptos::prelude::*;

use crate::common::words::shortened;
use crate::frontend::web::app::use_app;
use crate::frontend::workspace::ItemKind;

/// Says so if the run or the record on screen is a row of the comparison.
#[component]
pub fn FollowedRow(kind: ItemKind) -> impl IntoView {
    let app = use_app();
    let advice = if kind == ItemKind::Run { " To keep it as it was, pin your changes as a new row." } else { "" };
    let words = Memo::new(move |_| {
        let name = shortened(app.workspace.read().followed_row(kind)?, 60);
        Some(format!("You are editing {name} in Compare.{advice}"))
    });
    view! { <p class="origin">{words}</p> }
}
