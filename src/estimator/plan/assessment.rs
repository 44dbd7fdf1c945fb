//! All that there is to say about one scenario.

use itertools::Itertools;

use super::advice::{Advice, advice};
use super::candidate::Candidate;
use super::reach::{longest_within_latency, prompts_at_once, prompts_in_time};
use crate::estimator::cost::{Estimate, KeptTensor, Step};
use crate::estimator::reading::{Evidence, Reading, Warning, evidence, warnings};
use crate::estimator::scenario::{Mode, Policy, Scenario};

pub struct Assessment {
    pub candidate: Candidate,
    pub warnings: Vec<Warning>,
    pub notes: Vec<String>,
    pub advice: Vec<Advice>,
    pub evidence: Vec<Evidence>,
    /// In prefill.
    pub reach: Option<Reach>,
}

#[derive(Clone, Copy)]
pub struct Reach {
    pub prompts_at_once: f64,
    /// Within the latency budget, whether or not it fits.
    pub longest_in_time_tokens: Option<f64>,
    pub prompts_in_time: Option<f64>,
}

/// The tensors that the forward pass leaves in some blocks.
pub struct KeptGroup {
    /// None for the embedding, the head and the loss.
    pub layers: Option<LikeLayers>,
    pub tensors: Vec<KeptTensor>,
}

/// Layers that keep the same tensors.
pub struct LikeLayers {
    pub first: usize,
    pub count: usize,
    pub policy: Policy,
    pub window: Option<f64>,
}

impl Assessment {
    /// `candidate` was made from the scenario of `reading`.
    pub fn of(reading: &Reading, candidate: Candidate) -> Self {
        let (scenario, estimate) = (&candidate.scenario, candidate.estimate());
        let reach = (scenario.mode == Mode::Prefill).then(|| Reach {
            prompts_at_once: prompts_at_once(scenario, estimate),
            longest_in_time_tokens: longest_within_latency(scenario, estimate),
            prompts_in_time: prompts_in_time(scenario, estimate),
        });
        Self {
            warnings: warnings(scenario),
            notes: reading.notes_on(scenario),
            advice: advice(&candidate),
            evidence: evidence(scenario),
            reach,
            candidate,
        }
    }

    pub fn scenario(&self) -> &Scenario {
        &self.candidate.scenario
    }

    pub fn estimate(&self) -> &Estimate {
        self.candidate.estimate()
    }

    /// Found only on request, since it walks every block again. Prefill keeps nothing for a backward pass.
    pub fn kept_tensors(&self) -> Vec<KeptGroup> {
        let scenario = self.scenario();
        if scenario.mode == Mode::Prefill {
            return Vec::new();
        }
        let (step, layers, policies) = (Step::new(scenario), scenario.layers(), scenario.policies());
        let class = |layer: usize| step.class_of(layer, policies[layer]);
        let group = |wanted| {
            let alike: Vec<usize> = (0..layers.len()).filter(|&layer| class(layer) == wanted).collect();
            let (first, policy) = (alike[0], policies[alike[0]]);
            let layers = LikeLayers { first, count: alike.len(), policy, window: layers[first].window() };
            KeptGroup { layers: Some(layers), tensors: step.kept_by_layer(first, policy) }
        };
        let ends = KeptGroup { layers: None, tensors: step.kept_by_ends() };
        (0..layers.len()).map(class).unique().map(group).chain([ends]).collect()
    }
}
