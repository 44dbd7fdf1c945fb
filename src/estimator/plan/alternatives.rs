//! The scenario under each named policy, or under each of prefill's levers.

use super::candidate::Candidate;
use super::reach::longest_context;
use crate::common::quantity::print::{count, percent};
use crate::estimator::cost::{self, Estimate, Pipeline, Step, Tradeoff};
use crate::estimator::reading::is_refused;
use crate::estimator::scenario::{CacheType, Mode, Policy, Scenario, Trainer};
use crate::estimator::trainers::StartedRun;

/// One line of the side-by-side table.
#[derive(Clone)]
pub struct Alternative<Label> {
    pub label: Label,
    pub candidate: Candidate,
    pub longest_context_tokens: Option<f64>,
    /// Its policy is known to fail here, or the trainer has no setting for it.
    pub refused: bool,
}

impl<Label> Alternative<Label> {
    fn new(label: Label, scenario: Scenario, estimate: Estimate, baseline: &Estimate) -> Self {
        let longest_context_tokens = longest_context(&scenario, estimate.headroom_bytes());
        let tradeoff = Tradeoff::between(scenario.mode, estimate, baseline);
        let refused = !can_run(&scenario);
        Self { label, longest_context_tokens, refused, candidate: Candidate { scenario, tradeoff } }
    }
}

/// Whether its policies are not known to fail, and the trainer has a setting for them.
pub fn can_run(scenario: &Scenario) -> bool {
    let policies = scenario.policies();
    let fails = scenario.layers().iter().zip(&policies).any(|(layer, &policy)| is_refused(scenario, layer, policy));
    !fails
        && (scenario.trainer == Trainer::Loop
            || StartedRun::of(scenario, scenario.trainer).scenario.policies() == policies)
}

pub fn policies(scenario: &Scenario) -> Vec<Alternative<Policy>> {
    let baseline = cost::estimate(&scenario.baseline());
    if scenario.mode == Mode::Prefill {
        // No policy changes anything here.
        let same = Alternative::new(Policy::None, scenario.clone(), cost::estimate(scenario), &baseline);
        return scenario.named_policies().iter().map(|&label| Alternative { label, ..same.clone() }).collect();
    }
    let step = Step::new(scenario);
    let pipeline = Pipeline::new(&step);
    let alternative = |&policy: &Policy| {
        let scenario = scenario.with_policy(policy);
        let estimate = pipeline.estimate(&scenario.policies());
        Alternative::new(policy, scenario, estimate, &baseline)
    };
    scenario.named_policies().iter().map(alternative).collect()
}

/// None in training.
pub fn levers(scenario: &Scenario) -> Vec<Alternative<String>> {
    if scenario.mode == Mode::Training {
        return Vec::new();
    }
    let mut settings = vec![("all at once".into(), scenario.unchunked())];
    for tokens in [32768.0, 8192.0, 2048.0, 512.0].into_iter().filter(|&tokens| tokens < scenario.sequence_length) {
        settings.push((format!("chunks of {}", count(tokens)), scenario.with_chunk(tokens)));
    }
    let (label, kv_dtype) = match scenario.kv_dtype {
        Some(_) => ("full-width cache", None),
        None => ("fp8 cache", Some(CacheType::Fp8)),
    };
    settings.push((label.into(), scenario.changed(|s| s.kv_dtype = kv_dtype)));
    for share in [0.0, 0.25, 0.5].into_iter().filter(|&share| share > 0.0 || scenario.evicted_fraction > 0.0) {
        settings.push((format!("evict {}", percent(100.0 * share)), scenario.changed(|s| s.evicted_fraction = share)));
    }
    let baseline = cost::estimate(&scenario.baseline());
    let alternative = |(label, setting): (String, Scenario)| {
        // The cache's type is no recomputation, so the baseline has it too.
        let own = (setting.kv_dtype != scenario.kv_dtype).then(|| cost::estimate(&setting.baseline()));
        let estimate = cost::estimate(&setting);
        Alternative::new(label, setting, estimate, own.as_ref().unwrap_or(&baseline))
    };
    settings.into_iter().map(alternative).collect()
}
