//! Reads a config's keys one at a time, keeping every value used, every default taken and every problem met.

use super::body::Activation;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;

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

const MAX_LAYERS: f64 = 1024.0;
const MAX_SIZE: f64 = 16_777_216.0;
const MAX_LENGTH: f64 = 4e9;

/// A config class's own values for keys that a file may leave out.
pub type Defaults = &'static [(&'static str, f64)];

/// After a problem a reader still returns a value, so that one pass finds every problem.
pub struct Config<'a> {
    given: &'a Json,
    defaults: Defaults,
    /// Every value that was read, defaults included: the config that a record saves.
    pub used: Json,
    pub problems: Vec<Problem>,
}

fn spellings(key: &str) -> impl Iterator<Item = &'static str> {
    SPELLINGS.into_iter().filter(move |group| group.contains(&key)).flatten().copied()
}

impl<'a> Config<'a> {
    pub fn new(given: &'a Json, defaults: Defaults, used: Json) -> Self {
        Self { given, defaults, used, problems: Vec::new() }
    }

    /// The value as given, in any spelling. An explicit null is a value: it switches a default off.
    fn given(&self, key: &str) -> Option<&'a Json> {
        let in_rope = || spellings(key).find_map(|name| self.given.get("rope_parameters")?.get(name));
        self.given.member(key).or_else(|| spellings(key).find_map(|name| self.given.member(name))).or_else(in_rope)
    }

    pub fn was_read(&self, key: &str) -> bool {
        self.used.member(key).is_some() || spellings(key).any(|name| self.used.member(name).is_some())
    }

    pub fn defaults_taken(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.defaults.iter().copied().filter(|(key, _)| self.was_read(key) && self.given(key).is_none())
    }

    fn number(&mut self, key: &str, read: impl Fn(&Json) -> Result<f64, Problem>) -> Option<f64> {
        let value = match self.given(key) {
            Some(Json::Null) => None,
            Some(given) => Some(read(given).map_err(|problem| self.problems.push(problem)).unwrap_or(1.0)),
            None => Some(self.defaults.iter().find(|(name, _)| *name == key)?.1),
        };
        self.used.set(key, value.into());
        value
    }

    fn whole(&mut self, key: &str, least: f64, most: f64) -> Option<f64> {
        self.number(key, |given| {
            if let Some(problem) = Problem::ambiguous_count(key, given, most) {
                return Err(problem);
            }
            let valid = given.as_f64().filter(|value| value.fract() == 0.0 && (least..=most).contains(value));
            valid.ok_or_else(|| Problem::wrong_type(key, &format!("a whole number from {least} to {most}"), given))
        })
    }

    fn within(&mut self, key: &str, most: f64, expected: &str) -> Option<f64> {
        self.number(key, |given| {
            let valid = given.as_f64().filter(|value| (0.0..=most).contains(value));
            valid.ok_or_else(|| Problem::wrong_type(key, expected, given))
        })
    }

    fn required(&mut self, key: &str, value: Option<f64>) -> f64 {
        value.unwrap_or_else(|| {
            let message = format!("The model's config has no {key}, and no value is assumed for it. Add it.");
            self.problems.push(Problem::new(Code::MissingKey, key, message));
            1.0
        })
    }

    pub fn layer_count(&mut self, key: &str) -> usize {
        let count = self.whole(key, 1.0, MAX_LAYERS);
        self.required(key, count) as usize
    }

    pub fn size(&mut self, key: &str) -> f64 {
        let size = self.optional_size(key);
        self.required(key, size)
    }

    pub fn optional_size(&mut self, key: &str) -> Option<f64> {
        self.whole(key, 1.0, MAX_SIZE)
    }

    /// A size that follows from others when it is absent.
    pub fn size_or(&mut self, key: &str, derived: f64) -> f64 {
        let size = self.optional_size(key).unwrap_or(derived);
        // It is saved, so it must be one that can be read again.
        self.require(size <= MAX_SIZE, key, &format!("would be {size}, but can be at most {MAX_SIZE}"));
        self.used.set(key, size.into());
        size
    }

    /// In tokens.
    pub fn optional_length(&mut self, key: &str) -> Option<f64> {
        self.whole(key, 1.0, MAX_LENGTH)
    }

    /// Zero if it is absent.
    pub fn count(&mut self, key: &str) -> f64 {
        self.whole(key, 0.0, MAX_SIZE).unwrap_or(0.0)
    }

    pub fn fraction(&mut self, key: &str) -> Option<f64> {
        self.within(key, 1.0, "a number from 0 to 1")
    }

    pub fn is_positive(&mut self, key: &str) -> bool {
        self.within(key, f64::MAX, "a number of at least 0").is_some_and(|value| value > 0.0)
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

    pub fn activation(&mut self, key: &str, default: Activation) -> Activation {
        let value = self.given.get(key).cloned().unwrap_or_else(|| default.name().into());
        let known = Activation::ALL.iter().copied().find(|activation| value.as_text() == Some(activation.name()));
        if known.is_none() {
            let problem = Problem::not_a_choice(key, &value, Activation::NAMES);
            self.problems.push(Problem { code: Code::UnsupportedModel, ..problem });
        }
        self.used.set(key, value);
        known.unwrap_or(default)
    }

    /// Whether the key is set to this name.
    pub fn is_named(&mut self, key: &str, name: &str) -> bool {
        let Some(value) = self.given.get(key) else { return false };
        self.require(value.as_text().is_some(), key, "must be a name");
        self.used.set(key, value.clone());
        value.as_text() == Some(name)
    }

    pub fn list(&mut self, key: &str) -> Option<&'a [Json]> {
        let value = self.given.get(key)?;
        self.require(matches!(value, Json::Array(_)), key, "must be a list");
        self.used.set(key, value.clone());
        Some(value.items())
    }

    /// Refuses a combination of values, unless one of them was already refused.
    pub fn require(&mut self, holds: bool, key: &str, rule: &str) {
        if !holds && self.problems.is_empty() {
            self.problems.push(Problem::new(Code::BadModel, key, format!("{key} {rule}.")));
        }
    }
}
