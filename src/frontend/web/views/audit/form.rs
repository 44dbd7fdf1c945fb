//! The record, as fields or as JSON.

use leptos::prelude::*;

use super::claim::ClaimForm;
use super::json_editor::JsonEditor;
use super::other_keys::OtherKeys;
use crate::audit::record::fields::{self, Basis, FIELDS, FieldKind, VRAM};
use crate::common::json::Json;
use crate::common::quantity::GB;
use crate::estimator::gpu::{self, Gpu};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{
    Button, Field, Fold, Look, Menu, MenuItem, SelectInput, Tabs, TextArea, TextInput,
};
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::examples::OPENING_RECORD;
use crate::frontend::workspace::inputs::RecordInput;
use crate::frontend::workspace::options::SelectOption;
use crate::frontend::workspace::{BLANK_RECORD, Draft, Item, ItemKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Editor {
    Fields,
    Json,
}

#[component]
pub fn RecordForm() -> impl IntoView {
    let (app, editor) = (use_app(), RwSignal::new(Editor::Fields));
    let claim_is_open = RwSignal::new(app.workspace.read_untracked().unsent.claim_is_open);
    Effect::watch(
        move || claim_is_open.get(),
        move |&is_open, _, _| app.workspace.write().unsent.claim_is_open = is_open,
        false,
    );
    let opening = app.opening(ItemKind::Record);
    let is_unfinished = Memo::new(move |_| app.draft.with(|draft| draft.unfinished.is_some()));
    Effect::watch(move || opening.get(), move |_, _, _| editor.set(Editor::Fields), false);
    // Text that is not JSON has no fields. Once it is corrected, the editor stays under the cursor.
    Effect::new(move || {
        if is_unfinished.get() && editor.get() == Editor::Fields {
            editor.set(Editor::Json);
        }
    });
    // Only a record that is begun here, and has none of them, keeps the optional fields out of view.
    let has_more = RwSignal::new(false);
    let has_optional = Memo::new(move |_| {
        let is_optional = |(key, value): &(String, Json)| {
            fields::find(key)
                .is_none_or(|field| !field.required && (field.kind != FieldKind::Scenario || !value.is_object()))
        };
        let draft = app.draft.read();
        ![OPENING_RECORD, BLANK_RECORD].contains(&&draft.name[..]) || draft.record().members().iter().any(is_optional)
    });
    Effect::new(move || has_more.set(opening.with(|_| has_optional.get_untracked())));
    Effect::new(move || _ = has_optional.get().then(|| has_more.set(true)));
    let tabs = Signal::derive(move || {
        let fields = (!is_unfinished.get()).then_some((Editor::Fields, "Fields"));
        fields.into_iter().chain([(Editor::Json, "JSON")]).collect::<Vec<_>>()
    });
    let start_new = move || {
        app.open(Item::Record(Draft::blank().into()));
        app.focus.send(Focus::Input(RecordInput::Field(&FIELDS[0]).into()));
    };
    view! {
        <div class="later-inputs">
            <div class="form-top">
                <Tabs
                    label="Edit the record as"
                    tabs
                    current=editor
                    on_choose=Callback::new(move |chosen| editor.set(chosen))
                />
                <Button look=Look::Small on_press=start_new>
                    "New"
                </Button>
            </div>
            <Show when=move || app.draft.with(|draft| draft.name == OPENING_RECORD)>
                <p class="origin">"This starts as a synthetic example. Type your own figures over it, or press New."</p>
            </Show>
            <Show when=move || editor.get() == Editor::Fields fallback=JsonEditor>
                <RecordFields required=true />
                <Fold title="Check a claim made in percent".to_owned() open=claim_is_open>
                    <ClaimForm />
                </Fold>
                <Fold title="Optional fields and other keys".to_owned() open=has_more>
                    <RecordFields required=false />
                    <OtherKeys />
                </Fold>
            </Show>
        </div>
    }
}

#[component]
fn RecordFields(required: bool) -> impl IntoView {
    let fields = FIELDS.iter().filter(|field| field.required == required && field.kind != FieldKind::Scenario);
    view! { <div class="fields record-fields">{fields.map(|field| view! { <RecordField field /> }).collect_view()}</div> }
}

#[component]
fn RecordField(field: &'static fields::Field) -> impl IntoView {
    let label = if field.unit.is_empty() { field.label.into() } else { format!("{}, {}", field.label, field.unit) };
    let control = move || match field.kind {
        FieldKind::Text => view! { <TextArea rows=3 /> }.into_any(),
        FieldKind::Date | FieldKind::Scenario => view! { <TextInput /> }.into_any(),
        FieldKind::Positive | FieldKind::NotNegative | FieldKind::Version => {
            view! { <TextInput numeric=true /> }.into_any()
        }
        FieldKind::Basis => {
            let named = Basis::NAMES.iter().map(|name| SelectOption::new(name, name));
            view! { <SelectInput choices=Vec::from_iter([SelectOption::new("", "unknown")].into_iter().chain(named)) /> }
                .into_any()
        }
    };
    view! {
        <Field input=RecordInput::Field(field).into() label help=field.help wide=field.kind == FieldKind::Text>
            {control()}
            {(field.key == VRAM).then(|| view! { <GpuSizes field /> })}
        </Field>
    }
}

#[component]
fn GpuSizes(field: &'static fields::Field) -> impl IntoView {
    let app = use_app();
    let item = move |gpu: &'static Gpu| {
        let size = Json::rounded(gpu.capacity() / GB, 4).compact();
        let label = format!("{}: {size} GB", gpu::title(&gpu.name));
        view! { <MenuItem label on_press=move || app.choose(&RecordInput::Field(field).into(), &size) /> }
    };
    view! {
        <Menu label="GPU" name="Take the memory of a GPU">
            {gpu::usual().map(item).collect_view()}
        </Menu>
    }
}
