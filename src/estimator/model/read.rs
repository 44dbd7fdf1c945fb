//! From a preset's name or a Hugging Face config to a `Model`.

use super::architecture::Architecture;
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::families::{self, FAMILY_NAMES, Family};
use super::nearest::{self, Nearest};
use super::{catalogue, unread};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::print::{count, several};
use crate::common::repair::Repair;
use crate::common::words::{listed, quoted, shortened};

pub(super) const NOTES: &str = "reading_notes";

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub name: String,
    /// For messages. Nothing may depend on it: what a family does is in `architecture`.
    pub family: &'static str,
    pub architecture: Architecture,
    pub checkpoint: Checkpoint,
    /// A flat config with every value that was used, defaults included.
    pub config: Json,
    /// What was assumed or left out in reading it.
    pub notes: Vec<String>,
}

/// No size is NaN. With this, two scenarios that share a model need not compare it.
impl Eq for Model {}

impl Model {
    /// A fine-tune has its base's sizes, though it may have more words, a longer context or quantised weights.
    pub fn has_sizes_of(&self, other: &Self) -> bool {
        let sizes = |model: &Self| (model.architecture.hidden, model.architecture.layers.len());
        sizes(self) == sizes(other)
    }

    /// Its name. A config that gave none is known only by its type, and so is told apart by its size.
    pub fn described(&self) -> String {
        let is_preset =
            || read(&self.name.as_str().into(), None).is_ok_and(|preset| preset.architecture == self.architecture);
        if !self.is_one_of(&[&self.name]) || is_preset() {
            return self.name.clone();
        }
        let Architecture { layers, hidden, .. } = &self.architecture;
        format!("{} ({} of width {})", self.name, several(layers.len(), "layer"), count(*hidden))
    }

    /// The same for people.
    pub fn title(&self) -> String {
        let name = self.described();
        catalogue::title(&name).map_or(name, String::from)
    }

    /// Whether its `model_type` is one of these. Other tools list the models that they know by that.
    pub fn is_one_of(&self, model_types: &[&str]) -> bool {
        self.config.get("model_type").and_then(Json::as_text).is_some_and(|name| model_types.contains(&name))
    }
}

/// `treat_as` names the family to take an unknown `model_type` for.
pub fn read(model: &Json, treat_as: Option<&str>) -> Result<Model, Vec<Problem>> {
    match model {
        Json::Text(name) => {
            read_config(&catalogue::find(name).ok_or_else(|| vec![catalogue::unknown(name)])?.config(), None)
        }
        Json::Object(_) => read_config(model, treat_as),
        _ => Err(vec![Problem::wrong_type("model", "a preset's name or the object in a config.json", model)]),
    }
}

fn read_config(outer: &Json, treat_as: Option<&str>) -> Result<Model, Vec<Problem>> {
    let text_config = language_model(outer);
    let model_type = text_config.get("model_type").and_then(Json::as_text);
    let subject =
        model_type.map_or("A config with no model_type".into(), |name| format!("model_type {}", quoted(name)));
    let refusal =
        |why: String| vec![Problem::new(Code::UnsupportedModel, "model.model_type", format!("{subject} {why}"))];
    let own_family = model_type.and_then(families::find);
    let Some(family) = own_family.or(treat_as.and_then(families::find)) else {
        return Err(vec![unknown_type(&subject, &text_config)]);
    };

    let saved_type = own_family.map_or(model_type.unwrap_or("unknown"), |family| family.name);
    let name = outer.get("name").or(outer.get("_name_or_path")).and_then(Json::as_text).filter(|name| !name.is_empty());
    let name = shortened(name.unwrap_or(saved_type), 80);
    let heading = Json::object([("name", name.as_str().into()), ("model_type", saved_type.into())]);
    let mut config = Config::new(&text_config, family.defaults, heading);
    let mut architecture = (family.read)(&mut config);
    if !config.problems.is_empty() {
        return Err(config.problems.into_iter().map(|problem| problem.under("model")).collect());
    }
    if let Some(layers) = unread::foreign_layers(&text_config, &config, &architecture.layers) {
        return Err(refusal(format!("has {layers}, which {} lacks.", family.name)));
    }

    let (mut notes, mut lasting_notes) = (Vec::new(), Vec::new());
    let checkpoint = Checkpoint::read(outer, &mut architecture, &mut lasting_notes)
        .map_err(|problem| vec![problem.under("model")])?;
    lasting_notes.extend(defaults_note(family, &config));
    if own_family.is_none() {
        let unread = unread::keys(&text_config, &config);
        if let Some(features) = unread::shape_changes(&unread) {
            return Err(refusal(format!("has {features}, which treat_as {} would leave out.", family.name)));
        }
        notes
            .push(format!("{subject} is treated as {}, by your choice. Whatever differs is not counted.", family.name));
        lasting_notes
            .extend((!unread.is_empty()).then(|| format!("These keys were not read: {}.", unread::named(&unread))));
    }
    // The saved config is complete and flat, so it carries what was said of the one that it came from.
    let earlier = text_config.get(NOTES).map(Json::items).unwrap_or_default().iter().filter_map(Json::as_text);
    lasting_notes.extend(earlier.take(6).map(|note| shortened(note, 300)));
    if !lasting_notes.is_empty() {
        config.used.set(NOTES, Json::array(lasting_notes.clone()));
    }
    notes.extend(lasting_notes);
    checkpoint.save(&architecture, &mut config.used);
    Ok(Model { name, family: family.name, architecture, checkpoint, config: config.used, notes })
}

/// A multimodal config's text part, with the keys that it may leave to the top level.
fn language_model(outer: &Json) -> Json {
    let mut inner = outer.get("text_config").filter(|inner| inner.is_object()).unwrap_or(outer).clone();
    for key in ["model_type", "tie_word_embeddings"] {
        if let (None, Some(value)) = (inner.get(key), outer.get(key)) {
            inner.set(key, value.clone());
        }
    }
    inner
}

fn defaults_note(family: &Family, config: &Config) -> Option<String> {
    let defaults: Vec<String> = config.defaults_taken().map(|(key, value)| format!("{key} = {value}")).collect();
    (!defaults.is_empty())
        .then(|| format!("The config leaves these to {}'s own defaults: {}.", family.name, defaults.join(", ")))
}

/// With the nearest family as an offer, unless that would leave out a part of the model.
fn unknown_type(subject: &str, config: &Json) -> Problem {
    let refusal = |advice: String| {
        Problem::new(Code::UnsupportedModel, "model.model_type", format!("{subject} is not supported. {advice}"))
    };
    match nearest::family(config) {
        None => refusal(format!(
            "If its layers are those of a known family, set treat_as to {}.",
            listed(FAMILY_NAMES, "or")
        )),
        Some(Nearest { family, left_out: Some(features), .. }) => {
            refusal(format!("It has {features}, which even the nearest family, {}, would leave out.", family.name))
        }
        Some(Nearest { family, unread, .. }) => {
            let ignored = if unread.is_empty() {
                "reads all its keys".into()
            } else {
                format!("would ignore {}", unread::named(&unread))
            };
            let advice = format!(
                "By its keys the nearest family is {0}, which {ignored}. If its layers are alike, set treat_as to {0}.",
                family.name
            );
            refusal(advice).with(Repair::Set("treat_as".into(), family.name.into()))
        }
    }
}
