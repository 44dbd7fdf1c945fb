//! New values for some of a run's keys, in a form that can pass between the page and its workers.

use serde::{Deserialize, Serialize};

use crate::common::json::{Document, Json};
use crate::estimator::scenario::{Changes, Key, changes_json};

/// The changes as JSON text, which keeps the spelling of numbers. It is empty where nothing changes.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Patch(String);

impl Patch {
    pub fn of(changes: &Changes) -> Self {
        Self(if changes.is_empty() { String::new() } else { changes_json(changes).compact() })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn json(&self) -> Json {
        Document::read(self.0.as_bytes()).map_or(Json::object([]), |document| document.value)
    }

    pub fn changes(&self) -> Changes {
        self.json().members().iter().filter_map(|(name, value)| Some((Key::named(name)?, value.clone()))).collect()
    }
}
