//! What Explore shows, as plain data. The page works out the `headline` itself from its one estimate; the `details` and
//! the `plans` take many estimates, so workers answer them.

pub mod alternatives;
pub mod details;
pub mod headline;
pub mod plans;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::common::json::Document;
use crate::common::quantity::Unit;
use crate::estimator::cost::Estimate;
use crate::estimator::reading::{self, Reading};

/// What every answer from a worker depends on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// As JSON.
    pub scenario: String,
    pub unit: Unit,
    /// The tax limit, if the user has set one.
    pub limit: Option<f64>,
}

impl Question {
    fn reading(&self) -> Option<Reading> {
        reading::read(&Document::read(self.scenario.as_bytes()).ok()?.value).ok()
    }
}

fn is_over(limit: Option<f64>, estimate: &Estimate) -> bool {
    limit.is_some_and(|limit| estimate.tax_percent() > limit)
}
