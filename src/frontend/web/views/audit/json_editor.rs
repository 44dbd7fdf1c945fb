use leptos::prelude::*;

use crate::audit::record::{Kind, kind_of};
use crate::common::json;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Field, Look, TextArea};
use crate::frontend::web::focus::Focus;
use crate::frontend::web::importing;
use crate::frontend::web::notices::Notice;
use crate::frontend::workspace::inputs::Input;

#[component]
pub fn JsonEditor() -> impl IntoView {
    let app = use_app();
    let problem =
        Memo::new(move |_| app.with_draft(|draft| draft.unfinished_problem()).map(|problem| problem.located()));
    let repaired = Memo::new(move |_| app.with_draft(|draft| draft.unfinished.as_deref().and_then(json::repaired)));
    let set_text = move |text: &str| {
        app.change(|draft| draft.set_text(text));
        app.send_focus(Focus::Input(Input::Text));
    };
    let repair = move || {
        if let Some(repaired) = repaired.get_untracked() {
            set_text(&repaired.text);
            app.say(Notice::of_repair(repaired.changes));
        }
    };
    let is_no_record =
        move || app.with_draft(|draft| draft.unfinished.is_none() && kind_of(draft.record()) != Kind::Record);
    let explore = move || {
        let draft = app.draft();
        importing::import(app, &draft.name, draft.document.text.as_bytes());
        app.send_focus(Focus::Answer);
    };
    view! {
        <div class="json-editor">
            <Field input=Input::Text label="The record as JSON">
                <TextArea rows=20 />
            </Field>
            <p class="problem">{problem}</p>
            <div class="buttons">
                <Show when=is_no_record>
                    <Button look=Look::Primary on_press=explore>
                        "Open it in Explore"
                    </Button>
                </Show>
                <Show when=move || repaired.read().is_some()>
                    <Button look=Look::Primary on_press=repair>
                        "Repair it"
                    </Button>
                </Show>
                <Show
                    when=move || problem.read().is_some()
                    fallback=move || view! { <Button on_press=move || app.copy_json()>"Copy JSON"</Button> }
                >
                    <Button on_press=move || set_text(
                        &app.draft().document.text,
                    )>"Go back to the last valid JSON"</Button>
                </Show>
            </div>
        </div>
    }
}
