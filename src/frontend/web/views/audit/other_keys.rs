//! The record's keys that are not ours. They are kept, and can be edited.

use itertools::Itertools;
use leptos::prelude::*;
use leptos::slice;
use web_sys::SubmitEvent;

use crate::audit::record::fields::{self, FieldKind};
use crate::common::json::Json;
use crate::common::repair::Repair;
use crate::common::spelling::alike;
use crate::common::words::shortened;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Field, Look, PlainInput, TextInput};
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::inputs::{Input, RecordInput};

/// Beyond these, a key is left to the JSON view.
const MOST_KEYS: usize = 40;
const LONGEST_KEY: usize = 200;
const LONGEST_VALUE: usize = 4000;

fn is_other((key, value): &&(String, Json)) -> bool {
    fields::find(key).is_none_or(|field| field.kind == FieldKind::Scenario && !value.is_object())
}

#[component]
pub fn OtherKeys() -> impl IntoView {
    let app = use_app();
    let keys = Memo::new(move |_| {
        let is_typed_in = |key: &String| matches!(&*app.typing.read(), Some((Input::Record(RecordInput::Other(typed_in)), _)) if typed_in == key);
        let is_small = |(key, value): &&(String, Json)| {
            key.len() < LONGEST_KEY && (is_typed_in(key) || value.compact().len() < LONGEST_VALUE)
        };
        app.draft.with(|draft| {
            draft
                .record()
                .members()
                .iter()
                .filter(is_other)
                .take(MOST_KEYS)
                .filter(is_small)
                .map(|(key, _)| key.clone())
                .unique()
                .collect::<Vec<_>>()
        })
    });
    let left_out = move || {
        app.draft
            .with(|draft| draft.record().members().iter().filter(is_other).count())
            .saturating_sub(keys.read().len())
    };
    view! {
        <div class="fields other-keys">
            <For each=move || keys.get() key=String::clone let:key>
                <OtherKey key />
            </For>
            <p class="help wide">
                {move || {
                    Some(left_out()).filter(|&count| count > 0).map(|count| format!("{count} more in the JSON view."))
                }}
            </p>
            <NewKey />
        </div>
    }
}

#[component]
fn OtherKey(key: String) -> impl IntoView {
    let (app, name, repair) = (use_app(), format!("Remove {key}"), Repair::Remove(key.clone()));
    let remove = move || {
        app.change_record(|draft| draft.repair(&repair));
        app.focus.send(Focus::NewKey);
    };
    view! {
        <Field label=shortened(&key, 60) input=RecordInput::Other(key).into() wide=true>
            <TextInput />
            <Button look=Look::Small name on_press=remove>
                "Remove"
            </Button>
        </Field>
    }
}

#[component]
fn NewKey() -> impl IntoView {
    let (app, problem) = (use_app(), RwSignal::new(""));
    let workspace = app.workspace;
    let (text, set_text) = slice!(workspace.unsent.new_key);
    let add = move |event: SubmitEvent| {
        event.prevent_default();
        let key = text.get_untracked().trim().to_owned();
        let is_taken = app.draft.read_untracked().record().members().iter().any(|(other, _)| alike(other, &key));
        match (key.is_empty(), is_taken) {
            (true, _) => return problem.set("Give the new key a name."),
            (_, true) => return problem.set("The record has that key already."),
            _ => problem.set(""),
        }
        app.change_record(|draft| draft.set_field(&key, "".into()));
        set_text.set(String::new());
        let own = fields::find(&key).filter(|field| field.kind != FieldKind::Scenario);
        app.focus.send(Focus::Input(own.map_or(RecordInput::Other(key), RecordInput::Field).into()));
    };
    view! {
        <form class="new-key wide" on:submit=add>
            <PlainInput label="New key" text=(text, set_text) node_ref=focus_target(Focus::NewKey) />
            <button type="submit" class="button">
                "Add key"
            </button>
            <p class="problem" role="alert">
                {problem}
            </p>
        </form>
    }
}
