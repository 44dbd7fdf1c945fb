//! Reads a config's keys one at a time, keeping every value used, every default taken and every problem met.

use super::family::Family;
use crate::json::Json;
use crate::problem::Problem;

/// Other spellings that transformers accepts for a key.
const SPELLINGS: [&[&str]; 8] = [
    &["hidden_size", "n_embd"],
    &["num_hidden_layers", "n_layer"],
    &["num_attention_heads", "n_head"],
    &["max_position_embeddings", "n_positions"],
    &["num_local_experts", "num_experts", "n_routed_experts"],
    &["num_experts_per_tok", "experts_per_token"],
    &["sliding_window_pattern", "_sliding_window_pattern"],
    &["rotary_pct", "partial_rotary_factor"],
];

const MAX_SIZE: f64 = 16_777_216.0;

pub struct Keys<'a> {
    config: &'a Json,
    family: &'static Family,
    pub used: Json,
    pub defaulted: Vec<String>,
    pub problems: Vec<Problem>,
}

impl<'a> Keys<'a> {
    pub fn new(config: &'a Json, family: &'static Family, used: Json) -> Self {
        Self { config, family, used, defaulted: Vec::new(), problems: Vec::new() }
    }

    /// The value as given, in any spelling. An explicit null is a value: it switches a default off.
    pub fn given(&self, key: &str) -> Option<&'a Json> {
        let spellings = || SPELLINGS.iter().filter(|group| group.contains(&key)).flat_map(|group| group.iter());
        let in_rope = || spellings().find_map(|name| self.config.get("rope_parameters")?.get(name));
        self.config.member(key).or_else(|| spellings().find_map(|name| self.config.member(name))).or_else(in_rope)
    }

    fn number(&mut self, key: &str, expected: &str, valid: &dyn Fn(f64) -> bool) -> Option<f64> {
        let value = match self.given(key) {
            Some(Json::Null) => None,
            Some(given) => Some(given.as_f64().filter(|&value| valid(value)).unwrap_or_else(|| {
                self.problems.push(Problem::wrong_type(key, expected, given));
                1.0
            })),
            None => {
                let &(_, default) = self.family.defaults.iter().find(|(name, _)| *name == key)?;
                self.defaulted.push(format!("{key} = {default}"));
                Some(default)
            }
        };
        self.used.set(key, value.into());
        value
    }

    pub fn optional_size(&mut self, key: &str) -> Option<f64> {
        self.whole(key, 1.0, if key.contains("position") || key.contains("window") { 4e9 } else { MAX_SIZE })
    }

    pub fn whole(&mut self, key: &str, least: f64, most: f64) -> Option<f64> {
        let expected = format!("a whole number from {least} to {most}");
        self.number(key, &expected, &|value| value.fract() == 0.0 && (least..=most).contains(&value))
    }

    pub fn count(&mut self, key: &str) -> f64 {
        self.whole(key, 0.0, MAX_SIZE).unwrap_or(0.0)
    }

    pub fn size(&mut self, key: &str) -> f64 {
        let size = self.optional_size(key);
        self.required(key, size)
    }

    pub fn required(&mut self, key: &str, value: Option<f64>) -> f64 {
        value.unwrap_or_else(|| {
            let message = format!("The model's config has no {key}, and no value is assumed for it. Add it.");
            self.problems.push(Problem::new("missing-key", key, message));
            1.0
        })
    }

    /// A size that follows from others when it is absent.
    pub fn size_or(&mut self, key: &str, derived: f64) -> f64 {
        let size = self.optional_size(key).unwrap_or(derived);
        // It is saved, so it must be one that can be read again.
        self.require(size <= MAX_SIZE, key, &format!("would be {size}, but can be at most {MAX_SIZE}"));
        self.used.set(key, size.into());
        size
    }

    pub fn fraction(&mut self, key: &str) -> Option<f64> {
        self.number(key, "a number from 0 to 1", &|value| (0.0..=1.0).contains(&value))
    }

    pub fn is_positive(&mut self, key: &str) -> bool {
        self.number(key, "a number of at least 0", &|value| value >= 0.0 && value.is_finite()).is_some_and(|v| v > 0.0)
    }

    pub fn switch(&mut self, key: &str, default: bool) -> bool {
        let value = match self.given(key) {
            Some(Json::Bool(value)) => *value,
            None | Some(Json::Null) => default,
            Some(other) => {
                self.problems.push(Problem::wrong_type(key, "true or false", other));
                default
            }
        };
        self.used.set(key, value.into());
        value
    }

    /// The index of the key's value among `choices`.
    pub fn choice(&mut self, key: &str, choices: &[&str], default: &str) -> usize {
        let value = self.config.get(key).cloned().unwrap_or_else(|| default.into());
        let index = choices.iter().position(|choice| value.as_text() == Some(choice)).unwrap_or_else(|| {
            self.problems.push(Problem { code: "unsupported-model", ..Problem::not_a_choice(key, &value, choices) });
            0
        });
        self.used.set(key, value);
        index
    }

    pub fn list(&mut self, key: &str) -> Option<&'a [Json]> {
        let value = self.config.get(key)?;
        self.require(matches!(value, Json::Array(_)), key, "must be a list");
        self.used.set(key, value.clone());
        Some(value.items())
    }

    /// Refuses a combination of values, unless one of them was already refused.
    pub fn require(&mut self, holds: bool, key: &str, rule: &str) {
        if !holds && self.problems.is_empty() {
            self.problems.push(Problem::new("bad-model", key, format!("{key} {rule}.")));
        }
    }
}
