//! The families of estimates that the charts draw.

use crate::cost::{self, Estimate, Step};
use crate::scenario::{Policy, Scenario};

/// Powers of two around the scenario's length.
pub fn lengths(scenario: &Scenario) -> Vec<f64> {
    let longest = (2.0 * scenario.length).clamp(262_144.0, crate::quantity::MAX_TOKENS.into());
    let all: Vec<f64> = (10..=27).map(|power| 2f64.powi(power)).filter(|&length| length <= longest).collect();
    all[all.len().saturating_sub(10)..].to_vec()
}

/// For each length, an estimate for each named policy.
pub fn policies_by_length(scenario: &Scenario, lengths: &[f64]) -> Vec<Vec<Estimate>> {
    let at = |&length: &f64| {
        let scenario = scenario.changed(&|s| s.length = length);
        let step = Step::new(&scenario);
        let stages = step.stages();
        Policy::ALL
            .iter()
            .map(|&policy| step.estimate_on(&stages, &vec![policy; scenario.model.layers.len()]))
            .collect()
    };
    lengths.iter().map(at).collect()
}

/// Mixes of two policies that no other such mix beats in both peak and tax, from the highest peak down.
pub fn frontier(scenario: &Scenario) -> Vec<(Vec<Policy>, Estimate)> {
    const STEPS: usize = 8;
    let step = Step::new(scenario);
    let (stages, layers) = (step.stages(), scenario.model.layers.len());
    let uniform: Vec<(Policy, f64, f64)> = Policy::ALL
        .iter()
        .map(|&policy| (policy, step.estimate_on(&stages, &vec![policy; layers])))
        .map(|(policy, estimate)| (policy, estimate.stages[0].held, estimate.tax()))
        .collect();
    let mut from = uniform[0];
    let mut points = vec![(vec![from.0; layers], step.estimate_on(&stages, &vec![from.0; layers]))];
    // From each policy, go to the one that frees memory at the least tax a byte.
    loop {
        let rate = |to: &&(Policy, f64, f64)| (to.2 - from.2) / (from.1 - to.1);
        let Some(&to) = uniform.iter().filter(|to| to.1 < from.1).min_by(|a, b| rate(a).total_cmp(&rate(b))) else {
            break;
        };
        for part in 1..=STEPS.min(layers) {
            let mut policies = vec![from.0; layers];
            for stage in &stages {
                let converted = (stage.layers.len() * part).div_ceil(STEPS.min(layers));
                stage.layers[..converted].iter().for_each(|&layer| policies[layer] = to.0);
            }
            let estimate = step.estimate_on(&stages, &policies);
            if points.last().is_some_and(|(_, last)| estimate.peak() < last.peak()) {
                points.push((policies, estimate));
            }
        }
        from = to;
    }
    points
}

/// The scenario with each chunk size, from the largest down.
pub fn chunk_sizes(scenario: &Scenario) -> Vec<(Scenario, Estimate)> {
    let sizes = (7..=17).rev().map(|power| 2f64.powi(power)).filter(|&size| size < scenario.length);
    let chunked = sizes.map(|size| scenario.changed(&|s| s.prefill.chunk = Some(size)));
    let estimated = |scenario: Scenario| {
        let estimate = cost::estimate(&scenario);
        (scenario, estimate)
    };
    std::iter::once(scenario.clone().unchunked()).chain(chunked).map(estimated).collect()
}
