//! What a pointer or the arrow keys can pick in a chart. Its words are made only when it is picked.

use crate::cost::{self, Mix, Moment};
use crate::quantity::Unit;
use crate::quantity::print::{count, percent};
use crate::report::time_or_unknown;
use crate::scenario::{Mode, Scenario};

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
    Moment(Moment, Mix),
}

impl From<Scenario> for Subject {
    fn from(scenario: Scenario) -> Self {
        Self::Setting(Box::new(scenario))
    }
}

impl Subject {
    pub fn described(&self, unit: Unit) -> String {
        match self {
            Self::Moment(moment, mix) => {
                let (total, largest) = (unit.bytes(mix.total()), mix.largest());
                format!(
                    "{total} {}; the largest part is the {}, {}.",
                    moment.described(),
                    largest.names().1,
                    unit.bytes(mix[largest])
                )
            }
            Self::Setting(scenario) => {
                let estimate = cost::estimate(scenario);
                let figures = match scenario.mode {
                    Mode::Training => format!("peak {}, tax {}", unit.bytes(estimate.peak()), percent(estimate.tax())),
                    Mode::Prefill => format!(
                        "headroom {}, first token {}",
                        unit.bytes(estimate.headroom()),
                        time_or_unknown(estimate.seconds())
                    ),
                };
                let (length, plan, fit) = (count(scenario.length), scenario.describe_plan(), estimate.fit().name());
                format!("{length} tokens, {plan}: {figures}, {fit}. Click or Enter adopts it.")
            }
        }
    }
}
