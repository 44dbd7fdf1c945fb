//! The policies that would give a claim in percent, under each meaning of its two figures.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::stated::{Base, Claim};
use crate::estimator::cost::{self, Estimate, Pipeline, Step, Tradeoff};
use crate::estimator::scenario::{Mode, Policy, Scenario};

/// A figure matches within this share of ours, or within its floor in points.
pub(super) const TOLERANCE: f64 = 0.1;
const MEMORY_FLOOR: f64 = 1.0;
const FLOPS_FLOOR: f64 = 0.5;
/// A deeper model is tried at this many numbers of layers, evenly spaced.
const MOST_DEPTHS: usize = 48;

/// What a claim's memory is a share of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MemoryBase {
    Activations,
    Peak,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Meaning {
    pub memory: MemoryBase,
    pub flops: Base,
}

/// The commonest first.
pub const MEANINGS: [Meaning; 4] = [
    Meaning { memory: MemoryBase::Activations, flops: Base::Step },
    Meaning { memory: MemoryBase::Peak, flops: Base::Step },
    Meaning { memory: MemoryBase::Activations, flops: Base::ForwardPass },
    Meaning { memory: MemoryBase::Peak, flops: Base::ForwardPass },
];

/// The meanings that the claim does not rule out.
pub(super) fn meanings(claim: Claim) -> impl Iterator<Item = Meaning> {
    MEANINGS.into_iter().filter(move |meaning| claim.flops_of.is_none_or(|base| base == meaning.flops))
}

/// The run under one policy for each layer, against the same run with no recomputation.
#[derive(Debug, Clone)]
pub struct Trial {
    pub policies: Vec<Policy>,
    pub tradeoff: Tradeoff,
    peak_saved_percent: f64,
}

/// A trial, read under one meaning.
#[derive(Clone)]
pub struct Interpretation {
    pub trial: Trial,
    pub meaning: Meaning,
}

pub struct ClaimCheck {
    pub claim: Claim,
    pub scenario: Scenario,
    pub own: Trial,
    /// Each policy on every layer. None in prefill.
    pub policies: Vec<Trial>,
    /// For each meaning, the run itself and each policy at its best number of layers, if they give the claim; or
    /// failing all those, mixes of two. The run itself comes first, and then the nearest.
    pub matches: Vec<Interpretation>,
    pub nearest: Interpretation,
}

impl Trial {
    fn new(mode: Mode, policies: Vec<Policy>, estimate: Estimate, baseline: &Estimate) -> Self {
        let peak_saved_percent = 100.0 * (1.0 - estimate.peak_bytes() / baseline.peak_bytes());
        Self { policies, tradeoff: Tradeoff::between(mode, estimate, baseline), peak_saved_percent }
    }

    pub(super) fn of_run(scenario: &Scenario, baseline: &Estimate) -> Self {
        Self::new(scenario.mode, scenario.policies(), cost::estimate(scenario), baseline)
    }

    /// The trial's saving and cost in percent, under one meaning.
    pub fn figures(&self, meaning: Meaning) -> Claim {
        let (tradeoff, estimate) = (&self.tradeoff, &self.tradeoff.estimate);
        Claim {
            memory_percent: match meaning.memory {
                MemoryBase::Activations => 100.0 * tradeoff.difference_bytes / tradeoff.baseline_held_bytes,
                MemoryBase::Peak => self.peak_saved_percent,
            },
            flops_percent: match meaning.flops {
                Base::Step => estimate.extra_step_flops_percent(),
                Base::ForwardPass => estimate.tax_percent(),
            },
            flops_of: Some(meaning.flops),
        }
    }

    /// How far the claim is from this trial, counted in tolerances. 1 or less is a match.
    pub(super) fn miss(&self, claim: Claim, meaning: Meaning) -> f64 {
        // Something always remains, however near to nothing.
        if claim.memory_percent >= 100.0 {
            return 2.0 + claim.memory_percent - self.figures(meaning).memory_percent;
        }
        let ours = self.figures(meaning);
        let memory_tolerance = (TOLERANCE * smaller_side(ours.memory_percent)).max(MEMORY_FLOOR);
        let flops_tolerance = (TOLERANCE * ours.flops_percent).max(FLOPS_FLOOR);
        let memory_miss = (claim.memory_percent - ours.memory_percent).abs() / memory_tolerance;
        memory_miss.max((claim.flops_percent - ours.flops_percent).abs() / flops_tolerance)
    }
}

