//! A scenario with every value spelt out, so that a later default or preset cannot change what it means.

use super::keys::{Key, Scenario};
use super::kinds::UNQUANTISED;
use crate::common::json::Json;

/// New values for a scenario's keys; null removes one.
pub type Changes = Vec<(Key, Json)>;

pub fn changes_json(changes: &Changes) -> Json {
    Json::object(changes.iter().map(|(key, value)| (key.name(), value.clone())))
}

impl Scenario {
    pub fn to_json(&self) -> Json {
        let saved = Key::ALL.iter().map(|&key| (key.name(), self.value(key)));
        Json::object(saved.filter(|(_, value)| *value != Json::Null))
    }

    /// What turns `other`, which has the same model, into this scenario.
    pub fn changes_from(&self, other: &Self) -> Changes {
        let differs = |key: Key| match key {
            Key::Model => false,
            // The two give the policies together, and the input may have written either in another way.
            Key::Policy | Key::EveryNLayers => self.policies() != other.policies(),
            _ => self.value(key) != other.value(key),
        };
        Key::ALL.iter().copied().filter(|&key| differs(key)).map(|key| (key, self.value(key))).collect()
    }

    /// Null for a key outside its scope.
    pub fn value(&self, key: Key) -> Json {
        let scope = key.scope();
        let in_scope = scope.includes(self.mode) && scope.is_met_by(self.lora_rank, self.objective, self.images);
        match key {
            // Absent, it would be the checkpoint's type.
            Key::WeightDtype if self.unpacks_checkpoint() => UNQUANTISED.into(),
            _ if in_scope => self.written(key),
            _ => Json::Null,
        }
    }
}
