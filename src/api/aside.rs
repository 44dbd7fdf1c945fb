//! Keys that a user has set and that do not apply just now. They come back when what they were set for does.

use crate::common::json::Json;
use crate::estimator::scenario::{Group, Key, Mode, Scope};

/// What a key was set for.
#[derive(Debug, Clone, PartialEq)]
pub enum Occasion {
    Mode(Mode),
    /// The GPU of this name.
    Gpu(String),
    Adapters,
}

/// All else is how one mode is run.
#[rustfmt::skip]
const OF_EITHER_MODE: [Key; 9] = [
    Key::Model, Key::SequenceLength, Key::MicroBatch, Key::Gpu, Key::GpusPerNode, Key::ReserveGib, Key::MarginPercent,
    Key::AttentionFlops, Key::TreatAs,
];

impl Occasion {
    pub fn has(&self, key: Key) -> bool {
        match self {
            Self::Mode(_) => {
                let is_rate =
                    matches!(key.description().group, Group::Speed | Group::Budget) && key.scope() == Scope::Always;
                !OF_EITHER_MODE.contains(&key) && !is_rate
            }
            Self::Gpu(_) => Key::OF_ONE_GPU.contains(&key),
            Self::Adapters => key == Key::LoraRank || key.scope() == Scope::Lora,
        }
    }

    /// The name under which storage and links hold the occasion's keys.
    fn name(&self) -> String {
        match self {
            Self::Mode(mode) => format!("mode {mode}"),
            Self::Gpu(name) => format!("gpu {name}"),
            Self::Adapters => "adapters".into(),
        }
    }
}

/// An object with the keys of each occasion.
#[derive(Debug, Clone, PartialEq)]
pub struct Aside(pub Json);

impl Default for Aside {
    fn default() -> Self {
        Self(Json::object([]))
    }
}

impl Aside {
    pub fn get(&self, occasion: &Occasion) -> Option<&Json> {
        self.0.get(&occasion.name())
    }

    /// Moves the occasion's keys out of `keys`.
    pub fn put(&mut self, occasion: &Occasion, keys: &mut Json) {
        let is_its = |(name, _): &(String, Json)| Key::named(name).is_some_and(|key| occasion.has(key));
        let (moved, staying): (Vec<_>, _) = keys.members().iter().cloned().partition(is_its);
        *keys = Json::Object(staying);
        // A mode with no keys has been visited all the same.
        if !moved.is_empty() || matches!(occasion, Occasion::Mode(_)) {
            self.0.set(&occasion.name(), Json::Object(moved));
        }
    }

    /// Moves the occasion's keys back into `keys`, and says whether it had been put aside.
    pub fn take(&mut self, occasion: &Occasion, keys: &mut Json) -> bool {
        let Some(kept) = self.get(occasion).cloned() else { return false };
        self.0.remove(&occasion.name());
        kept.members().iter().for_each(|(name, value)| keys.set(name, value.clone()));
        true
    }
}
