//! The cheapest setting that fits.

use super::mixes;
use super::variants::variants;
use crate::common::sorted_by;
use crate::estimator::cost::{self, Estimate, Pipeline, Step};
use crate::estimator::reading::is_refused;
use crate::estimator::scenario::{CacheType, Loss, Mode, Policy, Scenario, Trainer};
use crate::estimator::trainers::Run;

/// In training the least recomputation that fits; in prefill the fastest setting that does.
pub fn best(scenario: &Scenario) -> Option<Scenario> {
    match scenario.mode {
        Mode::Training if scenario.trainer.framework().takes_code => least_recomputation(scenario),
        Mode::Training => simplest(scenario, scenario.trainer),
        // An fp8 cache changes the model's results, so it is taken only if the user has it or nothing else fits.
        Mode::Prefill => fastest_prefill(scenario).or_else(|| fastest_prefill(&with_fp8_cache(scenario))),
    }
}

/// FLOPs decide; since zero FLOPs is not zero time, bytes break ties.
#[derive(Clone, Copy)]
struct Price {
    flops: f64,
    moved_bytes: f64,
}

impl Price {
    fn of(estimate: &Estimate) -> Self {
        Self { flops: estimate.recompute.total(), moved_bytes: estimate.moved_bytes() }
    }

    /// The same FLOPs, added up in another order, can differ in their last digits.
    fn is_below(self, other: Self) -> bool {
        let same_flops = (self.flops - other.flops).abs() <= 1e-13 * other.flops;
        if same_flops { self.moved_bytes < other.moved_bytes } else { self.flops < other.flops }
    }
}

/// Keeps the cheapest of the plans that it is offered.
#[derive(Default)]
struct Cheapest(Option<(Price, Scenario)>);

impl Cheapest {
    fn offer(&mut self, variant: &Scenario, pipeline: &Pipeline, policies: &[Policy]) {
        let estimate = pipeline.estimate(policies);
        if estimate.fits() && self.is_beaten_by(Price::of(&estimate)) {
            self.0 = Some((Price::of(&estimate), variant.with_policies(policies)));
        }
    }

    fn is_beaten_by(&self, price: Price) -> bool {
        self.0.as_ref().is_none_or(|(best, _)| price.is_below(*best))
    }

    fn scenario(self) -> Option<Scenario> {
        self.0.map(|(_, scenario)| scenario)
    }
}

fn least_recomputation(scenario: &Scenario) -> Option<Scenario> {
    let mut cheapest = Cheapest::default();
    for variant in variants(scenario) {
        let step = Step::new(&variant);
        let pipeline = Pipeline::new(&step);
        // The loss alone may already cost more than the best plan.
        let floor = Price::of(&pipeline.estimate(&vec![Policy::None; variant.layers().len()]));
        if !cheapest.is_beaten_by(floor) {
            continue;
        }
        // The layers' costs count the FLOPs of all the GPUs that share a micro-batch.
        let spare = |best: Price| (best.flops * (1.0 + 1e-9) - floor.flops) * variant.gpus_per_micro_batch();
        let most_flops = cheapest.0.as_ref().map_or(f64::MAX, |(best, _)| spare(*best));
        if let Some(policies) = cheapest_mix(&variant, &pipeline, most_flops) {
            cheapest.offer(&variant, &pipeline, &in_runs(&variant, &pipeline, policies));
        }
    }
    cheapest.scenario()
}

/// The stages do not affect each other's memory, so each is solved alone.
fn cheapest_mix(scenario: &Scenario, pipeline: &Pipeline, most_flops: f64) -> Option<Vec<Policy>> {
    let mut policies = vec![Policy::None; scenario.layers().len()];
    let allowed = |layer: usize, policy: Policy| {
        policy != Policy::KeepAlternateMatmuls && !is_refused(scenario, &scenario.layers()[layer], policy)
    };
    for stage in &pipeline.stages {
        let found = mixes::cheapest(stage, allowed, scenario.usable_bytes(), most_flops)?;
        for (&layer, policy) in stage.layers.iter().zip(found) {
            policies[layer] = policy;
        }
    }
    Some(policies)
}

