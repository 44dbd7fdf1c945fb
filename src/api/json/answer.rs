//! A result as JSON, with the command's exit code for it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::diagnosis::Diagnosis;
use super::estimate::Estimate;
use super::files::Loaded;
use super::plan::Plan;
use super::report::{Refusal, Report};
use crate::audit::{Audit, Status};
use crate::common::json::Json;

/// A JSON object. `to_string` gives its text, and it serialises with serde.
#[derive(Debug, Clone)]
pub struct Answer {
    json: Json,
    status: Status,
}

impl Answer {
    /// 0 for a pass or a result; 1 for a review, or a plan where nothing fits; 2 for invalid input.
    pub fn exit_code(&self) -> u8 {
        self.status.exit_code()
    }

    /// `file` names the record, where it is one of several.
    pub(crate) fn of_audit(audit: &Audit, file: Option<&str>) -> Self {
        let mut json = Json::of(&Report { file: file.map(String::from), ..Report::of(audit) });
        // Next to its limit, the tax needs more digits than an f64 has.
        json.set("flop_tax", audit.tax_text(15).map(Json::Number).into());
        Self { json, status: audit.status() }
    }

    pub(crate) fn of(result: &impl Serialize, status: Status) -> Self {
        Self { json: Json::of(result), status }
    }
}

impl From<Loaded> for Answer {
    fn from(loaded: Loaded) -> Self {
        Self::of(&loaded, Status::Pass)
    }
}

impl From<Estimate> for Answer {
    fn from(estimate: Estimate) -> Self {
        Self::of(&estimate, Status::Pass)
    }
}

impl From<Plan> for Answer {
    fn from(plan: Plan) -> Self {
        Self::of(&plan, if plan.best.is_some() { Status::Pass } else { Status::Review })
    }
}

impl From<Diagnosis> for Answer {
    fn from(diagnosis: Diagnosis) -> Self {
        Self::of(&diagnosis, Status::Pass)
    }
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        Self::of(&refusal, Status::Invalid)
    }
}

impl<T: Into<Answer>> From<Result<T, Refusal>> for Answer {
    fn from(result: Result<T, Refusal>) -> Self {
        result.map_or_else(Self::from, Into::into)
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
