//! Each key's value, checked against its kind.

use super::keys::{KEYS, Key, Kind};
use super::{Mode, Policy};
use crate::json::Json;
use crate::problem::Problem;
use crate::quantity::{MAX_TOKENS, parse_tokens, print};

/// Each key's checked value as a number: a choice is its index, a switch 0 or 1.
pub struct Values([Option<f64>; KEYS.len()]);

impl Values {
    pub fn optional(&self, name: &str) -> Option<f64> {
        self.0[KEYS.iter().position(|key| key.name == name)?]
    }

    pub fn number(&self, name: &str) -> f64 {
        self.optional(name).unwrap_or(1.0)
    }

    pub fn on(&self, name: &str) -> bool {
        self.optional(name) == Some(1.0)
    }

    pub fn choice<T: Copy>(&self, name: &str, all: &[T]) -> T {
        all[self.optional(name).unwrap_or(0.0) as usize]
    }
}

/// The values, and the keys of the other mode that were set to no effect.
pub fn read_values(json: &Json, problems: &mut Vec<Problem>) -> (Values, Vec<&'static str>) {
    let prefill = json.get("mode").and_then(Json::as_text) == Some(Mode::Prefill.name());
    let mode = if prefill { Mode::Prefill } else { Mode::Training };
    let mut idle = Vec::new();
    let values = KEYS.each_ref().map(|key| {
        let default = key.default_value();
        let Some(given) = json.get(key.name) else { return default };
        // A cache type named after the precision is the default, spelt out.
        let precision = json.get("precision").map_or("bf16".into(), Json::plain);
        if key.name.ends_with("_dtype") && precision.split('-').next() == given.as_text() {
            return default;
        }
        match key.value_of(given) {
            Ok(value) if key.applies_in(mode) => value,
            Ok(value) => {
                idle.extend((value != default).then_some(key.name));
                default
            }
            Err(problem) => {
                problems.push(problem);
                default
            }
        }
    });
    (Values(values), idle)
}

impl Key {
    fn default_value(&self) -> Option<f64> {
        match self.kind {
            _ if self.default.is_empty() => None,
            Kind::Choice(_) | Kind::Switch => Some(0.0),
            _ => crate::quantity::nearest_f64(self.default),
        }
    }

    /// `None` for the kinds that have readers of their own.
    fn value_of(&self, given: &Json) -> Result<Option<f64>, Problem> {
        let in_range = |value: Option<f64>, least: f64, most: f64, whole: bool| {
            value.filter(|value| (least..=most).contains(value) && !(whole && value.fract() != 0.0)).ok_or_else(|| {
                let code = if value.is_some() { "out-of-range" } else { "wrong-type" };
                let problem = Problem { code, ..Problem::wrong_type(self.name, &self.expects(), given) };
                match given.as_text().map(Json::typed) {
                    Some(number @ Json::Number(_)) if value.is_none() => {
                        Problem { message: problem.message + " Write it without quotes.", ..problem }.or_set(number)
                    }
                    _ => problem,
                }
            })
        };
        Ok(Some(match (self.kind, given) {
            (Kind::Model | Kind::Gpu | Kind::Policy, _) => return Ok(None),
            (Kind::Tokens, Json::Text(text)) => in_range(parse_tokens(text), 1.0, MAX_TOKENS.into(), true)?,
            (Kind::Tokens, _) => in_range(given.as_f64(), 1.0, MAX_TOKENS.into(), true)?,
            (Kind::Whole(least, most), _) => in_range(given.as_f64(), least.into(), most.into(), true)?,
            (Kind::Number(least, most), _) => in_range(given.as_f64(), least, most, false)?,
            (Kind::Switch, Json::Bool(on)) => f64::from(u8::from(*on)),
            (Kind::Switch, _) => return Err(Problem::wrong_type(self.name, &self.expects(), given)),
            (Kind::Choice(names), _) => choose(self.name, given, names)? as f64,
        }))
    }

    pub fn expects(&self) -> String {
        match self.kind {
            Kind::Model => "a preset's name, or the object in a config.json".into(),
            Kind::Gpu => "a preset's name, or an object with vram_gib, tflops and bandwidth_gb_per_s".into(),
            Kind::Policy => format!("{}; or runs of layers", Policy::NAMES.join(", ")),
            Kind::Tokens => format!(
                "a whole number of tokens from 1 to {} (2^27), or like 32k or 1M",
                print::count(MAX_TOKENS.into())
            ),
            Kind::Whole(least, most) => format!("a whole number from {least} to {}", print::count(most.into())),
            Kind::Number(least, most) if most > 1.0 => format!("a number from {least} to {most:e}"),
            Kind::Number(least, most) => format!("a number from {least} to {most}"),
            Kind::Choice(names) => names.join(", "),
            Kind::Switch => "true or false".into(),
        }
    }
}

pub fn choose(field: &str, given: &Json, names: &[&str]) -> Result<usize, Problem> {
    names
        .iter()
        .position(|name| given.as_text() == Some(name))
        .ok_or_else(|| Problem::not_a_choice(field, given, names))
}
