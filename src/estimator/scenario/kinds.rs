//! How each kind of key is read from JSON, and written back.

use std::sync::Arc;

use super::choices::{Policy, Precision, WeightType};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::print::count;
use crate::common::quantity::{MAX_TOKENS, parse_job_tokens, parse_switch, parse_tokens};
use crate::common::spelling::alike;
use crate::common::words::shortened;
use crate::estimator::gpu::Gpu;
use crate::estimator::model::{self, FAMILY_NAMES, Model};

/// A key as an input has it.
pub struct GivenValue<'a> {
    pub name: &'static str,
    pub value: &'a Json,
    /// A few keys are read in the light of another.
    scenario: &'a Json,
}

impl<'a> GivenValue<'a> {
    pub fn of(scenario: &'a Json, name: &'static str) -> Option<Self> {
        Some(Self { name, value: scenario.get(name)?, scenario })
    }

    /// A part of the value, to be read by itself.
    pub fn with(&self, value: &'a Json) -> Self {
        Self { value, ..*self }
    }
}

pub trait ValueKind<T> {
    fn read(&self, entry: &GivenValue) -> Result<T, Vec<Problem>>;

    /// In full, as a record saves it.
    fn write(&self, value: &T) -> Json;

    /// As a person would type it.
    fn spelling(&self, value: &T) -> Json {
        self.write(value)
    }

    fn domain(&self) -> Domain;
}

/// What a key takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Model,
    Gpu,
    Policy,
    Targets,
    Prices,
    Text,
    Tokens,
    JobTokens,
    Whole(u32, u32),
    Number(f64, f64),
    Choice(&'static [&'static str]),
    Switch,
}

impl Domain {
    pub fn described(self) -> String {
        match self {
            Self::Model => "a preset's name, or the object in a config.json".into(),
            Self::Gpu => "a preset's name, or an object with vram_gib, tflops and bandwidth_gb_per_s".into(),
            Self::Policy => format!("{}; or runs of layers", Policy::NAMES.join(", ")),
            Self::Targets => "all-linear, attention, or a list of modules such as q_proj and v_proj".into(),
            Self::Prices => "a price for each GPU's name, as an object or like h100-sxm=2.5,h200=3.5".into(),
            Self::Text => "a few words".into(),
            Self::JobTokens => "a number of tokens, like 500M or 2B".into(),
            Self::Tokens => {
                format!("a whole number of tokens, like 4096 or 32k, up to {}", count(MAX_TOKENS.into()))
            }
            Self::Whole(least, most) => format!("a whole number from {least} to {}", count(most.into())),
            Self::Number(least, most) if most > 1.0 => format!("a number from {least} to {}", count(most)),
            Self::Number(least, most) => format!("a number from {least} to {most}"),
            Self::Choice(names) => names.join(", "),
            Self::Switch => "true or false".into(),
        }
    }
}

/// `found` is the entry's value as a number, if it is one.
fn number(
    entry: &GivenValue,
    found: Option<f64>,
    domain: Domain,
    valid: impl Fn(f64) -> bool,
) -> Result<f64, Vec<Problem>> {
    let refusal = || Problem::wrong_type(entry.name, &domain.described(), entry.value);
    let unquoted = || entry.value.as_text().map(Json::typed).filter(|typed| typed.as_f64().is_some_and(&valid));
    match found {
        Some(value) if valid(value) => Ok(value),
        Some(_) => Err(vec![Problem { code: Code::OutOfRange, ..refusal() }]),
        None => Err(vec![match unquoted() {
            Some(number) => {
                Problem { message: refusal().message + " Write it without quotes.", ..refusal() }.or_set(number)
            }
            None => refusal(),
        }]),
    }
}

fn whole(entry: &GivenValue, found: Option<f64>, domain: Domain, least: u32, most: u32) -> Result<f64, Vec<Problem>> {
    if let Some(problem) = Problem::ambiguous_count(entry.name, entry.value, most.into()) {
        return Err(vec![problem]);
    }
    number(entry, found, domain, |value| value.fract() == 0.0 && (f64::from(least)..=most.into()).contains(&value))
}

/// From the first to the second, inclusive.
pub struct Number(pub f64, pub f64);

