//! What the headline cannot say from its own estimate.

use serde::{Deserialize, Serialize};

use super::headline::Stat;
use super::query::RunQuery;
use crate::api::Resolved;
use crate::common::quantity::Unit;
use crate::estimator::cost::Fit;
use crate::estimator::plan::Candidate;
use crate::estimator::scenario::Mode;
use crate::frontend::report::figures::FigureSheet;
use crate::frontend::report::{outlook, summary};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    pub longest: Stat,
    /// For a server: its most users, and the words for that.
    pub serves: Option<(f64, String)>,
    /// If the run does not fit, its largest part and tensor.
    pub in_the_way: Option<String>,
    /// If a few more tokens would take much less, why.
    pub uneven_length: Option<String>,
}

pub fn answer(query: &RunQuery) -> Option<Outlook> {
    let (run, unit) = (query.resolved()?, query.unit);
    let current = run.candidate();
    let estimate = current.estimate();
    let in_the_way = || outlook::in_the_way(&run.scenario, estimate, unit);
    Some(Outlook {
        longest: longest(&run, &current, unit),
        serves: run.most_users().map(|most| (most, summary::serves(&run, most))),
        in_the_way: (!estimate.has_room()).then(in_the_way),
        uneven_length: run.padded().map(|padded| summary::uneven_length(&run, &padded, unit)),
    })
}

fn longest(run: &Resolved, current: &Candidate, unit: Unit) -> Stat {
    let (longest, scenario) = (run.longest(), &run.scenario);
    let note = match (longest, summary::model_limit(scenario, longest), scenario.mode) {
        (None, ..) => "no length fits".into(),
        _ if scenario.not_counted.is_some() => "or less: not all is counted".into(),
        _ if run.took_more() => "if it runs as stated".into(),
        (_, Some(limit), _) => limit,
        _ if current.estimate().fit() == Fit::Tight => "with a safe margin".into(),
        (_, None, Mode::Training) => "tokens, at this batch".into(),
        (_, None, Mode::Prefill) => "tokens for each user".into(),
    };
    let help = "Type this length, with every other setting as it is, and the run fits with the margin that plans keep.";
    let value = if longest.is_some() { summary::longest(longest) } else { "–".into() };
    let stat = Stat::new(FigureSheet::of(current, unit).longest(longest), &note, help);
    Stat { label: "Longest context".into(), value, ..stat }
}
