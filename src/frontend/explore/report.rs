//! The report of a run, which takes some searches.

use serde::{Deserialize, Serialize};

use super::query::RunQuery;
use crate::frontend::report::{self, Block};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportRequest {
    pub query: RunQuery,
    /// Those that came with the run.
    pub caveats: Vec<String>,
}

impl ReportRequest {
    pub fn answer(&self) -> Option<Vec<Block>> {
        Some(report::run::report(&self.query.resolved()?, &self.caveats, self.query.unit))
    }
}
