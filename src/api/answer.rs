//! A result as JSON, with the command's exit code for it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::typed::{self, Estimate, Plan, Refusal, Report};
use crate::audit::{Audit, Status};
use crate::common::json::Json;

/// A JSON object. `to_string` gives its text, and it serialises with serde.
#[derive(Debug, Clone)]
pub struct Answer {
    pub(crate) json: Json,
    status: Status,
}

/// Audits a record.
pub fn check(record: &[u8]) -> Answer {
    Answer::of_audit(&Audit::of_bytes(record))
}

/// The memory and FLOPs of a scenario, alone or in a record.
pub fn estimate(scenario: &[u8]) -> Answer {
    typed::estimate(scenario).map_or_else(Answer::of_refusal, Answer::of_estimate)
}

/// Compares the policies for a scenario, and finds the cheapest that fits.
pub fn plan(scenario: &[u8]) -> Answer {
    typed::plan(scenario).map_or_else(Answer::of_refusal, Answer::of_plan)
}

impl Answer {
    /// 0 for a pass or a result; 1 for a review, or a plan where nothing fits; 2 for invalid input.
    pub fn exit_code(&self) -> u8 {
        self.status.exit_code()
    }

    pub(crate) fn of_audit(audit: &Audit) -> Self {
        let mut json = Json::of(&Report::of(audit));
        // Next to its limit, the tax needs more digits than an f64 has.
        json.set("flop_tax", audit.tax_text(15).map(Json::Number).into());
        Self { json, status: audit.status() }
    }

    pub(crate) fn of_estimate(estimate: Estimate) -> Self {
        Self { json: Json::of(&estimate), status: Status::Pass }
    }

    pub(crate) fn of_plan(plan: Plan) -> Self {
        Self { json: Json::of(&plan), status: if plan.best.is_some() { Status::Pass } else { Status::Review } }
    }

    pub(crate) fn of_refusal(refusal: Refusal) -> Self {
        Self { json: Json::of(&refusal), status: Status::Invalid }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.json.compact())
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}
