//! Between a form's text and the values of a run or a record, in both directions.

use itertools::Itertools;

use super::draft::Draft;
use super::explored::Explored;
use crate::api::Run;
use crate::audit::record::fields::{self, Field};
use crate::common::choice::{Choice, choices};
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::quantity::print::job_tokens;
use crate::common::quantity::{converted, typed_for};
use crate::common::words::shortened;
use crate::estimator::gpu::Gpu;
use crate::estimator::model::{self, catalogue};
use crate::estimator::plan::changes::LORA_RANK;
use crate::estimator::scenario::{Changes, Domain, Key, Mode, WeightType};

pub const CUSTOM_GPU: &str = "custom GPU";

/// What a menu shows for a value that is none of its choices.
pub const MIXED: &str = "per-layer mix";

/// One control of the page's forms.
#[derive(Debug, Clone, PartialEq, derive_more::From)]
pub enum Input {
    Run(RunInput),
    /// The tax limit that goes with the run.
    Limit,
    Record(RecordInput),
}

#[derive(Debug, Clone, PartialEq)]
pub enum RunInput {
    Key(Key),
    Method,
    /// The policy as runs of layers: `full 24, mlp 4`.
    LayerRuns,
    /// One of the model's dimensions.
    Model(String),
    /// One of the GPU's figures.
    Gpu(&'static str),
    /// The price of an hour of the GPU of this name.
    Price(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum RecordInput {
    Field(&'static Field),
    /// A key that is not ours.
    Other(String),
    /// The whole record.
    Text,
}

choices! {
    pub enum Method {
        Full = "full",
        Lora = "lora",
        Qlora = "qlora",
    }
}

impl Method {
    pub fn title(self) -> &'static str {
        match self {
            Self::Full => "Full",
            Self::Lora => "LoRA",
            Self::Qlora => "QLoRA",
        }
    }

    fn of(explored: &Explored) -> Self {
        // LoRA on a checkpoint as it is published is no choice to quantise, unless that is QLoRA's own type.
        let published = explored.given.model.as_ref().and_then(|model| model.checkpoint.weight_type);
        let is_chosen = |own: &WeightType| *own == WeightType::Nf4 || Some(*own) != published;
        let weights =
            explored.given.weight_dtype.unwrap_or(explored.scenario().and_then(|scenario| scenario.weight_dtype));
        let is_asked = explored.questions().any(|question| question.key == Key::LoraRank);
        match (is_asked || explored.gathered.json.get(Key::LoraRank.name()).is_some(), weights.filter(is_chosen)) {
            (false, _) => Self::Full,
            (true, None) => Self::Lora,
            (true, Some(_)) => Self::Qlora,
        }
    }

    fn changes(self, run: &Run) -> Changes {
        let own = run.keys.get(Key::LoraRank.name()).cloned();
        let rank = || own.or_else(|| run.earlier_lora_rank()).unwrap_or(LORA_RANK.into());
        match self {
            Self::Full => vec![(Key::LoraRank, Json::Null), (Key::WeightDtype, Json::Null)],
            Self::Lora => vec![(Key::LoraRank, rank()), (Key::WeightDtype, Json::Null)],
            Self::Qlora => vec![(Key::LoraRank, rank()), (Key::WeightDtype, WeightType::Nf4.name().into())],
        }
    }
}

impl From<Key> for Input {
    fn from(key: Key) -> Self {
        Self::Run(RunInput::Key(key))
    }
}

impl Input {
    pub fn name(&self) -> String {
        match self {
            Self::Run(RunInput::Key(key)) => key.name().into(),
            Self::Run(RunInput::Method) => "method".into(),
            Self::Run(RunInput::LayerRuns) => "policy_runs".into(),
            Self::Run(RunInput::Model(key)) => format!("model.{key}"),
            Self::Run(RunInput::Gpu(key)) => format!("gpu.{key}"),
            Self::Run(RunInput::Price(gpu)) => format!("{}.{gpu}", Key::GpuPrices.name()),
            Self::Limit => fields::LIMIT.into(),
            Self::Record(RecordInput::Field(field)) => field.key.into(),
            Self::Record(RecordInput::Other(key)) => key.clone(),
            Self::Record(RecordInput::Text) => "json".into(),
        }
    }

    /// The key whose name tells the unit of its value.
    pub fn unit_key(&self) -> &'static str {
        match self {
            Self::Run(input) => input.unit_key(),
            Self::Limit => fields::LIMIT,
            Self::Record(RecordInput::Field(field)) => field.key,
            Self::Record(RecordInput::Other(_) | RecordInput::Text) => "",
        }
    }

    /// The scenario key that it shows.
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Run(RunInput::Key(key)) => Some(*key),
            _ => None,
        }
    }

