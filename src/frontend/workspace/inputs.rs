//! Between a form's text and a document's values, in both directions.

use super::Draft;
use crate::audit::record::fields::{self, Field};
use crate::common::choice::Choice;
use crate::common::json::{Document, Json};
use crate::estimator::gpu::Gpu;
use crate::estimator::scenario::{Domain, Key, Trainer};
use crate::estimator::{model, reading};

/// One control of the page's forms.
#[derive(Clone)]
pub enum Input {
    Field(&'static Field),
    /// A key of the record that is not ours.
    Other(String),
    Scenario(Key),
    /// The policy as runs of layers: `full 24, mlp 4`.
    Runs,
    Model(String),
    Gpu(&'static str),
    /// The whole record.
    Text,
}

/// What a menu shows for a value that is none of its choices.
pub const MIXED: &str = "per-layer mix";

impl Input {
    pub fn name(&self) -> String {
        match self {
            Self::Field(field) => field.key.into(),
            Self::Other(key) => key.clone(),
            Self::Scenario(key) => key.name().into(),
            Self::Runs => "policy_runs".into(),
            Self::Model(key) => format!("model.{key}"),
            Self::Gpu(key) => format!("gpu.{key}"),
            Self::Text => "json".into(),
        }
    }

    /// `scenario` is the draft's, which the caller has at hand.
    pub fn read(&self, draft: &Draft, scenario: &Json) -> String {
        let plain = |value: Option<&Json>| value.map(Json::plain).unwrap_or_default();
        match self {
            Self::Field(field) => plain(fields::get(draft.record(), field.key)),
            Self::Other(key) => draft.record().member(key).map(any_text).unwrap_or_default(),
            Self::Scenario(key) => match scenario.get(key.name()) {
                Some(value) => scenario_text(*key, value),
                None => scenario_text(*key, &reading::default_in(scenario, *key)),
            },
            Self::Runs => {
                let runs = scenario.get("policy").map(Json::items).unwrap_or_default().iter();
                runs.map(|run| format!("{} {}", plain(run.get("policy")), plain(run.get("layers"))))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            Self::Model(key) => plain(config_of(scenario).get(key)),
            Self::Gpu(key) => plain(gpu_of(scenario).get(key)),
            Self::Text => draft.unfinished.as_deref().unwrap_or(&draft.document.text).into(),
        }
    }

    pub fn write(&self, draft: &mut Draft, text: &str) {
        let typed = || if text.trim().is_empty() { Json::Null } else { any_value(text) };
        let within = |mut object: Json, key: &str, name: String| {
            object.set(key, typed());
            object.set("name", name.into());
            object
        };
        match self {
            Self::Field(field) if matches!(field.kind, fields::Kind::Text | fields::Kind::Date) => {
                draft.set_field(field.key, text.into())
            }
            Self::Field(field) => {
                draft.set_field(field.key, if text.is_empty() { Json::Null } else { Json::typed(text) })
            }
            Self::Other(key) => draft.set_field(key, any_value(text)),
            Self::Scenario(_) if text == MIXED => {}
            Self::Scenario(Key::Model) => draft.change_model(vec![(Key::Model, typed())]),
            // The trainer and the stack belong to the old mode, and would only be refused.
            Self::Scenario(Key::Mode) => {
                draft.change_scenario(&[(Key::Mode, typed()), (Key::Trainer, Json::Null), (Key::Stack, Json::Null)])
            }
            Self::Scenario(Key::Trainer) => {
                let has_one_mode = Trainer::spelt(text).is_some_and(|trainer| trainer.framework().modes.len() == 1);
                let mode = has_one_mode.then_some((Key::Mode, Json::Null));
                draft.change_scenario(
                    &[(Key::Trainer, typed()), (Key::Stack, Json::Null)].into_iter().chain(mode).collect::<Vec<_>>(),
                )
            }
            Self::Scenario(key) => draft.change_scenario(&[(*key, typed())]),
            Self::Runs => draft.change_scenario(&[(Key::Policy, runs(text))]),
            Self::Model(key) => {
                let config = config_of(&draft.scenario_json());
                let name = model_name(&config).trim_end_matches(" (edited)").to_owned() + " (edited)";
                draft.change_scenario(&[(Key::Model, within(config, key, name))]);
            }
            Self::Gpu(key) => {
                draft.change_scenario(&[(Key::Gpu, within(gpu_of(&draft.scenario_json()), key, "custom GPU".into()))])
            }
            Self::Text => draft.set_text(text),
        }
    }
}

/// JSON where the text is JSON, and otherwise the text itself.
fn any_value(text: &str) -> Json {
    let nested = Document::read(format!("[{text}]").as_bytes()).map(|document| document.value);
    match nested {
        Ok(Json::Array(mut items)) if items.len() == 1 => items.remove(0),
        _ => text.into(),
    }
}

/// Text needs its quotes only where it would otherwise be read as something else, or has line breaks.
fn any_text(value: &Json) -> String {
    match value {
        Json::Text(text) if any_value(text) == *value && !text.contains(char::is_control) => text.clone(),
        _ => value.compact(),
    }
}

fn scenario_text(key: Key, value: &Json) -> String {
    match (key.description().domain, value) {
        (_, Json::Null) => String::new(),
        (Domain::Model, Json::Object(_)) => model_name(value),
        (Domain::Gpu, Json::Object(_)) => value.get("name").map_or("custom GPU".into(), Json::plain),
        (Domain::Policy, Json::Array(_)) => MIXED.into(),
        _ => value.plain(),
    }
}

fn model_name(config: &Json) -> String {
    ["name", "model_type"].iter().find_map(|key| config.get(key)).map_or("custom model".into(), Json::plain)
}

/// The model's dimensions, flat and complete; or as they are, if they cannot be read.
pub fn config_of(scenario: &Json) -> Json {
    let given = scenario.get("model").cloned().unwrap_or_default();
    let is_spelt_out = given.get("name").is_some() && given.get("text_config").is_none();
    let treat_as = scenario.get("treat_as").and_then(Json::as_text);
    if is_spelt_out { given } else { model::read(&given, treat_as).map_or(given, |model| model.config) }
}

fn gpu_of(scenario: &Json) -> Json {
    let given = scenario.get("gpu").cloned().unwrap_or(Gpu::default().to_json());
    Gpu::preset(&given.plain()).map_or(given, |gpu| gpu.to_json())
}

fn runs(text: &str) -> Json {
    let run = |run: &str| {
        let (policy, layers) = run.trim().split_once(' ').unwrap_or((run.trim(), ""));
        Json::object([("policy", policy.into()), ("layers", Json::typed(layers))])
    };
    let runs: Vec<Json> = text.split(',').filter(|run| !run.trim().is_empty()).map(run).collect();
    if runs.is_empty() { Json::Null } else { Json::Array(runs) }
}
