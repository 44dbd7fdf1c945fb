//! The check of a record's claim in percent. It takes some hundred estimates.

use serde::{Deserialize, Serialize};

use crate::audit::claim::{Claim, ClaimCheck};
use crate::audit::record::scenario_in;
use crate::common::json::{Document, Json};
use crate::common::quantity::Unit;
use crate::estimator::reading;
use crate::frontend::report::{self, Block, Tone};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClaimRequest {
    claim: Claim,
    /// As JSON.
    scenario: String,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct ClaimAnswer {
    pub heading: String,
    pub tone: Tone,
    /// For a review.
    pub comment: Vec<Block>,
}

impl ClaimRequest {
    /// None unless the record holds a claim and a scenario.
    pub fn of(record: &Json) -> Option<Self> {
        Some(Self { claim: Claim::in_record(record)?, scenario: scenario_in(record)?.compact() })
    }

    /// The comment is empty where the scenario cannot be read.
    pub fn answer(&self) -> ClaimAnswer {
        let json = Document::read(self.scenario.as_bytes()).map(|document| document.value).unwrap_or_default();
        let Ok(reading) = reading::read(&json) else { return ClaimAnswer::default() };
        let check = ClaimCheck::of(self.claim, &reading.scenario);
        let (heading, tone) = match check.matches.first() {
            Some(_) if check.holds() => ("The claim holds on this run", Tone::Good),
            Some(_) => ("The claim would need another policy", Tone::Caution),
            None => ("No policy gives the claim", Tone::Bad),
        };
        ClaimAnswer { heading: heading.into(), tone, comment: report::claim::comment(&check, Vec::new(), Unit::Gb) }
    }
}
