//! The record's fields, its other keys, and its JSON.

use std::sync::Arc;

use leptos::prelude::*;

use super::controls::{Button, Control, button, fold, group, lazy_fold, live, menu, paragraph, plain_input};
use crate::audit::record::fields::{self, Basis, FIELDS, Field, Kind, VRAM};
use crate::common::fix::Fix;
use crate::common::json::{self, Json};
use crate::common::quantity::GB;
use crate::common::words::shortened;
use crate::estimator::gpu;
use crate::frontend::web::actions::Action;
use crate::frontend::web::derived::Derived;
use crate::frontend::web::state::App;
use crate::frontend::workspace::inputs::Input;

/// Beyond these, a key is left to the JSON view.
const MAX_KEYS: usize = 40;
const MAX_VALUE: usize = 4000;

pub fn view(app: App) -> AnyView {
    let fields = FIELDS.iter().filter(|field| field.kind != Kind::Scenario).map(|field| field_control(app, field));
    let json = lazy_fold(
        "JSON",
        Arc::new(move || app.history.read().now.unfinished.is_some()),
        Arc::new(move || json_view(app)),
    );
    group("panel", vec![group("fields", fields.collect()), other_keys(app), json])
}

pub fn field_control(app: App, field: &'static Field) -> AnyView {
    let label = if field.unit.is_empty() { field.label.into() } else { format!("{}, {}", field.label, field.unit) };
    let mut control = Control::new(Input::Field(field), &label, field.help);
    match field.kind {
        Kind::Text => control.class = "field wide",
        Kind::Basis => control.choices = [""].into_iter().chain(Basis::NAMES.iter().copied()).collect(),
        kind => control.numeric = kind != Kind::Date,
    }
    control.extra = (field.key == VRAM).then(|| gpu_menu(app));
    control.view(app)
}

fn gpu_menu(app: App) -> AnyView {
    let options = || {
        let gpus = gpu::presets().map(|gpu| (Json::rounded(gpu.capacity() / GB, 4).compact(), gpu.name.clone()));
        ([(String::new(), "GPU…".into())].into_iter().chain(gpus).collect(), String::new())
    };
    let choose = move |size: String| app.run(&Action::Fix(Fix::Set(VRAM.into(), Json::typed(&size))));
    menu("gpu-sizes", None, Some("Take the memory of a GPU"), Arc::new(options), Arc::new(choose))
}

fn other_keys(app: App) -> AnyView {
    let keys = Derived::new(move || {
        let document = app.draft().document;
        let is_other = |(key, value): &&(String, Json)| {
            fields::find(key).is_none_or(|field| field.kind == Kind::Scenario && !value.is_object())
        };
        let others = || document.value.members().iter().filter(is_other);
        let typing = app.typing.read_untracked().as_ref().map(|(name, _)| name.clone());
        let is_small = |(key, value): &&(String, Json)| {
            key.len() < 200 && (Some(key) == typing.as_ref() || value.compact().len() < MAX_VALUE)
        };
        let mut keys: Vec<String> = Vec::new();
        for (key, _) in others().take(MAX_KEYS).filter(is_small) {
            if !keys.contains(key) {
                keys.push(key.clone());
            }
        }
        let left_out = others().count() - keys.len();
        (keys, left_out)
    });
    let rows = live(move || {
        let (keys, left_out) = keys.get();
        let left_out = (left_out > 0).then(|| paragraph("help wide", &format!("{left_out} more in the JSON view.")));
        let row = |key: String| {
            let remove = Button { name: Some(format!("Remove {key}")), ..Button::new("Remove", "small") };
            let extra = Some(remove.doing(app, Action::Fix(Fix::Remove(key.clone()))));
            Control { class: "field wide", extra, ..Control::new(Input::Other(key.clone()), &shortened(&key, 60), "") }
                .view(app)
        };
        group("fields", keys.into_iter().map(row).chain(left_out).collect())
    });
    let add = group("control", vec![plain_input("new-key", "New key"), button(app, "Add key", Action::AddKey)]);
    fold("Other keys", true, vec![rows, add])
}

fn json_view(app: App) -> AnyView {
    let problem = live(move || {
        let draft = app.draft();
        let Some(problem) = draft.unfinished_problem() else { return ().into_any() };
        let repair = draft.unfinished.as_deref().and_then(json::repaired).map(|mended| ("Repair it", mended.text));
        let ways_out = repair.into_iter().chain([("Go back to the last valid JSON", draft.document.text.clone())]);
        let buttons = ways_out.map(|(label, text)| Button::new(label, "small").doing(app, Action::SetText(text)));
        group("error", vec![paragraph("", &problem.located()), group("buttons", buttons.collect())])
    });
    view! {
        <textarea
            name="json"
            aria-label="The record as JSON"
            rows="16"
            spellcheck="false"
            prop:value=move || app.text_of(&Input::Text)
            on:input=move |event| app.type_into(&Input::Text, &event_target_value(&event))
            on:blur=move |_| app.stop_typing()
        ></textarea>
        {problem}
    }
    .into_any()
}
