//! The planner's whole answer. The command, the JSON and the page only render it.

use super::alternatives::{self, Alternative};
use super::assessment::Assessment;
use super::candidate::Candidate;
use super::layouts::{Ranked, SHOWN, Space, fewest_gpus, ranked};
use super::picks::{Merit, Pick, picks};
use super::remedies::{Remedy, remedies};
use super::search::{best, leanest, minimised, simplest, unhurried};
use crate::common::problem::Problem;
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Minimise, Mode, Policy, Scenario, Trainer};

pub struct Plan {
    pub as_given: Scenario,
    /// With `gpus`, the best layouts on so many.
    pub layouts: Vec<Ranked>,
    /// The scenario as it was given, in the layout that the rest is about.
    pub current: Assessment,
    pub outcome: Outcome,
    pub policies: Vec<Alternative<Policy>>,
    /// In prefill.
    pub levers: Vec<Alternative<String>>,
}

pub enum Outcome {
    Fits {
        /// In training the cheapest recomputation that fits; in prefill the fastest setting that does.
        best: Box<Assessment>,
        /// That plan, and those that are better by another measure.
        picks: Vec<Pick>,
    },
    NothingFits {
        leanest: Box<Candidate>,
        /// In prefill, the fastest plan that fits, if there is one. It misses the latency budget.
        late: Option<Box<Candidate>>,
        remedies: Vec<Remedy>,
    },
}

impl Outcome {
    /// `scenario` was made from `reading`. `trainer` is the one whose settings the simplest plan is made of.
    pub fn of(reading: &Reading, scenario: &Scenario, trainer: Trainer) -> Self {
        let Some(best) = best(scenario).map(Candidate::of) else { return Self::nothing_fits(reading, scenario) };
        let merit = match (scenario.mode, minimised(scenario)) {
            (Mode::Training, Minimise::Flops) => Merit::LeastTax,
            (Mode::Training, Minimise::Time) | (Mode::Prefill, _) => Merit::Fastest,
        };
        let simplest =
            (scenario.mode == Mode::Training).then(|| simplest(scenario, trainer)).flatten().map(Candidate::of);
        let winners = simplest.map(|simplest| (Merit::Simplest, simplest)).into_iter().chain([(merit, best.clone())]);
        Self::Fits { picks: picks(scenario, winners), best: Box::new(Assessment::of_plan(reading, best)) }
    }

    fn nothing_fits(reading: &Reading, scenario: &Scenario) -> Self {
        let late = scenario.latency_budget_ms.and_then(|_| unhurried(scenario, best));
        Self::NothingFits {
            leanest: Box::new(Candidate::of(leanest(scenario))),
            late: late.map(|plan| Box::new(Candidate::of(plan))),
            remedies: remedies(scenario, fewest_gpus(&Space::freed(reading, &[]))),
        }
    }

    pub fn picks(&self) -> &[Pick] {
        match self {
            Self::Fits { picks, .. } => picks,
            Self::NothingFits { .. } => &[],
        }
    }

    pub fn pick(&self, merit: Merit) -> Option<&Pick> {
        self.picks().iter().find(|pick| pick.merits.contains(&merit))
    }
}

/// With `gpus`, at most so many of the best layouts, and the scenario in the first. Without, the scenario as it is.
pub fn laid_out(reading: &Reading, wanted: usize) -> Result<(Vec<Ranked>, Scenario), Problem> {
    let Some(gpus) = reading.scenario.gpus else { return Ok((Vec::new(), reading.scenario.clone())) };
    let space = Space::of(reading);
    let layouts = ranked(&space, gpus, wanted);
    let winner = layouts.first().map(|winner| winner.laid_out.clone());
    Ok((layouts, winner.map_or_else(|| space.plainest(gpus), Ok)?))
}

impl Plan {
    /// `chosen` is the trainer to write for, if that is not the scenario's own.
    pub fn new(reading: &Reading, chosen: Option<Trainer>) -> Result<Self, Problem> {
        let (layouts, laid_out) = laid_out(reading, SHOWN)?;
        Ok(Self {
            as_given: reading.scenario.clone(),
            outcome: Outcome::of(reading, &laid_out, chosen.unwrap_or(Trainer::of(&laid_out))),
            policies: alternatives::policies(&laid_out),
            levers: alternatives::levers(&laid_out),
            layouts,
            current: Assessment::of_plan(reading, Candidate::of(laid_out)),
        })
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
