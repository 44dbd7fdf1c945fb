//! Every scenario key: the common ones in view, the rest folded away.

use std::sync::Arc;

use leptos::prelude::*;

use super::controls::{Control, fold, group, lazy_fold, live, paragraph};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::estimator::gpu;
use crate::estimator::model::presets;
use crate::estimator::scenario::{Domain, Group, Key, Mode, Policy};
use crate::frontend::web::derived::Derived;
use crate::frontend::web::state::App;
use crate::frontend::workspace::inputs::{Input, config_of};

const FOLDS: [(Group, &str); 5] = [
    (Group::Recomputation, "Recomputation and the planner"),
    (Group::Numerics, "Precision and optimizer"),
    (Group::Adapters, "LoRA and QLoRA"),
    (Group::Parallel, "Several GPUs: FSDP and other layouts"),
    (Group::Assumptions, "Assumptions"),
];

pub fn view(app: App) -> AnyView {
    // A key of the other mode stays in view while it is set, so that it can be unset.
    let shown: Derived<Vec<Key>> = Derived::new(move || {
        let mode = Mode::spelt(&app.value_of(&Input::Scenario(Key::Mode))).unwrap_or(Mode::Training);
        let json = &app.scenario.read().json;
        Key::ALL.iter().copied().filter(|&key| key.scope().includes(mode) || is_set(key, json)).collect()
    });
    let controls = move |wanted: Group| {
        live(move || {
            let keys: Vec<Key> = shown.get().into_iter().filter(|key| key.description().group == wanted).collect();
            let runs = (wanted == Group::Recomputation && !keys.is_empty()).then(|| {
                let help = "From the first layer on, like: full 24, mlp 4. The rest get none.";
                Control { class: "field wide", ..Control::new(Input::Runs, "Runs of layers", help) }.view(app)
            });
            let note = keys.is_empty().then(|| paragraph("help wide", "Nothing here applies to prefill."));
            group(
                "fields",
                runs.into_iter().chain(keys.into_iter().map(|key| key_control(app, key))).chain(note).collect(),
            )
        })
    };
    let folds = live(move || {
        app.opened.track();
        let json = app.scenario.read_untracked().json.clone();
        let has_set_key = |wanted: Group| {
            Key::ALL
                .iter()
                .any(|&key| key.description().group == wanted && key != Key::ReserveGib && is_set(key, &json))
        };
        let unsupported = app
            .scenario
            .read_untracked()
            .reading
            .as_ref()
            .is_err_and(|all| all.iter().any(|p| p.code == Code::UnsupportedModel));
        let open = |wanted: Group| has_set_key(wanted) || wanted == Group::Assumptions && unsupported;
        FOLDS
            .iter()
            .map(|&(wanted, title)| fold(title, open(wanted), vec![controls(wanted)]))
            .collect::<Vec<_>>()
            .into_any()
    });
    group("panel", vec![controls(Group::Common), folds, dimensions(app)])
}

fn is_set(key: Key, scenario: &Json) -> bool {
    scenario.get(key.name()).is_some_and(|value| *value != key.description().default)
}

fn key_control(app: App, key: Key) -> AnyView {
    let about = key.description();
    let mut control = Control::new(Input::Scenario(key), about.label, about.help);
    control.choices = match about.domain {
        Domain::Model => presets::NAMES.to_vec(),
        Domain::Gpu => gpu::names(),
        Domain::Policy => Policy::NAMES.to_vec(),
        Domain::Switch => vec!["false", "true"],
        Domain::Choice(names) => {
            (about.default == Json::Null).then_some("").into_iter().chain(names.iter().copied()).collect()
        }
        _ => Vec::new(),
    };
    control.numeric = about.domain != Domain::Tokens;
    if key == Key::SequenceLength {
        (control.class, control.extra) = ("field wide", Some(length_slider(app, key)));
    }
    control.view(app)
}

/// Four steps to each doubling, from 1k to 4M.
fn length_slider(app: App, key: Key) -> AnyView {
    let length_at = |step: u32| (4 + step % 4) << (8 + step / 4);
    let length = move || crate::common::quantity::parse_tokens(&app.value_of(&Input::Scenario(key))).unwrap_or(0.0);
    let step = move || (0..48).find(|&step| f64::from(length_at(step)) >= length()).unwrap_or(48).to_string();
    let slide = move |event: web_sys::Event| {
        let length = length_at(event_target_value(&event).parse().unwrap_or(0)).to_string();
        app.change(Some("slider"), |draft| Input::Scenario(key).write(draft, &length));
    };
    view! {
        <input
            type="range"
            min="0"
            max="48"
            aria-label="Length"
            aria-valuetext=move || Some(crate::common::quantity::print::count(length()) + " tokens")
            prop:value=step
            on:input=slide
            on:blur=move |_| app.stop_typing()
        />
    }
    .into_any()
}

fn dimensions(app: App) -> AnyView {
    let keys: Derived<Vec<String>> = Derived::new(move || {
        let config = config_of(&app.scenario.read().json);
        let editable = config
            .members()
            .iter()
            .filter(|(key, value)| key != "name" && !matches!(value, Json::Array(_) | Json::Object(_)));
        editable.map(|(key, _)| key.clone()).take(60).collect()
    });
    let model = move || {
        let control = |key: String| {
            Control::new(Input::Model(key.clone()), &crate::common::words::shortened(&key, 40), "").view(app)
        };
        group("fields", keys.get().into_iter().map(control).collect())
    };
    let gpu = move || {
        let keys = [
            ("vram_gib", "Capacity, GiB"),
            ("tflops", "16-bit rate, TFLOP/s"),
            ("bandwidth_gb_per_s", "Bandwidth, GB/s"),
        ];
        let control = |(key, label)| Control { numeric: true, ..Control::new(Input::Gpu(key), label, "") }.view(app);
        group("fields", keys.into_iter().map(control).collect())
    };
    let closed = || Arc::new(|| false);
    vec![
        lazy_fold("The model's dimensions", closed(), Arc::new(model)),
        lazy_fold("The GPU's figures", closed(), Arc::new(gpu)),
    ]
    .into_any()
}
