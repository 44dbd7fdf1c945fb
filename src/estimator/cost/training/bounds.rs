//! Lower bounds on a step's time, which let the search of layouts pass over most of them.

use super::pipeline::Pipeline;
use super::schedule::Schedule;
use super::stage::Stage;
use super::step::Step;
use crate::estimator::cost::walk::Profile;
use crate::estimator::scenario::{Minimise, Policy};

/// The seconds that a micro-batch's own operators take. No pipeline hides any of them.
pub struct OperatorBound {
    layers: f64,
    /// If every layer were like the quickest.
    if_all_quickest: f64,
    head: f64,
}

impl OperatorBound {
    /// `quickest` is the least recomputation that a layer may have.
    pub fn new(step: &Step, quickest: Policy) -> Self {
        let passes = |profile: &Profile| profile.forward_time.seconds() + profile.backward_time.seconds();
        let count = step.scenario.layers().len();
        let layers = (0..count).map(|layer| passes(step.profile(layer, quickest)));
        let least = layers.clone().fold(f64::MAX, f64::min);
        Self { layers: layers.sum(), if_all_quickest: least * count as f64, head: passes(&step.head.profile) }
    }

    pub fn seconds(&self, schedule: Schedule) -> f64 {
        let all = self.layers + self.head;
        let slowest = (all / schedule.stages).max(self.if_all_quickest / schedule.stages + self.head);
        schedule.micro_batches * (slowest + schedule.bubble(slowest, all))
    }
}

/// A closer bound, with communication and the recomputation that memory forces. It holds for any schedule that leaves
/// the same kinds of layer on each stage.
pub struct StepBound {
    stages: Vec<StageBound>,
    send_seconds: f64,
    update_seconds: f64,
}

struct StageBound {
    floor_bytes: f64,
    need_bytes: f64,
    least_held_bytes: f64,
    /// Rents in seconds a byte, each with the least time plus rent of the stage: see `plan::bound` for the idea.
    rented: Vec<(f64, f64)>,
}

/// What one policy on one layer takes and holds.
#[derive(Clone, Copy)]
struct Choice {
    seconds: f64,
    held_bytes: f64,
}

impl StepBound {
    /// Each layer may have any of `policies`. None if the run is too large for the GPU without any activations.
    pub fn new(step: &Step, policies: &[Policy]) -> Option<Self> {
        let stages = Pipeline::new(step).stages;
        stages.iter().all(|stage| stage.floor_bytes() <= step.scenario.usable_bytes()).then(|| Self {
            stages: stages.iter().map(|stage| StageBound::new(step, stage, policies)).collect(),
            send_seconds: step.send_seconds(),
            update_seconds: stages.iter().map(|stage| stage.fixed_time.update.seconds()).fold(0.0, f64::max),
        })
    }

    /// None if no choice of policies keeps the peak within `budget`.
    pub fn seconds(&self, schedule: Schedule, budget: f64) -> Option<f64> {
        let (mut slowest, mut all) = (0.0, 0.0);
        for (rank, stage) in self.stages.iter().enumerate() {
            let seconds = stage.seconds(schedule.in_flight(rank), budget)? + schedule.sending(self.send_seconds);
            (slowest, all) = (seconds.max(slowest), all + seconds);
        }
        Some(slowest + schedule.bubble(slowest, all) + self.update_seconds)
    }
}

impl StageBound {
    fn new(step: &Step, stage: &Stage, policies: &[Policy]) -> Self {
        let is_alike =
            |&one: &usize, &other: &usize| step.class_of(one, Policy::None) == step.class_of(other, Policy::None);
        let choices = |layer: usize| -> Vec<Choice> {
            let choice = |&policy: &Policy| Choice {
                seconds: step.time(layer, policy).seconds(),
                held_bytes: step.profile(layer, policy).held_bytes,
            };
            policies.iter().map(choice).collect()
        };
        let runs: Vec<(f64, Vec<Choice>)> =
            stage.layers.chunk_by(is_alike).map(|run| (run.len() as f64, choices(run[0]))).collect();
        let least = |price: &dyn Fn(&Choice) -> f64| -> f64 {
            runs.iter().map(|(count, choices)| count * choices.iter().map(price).fold(f64::MAX, f64::min)).sum()
        };
        let typical = &runs[runs.len() / 2].1;
        let rent = |one: &Choice, other: &Choice| (other.seconds - one.seconds) / (one.held_bytes - other.held_bytes);
        let pairs = typical
            .iter()
            .enumerate()
            .flat_map(|(index, one)| typical[..index].iter().map(move |other| rent(one, other)));
        let rents = pairs.filter(|rent| rent.is_finite() && *rent > 0.0).chain([0.0]);
        // Each layer's own backward pass must fit, whatever the others hold.
        let starts_run =
            |&position: &usize| position == 0 || !is_alike(&stage.layers[position - 1], &stage.layers[position]);
        let least_need = |position: usize| {
            let need = |&policy: &Policy| stage.layer_cost(position, policy, Minimise::Flops).backward_need_bytes;
            policies.iter().map(need).fold(f64::MAX, f64::min)
        };
        let ends = stage.fixed_time.passes.seconds();
        Self {
            floor_bytes: (0..stage.layers.len()).filter(starts_run).map(least_need).fold(stage.floor_bytes(), f64::max),
            need_bytes: stage.least_need_bytes(),
            least_held_bytes: least(&|choice| choice.held_bytes),
            rented: rents
                .map(|rent| (rent, ends + least(&|choice| choice.seconds + rent * choice.held_bytes)))
                .collect(),
        }
    }

    fn seconds(&self, in_flight: f64, budget: f64) -> Option<f64> {
        let room = (budget - self.need_bytes) / in_flight;
        let has_room = self.floor_bytes <= budget && self.least_held_bytes <= room;
        has_room.then(|| self.rented.iter().map(|(rent, least)| least - rent * room).fold(0.0, f64::max))
    }
}
