//! Storage 1, links `r1` and `r2`, and comparisons hold a what-if as a record whose figures followed its scenario.

use super::draft::Draft;
use super::what_if::WhatIf;
use crate::api::Run;
use crate::audit::record::fields::{self, LIMIT, SCENARIO};
use crate::audit::record::{Record, derive};
use crate::common::json::Json;
use crate::estimator::plan::Candidate;

/// The run of such a record. `other_mode` has the keys of the mode that it was not in.
pub fn what_if_of(draft: &Draft, other_mode: Option<&Json>) -> Option<WhatIf> {
    let scenario = fields::get(draft.record(), SCENARIO).filter(|scenario| scenario.is_object())?;
    // A half-typed value made the scenario invalid, and is kept as it was.
    let run = Run::of_record(&draft.document).unwrap_or_else(|_| Run::of_scenario(&scenario.masked()));
    let opened = Run::of_record(&draft.imported).map_or(run.keys.clone(), |opened| opened.keys);
    let run = other_mode.map_or(run.clone(), |keys| run.with_other_mode(&keys.masked()));
    let limit = fields::get(draft.record(), LIMIT).cloned().into();
    Some(WhatIf { opened_with: opened, limit, ..WhatIf::of(&draft.name, run) })
}

/// Whether a record that is said to follow its scenario holds nothing but that run and our estimate of it. If it has
/// other figures or words of its own, it stays a record.
pub fn is_only_a_what_if(draft: &Draft) -> bool {
    let record = draft.record();
    let has_no_figures = || fields::get(record, fields::FORWARD).is_none() && derive::has_only_our_keys(record);
    let is_ours = || {
        let scenario = Record::read(&draft.document).scenario().cloned();
        scenario.is_some_and(|scenario| derive::has_our_figures(record, &Candidate::of(scenario)))
    };
    draft.unfinished.is_none()
        && (has_no_figures() || derive::has_only_our_keys(record) && (derive::is_what_if(record) || is_ours()))
}
