//! What a pointer or the arrow keys can pick in a chart. Its words are made only when it is picked.

use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, percent};
use crate::estimator::cost::{self, MemoryBreakdown, Moment};
use crate::estimator::scenario::{Mode, Scenario};
use crate::frontend::report::time_or_unknown;

#[derive(Debug, Clone)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub subject: Subject,
}

#[derive(Debug, Clone)]
pub enum Subject {
    /// A click adopts it.
    Setting(Box<Scenario>),
    Moment(Moment, MemoryBreakdown),
}

impl From<Scenario> for Subject {
    fn from(scenario: Scenario) -> Self {
        Self::Setting(Box::new(scenario))
    }
}

impl Subject {
    pub fn described(&self, unit: Unit) -> String {
        match self {
            Self::Moment(moment, live) => {
                let (total, largest) = (unit.bytes(live.total()), live.largest());
                format!(
                    "{total} {}; the largest part is the {}, {}.",
                    moment.described(),
                    largest.described(),
                    unit.bytes(live[largest])
                )
            }
            Self::Setting(scenario) => {
                let estimate = cost::estimate(scenario);
                let figures = match scenario.mode {
                    Mode::Training => {
                        format!("peak {}, tax {}", unit.bytes(estimate.peak_bytes()), percent(estimate.tax_percent()))
                    }
                    Mode::Prefill => format!(
                        "headroom {}, first token {}",
                        unit.bytes(estimate.headroom_bytes()),
                        time_or_unknown(estimate.seconds())
                    ),
                };
                let (length, plan, fit) =
                    (count(scenario.sequence_length), scenario.describe_plan(), estimate.fit().name());
                format!("{length} tokens, {plan}: {figures}, {fit}. Click or Enter adopts it.")
            }
        }
    }
}