/// The smaller of what is saved and what remains. Saving 95 % leaves half of what saving 90 % does.
pub(super) fn smaller_side(saved_percent: f64) -> f64 {
    saved_percent.min(100.0 - saved_percent)
}

impl ClaimCheck {
    pub fn of(claim: Claim, scenario: &Scenario) -> Self {
        let baseline = cost::estimate(&scenario.baseline());
        let own = Trial::of_run(scenario, &baseline);
        let named = if scenario.mode == Mode::Training { scenario.named_policies() } else { Vec::new() };
        let singles = trials(scenario, &baseline, named.iter().map(|&policy| [policy, Policy::None]));
        let mut interpretations =
            meanings(claim).map(|meaning| Interpretation { trial: own.clone(), meaning }).collect_vec();
        interpretations.extend(
            best_of_each(&singles, claim).filter(|interpretation| interpretation.trial.policies != own.policies),
        );
        let miss = |interpretation: &Interpretation| interpretation.trial.miss(claim, interpretation.meaning);
        if interpretations.iter().all(|interpretation| miss(interpretation) > 1.0) {
            let pairs = named.iter().flat_map(|&first| named.iter().map(move |&rest| [first, rest]));
            let mixes =
                trials(scenario, &baseline, pairs.filter(|&[first, rest]| first > rest && rest != Policy::None));
            interpretations.extend(best_of_each(&mixes, claim));
        }
        let is_own_match = |interpretation: &Interpretation| {
            interpretation.trial.policies == own.policies && miss(interpretation) <= 1.0
        };
        let mut matches = interpretations
            .into_iter()
            .sorted_by_cached_key(|interpretation| {
                OrderedFloat(miss(interpretation) - if is_own_match(interpretation) { 2.0 } else { 0.0 })
            })
            .collect::<Vec<_>>();
        let nearest = matches[0].clone();
        matches.retain(|interpretation| miss(interpretation) <= 1.0);
        let policies = singles.into_iter().filter_map(|mut depths| depths.pop()).collect();
        Self { claim, scenario: scenario.clone(), own, policies, matches, nearest }
    }

    /// A policy that saves more for less, under the commonest meaning.
    pub fn better(&self) -> Option<&Trial> {
        self.policies.iter().find(|trial| {
            let ours = trial.figures(MEANINGS[0]);
            ours.memory_percent >= self.claim.memory_percent && ours.flops_percent <= self.claim.flops_percent
        })
    }

    /// Whether the run as it was given is one of the matches.
    pub fn holds(&self) -> bool {
        self.matches.first().is_some_and(|first| first.trial.policies == self.own.policies)
    }

    pub fn scenario_of(&self, trial: &Trial) -> Scenario {
        self.scenario.with_policies(&trial.policies)
    }
}

/// Under each meaning, the nearest trial of each series.
fn best_of_each(series: &[Vec<Trial>], claim: Claim) -> impl Iterator<Item = Interpretation> {
    let best = move |depths: &[Trial], meaning: Meaning| {
        let miss = |trial: &Trial| trial.miss(claim, meaning);
        // Whoever does not say on how many layers most likely means all.
        let on_all = depths.last().filter(|trial| miss(trial) <= 1.0);
        let trial = on_all.or_else(|| depths.iter().min_by(|one, other| miss(one).total_cmp(&miss(other))))?;
        Some(Interpretation { trial: trial.clone(), meaning })
    };
    meanings(claim).flat_map(move |meaning| series.iter().filter_map(move |depths| best(depths, meaning)))
}

/// A series for each pair: its first policy on more and more of the first layers, and its second on the rest.
fn trials(scenario: &Scenario, baseline: &Estimate, pairs: impl Iterator<Item = [Policy; 2]>) -> Vec<Vec<Trial>> {
    let (pairs, layers) = (Vec::from_iter(pairs), scenario.layers().len());
    if pairs.is_empty() {
        return Vec::new();
    }
    let step = Step::new(scenario);
    let (pipeline, depths) = (Pipeline::new(&step), layers.min(MOST_DEPTHS));
    let trial = |[first, rest]: [Policy; 2], depth: usize| {
        let mut policies = vec![first; depth * layers / depths];
        policies.resize(layers, rest);
        let estimate = pipeline.estimate(&policies);
        Trial::new(Mode::Training, policies, estimate, baseline)
    };
    let series = |pair: [Policy; 2]| {
        let least = if pair[0] == pair[1] { depths } else { 1 };
        (least..=depths).map(|depth| trial(pair, depth)).collect()
    };
    pairs.into_iter().map(series).collect()
}
