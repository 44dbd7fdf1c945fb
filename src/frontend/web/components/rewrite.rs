//! The change to the user's files: its diff, and each whole new file to copy or download.

use leptos::prelude::*;

use super::{Button, Look};
use crate::common::secrets::MASK;
use crate::estimator::launch::Rewrite;
use crate::frontend::web::app::use_app;
use crate::frontend::web::browser::transfer;
use crate::frontend::workspace::Notice;

#[component]
pub fn RewriteView(
    rewrite: Rewrite,
    /// What the change is for, which tells its buttons from those of another.
    purpose: String,
    #[prop(into)] disabled: Signal<bool>,
) -> impl IntoView {
    if rewrite.is_empty() {
        return view! { <p class="help">"Your files start this run as they are."</p> }.into_any();
    }
    let (app, Rewrite { diff, files, has_cells, by_hand, .. }) = (use_app(), rewrite);
    let by_hand = by_hand.into_iter().map(|words| view! { <p class="warning caution">{words}</p> }).collect_view();
    if diff.is_empty() {
        return view! { <div class="rewrite">{by_hand}</div> }.into_any();
    }
    let is_one = files.len() == 1;
    let has_secret = files.iter().any(|(_, text)| text.contains(MASK));
    let buttons = |(name, text): (String, String)| {
        let what = if is_one { format!("the new {}", if has_cells { "cell" } else { "file" }) } else { name.clone() };
        let copied = Notice::new(&format!("The new {name} is copied."));
        let text = StoredValue::new(text);
        let download = (!has_cells).then(|| {
            view! {
                <Button
                    look=Look::Small
                    name=format!("Download {name}: {purpose}")
                    disabled
                    on_press=move || transfer::download(&name, "application/octet-stream", &text.get_value())
                >
                    "Download"
                </Button>
            }
        });
        view! {
            <Button
                look=Look::Small
                name=format!("Copy {what}: {purpose}")
                disabled
                on_press=move || app.copy(text.get_value(), copied.clone())
            >
                {format!("Copy {what}")}
            </Button>
            {download}
        }
    };
    let buttons = files.into_iter().map(buttons).collect_view();
    view! {
        <div class="rewrite">
            <pre data-diff tabindex="0">
                {diff.split_inclusive('\n').map(line).collect_view()}
            </pre>
            {by_hand}
            <div class="buttons">
                {buttons}
                <Button
                    look=Look::Link
                    name=format!("Copy the diff: {purpose}")
                    disabled
                    on_press=move || app.copy(diff.clone(), Notice::new("The diff is copied."))
                >
                    "Copy the diff"
                </Button>
            </div>
            <p class="help">
                {has_secret.then(|| format!("A token or a password is {MASK} in the new file, so put yours back."))}
            </p>
        </div>
    }
    .into_any()
}

/// Lines that start with + or -.
#[component]
pub fn ChangedLines(lines: String) -> impl IntoView {
    view! {
        <div class="rewrite">
            <pre tabindex="0">{lines.split_inclusive('\n').map(line).collect_view()}</pre>
        </div>
    }
}

fn line(text: &str) -> impl IntoView + use<> {
    let class = match text {
        _ if ["+++ ", "--- ", "@@"].iter().any(|start| text.starts_with(start)) => "place",
        _ if text.starts_with('+') => "added",
        _ if text.starts_with('-') => "removed",
        _ => "kept",
    };
    view! { <span class=class>{text.to_owned()}</span> }
}
