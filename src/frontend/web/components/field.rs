//! A labelled control for one value of the run or the record, with its help and its problems.

use std::sync::atomic::{AtomicU32, Ordering};

use leptos::context::Provider;
use leptos::html;
use leptos::prelude::*;
use web_sys::HtmlInputElement;

use super::source::{Asked, Source};
use super::{ProblemList, Select, aria};
use crate::common::problem::Problem;
use crate::common::quantity::converted;
use crate::common::words::shortened;
use crate::frontend::web::app::use_app;
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::form_words::for_form;
use crate::frontend::workspace::inputs::Input;
use crate::frontend::workspace::options::SelectOption;

/// Ids tie labels and descriptions to their controls, and have no other use.
pub fn unique_id() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("id-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// What a `Field` tells the control inside it.
#[derive(Clone)]
pub struct FieldIds {
    pub input: Input,
    pub control: String,
    pub notes: String,
    pub is_invalid: Signal<bool>,
}

/// The problems that a view's fields pick their own from.
#[derive(Clone, Copy)]
pub struct FormProblems(pub Memo<Vec<Problem>>);

fn problems_of(input: Input) -> Memo<Vec<Problem>> {
    let (app, FormProblems(all)) = (use_app(), expect_context());
    Memo::new(move |_| {
        let is_own = |problem: &Problem| input.has(problem, &app.explored.read());
        // A line and a column mean nothing beside a form's field.
        all.get().into_iter().filter(is_own).map(|problem| for_form(Problem { position: None, ..problem })).collect()
    })
}

#[component]
pub fn Field(
    input: Input,
    #[prop(into)] label: Signal<String>,
    /// Shown on demand, and while a required field is still empty.
    #[prop(optional)]
    help: &'static str,
    #[prop(optional)] wide: bool,
    /// A few words beside the label, in place of help.
    #[prop(optional)]
    remark: &'static str,
    children: Children,
) -> impl IntoView {
    let (app, all, asked) = (use_app(), problems_of(input.clone()), RwSignal::new(false));
    let (key, of_record) = (input.key(), matches!(input, Input::Record(_)));
    let is_awaited = Memo::new(move |_| of_record && all.read().iter().any(|problem| app.draft.read().awaits(problem)));
    let problems = Memo::new(move |_| if is_awaited.get() { Vec::new() } else { all.get() });
    let (control, notes) = (unique_id(), unique_id());
    let is_invalid = Signal::derive(move || !problems.read().is_empty());
    let ids = FieldIds { input: input.clone(), control: control.clone(), notes: notes.clone(), is_invalid };
    let help_button = (!help.is_empty()).then(|| {
        view! {
            <button
                type="button"
                class="help-button"
                aria-label=move || format!("What is this? {}", label.get())
                aria-expanded=move || aria(asked.get())
                on:click=move |_| asked.update(|asked| *asked = !*asked)
            >
                "?"
            </button>
        }
    });
    view! {
        <div class="field" class:wide=wide>
            <div class="field-label">
                <label for=control>{label}</label>
                {(!remark.is_empty()).then(|| view! { <span class="remark">{remark}</span> })}
                {help_button}
                {key.map(|key| view! { <Source key /> })}
            </div>
            <div class="field-control">
                <Provider value=ids>{children()}</Provider>
            </div>
            <div class="field-notes" id=notes>
                {key.map(|key| view! { <Asked key /> })}
                <p class="help">{move || if asked.get() || is_awaited.get() { help } else { "" }}</p>
                <ProblemList problems of_run=!of_record then=Callback::new(move |_| Focus::Input(input.clone())) />
            </div>
        </div>
    }
}

/// `type="number"` would read `0,5` as 05 and `1e` as nothing.
#[component]
pub fn TextInput(#[prop(optional)] numeric: bool, #[prop(optional, into)] hint: Signal<String>) -> impl IntoView {
    let (app, FieldIds { input, control, notes, is_invalid }) = (use_app(), expect_context());
    let (name, text, node) = (input.name(), app.text_of(input.clone()), focus_target(Focus::Input(input.clone())));
    // A search may change the value just as the user is about to type over it.
    let select_again = move || {
        let is_idle =
            |field: &HtmlInputElement| app.typing.read_untracked().is_none() && field.matches(":focus") == Ok(true);
        node.get_untracked().filter(is_idle).inspect(HtmlInputElement::select);
    };
    Effect::watch(move || text.get(), move |_, _, _| select_again(), false);
    // A value that is typed in another unit is shown in the field's own.
    let own = input.clone();
    let hint = move || {
        let is_converted =
            converted(own.unit_key(), &text.read()).is_some_and(|value| !text.read().contains(&value.plain()));
        if is_converted { format!("= {}", app.workspace.read().text_of(&own)) } else { hint.get() }
    };
    view! {
        <span class="text-input">
            <input
                type="text"
                id=control
                name=name
                inputmode=numeric.then_some("decimal")
                autocomplete="off"
                spellcheck="false"
                data-undo
                aria-describedby=notes
                aria-invalid=move || is_invalid.get().then_some("true")
                node_ref=node
                prop:value=text
                on:input=move |event| app.type_into(&input, &event_target_value(&event))
                on:blur=move |_| app.stop_typing()
            />
            <span class="hint">{hint}</span>
        </span>
    }
}

/// A one-line input would drop the text's line breaks.
#[component]
pub fn TextArea(rows: u32) -> impl IntoView {
    let (app, FieldIds { input, control, notes, is_invalid }) = (use_app(), expect_context());
    let (name, text, node) = (input.name(), app.text_of(input.clone()), focus_target(Focus::Input(input.clone())));
    view! {
        <textarea
            id=control
            name=name
            rows=rows
            spellcheck="false"
            data-undo
            aria-describedby=notes
            aria-invalid=move || is_invalid.get().then_some("true")
            node_ref=node
            prop:value=text
            on:input=move |event| app.type_into(&input, &event_target_value(&event))
            on:blur=move |_| app.stop_typing()
        ></textarea>
    }
}

/// A value that is none of the choices is listed too, so that the control never shows another.
#[component]
pub fn SelectInput(#[prop(into)] choices: Signal<Vec<SelectOption>>) -> impl IntoView {
    let (app, FieldIds { input, control, .. }) = (use_app(), expect_context());
    let (name, value, node) = (input.name(), app.text_of(input.clone()), focus_target(Focus::Input(input.clone())));
    let choices = Memo::new(move |_| {
        let (mut choices, value) = (choices.get(), value.get());
        if choices.iter().all(|choice| choice.value != value) {
            choices.push(SelectOption::new(&value, &shortened(&value, 40)));
        }
        choices
    });
    let choose = Callback::new(move |value: String| app.choose(&input, &value));
    view! { <Select id=control name choices value node_ref=node on_choose=choose /> }
}

/// A few choices, all in view.
#[component]
pub fn Segmented(input: Input, label: &'static str, choices: Vec<SelectOption>) -> impl IntoView {
    let app = use_app();
    let current = app.text_of(input.clone());
    let radio = |SelectOption { value, label }| {
        let (input, own) = (input.clone(), value.clone());
        view! {
            <label>
                <input
                    type="radio"
                    name=input.name()
                    value=value
                    prop:checked=move || *current.read() == own
                    on:change=move |event| app.choose(&input, &event_target_value(&event))
                />
                {label}
            </label>
        }
    };
    view! {
        <div class="segmented" role="radiogroup" aria-label=label>
            {choices.into_iter().map(radio).collect_view()}
        </div>
    }
}

/// For text that is no part of a record until its form is sent.
#[component]
pub fn PlainInput(
    label: &'static str,
    text: (Signal<String>, SignalSetter<String>),
    #[prop(optional)] node_ref: NodeRef<html::Input>,
) -> impl IntoView {
    let (id, (text, set_text)) = (unique_id(), text);
    view! {
        <div class="field">
            <label class="field-label" for=id.clone()>
                {label}
            </label>
            <input
                type="text"
                id=id
                autocomplete="off"
                spellcheck="false"
                node_ref=node_ref
                prop:value=text
                on:input=move |event| set_text.set(event_target_value(&event))
            />
        </div>
    }
}
