//! What a field says of its key in the run: where the value is from, or that nothing gives one.

use leptos::prelude::*;

use super::{Button, Look};
use crate::estimator::scenario::Key;
use crate::frontend::web::app::use_app;
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::Provenance;
use crate::frontend::workspace::form_words::in_form_words;

#[component]
pub fn Source(key: Key) -> impl IntoView {
    let app = use_app();
    let provenance = Memo::new(move |_| app.explored.read().provenance(key));
    let revert = move || {
        app.act(|workspace| workspace.revert(key));
        app.focus.send(Focus::Input(key.into()));
    };
    let words = move |short: String, whole: String| {
        view! {
            <span class="source" data-source=key.name() title=whole>
                {short}
            </span>
        }
        .into_any()
    };
    move || {
        Some(match provenance.get()? {
            Provenance::File { origin, is_trainers_own } => {
                let short = origin.line.clone().filter(|_| is_trainers_own).unwrap_or(origin.file.clone());
                words(short, format!("From {origin}"))
            }
            Provenance::Error => words("from the error".into(), "The out-of-memory error tells it".into()),
            Provenance::Automatic => words("automatic".into(), "It is chosen for the run until you set it".into()),
            Provenance::Override => view! {
                <span class="source" data-source=key.name()>
                    <Button
                        look=Look::Link
                        name=format!("Revert to the file: {}", key.description().label)
                        on_press=revert
                    >
                        "revert"
                    </Button>
                </span>
            }
            .into_any(),
        })
    }
}

#[component]
pub fn Asked(key: Key) -> impl IntoView {
    let app = use_app();
    let text = Memo::new(move |_| {
        let explored = app.explored.read();
        let text = in_form_words(&explored.questions().find(|question| question.key == key)?.text, "");
        // The headline has the whole of a question that keeps it from an estimate.
        let is_missing = explored.gathered.missing.iter().any(|question| question.key == key);
        Some(if is_missing { text.split_inclusive('?').next()?.to_owned() } else { text })
    });
    move || {
        text.get().map(|text| {
            view! {
                <p class="question" data-question=key.name()>
                    {text}
                </p>
            }
        })
    }
}
