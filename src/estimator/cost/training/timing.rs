//! The time of a step, from its blocks' passes.
//!
//! A block's time depends on its own policy alone, and a step's grows with each stage's. The planner relies on both.

use super::step::Step;
use crate::estimator::cost::graph::{Synced, Weights};
use crate::estimator::cost::time::{Arithmetic, Collective, ProcessGroup, Rates, Time, TimePart};
use crate::estimator::cost::walk::Profile;
use crate::estimator::kernels::Gathered;
use crate::estimator::scenario::Objective;

/// One GPU's part of a step.
#[derive(Clone, Copy, Default)]
pub struct StageTime {
    /// All its micro-batches.
    pub passes: Time,
    /// What follows them.
    pub update: Time,
}

impl Step<'_> {
    /// A block's passes for every micro-batch of a step. `plain_forward` is its forward pass with no checkpoint.
    pub(super) fn block_time(&self, profile: &Profile, weights: &Weights, plain_forward: impl Fn() -> Time) -> Time {
        let Some(rates) = &self.rates else { return Time::default() };
        let (scenario, overlaps) = (self.scenario, self.kernels.overlaps_replicas);
        let with = |pass: Time, transfer: Time| if overlaps { pass.beside(transfer) } else { pass + transfer };
        let offloading = |bytes: f64| Time::default().with(TimePart::Offloading, rates.offloading(bytes));
        // What is gathered or reduced is also copied out of a flat buffer, or into one.
        let copying = |bytes: fn(&Synced) -> f64| {
            let bytes =
                if scenario.replicas() > 1.0 { bytes(&weights.synced) + bytes(&weights.synced_experts) } else { 0.0 };
            Time::default().with(TimePart::DataParallel, rates.moving(2.0 * bytes))
        };
        let gathering = among_replicas(rates, weights, Collective::AllGather, |synced| synced.gathered_bytes)
            + offloading(weights.fetched_bytes);
        let collective = if scenario.zero_stage == 0 { Collective::AllReduce } else { Collective::AllGather };
        let reducing = among_replicas(rates, weights, collective, |synced| synced.gradient_bytes);

        let scoring_passes = match scenario.objective {
            Objective::Sft | Objective::Orpo => 0.0,
            Objective::Dpo => 1.0,
            // Both models also read mismatched completions, for the KL term.
            Objective::Kto => 3.0,
            Objective::Grpo => f64::from(scenario.scores_old_policy()) + f64::from(scenario.reference_model),
        };
        let micro_batch = |[gathers, gathers_again, reduces]: [bool; 3]| {
            let [gathers, gathers_again, reduces] = [gathers, gathers_again, reduces].map(f64::from);
            let (unpacking, packing) =
                (copying(|synced| synced.gathered_bytes), copying(|synced| synced.gradient_bytes));
            let forward = |pass: Time| with(pass + unpacking * gathers, gathering * gathers);
            let backward = profile.backward_time + unpacking * gathers_again + packing * reduces;
            let transfer = gathering * gathers_again + (reducing + offloading(weights.sent_bytes)) * reduces;
            let scoring =
                if scoring_passes > 0.0 { forward(plain_forward()) * scoring_passes } else { Time::default() };
            // PyTorch's `save_on_cpu` overlaps neither of its copies.
            forward(profile.forward_time)
                + scoring
                + with(backward, transfer)
                + offloading(2.0 * profile.offloaded_bytes)
        };
        let gathered = self.kernels.fsdp().map_or(Gathered::WhileWorking, |fsdp| fsdp.gathered);
        let reshards = gathered == Gathered::WhileWorking;
        let always_reduces = scenario.zero_stage >= 2 && !self.gradients.whole;
        micro_batch([gathered != Gathered::WholeStep, reshards, always_reduces])
            * (scenario.gradient_accumulation - 1.0)
            + micro_batch([true, reshards, true])
    }

    /// What a stage with these weights does once a step, after its passes.
    pub(super) fn update_time(&self, weights: &Weights) -> Time {
        let Some(rates) = &self.rates else { return Time::default() };
        let updating = rates.moving(weights.update_bytes)
            + rates.computing(Arithmetic::Half, weights.update_flops)
            + rates.updating_on_host(weights.host_update_bytes);
        among_replicas(rates, weights, Collective::AllGather, |synced| synced.updated_bytes)
            .with(TimePart::Optimizer, updating)
            .with(TimePart::Offloading, rates.offloading(weights.exchanged_bytes))
    }

    /// One chunk's output to the next stage, or its gradient back.
    pub(super) fn send_seconds(&self) -> f64 {
        let embedding = &self.embedding.graph;
        self.rates.map_or(0.0, |rates| {
            rates.exchanging(ProcessGroup::Pipeline, Collective::Send, embedding[embedding.output].bytes)
        })
    }
}

fn among_replicas(rates: &Rates, weights: &Weights, collective: Collective, bytes: fn(&Synced) -> f64) -> Time {
    let seconds = rates.exchanging(ProcessGroup::Replicas, collective, bytes(&weights.synced))
        + rates.exchanging(ProcessGroup::ExpertReplicas, collective, bytes(&weights.synced_experts));
    Time::default().with(TimePart::DataParallel, seconds)
}
