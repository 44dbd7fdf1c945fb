//! The planner's whole answer. The command, the JSON and the page only render it.

use super::alternatives::{self, Alternative};
use super::assessment::Assessment;
use super::candidate::Candidate;
use super::picks::{Merit, Pick, picks};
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
}

pub enum Outcome {
    Fits {
        /// In training the least recomputation that fits; in prefill the fastest setting that does.
        best: Box<Assessment>,
        /// That plan, and those that are better by another measure.
        picks: Vec<Pick>,
    },
    NothingFits {
        leanest: Box<Candidate>,
        remedies: Vec<Remedy>,
    },
}

impl Outcome {
    /// `trainer` is the one whose settings the simplest plan is made of.
    pub fn of(reading: &Reading, trainer: Trainer) -> Self {
        let scenario = &reading.scenario;
        let Some(best) = best(scenario).map(Candidate::of) else {
            return Self::NothingFits {
                leanest: Box::new(Candidate::of(leanest(scenario))),
                remedies: remedies(scenario),
            };
        };
        let (merit, simplest) = match scenario.mode {
            Mode::Training => (Merit::LeastTax, simplest(scenario, trainer).map(Candidate::of)),
            Mode::Prefill => (Merit::Fastest, None),
        };
        let winners = simplest.map(|simplest| (Merit::Simplest, simplest)).into_iter().chain([(merit, best.clone())]);
        Self::Fits { picks: picks(scenario, winners), best: Box::new(Assessment::of_plan(reading, best)) }
    }

    pub fn picks(&self) -> &[Pick] {
        match self {
            Self::Fits { picks, .. } => picks,
            Self::NothingFits { .. } => &[],
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn pick(&self, merit: Merit) -> Option<&Pick> {
        self.picks().iter().find(|pick| pick.merits.contains(&merit))
    }
}

impl Plan {
    /// `chosen` is the trainer to write for, if that is not the scenario's own.
    pub fn new(reading: &Reading, chosen: Option<Trainer>) -> Self {
        let scenario = &reading.scenario;
        let outcome = Outcome::of(reading, chosen.unwrap_or(Trainer::of(scenario)));
        Self {
            current: Assessment::of(reading),
            outcome,
            policies: alternatives::policies(scenario),
            levers: alternatives::levers(scenario),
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
