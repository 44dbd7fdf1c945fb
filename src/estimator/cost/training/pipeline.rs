//! The stages of a step, added up to an estimate.

use super::phases::fp32_logit_bytes;
use super::schedule::Schedule;
use super::stage::Stage;
use super::step::Step;
use super::timing::StageTime;
use super::trace::{Extent, Trace};
use crate::estimator::cost::allocator::Loss;
use crate::estimator::cost::blocks;
use crate::estimator::cost::estimate::Estimate;
use crate::estimator::cost::time::Time;
use crate::estimator::scenario::Policy;

/// Without pipeline parallel it has one stage.
pub struct Pipeline<'a> {
    step: &'a Step<'a>,
    pub stages: Vec<Stage<'a>>,
}

impl<'a> Pipeline<'a> {
    pub fn new(step: &'a Step<'a>) -> Self {
        Self { step, stages: (0..step.scenario.stages()).map(|rank| Stage::new(step, rank)).collect() }
    }

    /// With these policies in place of the scenario's own.
    pub fn estimate(&self, policies: &[Policy]) -> Estimate {
        let (step, scenario) = (self.step, self.step.scenario);
        let mut weights = blocks::end_weights(scenario, Some(&step.embedding.graph), Some(&step.head.graph));
        for layer in 0..policies.len() {
            weights += *step.weights(layer);
        }
        step.tower.iter().for_each(|tower| weights += tower.weights);
        let stages = self.stages.iter().map(|stage| stage.memory(policies)).collect();
        let mut estimate = Estimate::new(scenario, weights, stages);

        let share = 1.0 / scenario.gpus_per_micro_batch();
        let layers = policies.iter().enumerate().map(|(layer, &policy)| step.profile(layer, policy));
        for profile in layers.chain([&step.embedding.profile, &step.head.profile]) {
            estimate.forward.add(&profile.forward, share);
            estimate.recompute.add(&profile.recompute, share);
            estimate.backward_flops += profile.backward_flops * share;
            estimate.rebuilt_bytes += profile.rebuilt_bytes;
            estimate.offloaded_bytes += profile.offloaded_bytes;
            estimate.rescoring_flops += profile.rescoring_flops * share;
        }
        estimate.time = self.time(policies);
        if scenario.needs_replay() {
            let (run, rank) = (scenario.with_policies(policies), estimate.fullest);
            let trace = move || Trace::of(&Step::new(&run), rank, &run.policies(), Extent::Whole).for_allocator();
            estimate.allocator_loss = Loss::replayed(estimate.peak_bytes(), self.pinned_bytes(rank), trace);
        }
        estimate
    }

    /// The trace has ZeRO 3's gathered weights as one tensor, and so it has the sequences of the logits. Where they are
    /// many, one of them can pin a segment that the whole needs.
    fn pinned_bytes(&self, rank: usize) -> f64 {
        let (scenario, step) = (self.step.scenario, self.step);
        let gathers_many = scenario.uses_deepspeed() && scenario.zero_stage == 3;
        let gathered = if gathers_many { self.stages[rank].buffers.at_layer } else { 0.0 };
        let splits_logits = step.kernels.scores_by_sequence && scenario.sequences() > 1.0;
        let logits = if splits_logits { fp32_logit_bytes(scenario, &step.head.profile) } else { 0.0 };
        gathered + logits / scenario.sequences()
    }

    pub fn peak_bytes(&self, policies: &[Policy]) -> f64 {
        self.stages.iter().map(|stage| stage.memory(policies).peak.total()).fold(0.0, f64::max)
    }

    /// Unknown without the GPU's rates.
    pub fn time(&self, policies: &[Policy]) -> Option<Time> {
        let stages: Vec<StageTime> = self.stages.iter().map(|stage| stage.time(policies)).collect();
        self.step.rates.map(|_| Schedule::of(self.step.scenario).step_time(&stages, self.step.send_seconds()))
    }
}
