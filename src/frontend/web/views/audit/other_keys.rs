//! The record's keys that are not ours. They are kept, and can be edited.

use itertools::Itertools;
use leptos::prelude::*;
use web_sys::SubmitEvent;

use super::Unsent;
use crate::audit::record::fields::{self, Kind};
use crate::common::json::Json;
use crate::common::repair::Repair;
use crate::common::spelling::alike;
use crate::common::words::shortened;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Field, Look, PlainInput, TextInput};
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::inputs::Input;

/// Beyond these, a key is left to the JSON view.
const MOST_KEYS: usize = 40;
const LONGEST_KEY: usize = 200;
const LONGEST_VALUE: usize = 4000;

fn is_other((key, value): &&(String, Json)) -> bool {
    fields::find(key).is_none_or(|field| field.kind == Kind::Scenario && !value.is_object())
}

#[component]
pub fn OtherKeys() -> impl IntoView {
    let app = use_app();
    let keys = Memo::new(move |_| {
        let is_typed_in =
            |key: &String| matches!(&*app.typing.read(), Some((Input::Other(typed_in), _)) if typed_in == key);
        let is_small = |(key, value): &&(String, Json)| {
            key.len() < LONGEST_KEY && (is_typed_in(key) || value.compact().len() < LONGEST_VALUE)
        };
        app.with_draft(|draft| {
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
        app.with_draft(|draft| draft.record().members().iter().filter(is_other).count())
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
        app.change(|draft| draft.apply(&repair));
        app.send_focus(Focus::NewKey);
    };
    view! {
        <Field label=shortened(&key, 60) input=Input::Other(key) wide=true>
            <TextInput />
            <Button look=Look::Small name on_press=remove>
                "Remove"
            </Button>
        </Field>
    }
}

#[component]
fn NewKey() -> impl IntoView {
    let (app, text, problem) = (use_app(), expect_context::<Unsent>().new_key, RwSignal::new(""));
    let add = move |event: SubmitEvent| {
        event.prevent_default();
        let key = text.get_untracked().trim().to_owned();
        let is_taken = app.draft().record().members().iter().any(|(other, _)| alike(other, &key));
        match (key.is_empty(), is_taken) {
            (true, _) => return problem.set("Give the new key a name."),
            (_, true) => return problem.set("The record has that key already."),
            _ => problem.set(""),
        }
        app.change(|draft| draft.set_field(&key, "".into()));
        text.set(String::new());
        let own = fields::find(&key).filter(|field| field.kind != Kind::Scenario);
        app.send_focus(Focus::Input(own.map_or(Input::Other(key), Input::Field)));
    };
    view! {
        <form class="new-key wide" on:submit=add>
            <PlainInput label="New key" text node_ref=focus_target(Focus::NewKey) />
            <button type="submit" class="button">
                "Add key"
            </button>
            <p class="problem" role="alert">
                {problem}
            </p>
        </form>
    }
}