/// The same policies on layers of the same kind, with the leanest first, if that fits too: a plan that can be read.
fn in_runs(scenario: &Scenario, pipeline: &Pipeline, policies: Vec<Policy>) -> Vec<Policy> {
    let mut ordered = policies.clone();
    for stage in &pipeline.stages {
        for kind in 0..scenario.layers().kinds().len() {
            let layers: Vec<usize> =
                stage.layers.iter().copied().filter(|&layer| scenario.layers().kind_of(layer) == kind).collect();
            let leanest_first =
                sorted_by(layers.iter().map(|&layer| policies[layer]), |&policy| -f64::from(policy as u8));
            for (layer, policy) in layers.into_iter().zip(leanest_first) {
                ordered[layer] = policy;
            }
        }
    }
    let (before, after) = (pipeline.estimate(&policies), pipeline.estimate(&ordered));
    if after.fits() && !Price::of(&before).is_below(Price::of(&after)) { ordered } else { policies }
}

/// The cheapest plan that `trainer` can run with settings alone, and no code.
pub fn simplest(scenario: &Scenario, trainer: Trainer) -> Option<Scenario> {
    let (mut cheapest, framework) = (Cheapest::default(), trainer.framework());
    let has_settings = |variant: &&Scenario| {
        let run = Run::of(&variant.with_policy(Policy::Full), trainer).scenario;
        framework.loss_settings.contains(&variant.loss) && (run.loss, run.offload) == (variant.loss, variant.offload)
    };
    for variant in variants(scenario).iter().filter(has_settings) {
        let step = Step::new(variant);
        let pipeline = Pipeline::new(&step);
        // Each list runs from the least recomputation to the most, so the first that fits is its best.
        for list in (framework.policy_settings)(variant) {
            if let Some(policies) = list.get(list.partition_point(|policies| !pipeline.estimate(policies).fits())) {
                cheapest.offer(variant, &pipeline, policies);
            }
        }
    }
    cheapest.scenario()
}

fn with_fp8_cache(scenario: &Scenario) -> Scenario {
    Scenario { kv_dtype: Some(CacheType::Fp8), ..scenario.clone() }
}

fn fastest_prefill(scenario: &Scenario) -> Option<Scenario> {
    /// Times closer than this are the same to a roofline, and the earlier setting stays.
    const SAME_TIME: f64 = 0.995;
    let chunks = (0..=17).rev().map(|power| 2f64.powi(power));
    let chunks = chunks.filter(|&tokens| tokens < scenario.sequence_length * scenario.micro_batch);
    let settings =
        [scenario.clone(), scenario.unchunked()].into_iter().chain(chunks.map(|tokens| scenario.with_chunk(tokens)));
    let fitting = settings.map(|setting| (cost::estimate(&setting), setting)).filter(|(estimate, _)| estimate.fits());
    let timed = fitting.map(|(estimate, setting)| (estimate.seconds().unwrap_or(0.0), setting));
    timed.reduce(|best, next| if next.0 < best.0 * SAME_TIME { next } else { best }).map(|(_, setting)| setting)
}

/// Among the settings that the planner may choose, about the one that needs the least memory.
pub fn leanest(scenario: &Scenario) -> Scenario {
    match scenario.mode {
        Mode::Training => {
            let mut all = variants(scenario);
            // The last has offload and sync_each_batch if any has. Which loss is the leanest depends on the length.
            let last = all.last().cloned().unwrap_or_else(|| scenario.clone());
            all.retain(|one| (one.offload, one.sync_each_batch) == (last.offload, last.sync_each_batch));
            all.retain(|one| one.loss != Loss::Plain || last.loss == Loss::Plain);
            let recomputed = all.iter().map(|variant| variant.with_policy(Policy::Full));
            sorted_by(recomputed, |variant| cost::estimate(variant).peak_bytes().floor()).swap_remove(0)
        }
        Mode::Prefill => with_fp8_cache(scenario).with_chunk(1.0),
    }
}

/// Smaller chunks than this are too slow to suggest.
pub const LEAST_CHUNK_TOKENS: f64 = 256.0;

/// The leanest setting that anyone would run.
pub fn roomiest(scenario: &Scenario) -> Scenario {
    match scenario.mode {
        Mode::Training => leanest(scenario),
        Mode::Prefill => leanest(scenario).with_chunk(LEAST_CHUNK_TOKENS),
    }
}
