//! The families of estimates that the charts draw.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::faults::can_run;
use super::reach::nearest_accepted;
use crate::estimator::cost::{self, Estimate, Pipeline, Step};
use crate::estimator::reading::runs_on_every_layer;
use crate::estimator::scenario::{Policy, Scenario};

/// Powers of two around the scenario's length, or the nearest lengths that its layout divides.
pub fn lengths(scenario: &Scenario) -> Vec<f64> {
    let longest = (2.0 * scenario.sequence_length).clamp(262_144.0, crate::common::quantity::MAX_TOKENS.into());
    let all: Vec<f64> = (10..=27).map(|power| 2f64.powi(power)).filter(|&length| length <= longest).collect();
    all[all.len().saturating_sub(10)..]
        .iter()
        .map(|&length| nearest_accepted(scenario, length))
        .unique_by(|&number| OrderedFloat(number))
        .collect::<Vec<_>>()
}

/// The named policies that can run, and the one in use even if it cannot.
pub fn usable_policies(scenario: &Scenario) -> Vec<Policy> {
    let is_usable =
        |&policy: &Policy| scenario.uniform_policy() == Some(policy) || can_run(&scenario.with_policy(policy));
    scenario.named_policies().into_iter().filter(is_usable).collect()
}

/// For each length, an estimate for each policy.
pub fn policies_by_length(scenario: &Scenario, policies: &[Policy], lengths: &[f64]) -> Vec<Vec<Estimate>> {
    let at = |&length: &f64| {
        let scenario = scenario.changed(|s| s.sequence_length = length);
        let step = Step::new(&scenario);
        let pipeline = Pipeline::new(&step);
        policies.iter().map(|&policy| pipeline.estimate(&vec![policy; scenario.layers().len()])).collect()
    };
    lengths.iter().map(at).collect()
}

/// One policy on every layer.
#[derive(Clone, Copy)]
struct Uniform {
    policy: Policy,
    held_bytes: f64,
    tax_percent: f64,
}

/// Mixes of two policies that no other such mix beats in both peak and tax, from the highest peak down.
pub fn frontier(scenario: &Scenario) -> Vec<(Vec<Policy>, Estimate)> {
    const STEPS: usize = 8;
    let step = Step::new(scenario);
    let (pipeline, layers) = (Pipeline::new(&step), scenario.layers().len());
    if !scenario.trainer.framework().takes_code {
        return frontier_of_settings(scenario, &pipeline);
    }
    let runs = |policy: &&Policy| runs_on_every_layer(scenario, **policy);
    let uniform = |&policy: &Policy| {
        let estimate = pipeline.estimate(&vec![policy; layers]);
        Uniform { policy, held_bytes: estimate.stages[0].held_bytes, tax_percent: estimate.tax_percent() }
    };
    let uniform: Vec<Uniform> = scenario.named_policies().iter().filter(runs).map(uniform).collect();
    let mut from = uniform[0];
    let mut points = vec![(vec![from.policy; layers], pipeline.estimate(&vec![from.policy; layers]))];
    // From each policy, go to the one that frees memory at the least tax a byte.
    loop {
        let rate = |to: &&Uniform| (to.tax_percent - from.tax_percent) / (from.held_bytes - to.held_bytes);
        let Some(&to) =
            uniform.iter().filter(|to| to.held_bytes < from.held_bytes).min_by(|a, b| rate(a).total_cmp(&rate(b)))
        else {
            break;
        };
        for part in 1..=STEPS.min(layers) {
            let mut policies = vec![from.policy; layers];
            for stage in &pipeline.stages {
                let converted = (stage.layers.len() * part).div_ceil(STEPS.min(layers));
                stage.layers[..converted].iter().for_each(|&layer| policies[layer] = to.policy);
            }
            let estimate = pipeline.estimate(&policies);
            if points.last().is_some_and(|(_, last)| estimate.peak_bytes() < last.peak_bytes()) {
                points.push((policies, estimate));
            }
        }
        from = to;
    }
    points
}

/// The frontier among the policies that the trainer has settings for.
fn frontier_of_settings(scenario: &Scenario, pipeline: &Pipeline) -> Vec<(Vec<Policy>, Estimate)> {
    let settings = (scenario.trainer.framework().policy_settings)(scenario).into_iter().flatten();
    let points = settings.map(|policies| (pipeline.estimate(&policies), policies));
    let mut points = points
        .into_iter()
        .sorted_by_cached_key(|(estimate, _)| OrderedFloat(estimate.tax_percent()))
        .collect::<Vec<_>>();
    points.dedup_by(|(next, _), (kept, _)| next.peak_bytes() >= kept.peak_bytes());
    points.into_iter().map(|(estimate, policies)| (policies, estimate)).collect()
}

/// The scenario with each chunk size, from the largest down.
pub fn chunk_sizes(scenario: &Scenario) -> Vec<(Scenario, Estimate)> {
    let sizes = (7..=17).rev().map(|power| 2f64.powi(power)).filter(|&size| size < scenario.sequence_length);
    let chunked = sizes.map(|size| scenario.with_chunk(size));
    let estimated = |scenario: Scenario| {
        let estimate = cost::estimate(&scenario);
        (scenario, estimate)
    };
    std::iter::once(scenario.unchunked()).chain(chunked).map(estimated).collect()
}
