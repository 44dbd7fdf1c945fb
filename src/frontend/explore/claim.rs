//! The check of a record's claim in percent. It takes some hundred estimates.

use serde::{Deserialize, Serialize};

use crate::audit::claim::{Claim, ClaimCheck};
use crate::audit::record::scenario_in;
use crate::common::json::{Document, Json};
use crate::common::quantity::Unit;
use crate::estimator::reading;
use crate::frontend::report::{self, Block};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClaimRequest {
    claim: Claim,
    /// As JSON.
    scenario: String,
}

impl ClaimRequest {
    /// None unless the record holds a claim and a scenario.
    pub fn of(record: &Json) -> Option<Self> {
        Some(Self { claim: Claim::in_record(record)?, scenario: scenario_in(record)?.compact() })
    }

    /// The comment for a review. It is empty where the scenario cannot be read.
    pub fn answer(&self) -> Vec<Block> {
        let json = Document::read(self.scenario.as_bytes()).map(|document| document.value).unwrap_or_default();
        let check = reading::read(&json).map(|reading| ClaimCheck::of(self.claim, &reading.scenario));
        check.map(|check| report::claim::comment(&check, Vec::new(), Unit::Gb)).unwrap_or_default()
    }
}
