//! The cheapest setting that fits.

use super::settings::Framework;
use super::{Candidate, mixes};
use crate::cost::{self, Estimate, Step};
use crate::scenario::{Loss, Mode, Policy, Scenario};

/// In training the least recomputation that fits; in prefill the fastest setting that does.
pub fn best(scenario: &Scenario) -> Option<Candidate> {
    match scenario.mode {
        Mode::Training => least_recomputation(scenario),
        Mode::Prefill => fastest_prefill(scenario),
    }
    .map(Candidate::of)
}

/// FLOPs decide; since zero FLOPs is not zero time, bytes break ties.
fn price(estimate: &Estimate) -> (f64, f64) {
    (estimate.recompute.total(), estimate.rebuilt + estimate.offloaded)
}

/// The same FLOPs, added up in another order, can differ in their last digits.
fn is_cheaper(one: (f64, f64), other: (f64, f64)) -> bool {
    if (one.0 - other.0).abs() > 1e-13 * other.0 { one.0 < other.0 } else { one.1 < other.1 }
}

/// The scenario with each loss and each choice of offload that the user allows, the simplest first.
fn variants(scenario: &Scenario) -> Vec<Scenario> {
    let training = &scenario.training;
    let losses = if training.allow_fused_loss || training.loss == Loss::Fused { Loss::ALL } else { &Loss::ALL[..2] };
    let offloads: &[bool] = if training.allow_offload || training.offload { &[false, true] } else { &[false] };
    let variant = |loss, offload| scenario.changed(&|s| (s.training.loss, s.training.offload) = (loss, offload));
    offloads.iter().flat_map(|&offload| losses.iter().map(move |&loss| variant(loss, offload))).collect()
}

/// Keeps the cheapest of the plans that it is offered.
#[derive(Default)]
struct Cheapest(Option<((f64, f64), Scenario)>);

impl Cheapest {
    fn offer(&mut self, variant: &Scenario, step: &Step, policies: Vec<Policy>) {
        let estimate = step.estimate(&policies);
        if estimate.fits() && self.is_beaten_by(&estimate) {
            self.0 = Some((price(&estimate), variant.changed(&|s| s.training.policies.clone_from(&policies))));
        }
    }

    fn is_beaten_by(&self, estimate: &Estimate) -> bool {
        self.0.as_ref().is_none_or(|(best, _)| is_cheaper(price(estimate), *best))
    }
}

fn least_recomputation(scenario: &Scenario) -> Option<Scenario> {
    let mut cheapest = Cheapest::default();
    for variant in variants(scenario) {
        let step = Step::new(&variant);
        let mut policies = vec![Policy::None; variant.model.layers.len()];
        // The loss alone may already cost more than the best plan.
        let unrecomputed = step.estimate(&policies);
        if !cheapest.is_beaten_by(&unrecomputed) {
            continue;
        }
        // The layers' choices count the FLOPs of all the GPUs that share a micro-batch.
        let spare = |best: f64| (best * (1.0 + 1e-9) - price(&unrecomputed).0) * variant.layout.gpus_per_micro_batch();
        let most_flops = cheapest.0.as_ref().map_or(f64::MAX, |((best, _), _)| spare(*best));
        let solved = step.stages().iter().all(|stage| {
            let Some(found) = mixes::cheapest(stage, variant.budget(), most_flops) else { return false };
            stage.layers.iter().zip(found).for_each(|(&layer, policy)| policies[layer] = policy);
            true
        });
        if solved {
            cheapest.offer(&variant, &step, in_runs(&step, &variant, policies));
        }
    }
    cheapest.0.map(|(_, scenario)| scenario)
}

/// The same policies on layers of the same kind, with the leanest first, if that fits too: a plan that can be read.
fn in_runs(step: &Step, scenario: &Scenario, policies: Vec<Policy>) -> Vec<Policy> {
    let (kinds, kind_of) = scenario.model.distinct_layers();
    let mut ordered = policies.clone();
    for rank in 0..scenario.layout.pipeline as usize {
        let on_stage = scenario.layers_on_stage(rank);
        for kind in 0..kinds.len() {
            let layers = || on_stage.iter().copied().filter(|&layer| kind_of[layer] == kind);
            let sorted = Policy::ALL
                .iter()
                .rev()
                .flat_map(|policy| layers().map(|layer| policies[layer]).filter(move |p| p == policy));
            layers().zip(sorted).for_each(|(layer, policy)| ordered[layer] = policy);
        }
    }
    let (before, after) = (step.estimate(&policies), step.estimate(&ordered));
    if after.fits() && !is_cheaper(price(&before), price(&after)) { ordered } else { policies }
}

/// The cheapest plan that `framework` can run with settings alone, and no code.
pub fn simplest(scenario: &Scenario, framework: Framework) -> Option<Candidate> {
    let mut cheapest = Cheapest::default();
    for variant in variants(scenario).iter().filter(|variant| framework.has_setting_for(variant)) {
        let step = Step::new(variant);
        // Each list runs from the least recomputation to the most, so the first that fits is its best.
        for list in framework.policy_settings(variant) {
            let first = list.partition_point(|policies| !step.estimate(policies).fits());
            list.into_iter().nth(first).into_iter().for_each(|policies| cheapest.offer(variant, &step, policies));
        }
    }
    cheapest.0.map(|(_, scenario)| Candidate::of(scenario))
}

const CHUNKS: [f64; 10] = [131_072.0, 65536.0, 32768.0, 16384.0, 8192.0, 4096.0, 2048.0, 1024.0, 512.0, 256.0];

/// An fp8 cache changes the model's results, so it is taken only if the user has it or nothing else fits.
fn fastest_prefill(scenario: &Scenario) -> Option<Scenario> {
    /// Times closer than this are the same to a roofline, and the earlier setting stays.
    const SAME_TIME: f64 = 0.995;
    let fastest = |scenario: &Scenario| {
        let chunked = CHUNKS.iter().filter(|&&size| size < scenario.length * scenario.batch);
        let chunked = chunked.map(|&size| scenario.changed(&|s| s.prefill.chunk = Some(size)));
        let settings = [scenario.clone(), scenario.clone().unchunked()].into_iter().chain(chunked);
        let fitting =
            settings.map(|setting| (cost::estimate(&setting), setting)).filter(|(estimate, _)| estimate.fits());
        let timed = fitting.map(|(estimate, setting)| (estimate.seconds().unwrap_or(0.0), setting));
        timed.reduce(|best, next| if next.0 < best.0 * SAME_TIME { next } else { best }).map(|(_, setting)| setting)
    };
    fastest(scenario).or_else(|| fastest(&scenario.changed(&|s| s.prefill.fp8_cache = true)))
}

/// Among the settings that the planner may choose, about the one that needs the least memory.
pub fn leanest(scenario: &Scenario) -> Scenario {
    let training = &scenario.training;
    scenario.changed(&|s| match s.mode {
        Mode::Training => {
            s.training.policies.fill(Policy::Full);
            s.training.offload |= training.allow_offload;
            s.training.loss =
                if training.allow_fused_loss || training.loss == Loss::Fused { Loss::Fused } else { Loss::Chunked };
        }
        Mode::Prefill => (s.prefill.chunk, s.prefill.fp8_cache) = (CHUNKS.last().copied(), true),
    })
}
