//! Reads a config's keys one at a time, keeping every value used, every default taken and every problem met.

use super::Activation;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::words::listed;

/// Other spellings that transformers accepts for a key.
const SPELLINGS: [&[&str]; 11] = [
    &["hidden_size", "n_embd"],
    &["num_hidden_layers", "n_layer"],
    &["num_attention_heads", "n_head"],
    &["max_position_embeddings", "n_positions"],
    &["num_local_experts", "num_experts", "n_routed_experts"],
    &["num_experts_per_tok", "experts_per_token"],
    &["sliding_window_pattern", "_sliding_window_pattern"],
    &["rotary_pct", "partial_rotary_factor"],
    &["n_groups", "mamba_n_groups"],
    &["conv_kernel", "mamba_d_conv"],
    &["tie_word_embeddings", "tie_embedding"],
];

const MAX_LAYERS: f64 = 1024.0;
const MAX_SIZE: f64 = 16_777_216.0;
const MAX_LENGTH: f64 = 4e9;

/// A config class's own values for keys that a file may leave out.
pub type Defaults = &'static [(&'static str, f64)];

/// After a problem a reader still returns a value, so that one pass finds every problem.
pub struct Config<'a> {
    given: &'a Json,
    /// Values that a family has put in the place of the given ones.
    restated: Json,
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
        Self { given, restated: Json::object([]), defaults, used, problems: Vec::new() }
    }

    /// The value as given, in any spelling. An explicit null is a value: it switches a default off.
    fn given(&self, key: &str) -> Option<&Json> {
        let in_rope = || spellings(key).find_map(|name| self.given.get("rope_parameters")?.get(name));
        let own = self.restated.member(key).or(self.given.member(key));
        own.or_else(|| spellings(key).find_map(|name| self.given.member(name))).or_else(in_rope)
    }

    /// The same, unless it is null.
    fn set_value(&self, key: &str) -> Option<Json> {
        self.given(key).filter(|value| **value != Json::Null).cloned()
    }

    pub fn take_as(&mut self, key: &str, value: Json) {
        self.restated.set(key, value);
    }

    /// The family's code in transformers does not use these, though in another they would change the shape.
    pub fn pass_over(&mut self, keys: &[&str]) {
        keys.iter().for_each(|key| self.take_as(key, Json::Null));
    }

    /// Reads `key` from a member of a nested object, if that is there.
    pub fn take_from(&mut self, key: &str, [object, member]: [&str; 2]) {
        if let Some(value) = self.given.get(object).and_then(|object| object.get(member)) {
            self.take_as(key, value.clone());
            self.restated.set(object, Json::Null);
        }
    }

    /// The same from an object of objects, of which the first that has the member counts.
    pub fn take_from_any(&mut self, key: &str, [object, member]: [&str; 2]) {
        let parts = self.given.get(object).map(Json::members).unwrap_or_default();
        if let Some(value) = parts.iter().find_map(|(_, part)| part.get(member)) {
            self.take_as(key, value.clone());
        }
    }

    pub fn was_read(&self, key: &str) -> bool {
        self.restated.member(key).is_some()
            || self.used.member(key).is_some()
            || spellings(key).any(|name| self.used.member(name).is_some())
    }

    pub fn defaults_taken(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.defaults.iter().copied().filter(|(key, _)| self.was_read(key) && self.given(key).is_none())
    }

    fn number(&mut self, key: &str, read: impl Fn(&Json) -> Result<f64, Problem>) -> Option<f64> {
        let value = match self.given(key).cloned() {
            Some(Json::Null) => None,
            Some(given) => Some(read(&given).map_err(|problem| self.problems.push(problem)).unwrap_or(1.0)),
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

    pub fn factor(&mut self, key: &str) -> Option<f64> {
        self.within(key, f64::MAX, "a number of at least 0")
    }

    pub fn is_positive(&mut self, key: &str) -> bool {
        self.factor(key).is_some_and(|value| value > 0.0)
    }

    pub fn switch(&mut self, key: &str, default: bool) -> bool {
        let value = match self.set_value(key) {
            Some(Json::Bool(value)) => value,
            None => default,
            Some(other) => {
                self.problems.push(Problem::wrong_type(key, "true or false", &other));
                default
            }
        };
        self.used.set(key, value.into());
        value
    }

    pub fn activation(&mut self, key: &str, default: Activation) -> Activation {
        let value = self.set_value(key).unwrap_or_else(|| default.name().into());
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
        self.text(key) == Some(name)
    }

    pub fn text(&mut self, key: &str) -> Option<&'a str> {
        let value = self.given.get(key)?;
        self.require(value.as_text().is_some(), key, "must be text");
        self.used.set(key, value.clone());
        value.as_text()
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.get(key).is_some()
    }

    pub fn list(&mut self, key: &str) -> Option<Vec<Json>> {
        let value = self.set_value(key)?;
        self.require(matches!(value, Json::Array(_)), key, "must be a list");
        self.used.set(key, value.clone());
        Some(value.items().to_vec())
    }

    /// What a list says of each layer. `meanings` has each entry that it may hold, a name or a number.
    pub fn per_layer<T: Copy>(&mut self, key: &str, layers: usize, meanings: &[(&str, T)]) -> Option<Vec<T>> {
        let entries = self.list(key)?;
        let names: Vec<&str> = meanings.iter().map(|(name, _)| *name).collect();
        let known =
            |layer| entries.get(layer).and_then(|entry: &Json| names.iter().position(|name| *name == entry.plain()));
        let found: Vec<Option<usize>> = (0..layers).map(known).collect();
        let rule = format!("must list all {layers} layers, each as {}", listed(&names, "or"));
        self.require(!found.contains(&None), key, &rule);
        Some(found.into_iter().map(|index| meanings[index.unwrap_or(0)].1).collect())
    }

    /// From a list with a 1 or a 0 for each layer.
    pub fn flags(&mut self, key: &str, layers: usize) -> Option<Vec<bool>> {
        self.per_layer(key, layers, &[("1", true), ("0", false)])
    }

    /// Whether each layer is in a list of layers' numbers.
    pub fn listed_layers(&mut self, key: &str, layers: usize) -> Option<Vec<bool>> {
        let numbers: Vec<Option<f64>> = self.list(key)?.iter().take(layers).map(Json::as_f64).collect();
        self.require(!numbers.contains(&None), key, "must list layers by their numbers");
        Some((0..layers).map(|layer| numbers.contains(&Some(layer as f64))).collect())
    }

    /// Refuses a combination of values, unless one of them was already refused.
    pub fn require(&mut self, holds: bool, key: &str, rule: &str) {
        if !holds && self.problems.is_empty() {
            self.problems.push(Problem::new(Code::BadModel, key, format!("{key} {rule}.")));
        }
    }
}
