use crate::frontend::workspace::Arrival;
use leptos::prelude::*;

use crate::api::File;
use crate::audit::record::{DocumentKind, kind_of};
use crate::common::json;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Field, Look, TextArea};
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::Notice;
use crate::frontend::workspace::inputs::RecordInput;

#[component]
pub fn JsonEditor() -> impl IntoView {
    let app = use_app();
    let problem =
        Memo::new(move |_| app.draft.with(|draft| draft.unfinished_problem()).map(|problem| problem.located()));
    let repaired = Memo::new(move |_| app.draft.with(|draft| draft.unfinished.as_deref().and_then(json::repaired)));
    let set_text = move |text: &str| {
        app.change_record(|draft| draft.set_text(text));
        app.focus.send(Focus::Input(RecordInput::Text.into()));
    };
    let repair = move || {
        if let Some(repaired) = repaired.get_untracked() {
            set_text(&repaired.text);
            app.say(Notice::of_repair(repaired.changes));
        }
    };
    let is_no_record =
        move || app.draft.with(|draft| draft.unfinished.is_none() && kind_of(draft.record()) != DocumentKind::Record);
    let explore = move || {
        let draft = app.draft.get_untracked();
        app.act(|workspace| {
            workspace.import(vec![Arrival::from(File::new(&draft.name, draft.document.text.as_str()))])
        });
        app.focus.send(Focus::Answer);
    };
    let copy = move || app.copy(app.draft.read_untracked().document.text.clone(), Notice::new("The record is copied."));
    view! {
        <div class="json-editor">
            <Field input=RecordInput::Text.into() label="The record as JSON">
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
                    fallback=move || view! { <Button on_press=copy>"Copy JSON"</Button> }
                >
                    <Button on_press=move || set_text(
                        &app.draft.get_untracked().document.text,
                    )>"Go back to the last valid JSON"</Button>
                </Show>
            </div>
        </div>
    }
}
