//! What a worker is told of the run.

use serde::{Deserialize, Serialize};

use crate::api::{Found, Resolved, Run};
use crate::common::json::Document;
use crate::common::quantity::Unit;
use crate::estimator::cost::{self, Estimate};

/// A run, in a form that can pass to a worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunText(String);

impl RunText {
    pub fn of(run: &Run) -> Self {
        Self(run.to_json().compact())
    }

    fn run(&self) -> Option<Run> {
        Run::of_json(&Document::read(self.0.as_bytes()).ok()?.value)
    }

    pub fn search(&self) -> Searched {
        Searched { found: self.run().and_then(|run| run.resolve().ok()).map(|resolved| resolved.found) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Searched {
    /// None if no layout suits the run, or no length explains its error.
    pub found: Option<Found>,
}

/// What every answer about a resolved run depends on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunQuery {
    run: RunText,
    found: Found,
    pub unit: Unit,
    /// The tax limit, if the user has set one.
    pub limit: Option<f64>,
}

impl RunQuery {
    pub fn about(resolved: &Resolved, unit: Unit, limit: Option<f64>) -> Self {
        Self { run: RunText::of(&resolved.run), found: resolved.found.clone(), unit, limit }
    }

    /// The share of the peak that the allocator loses.
    pub fn replay(&self) -> Option<f64> {
        Some(cost::estimate(&self.resolved()?.scenario).allocator_loss())
    }

    pub(super) fn resolved(&self) -> Option<Resolved> {
        self.run.run()?.resolve_with(&self.found)
    }
}

pub(super) fn is_over(limit: Option<f64>, estimate: &Estimate) -> bool {
    limit.is_some_and(|limit| estimate.tax_percent() > limit)
}