    /// Whether the problem is with this input's value.
    pub fn has(&self, problem: &Problem, explored: &Explored) -> bool {
        match self {
            Self::Run(input @ RunInput::LayerRuns) => {
                problem.field == Key::Policy.name() && !input.read(explored).is_empty()
            }
            Self::Run(RunInput::Key(Key::PricePerGpuHour)) if problem.field.starts_with(Key::GpuPrices.name()) => true,
            _ => problem.field == self.name(),
        }
    }
}

impl RunInput {
    pub fn read(&self, explored: &Explored) -> String {
        let plain = |value: Option<&Json>| value.map(Json::plain).unwrap_or_default();
        match self {
            Self::Key(Key::Gpus) => scenario_text(Key::Gpus, &explored.gpus()),
            Self::Key(Key::Mode) => explored.mode().name().into(),
            Self::Key(key) if explored.gathered.missing.iter().any(|question| question.key == *key) => String::new(),
            Self::Key(Key::Model) => model_text(explored),
            Self::Key(Key::MicroBatch) if explored.mode() == Mode::Prefill => {
                let given = explored.value(Key::MicroBatch);
                given.as_f64().map_or(given.plain(), |size| (size * copies(&explored.gathered.json)).to_string())
            }
            Self::Key(Key::PricePerGpuHour) => Self::Price(gpu_name(&explored.gathered.json)).read(explored),
            Self::Price(gpu) => {
                let json = &explored.gathered.json;
                let own = json.get(Key::PricePerGpuHour.name()).filter(|_| *gpu == gpu_name(json));
                let listed = explored.given.gpu_prices.clone().flatten().and_then(|prices| prices.of(gpu));
                let typed = json.get(Key::GpuPrices.name()).and_then(|prices| prices.get(gpu));
                own.or(typed).map_or(listed.map(|price| price.to_string()).unwrap_or_default(), Json::plain)
            }
            Self::Key(key) => scenario_text(*key, &explored.value(*key)),
            Self::Method => Method::of(explored).name().into(),
            Self::LayerRuns => {
                let run = |run: &Json| format!("{} {}", plain(run.get("policy")), plain(run.get("layers")));
                explored.value(Key::Policy).items().iter().map(run).collect::<Vec<_>>().join(", ")
            }
            Self::Model(key) => plain(config_of(&explored.gathered.json).get(key)),
            Self::Gpu(key) => plain(gpu_of(&explored.gathered.json).get(key)),
        }
    }

    /// The key whose name tells the unit of its value.
    fn unit_key(&self) -> &'static str {
        match self {
            Self::Key(key) => key.name(),
            Self::Gpu(key) => key,
            Self::Price(_) => Key::PricePerGpuHour.name(),
            Self::Method | Self::LayerRuns | Self::Model(_) => "",
        }
    }

    /// The preset whose price it shows.
    pub fn priced_preset(&self, explored: &Explored) -> Option<Gpu> {
        match self {
            Self::Price(gpu) => Gpu::preset(gpu),
            Self::Key(Key::PricePerGpuHour) => Gpu::preset(&gpu_name(&explored.gathered.json)),
            _ => None,
        }
    }

    /// The keys that this text stands for.
    pub fn changes(&self, run: &Run, text: &str) -> Changes {
        let key = self.unit_key();
        let typed =
            if text.trim().is_empty() { Json::Null } else { converted(key, text).unwrap_or_else(|| any_value(text)) };
        let within = |key: Key, mut object: Json, member: &str, name: String| {
            if object.get(member).cloned().unwrap_or_default() == typed {
                return Vec::new();
            }
            object.set(member, typed.clone());
            object.set("name", name.into());
            vec![(key, object)]
        };
        match self {
            Self::Key(_) if text == MIXED => Vec::new(),
            // Without a rank every weight would train, which is the Method's to say.
            Self::Key(Key::LoraRank) if typed == Json::Null => vec![(Key::LoraRank, text.into())],
            Self::Key(Key::Gpu) if text == CUSTOM_GPU => {
                within(Key::Gpu, gpu_of(&run.gather().json), "name", text.into())
            }
            Self::Key(Key::MicroBatch) if run.gather().mode() == Mode::Prefill => {
                let users = typed.as_f64().filter(|users| users.fract() == 0.0 && *users >= 1.0);
                vec![(Key::MicroBatch, users.map_or(typed, |users| (users / copies(&run.gather().json)).ceil().into()))]
            }
            Self::Key(Key::PricePerGpuHour) => Self::Price(gpu_name(&run.gather().json)).changes(run, text),
            Self::Price(gpu) if Gpu::preset(gpu).is_none() => vec![(Key::PricePerGpuHour, typed)],
            Self::Price(gpu) => {
                let is_overruled = *gpu == gpu_name(&run.gather().json) && run.keys.get(key).is_some();
                let own = is_overruled.then_some((Key::PricePerGpuHour, Json::Null));
                own.into_iter().chain([(Key::GpuPrices, run.prices_with(gpu, typed))]).collect()
            }
            Self::Key(key) => vec![(*key, typed)],
            Self::Method => Method::spelt(text).map(|method| method.changes(run)).unwrap_or_default(),
            Self::LayerRuns => vec![(Key::Policy, runs(text))],
            Self::Model(member) => {
                let config = config_of(&run.gather().json);
                let name = model_name(&config).trim_end_matches(" (edited)").to_owned() + " (edited)";
                within(Key::Model, config, member, name)
            }
            Self::Gpu(member) => within(Key::Gpu, gpu_of(&run.gather().json), member, CUSTOM_GPU.into()),
        }
    }
}

