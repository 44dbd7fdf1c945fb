//! The planner's whole answer. The command, the JSON and the page only render it.

use super::alternatives::{self, Alternative};
use super::assessment::Assessment;
use super::candidate::Candidate;
use super::remedies::{Remedy, remedies};
use super::search::{best, leanest, simplest};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Mode, Policy, Trainer};

pub struct Plan {
    /// The scenario as it was given.
    pub current: Assessment,
    pub outcome: Outcome,
    pub policies: Vec<Alternative<Policy>>,
    /// In prefill.
    pub levers: Vec<Alternative<String>>,
    /// The trainer whose settings the simplest plan is made of.
    pub trainer: Trainer,
}

pub enum Outcome {
    Fits {
        /// In training the least recomputation that fits; in prefill the fastest setting that does.
        best: Box<Assessment>,
        /// In training, the cheapest plan that the framework runs with settings alone, if one fits.
        simplest: Option<Candidate>,
    },
    NothingFits {
        leanest: Candidate,
        remedies: Vec<Remedy>,
    },
}

impl Plan {
    /// `chosen` is the trainer to write for, if that is not the scenario's own.
    pub fn new(reading: &Reading, chosen: Option<Trainer>) -> Self {
        let scenario = &reading.scenario;
        let trainer = chosen.unwrap_or(Trainer::of(scenario));
        let outcome = match best(scenario) {
            Some(best) => Outcome::Fits {
                best: Box::new(Assessment::of_plan(reading, Candidate::of(best))),
                simplest: (scenario.mode == Mode::Training)
                    .then(|| simplest(scenario, trainer))
                    .flatten()
                    .map(Candidate::of),
            },
            None => Outcome::NothingFits { leanest: Candidate::of(leanest(scenario)), remedies: remedies(scenario) },
        };
        Self {
            current: Assessment::of(reading),
            outcome,
            policies: alternatives::policies(scenario),
            levers: alternatives::levers(scenario),
            trainer,
        }
    }

    pub fn best(&self) -> Option<&Assessment> {
        match &self.outcome {
            Outcome::Fits { best, .. } => Some(best),
            Outcome::NothingFits { .. } => None,
        }
    }

    pub fn remedies(&self) -> &[Remedy] {
        match &self.outcome {
            Outcome::Fits { .. } => &[],
            Outcome::NothingFits { remedies, .. } => remedies,
        }
    }

    /// What the plan's warnings, advice, assumptions and evidence are about: the best plan, if there is one.
    pub fn subject(&self) -> &Assessment {
        self.best().unwrap_or(&self.current)
    }
}
