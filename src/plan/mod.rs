//! Compares, searches and sweeps estimates, and turns a plan into each framework's settings.

mod advice;
mod bound;
mod mixes;
mod reach;
mod remedies;
mod search;
pub mod settings;
pub mod sweep;

pub use advice::{advice, workspace_warning};
pub use reach::{longest_context, longest_within_latency, prompts_at_once};
pub use remedies::{Remedy, remedies};
pub use search::{best, leanest, simplest};

use crate::cost::{self, Comparison, Step};
use crate::quantity::print::{count, percent};
use crate::scenario::{Mode, Policy, Scenario};

/// A scenario, and what it would save and cost.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub scenario: Scenario,
    pub comparison: Comparison,
}

impl Candidate {
    pub fn of(scenario: Scenario) -> Self {
        Self { comparison: Comparison::of(&scenario), scenario }
    }

    pub fn estimate(&self) -> &cost::Estimate {
        &self.comparison.estimate
    }
}

/// One line of the side-by-side table.
pub struct Alternative {
    pub label: String,
    pub candidate: Candidate,
    pub longest_context: Option<f64>,
}

/// The scenario under each named policy.
pub fn policies(scenario: &Scenario) -> Vec<Alternative> {
    let baseline = cost::estimate(&scenario.baseline());
    let step = (scenario.mode == Mode::Training).then(|| Step::new(scenario));
    let alternative = |&policy: &Policy| {
        let scenario = if step.is_some() { scenario.with_policy(policy) } else { scenario.clone() };
        let estimate =
            step.as_ref().map_or_else(|| cost::estimate(&scenario), |step| step.estimate(&scenario.training.policies));
        labelled(policy.name().into(), scenario, estimate, &baseline)
    };
    Policy::ALL.iter().map(alternative).collect()
}

/// The scenario under each of prefill's levers.
pub fn levers(scenario: &Scenario) -> Vec<Alternative> {
    let baseline = cost::estimate(&scenario.baseline());
    let chunk = |size: f64| (format!("chunks of {}", count(size)), scenario.changed(&|s| s.prefill.chunk = Some(size)));
    let mut settings = vec![("all at once".into(), scenario.clone().unchunked())];
    settings.extend([32768.0, 8192.0, 2048.0, 512.0].into_iter().filter(|&size| size < scenario.length).map(chunk));
    let fp8 = !scenario.prefill.fp8_cache;
    settings.push((
        if fp8 { "fp8 cache" } else { "full-width cache" }.into(),
        scenario.changed(&|s| s.prefill.fp8_cache = fp8),
    ));
    for share in [0.0, 0.25, 0.5].into_iter().filter(|&share| share > 0.0 || scenario.prefill.evicted > 0.0) {
        settings.push((format!("evict {}", percent(100.0 * share)), scenario.changed(&|s| s.prefill.evicted = share)));
    }
    let alternative = |(label, scenario): (String, Scenario)| {
        let estimate = cost::estimate(&scenario);
        // The cache's type is no recomputation, so the baseline has it too.
        let own = (scenario.prefill.fp8_cache == fp8).then(|| cost::estimate(&scenario.baseline()));
        labelled(label, scenario, estimate, own.as_ref().unwrap_or(&baseline))
    };
    settings.into_iter().map(alternative).collect()
}

fn labelled(label: String, scenario: Scenario, estimate: cost::Estimate, baseline: &cost::Estimate) -> Alternative {
    let longest_context = longest_context(&scenario, estimate.headroom());
    let comparison = Comparison::between(scenario.mode, estimate, baseline);
    Alternative { label, longest_context, candidate: Candidate { scenario, comparison } }
}
