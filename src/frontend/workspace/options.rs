//! What the form's menus offer.

use itertools::Itertools;

use super::inputs::CUSTOM_GPU;
use crate::common::json::Json;
use crate::estimator::gpu;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::{Domain, Key, Policy, Trainer};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SelectOption {
    pub value: String,
    pub label: String,
}

impl SelectOption {
    pub fn new(value: &str, label: &str) -> Self {
        Self { value: value.into(), label: label.into() }
    }
}

/// None for a key whose value is typed.
pub fn of_key(key: Key) -> Option<Vec<SelectOption>> {
    let about = key.description();
    Some(match about.domain {
        Domain::Model | Domain::Targets | Domain::Prices | Domain::Text => return None,
        Domain::Tokens | Domain::JobTokens | Domain::Whole(..) | Domain::Number(..) => return None,
        Domain::Gpu => {
            let presets = gpu::names().into_iter().map(|name| SelectOption::new(name, gpu::title(name)));
            let presets = presets.sorted_by(|one, other| one.label.cmp(&other.label));
            presets.chain([SelectOption::new(CUSTOM_GPU, "Other GPU…")]).collect()
        }
        Domain::Policy => {
            let usual = [Policy::None, Policy::Full];
            let all = usual.into_iter().chain(Policy::ALL.iter().copied()).unique();
            all.map(|policy| SelectOption::new(policy.name(), &policy.title())).collect()
        }
        Domain::Switch => vec![SelectOption::new("false", "No"), SelectOption::new("true", "Yes")],
        Domain::Choice(_) if key == Key::Trainer => {
            Trainer::ALL.iter().map(|trainer| SelectOption::new(trainer.name(), trainer.title())).collect()
        }
        Domain::Choice(names) => {
            let blank = (about.default == Json::Null).then(|| SelectOption::new("", "–"));
            blank.into_iter().chain(names.iter().map(|name| SelectOption::new(name, name))).collect()
        }
    })
}

/// The presets that match some words.
pub fn models(words: &str) -> Vec<SelectOption> {
    catalogue::search(words.trim())
        .into_iter()
        .map(|name| SelectOption::new(name, catalogue::title(name).unwrap_or(name)))
        .collect()
}
