//! The use case `plan`: the few plans worth offering, or what to change where none fits.

use super::proposal::{Offer, Proposal};
use super::resolve::Resolved;
use crate::common::choice::choices;
use crate::estimator::cost;
use crate::estimator::launch::Rewrite;
use crate::estimator::plan::changes::{Search, Suggestion};
use crate::estimator::plan::layouts::{Ranked, Space, ranked};
use crate::estimator::plan::{Assessment, Candidate, best, leanest, minimised, roomiest, simplest, unhurried};
use crate::estimator::scenario::{Minimise, Mode, Scenario, Trainer};

/// A plan that peaks less than this much lower is not worth its further recomputation.
const SAME_PEAK: f64 = 0.99;

choices! {
    pub enum Merit {
        /// The trainer runs it with settings alone, and no code.
        Simplest = "simplest",
        LeastTax = "least-tax",
        Fastest = "fastest",
        MostHeadroom = "most-headroom",
    }
}

pub struct Plans {
    /// The best layouts, if the run gives `gpus`.
    pub layouts: Vec<Ranked>,
    pub prospect: Prospect,
    /// The run fits by our estimate but was measured to take more, so its best plan is to stay as it is.
    pub stays: bool,
}

pub enum Prospect {
    Fits {
        /// The plan that fits with the least time, or with the fewest FLOPs if the run minimises those.
        best: Box<Assessment>,
        /// That plan, and those that are better by another measure.
        picks: Vec<Winner>,
    },
    NothingFits {
        leanest: Box<Candidate>,
        /// In prefill, the fastest plan that fits, if there is one. It misses the latency budget.
        late: Option<Box<Candidate>>,
        offers: Vec<Offer>,
    },
}

/// A plan that fits, and is the best by one measure or by several.
pub struct Winner {
    pub merits: Vec<Merit>,
    pub proposal: Proposal,
}

impl Resolved {
    /// `chosen` is the trainer to write for, if that is not the run's own. At most `layouts` of those are ranked.
    pub fn plans(&self, chosen: Option<Trainer>, layouts: usize) -> Plans {
        if self.took_more() && self.candidate().estimate().has_room() {
            return self.staying();
        }
        let layouts =
            self.scenario.gpus.map(|gpus| ranked(&Space::of(&self.reading), gpus, layouts)).unwrap_or_default();
        let laid_out = layouts.first().map_or(&self.scenario, |winner| &winner.laid_out);
        let prospect = match best(laid_out) {
            Some(best) => Prospect::Fits {
                picks: self.picks(laid_out, &best, chosen.unwrap_or(Trainer::of(laid_out))),
                best: Box::new(self.assessment_of(Candidate::of(best))),
            },
            None => {
                let search = Search::new(&self.reading, laid_out, 0.0);
                let suggestions = [search.on_these_gpus(), search.at_a_price()].concat();
                let late = laid_out.latency_budget_ms.and_then(|_| unhurried(laid_out, best));
                Prospect::NothingFits {
                    leanest: Box::new(Candidate::of(leanest(laid_out))),
                    late: late.map(|plan| Box::new(Candidate::of(plan))),
                    offers: suggestions.into_iter().map(|suggestion| self.offer(suggestion)).collect(),
                }
            }
        };
        Plans { layouts, prospect, stays: false }
    }

    fn staying(&self) -> Plans {
        let own = Winner { merits: vec![Merit::Simplest], proposal: self.proposal_of(Vec::new(), self) };
        let picks = self.with_roomiest(&self.scenario, vec![own]);
        Plans {
            layouts: Vec::new(),
            prospect: Prospect::Fits { best: Box::new(self.assessment()), picks },
            stays: true,
        }
    }

    /// What would let a run that fits go further.
    pub fn further(&self) -> Vec<Suggestion> {
        Search::new(&self.reading, &self.scenario, 0.0).further()
    }

    fn picks(&self, laid_out: &Scenario, best: &Scenario, trainer: Trainer) -> Vec<Winner> {
        let merit = match (best.mode, minimised(best)) {
            (Mode::Training, Minimise::Flops) => Merit::LeastTax,
            (Mode::Training, Minimise::Time) | (Mode::Prefill, _) => Merit::Fastest,
        };
        let simplest = (best.mode == Mode::Training).then(|| simplest(laid_out, trainer)).flatten();
        let simplest =
            simplest.map(|plan| if plan == *best { self.propose_exactly(best) } else { self.propose(&plan) });
        let mut picks: Vec<Winner> = Vec::new();
        for (merit, proposal) in
            simplest.map(|plan| (Merit::Simplest, plan)).into_iter().chain([(merit, self.propose_exactly(best))])
        {
            match picks.iter_mut().find(|pick| pick.proposal.candidate.scenario == proposal.candidate.scenario) {
                Some(pick) => pick.merits.push(merit),
                None => picks.push(Winner { merits: vec![merit], proposal }),
            }
        }
        self.with_roomiest(laid_out, picks)
    }

    fn with_roomiest(&self, laid_out: &Scenario, mut picks: Vec<Winner>) -> Vec<Winner> {
        let roomiest = roomiest(laid_out);
        let estimate = cost::estimate(&roomiest);
        let peak = |pick: &Winner| pick.proposal.candidate.estimate().peak_bytes();
        match picks.iter_mut().min_by(|one, other| peak(one).total_cmp(&peak(other))) {
            _ if estimate.is_late() => {}
            Some(lowest) if estimate.peak_bytes() >= SAME_PEAK * peak(lowest) => {
                lowest.merits.push(Merit::MostHeadroom)
            }
            _ => picks.push(Winner { merits: vec![Merit::MostHeadroom], proposal: self.propose_exactly(&roomiest) }),
        }
        picks
    }

    /// The best plan that the user's own files can say, with the change to them.
    pub fn plan_as_rewrite<'a>(&self, plans: &'a Plans) -> Option<(&'a Scenario, Rewrite)> {
        let simplest = plans.pick(Merit::Simplest).map(|pick| &pick.proposal.candidate.scenario);
        let mut targets = plans.best().map(Assessment::scenario).into_iter().chain(simplest);
        targets.find_map(|target| Some((target, self.rewrite(target)?)))
    }
}

impl Plans {
    pub fn best(&self) -> Option<&Assessment> {
        match &self.prospect {
            Prospect::Fits { best, .. } => Some(best),
            Prospect::NothingFits { .. } => None,
        }
    }

    pub fn picks(&self) -> &[Winner] {
        match &self.prospect {
            Prospect::Fits { picks, .. } => picks,
            Prospect::NothingFits { .. } => &[],
        }
    }

    pub fn pick(&self, merit: Merit) -> Option<&Winner> {
        self.picks().iter().find(|pick| pick.merits.contains(&merit))
    }

    pub fn offers(&self) -> &[Offer] {
        match &self.prospect {
            Prospect::Fits { .. } => &[],
            Prospect::NothingFits { offers, .. } => offers,
        }
    }
}