impl RecordInput {
    pub fn limit() -> Self {
        Self::Field(fields::find(fields::LIMIT).expect("the limit is a field"))
    }

    pub fn is_field(&self) -> bool {
        matches!(self, Self::Field(_))
    }

    pub fn read(&self, draft: &Draft) -> String {
        match self {
            Self::Field(field) => fields::get(draft.record(), field.key).map(Json::plain).unwrap_or_default(),
            Self::Other(key) => draft.record().member(key).map(any_text).unwrap_or_default(),
            Self::Text => draft.unfinished.as_deref().unwrap_or(&draft.document.text).into(),
        }
    }

    pub fn write(&self, draft: &mut Draft, text: &str) {
        match self {
            Self::Field(field) if matches!(field.kind, fields::FieldKind::Text | fields::FieldKind::Date) => {
                draft.set_field(field.key, text.into())
            }
            Self::Field(field) => {
                draft.set_field(field.key, if text.is_empty() { Json::Null } else { typed_for(field.key, text) })
            }
            Self::Other(key) => draft.set_field(key, any_value(text)),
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
        (Domain::Gpu, Json::Object(_)) => value.get("name").map_or(CUSTOM_GPU.into(), Json::plain),
        (Domain::JobTokens, Json::Number(_)) => {
            value.as_f64().filter(|tokens| tokens.fract() == 0.0).map_or(value.plain(), job_tokens)
        }
        (Domain::Policy, Json::Array(_)) => MIXED.into(),
        (Domain::Targets, Json::Array(modules)) => modules.iter().map(Json::plain).join(", "),
        _ => value.plain(),
    }
}

/// A preset goes by its title, however it was named.
fn model_text(explored: &Explored) -> String {
    let value = explored.value(Key::Model);
    if value.is_object() {
        let name = model_name(&value);
        return catalogue::title(&name).map_or(name, String::from);
    }
    let title = explored.given.model.as_ref().and_then(|model| catalogue::title(&model.name));
    title.map_or_else(|| value.plain(), String::from)
}

/// A config seldom has its model's name, and its type then stands in for one.
fn model_name(config: &Json) -> String {
    let text = |key: &str| config.get(key).and_then(Json::as_text).filter(|name| !name.is_empty());
    let unnamed = || format!("{} (your config)", text("model_type").unwrap_or("a model"));
    shortened(&text("name").or(text("_name_or_path")).map_or_else(unnamed, String::from), 80)
}

/// The model's dimensions, flat and complete; or as they are, if they cannot be read.
pub fn config_of(scenario: &Json) -> Json {
    let given = scenario.get("model").cloned().unwrap_or_default();
    let is_spelt_out = given.get("name").is_some() && given.get("text_config").is_none();
    let treat_as = scenario.get("treat_as").and_then(Json::as_text);
    if is_spelt_out { given } else { model::read(&given, treat_as).map_or(given, |model| model.config) }
}

/// The copies of a server that the run itself sets. Each has a micro-batch of its own, and the form shows their sum.
pub fn copies(scenario: &Json) -> f64 {
    let given = scenario.get(Key::DataParallel.name()).and_then(Json::as_f64);
    given.filter(|copies| copies.fract() == 0.0 && *copies >= 1.0).unwrap_or(1.0)
}

fn gpu_name(scenario: &Json) -> String {
    let gpu = gpu_of(scenario);
    Gpu::read(&gpu).map_or_else(|_| CUSTOM_GPU.into(), |gpu| gpu.name)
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