impl ValueKind<f64> for Number {
    fn read(&self, entry: &GivenValue) -> Result<f64, Vec<Problem>> {
        // JSON has no number like `.5` or `2.`, so they arrive as text.
        let clipped = entry.value.as_text().map(str::trim).filter(|text| text.starts_with('.') || text.ends_with('.'));
        let found = entry.value.as_f64().or(clipped.and_then(|text| text.parse().ok()));
        number(entry, found, self.domain(), |value| (self.0..=self.1).contains(&value))
    }

    fn write(&self, value: &f64) -> Json {
        (*value).into()
    }

    fn domain(&self) -> Domain {
        Domain::Number(self.0, self.1)
    }
}

/// From the first to the second, inclusive.
pub struct Whole(pub u32, pub u32);

impl<T: From<u32> + Into<Json> + Copy> ValueKind<T> for Whole {
    fn read(&self, entry: &GivenValue) -> Result<T, Vec<Problem>> {
        let domain = Domain::Whole(self.0, self.1);
        whole(entry, entry.value.as_f64(), domain, self.0, self.1).map(|value| (value as u32).into())
    }

    fn write(&self, value: &T) -> Json {
        (*value).into()
    }

    fn domain(&self) -> Domain {
        Domain::Whole(self.0, self.1)
    }
}

pub struct Tokens;

impl ValueKind<f64> for Tokens {
    fn read(&self, entry: &GivenValue) -> Result<f64, Vec<Problem>> {
        let found = entry.value.as_text().map_or(entry.value.as_f64(), parse_tokens);
        whole(entry, found, Domain::Tokens, 1, MAX_TOKENS)
    }

    /// A chunk as large as a whole batch may be past the limit, and could then not be read again.
    fn write(&self, value: &f64) -> Json {
        value.min(MAX_TOKENS.into()).into()
    }

    fn domain(&self) -> Domain {
        Domain::Tokens
    }
}

/// The tokens of a whole job, which are counted in powers of ten.
pub struct JobTokens;

pub const MOST_JOB_TOKENS: f64 = 1e15;

impl ValueKind<f64> for JobTokens {
    fn read(&self, entry: &GivenValue) -> Result<f64, Vec<Problem>> {
        if let Some(problem) = Problem::ambiguous_count(entry.name, entry.value, MOST_JOB_TOKENS) {
            return Err(vec![problem]);
        }
        let found = entry.value.as_text().map_or(entry.value.as_f64(), parse_job_tokens);
        number(entry, found, self.domain(), |tokens| tokens.fract() == 0.0 && (1.0..=MOST_JOB_TOKENS).contains(&tokens))
    }

    fn write(&self, value: &f64) -> Json {
        (*value).into()
    }

    fn domain(&self) -> Domain {
        Domain::JobTokens
    }
}

pub struct Switch;

impl ValueKind<bool> for Switch {
    fn read(&self, entry: &GivenValue) -> Result<bool, Vec<Problem>> {
        parse_switch(&entry.value.plain())
            .ok_or_else(|| vec![Problem::wrong_type(entry.name, &self.domain().described(), entry.value)])
    }

    fn write(&self, value: &bool) -> Json {
        (*value).into()
    }

    fn domain(&self) -> Domain {
        Domain::Switch
    }
}

pub struct OneOf;

pub fn choose<T: Choice>(name: &str, value: &Json) -> Result<T, Problem> {
    value.as_text().and_then(T::spelt).ok_or_else(|| Problem::not_a_choice(name, value, T::NAMES))
}

impl<T: Choice> ValueKind<T> for OneOf {
    fn read(&self, entry: &GivenValue) -> Result<T, Vec<Problem>> {
        choose(entry.name, entry.value).map_err(|problem| vec![problem])
    }

    fn write(&self, value: &T) -> Json {
        value.name().into()
    }

    fn domain(&self) -> Domain {
        Domain::Choice(T::NAMES)
    }
}

/// A type for a cache. Naming the scenario's own precision is the same as leaving the key out.
pub struct OrAsPrecision;

impl<T: Choice> ValueKind<Option<T>> for OrAsPrecision {
    fn read(&self, entry: &GivenValue) -> Result<Option<T>, Vec<Problem>> {
        let precision_in = |value: &Json| value.as_text().and_then(Precision::spelt);
        let precision = entry.scenario.get("precision").and_then(precision_in).unwrap_or(Precision::Bf16);
        if precision_in(entry.value) == Some(precision.plain()) || alike(&entry.value.plain(), "auto") {
            return Ok(None);
        }
        OneOf.read(entry).map(Some)
    }

