//! Every other input, folded away under what it is set to.

use itertools::Itertools;
use leptos::prelude::*;

use super::form::{KeyControl, KeyField};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::quantity::Unit;
use crate::common::words::shortened;
use crate::estimator::scenario::{Group, Key};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Choice, Field, Fold, Look, Select, TextInput, unique_id};
use crate::frontend::workspace::folds::{self, FOLDS};
use crate::frontend::workspace::inputs::{Input, config_of};

const RUNS_HELP: &str =
    "Give policies to runs of layers, from the first on, like this: full 24, mlp 4. The rest recompute nothing.";
const LIMIT_HELP: &str =
    "Plans and policies whose FLOP tax is above this are marked. It is also the limit in the run's audit record.";
const GPU_FIGURES: [(&str, &str); 3] =
    [("vram_gib", "Capacity, GiB"), ("tflops", "16-bit TFLOP/s"), ("bandwidth_gb_per_s", "Bandwidth, GB/s")];
const MOST_DIMENSIONS: usize = 60;

#[component]
pub fn Folds() -> impl IntoView {
    let app = use_app();
    view! {
        <div class="folds">
            {FOLDS.map(|group| view! { <KeyFold group /> })} <Fold title="Model and GPU figures".to_owned() lazy=true>
                <Dimensions />
            </Fold>
        </div>
        <p class="drop-hint">
            "Drop or paste a config.json, a scenario or an audit record anywhere, or "
            <Button look=Look::Link on_press=move || app.choose_files()>
                "open a file"
            </Button> "."
        </p>
    }
}

#[component]
fn KeyFold(group: Group) -> impl IntoView {
    let (app, open) = (use_app(), RwSignal::new(false));
    let keys = Memo::new(move |_| app.explored.read().keys_of(group));
    let title = Memo::new(move |_| folds::title(group, app.explored.read().mode()).to_owned());
    let values = Memo::new(move |_| {
        let limit = app.limit.get().filter(|_| group == Group::Assumptions).map(|limit| format!("tax limit {limit} %"));
        let words: Vec<String> = limit.into_iter().chain(app.explored.read().summary(group)).collect();
        if words.is_empty() { "defaults".into() } else { words.join(" · ") }
    });
    let offers_a_family = Memo::new(move |_| {
        keys.read().contains(&Key::TreatAs)
            && app.explored.read().problems().iter().any(|problem| problem.code == Code::UnsupportedModel)
    });
    // What a file sets is shown as it comes in.
    Effect::new(move || {
        let has_set_key = || keys.get().into_iter().any(|key| app.explored.read().is_set(key));
        let unfolds = app.opened.get();
        open.set(untrack(|| unfolds && has_set_key() || offers_a_family.get()));
    });
    Effect::new(move || {
        if offers_a_family.get() {
            open.set(true);
        }
    });
    view! {
        <Show when=move || !keys.read().is_empty()>
            <Fold title values open>
                <div class="fields">
                    <Show when=move || group == Group::Assumptions>
                        <LimitAndUnit />
                    </Show>
                    <Show when=move || group == Group::Parallel>
                        <AutomaticLayout />
                    </Show>
                    <Show when=move || group == Group::Recomputation>
                        <Field input=Input::Runs label="Runs of layers" help=RUNS_HELP wide=true>
                            <TextInput />
                        </Field>
                    </Show>
                    <For each=move || keys.get() key=|key| key.name() let:key>
                        <KeyField key>
                            <KeyControl key />
                        </KeyField>
                    </For>
                </div>
            </Fold>
        </Show>
    }
}

/// Hands a layout that the user has fixed back to the search.
#[component]
fn AutomaticLayout() -> impl IntoView {
    let app = use_app();
    let own_gpus = Memo::new(move |_| {
        let explored = app.explored.read();
        explored.gpus().as_f64().filter(|&gpus| gpus > 1.0 && !explored.chooses_layout())
    });
    let hand_back = move || app.change(|draft| draft.let_layout_follow(own_gpus.get_untracked().unwrap_or(1.0)));
    view! {
        <p class="wide" hidden=move || own_gpus.get().is_none()>
            <Button look=Look::Link on_press=hand_back>
                "Choose the layout for me"
            </Button>
        </p>
    }
}

#[component]
fn LimitAndUnit() -> impl IntoView {
    const UNITS: [Unit; 2] = [Unit::Gib, Unit::Gb];
    let (app, id) = (use_app(), unique_id());
    let choices = UNITS.map(|unit| Choice::new(unit.name(), unit.name())).to_vec();
    let choose = Callback::new(move |name: String| {
        app.showing.write().unit = UNITS.into_iter().find(|unit| unit.name() == name).unwrap_or_default()
    });
    view! {
        <Field input=Input::limit() label="Tax limit, %" help=LIMIT_HELP>
            <TextInput numeric=true />
        </Field>
        <div class="field">
            <label class="field-label" for=id.clone()>
                "Show memory in"
            </label>
            <Select id choices value=Signal::derive(move || app.unit.get().name().to_owned()) on_choose=choose />
        </div>
    }
}

#[component]
fn Dimensions() -> impl IntoView {
    let app = use_app();
    let keys = Memo::new(move |_| {
        let config = config_of(&app.explored.read().json);
        let editable = config
            .members()
            .iter()
            .filter(|(key, value)| key != "name" && !matches!(value, Json::Array(_) | Json::Object(_)));
        editable.map(|(key, _)| key.clone()).take(MOST_DIMENSIONS).unique().collect::<Vec<_>>()
    });
    let of_gpu = |(key, label)| {
        view! {
            <Field input=Input::Gpu(key) label>
                <TextInput numeric=true />
            </Field>
        }
    };
    let of_model = |key: String| {
        view! {
            <Field label=shortened(&key, 40) input=Input::Model(key) wide=true>
                <TextInput />
            </Field>
        }
    };
    view! {
        <div class="fields">
            {GPU_FIGURES.map(of_gpu)} <For each=move || keys.get() key=String::clone children=of_model />
        </div>
    }
}
