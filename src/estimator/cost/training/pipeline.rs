//! The stages of a step, added up to an estimate.

use super::stage::Stage;
use super::step::Step;
use crate::common::quantity::GB;
use crate::estimator::cost::blocks;
use crate::estimator::cost::estimate::Estimate;
use crate::estimator::cost::time::{HOST_LINK_GB_PER_S, Rates, Time};
use crate::estimator::scenario::{Objective, Policy};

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
        let stages = self.stages.iter().map(|stage| stage.memory(policies)).collect();
        let mut estimate = Estimate::new(scenario, weights, stages);

        let share = 1.0 / scenario.gpus_per_micro_batch();
        let (mut executed_flops, mut traffic_bytes) = (0.0, 0.0);
        let layers = policies.iter().enumerate().map(|(layer, &policy)| step.profile(layer, policy));
        for profile in layers.chain([&step.embedding.profile, &step.head.profile]) {
            estimate.forward.add(&profile.forward, share);
            estimate.recompute.add(&profile.recompute, share);
            estimate.backward_flops += profile.backward_flops * share;
            estimate.rebuilt_bytes += profile.rebuilt_bytes;
            estimate.offloaded_bytes += profile.offloaded_bytes;
            executed_flops += profile.executed_flops * share;
            traffic_bytes += profile.traffic_bytes;
        }
        if scenario.objective == Objective::Dpo {
            // The reference model's pass.
            executed_flops += estimate.forward.total();
        }
        estimate.time = Rates::of(scenario).map(|rates| {
            let stages = scenario.pipeline_parallel;
            let host_link = HOST_LINK_GB_PER_S * GB;
            let copies = (2.0 * estimate.offloaded_bytes + weights.fetched_bytes) / host_link;
            let micro_batch = Time {
                arithmetic_seconds: executed_flops / rates.flops_per_second,
                traffic_seconds: (traffic_bytes / rates.bytes_per_second + copies) / stages,
            };
            let mut time = micro_batch.times(scenario.gradient_accumulation + (stages - 1.0) / scenario.virtual_stages);
            if weights.optimizer_bytes > 0.0 {
                // The update reads and writes its state and the weights that train, and reads their gradients.
                let updated = 2.0 * weights.optimizer_bytes + 3.0 * weights.stored_gradient_bytes;
                time.traffic_seconds += updated / stages / rates.bytes_per_second;
            }
            time.traffic_seconds += weights.exchanged_bytes / stages / host_link;
            time
        });
        estimate
    }
}
