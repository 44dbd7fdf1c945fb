//! The inputs that are always in view, and the control for any scenario key.

use leptos::prelude::*;

use super::model_picker::ModelPicker;
use crate::common::json::Json;

use crate::common::quantity::print::{count, figure, short_tokens};
use crate::estimator::cost;
use crate::estimator::scenario::{Domain, Group, Key, Mode};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Field, Segmented, SelectInput, Source, TextInput};
use crate::frontend::workspace::inputs::{Input, Method, RunInput};
use crate::frontend::workspace::options::{self, SelectOption};

const GPU_FIGURES: [(&str, &str); 3] =
    [("vram_gib", "Capacity, GiB"), ("tflops", "16-bit TFLOP/s"), ("bandwidth_gb_per_s", "Memory, GB/s")];

/// The model, the GPUs and the length.
#[component]
pub fn WhatRuns() -> impl IntoView {
    let app = use_app();
    let modes =
        vec![SelectOption::new(Mode::Training.name(), "Train"), SelectOption::new(Mode::Prefill.name(), "Serve")];
    let length = Memo::new(move |_| app.explored.read().given.sequence_length);
    let typed = app.text_of(Input::from(Key::SequenceLength));
    let of_gpu = |(key, label)| {
        view! {
            <Field input=RunInput::Gpu(key).into() label>
                <TextInput numeric=true />
            </Field>
        }
    };
    // Whichever way the length is not written.
    let other_way = move |length: f64| match (typed.read().parse::<f64>(), short_tokens(length)) {
        (Ok(_), short) if short != count(length) => short,
        (Ok(_), _) => String::new(),
        (Err(_), _) => count(length),
    };
    view! {
        <div class="fields first-inputs">
            <div class="wide">
                <Segmented input=Input::from(Key::Mode) label="Mode" choices=modes />
            </div>
            <Field input=Input::from(Key::Model) label="Model" wide=true>
                <ModelPicker />
            </Field>
            <div class="gpus pair wide">
                <Field input=Input::from(Key::Gpus) label="GPUs">
                    <TextInput numeric=true />
                </Field>
                <span class="times" aria-hidden="true">
                    "×"
                </span>
                <Field input=Input::from(Key::Gpu) label="GPU type">
                    <KeyControl key=Key::Gpu />
                </Field>
            </div>
            <Show when=move || app.explored.read().has_custom_gpu()>{GPU_FIGURES.map(of_gpu)}</Show>
            <div class="length pair wide">
                <Field input=Input::from(Key::SequenceLength) label="Context length">
                    <TextInput hint=Signal::derive(move || length.get().map(other_way).unwrap_or_default()) />
                </Field>
                <Field input=Input::from(Key::MicroBatch) label=by_mode("Micro-batch", "Users at once")>
                    <KeyControl key=Key::MicroBatch />
                </Field>
            </div>
            <p class="help wide on-length">
                {by_mode("The length is that of your longest sample.", "The length is a user's prompt and answer together.")}
            </p>
        </div>
    }
}

fn by_mode(training: &'static str, serving: &'static str) -> Signal<String> {
    let app = use_app();
    Signal::derive(move || if app.explored.read().mode() == Mode::Training { training } else { serving }.to_owned())
}

/// The method, the trainer and the policy.
#[component]
pub fn HowItRuns() -> impl IntoView {
    let app = use_app();
    let is_training = Memo::new(move |_| app.explored.read().mode() == Mode::Training);
    let has_policy = move || is_training.get() || app.explored.read().is_set(Key::Policy);
    let methods = || Method::ALL.iter().map(|method| SelectOption::new(method.name(), method.title())).collect();
    view! {
        <div class="fields">
            <Show when=move || is_training.get()>
                <div class="field wide">
                    <div class="field-label">"Method" <Source key=Key::LoraRank /></div>
                    <Segmented input=RunInput::Method.into() label="Method" choices=methods() />
                </div>
            </Show>
            <Field input=Input::from(Key::Trainer) label=by_mode("Trainer", "Engine") wide=true>
                <KeyControl key=Key::Trainer />
            </Field>
            <Show when=has_policy>
                <Field input=Input::from(Key::Policy) label=Key::Policy.description().label wide=true>
                    <KeyControl key=Key::Policy />
                </Field>
            </Show>
        </div>
    }
}

#[component]
pub fn KeyField(key: Key, children: Children) -> impl IntoView {
    let about = key.description();
    view! {
        <Field input=Input::from(key) label=about.label help=about.help>
            {children()}
        </Field>
    }
}

#[component]
pub fn KeyControl(key: Key) -> impl IntoView {
    let about = key.description();
    match (options::of_key(key), about.domain) {
        (Some(choices), _) => view! { <SelectInput choices /> }.into_any(),
        (None, Domain::Number(..)) if about.group == Group::Speed => view! { <RateInput key /> }.into_any(),
        (None, Domain::JobTokens) => view! { <JobTokensInput /> }.into_any(),
        (None, domain) => {
            view! { <TextInput numeric=matches!(domain, Domain::Whole(..) | Domain::Number(..)) /> }.into_any()
        }
    }
}

/// While it is blank, it shows the rate that stands in.
#[component]
fn RateInput(key: Key) -> impl IntoView {
    let app = use_app();
    let standing_in = move || {
        let explored = app.explored.read();
        let scenario = explored.scenario().filter(|_| explored.value(key) == Json::Null)?;
        Some(figure(cost::rates(scenario)?.of_key(key)?.value))
    };
    view! { <TextInput numeric=true hint=Signal::derive(move || standing_in().unwrap_or_default()) /> }
}

/// It shows the number in full, since B and M are powers of ten here.
#[component]
fn JobTokensInput() -> impl IntoView {
    let app = use_app();
    let in_full =
        move || app.explored.read().given.training_tokens.flatten().filter(|&tokens| tokens >= 1e6).map(count);
    view! { <TextInput hint=Signal::derive(move || in_full().unwrap_or_default()) /> }
}