    fn write(&self, value: &Option<T>) -> Json {
        value.map(T::name).into()
    }

    fn domain(&self) -> Domain {
        Domain::Choice(T::NAMES)
    }
}

/// A type for weights. `unquantised`, or the scenario's own precision, is none, whatever the checkpoint's.
pub struct OrUnquantised;

pub const UNQUANTISED: &str = "unquantised";
const WEIGHT_TYPES: &[&str] = &["fp8", "int8", "nf4", "int4", "mxfp4", "nvfp4", UNQUANTISED];

impl ValueKind<Option<WeightType>> for OrUnquantised {
    fn read(&self, entry: &GivenValue) -> Result<Option<WeightType>, Vec<Problem>> {
        if [UNQUANTISED, "unquantized"].iter().any(|name| alike(name, &entry.value.plain())) {
            return Ok(None);
        }
        OrAsPrecision.read(entry).map_err(|_| vec![Problem::not_a_choice(entry.name, entry.value, WEIGHT_TYPES)])
    }

    fn write(&self, value: &Option<WeightType>) -> Json {
        OrAsPrecision.write(value)
    }

    fn domain(&self) -> Domain {
        Domain::Choice(WEIGHT_TYPES)
    }
}

/// A key that may stay absent.
pub struct Optional<K>(pub K);

impl<T, K: ValueKind<T>> ValueKind<Option<T>> for Optional<K> {
    fn read(&self, entry: &GivenValue) -> Result<Option<T>, Vec<Problem>> {
        self.0.read(entry).map(Some)
    }

    fn write(&self, value: &Option<T>) -> Json {
        value.as_ref().map(|value| self.0.write(value)).into()
    }

    fn domain(&self) -> Domain {
        self.0.domain()
    }
}

/// `nothing` is the same as leaving the key out, and so overrides what a file gives.
pub struct WordsOrNothing;

impl ValueKind<Option<Arc<str>>> for WordsOrNothing {
    fn read(&self, entry: &GivenValue) -> Result<Option<Arc<str>>, Vec<Problem>> {
        let refusal = || vec![Problem::wrong_type(entry.name, &self.domain().described(), entry.value)];
        let words = entry.value.as_text().ok_or_else(refusal)?.trim();
        let is_nothing = ["", "nothing", "none"].iter().any(|nothing| alike(nothing, words));
        Ok((!is_nothing).then(|| shortened(words, 400).into()))
    }

    fn write(&self, words: &Option<Arc<str>>) -> Json {
        words.as_deref().into()
    }

    fn domain(&self) -> Domain {
        Domain::Text
    }
}

pub struct FamilyName;

impl ValueKind<&'static str> for FamilyName {
    fn read(&self, entry: &GivenValue) -> Result<&'static str, Vec<Problem>> {
        let family = FAMILY_NAMES.iter().copied().find(|name| alike(name, &entry.value.plain()));
        family.ok_or_else(|| vec![Problem::not_a_choice(entry.name, entry.value, FAMILY_NAMES)])
    }

    fn write(&self, value: &&'static str) -> Json {
        (*value).into()
    }

    fn domain(&self) -> Domain {
        Domain::Choice(FAMILY_NAMES)
    }
}

pub struct PresetOrConfig;

impl ValueKind<Arc<Model>> for PresetOrConfig {
    fn read(&self, entry: &GivenValue) -> Result<Arc<Model>, Vec<Problem>> {
        let treat_as = GivenValue::of(entry.scenario, "treat_as").and_then(|entry| FamilyName.read(&entry).ok());
        model::read(entry.value, treat_as).map(Arc::new)
    }

    fn write(&self, model: &Arc<Model>) -> Json {
        model.config.clone()
    }

    fn spelling(&self, model: &Arc<Model>) -> Json {
        model.name.as_str().into()
    }

    fn domain(&self) -> Domain {
        Domain::Model
    }
}

pub struct PresetOrFigures;

impl ValueKind<Gpu> for PresetOrFigures {
    fn read(&self, entry: &GivenValue) -> Result<Gpu, Vec<Problem>> {
        Gpu::read(entry.value).map_err(|problem| vec![problem])
    }

    fn write(&self, gpu: &Gpu) -> Json {
        gpu.to_json()
    }

    fn spelling(&self, gpu: &Gpu) -> Json {
        gpu.name.as_str().into()
    }

    fn domain(&self) -> Domain {
        Domain::Gpu
    }
}
