//! One GPU's peak in a training step, in closed form.
//!
//! At any moment it holds what the earlier layers have kept, and a need that depends only on the block at work.
//! The planner relies on that separation.

use super::buffers::{self, StageWeights};
use super::generation;
use super::gradients::Arrival;
use super::phases::{Held, Phase, PhasePlace};
use super::schedule::Schedule;
use super::step::{MaskSet, Step};
use super::timing::StageTime;
use crate::estimator::cost::blocks;
use crate::estimator::cost::breakdown::MemoryPart::{self, Activations, Buffers, Gradients, Loss, Working};
use crate::estimator::cost::breakdown::{MemoryBreakdown, Moment, first_highest};
use crate::estimator::cost::estimate::StageMemory;
use crate::estimator::cost::graph::Weights;
use crate::estimator::cost::walk::{Profile, Walked};
use crate::estimator::scenario::{Minimise, Policy};

pub struct Stage<'a> {
    step: &'a Step<'a>,
    /// The model's layers that are here. A position is an index into this.
    pub layers: Vec<usize>,
    /// Micro-batches' worth of the layers' activations.
    pub in_flight: f64,
    pub(super) has_embedding: bool,
    pub(super) has_head: bool,
    resident: MemoryBreakdown,
    pub(super) all: Weights,
    pub(super) buffers: buffers::Buffers,
    /// The bytes of gradients that exist when the backward pass reaches each position, and when it has passed them all.
    gradients_before: Vec<f64>,
    gradients_after: f64,
    /// The weights of the layers before each position that FSDP has left gathered.
    gathered_before: Vec<f64>,
    /// What the replays of the layers after each position leave behind.
    left_by_replays: Vec<f64>,
    vllm_shortfall_bytes: f64,
    /// Its time without the layers.
    pub(super) fixed_time: StageTime,
}

/// What a policy on one layer means to the planner.
#[derive(Debug, Clone, Copy, Default)]
pub struct LayerCost {
    pub held_bytes: f64,
    /// Autocast's cached weights, which last until the forward pass ends.
    pub cached_bytes: f64,
    pub masks: MaskSet,
    /// All that is live while the layer works, except what other layers keep.
    pub forward_need_bytes: f64,
    pub backward_need_bytes: f64,
    /// What the plan minimises: the FLOPs that are recomputed, or the nanoseconds that are added to a step.
    pub price: f64,
    pub moved_bytes: f64,
}

/// What some layers have kept.
#[derive(Clone, Copy, Default)]
pub(super) struct Kept {
    bytes: f64,
    pub masks: MaskSet,
}

impl<'a> Stage<'a> {
    pub(super) fn new(step: &'a Step<'a>, rank: usize) -> Self {
        let (scenario, gradients) = (step.scenario, step.gradients);
        let layers = scenario.layers_on_stage(rank);
        let (has_embedding, has_head) = (rank == 0, rank + 1 == scenario.stages());
        let (embedding, head) = (has_embedding.then_some(&step.embedding.graph), has_head.then_some(&step.head.graph));
        let ends = blocks::end_weights(scenario, embedding, head);
        let of_layers: Vec<Weights> = layers.iter().map(|&layer| *step.weights(layer)).collect();
        let mut all = ends;
        for &weights in &of_layers {
            all += weights;
        }
        let tower = step.tower.as_ref().filter(|_| has_embedding).map(|tower| tower.weights).unwrap_or_default();
        all += tower;
        let end_time = |end: &Walked, weights| step.block_time(&end.profile, weights, || end.profile.forward_time);
        let mut passes = generation::time(scenario);
        if has_embedding {
            passes = passes + end_time(&step.embedding, &step.embedding.graph.weights);
        }
        if let Some(head) = head {
            passes =
                passes + end_time(&step.head, if gradients.tied { &head.weights_before_table } else { &head.weights });
        }
        let [embedding, head] = [embedding, head].map(|end| end.map(|graph| graph.weights).unwrap_or_default());
        let buffers = buffers::Buffers::of(step, &StageWeights { all, layers: of_layers, ends, embedding, head });

        let appearing = |weights: &Weights| match gradients.arrival {
            _ if buffers.layer_gradients_wait => weights.full_gradient_bytes,
            Arrival::BlockByBlock => weights.stored_gradient_bytes,
            Arrival::Permanent | Arrival::Accumulated | Arrival::AfterHead => 0.0,
        };
        let mut so_far =
            if has_head && buffers.head_gradient_waits { step.head.profile.gradient_bytes } else { appearing(&head) };
        if gradients.arrival == Arrival::AfterHead {
            so_far += all.stored_gradient_bytes;
        }
        let gathered_before = layers.iter().scan(0.0, |sum, &layer| {
            let own = if buffers.layers_stay_gathered { step.weights(layer).gathered_bytes } else { 0.0 };
            Some(std::mem::replace(sum, *sum + own))
        });
        let (mut gradients_before, mut left_by_replays, mut left) =
            (vec![0.0; layers.len()], vec![0.0; layers.len()], 0.0);
        for (position, &layer) in layers.iter().enumerate().rev() {
            (gradients_before[position], left_by_replays[position]) = (so_far, left);
            left += step.left_by_replay(layer);
            so_far += appearing(step.weights(layer));
        }
        so_far += appearing(&tower);
        let resident = MemoryBreakdown::default()
            .with(MemoryPart::Weights, all.stored_bytes)
            .with(MemoryPart::Optimizer, all.optimizer_bytes)
            .with(Gradients, if gradients.are_resident() { gradients.kept_bytes(&all) } else { 0.0 })
            .with(Buffers, buffers.always)
            .plus(sum_of(&step.standing));

        Self {
            step,
            in_flight: Schedule::of(scenario).in_flight(rank),
            has_embedding,
            has_head,
            resident,
            all,
            gathered_before: gathered_before.collect(),
            buffers,
            gradients_before,
            gradients_after: so_far,
            vllm_shortfall_bytes: generation::vllm_shortfall_bytes(scenario),
            left_by_replays,
            fixed_time: StageTime { passes, update: step.update_time(&all) },
            layers,
        }
    }

    pub fn all_masks(&self) -> MaskSet {
        self.step.all_masks()
    }

    /// What a micro-batch holds beside the layers' own tensors, if it keeps these masks.
    pub fn shared_bytes(&self, masks: MaskSet) -> f64 {
        self.step.shared_bytes(masks) + if self.has_embedding { self.step.embedding.profile.held_bytes } else { 0.0 }
    }

    /// The masks that a forward pass makes and does not keep.
    pub fn unkept_mask_bytes(&self, kept: MaskSet) -> f64 {
        self.shared_bytes(self.all_masks()) - self.shared_bytes(kept)
    }

    fn forward_need(&self, position: usize, profile: &Profile) -> MemoryBreakdown {
        self.resident
            .with(Buffers, self.buffers.at_layer + self.gathered_before[position])
            .with(Working, profile.forward_peak_bytes)
    }

    /// The gradients of the block before are leaving meanwhile.
    fn backward_need(&self, position: usize, policy: Policy) -> MemoryBreakdown {
        let (layer, buffers) = (self.layers[position], &self.buffers);
        let Profile { backward_peak: peak, gradient_bytes, .. } = *self.step.profile(layer, policy);
        let is_last = position + 1 == self.layers.len();
        let before = self
            .resident
            .with(Buffers, buffers.at_layer + self.gathered_before[position])
            .with(Gradients, self.gradients_before[position]);
        let working = before
            .with(Buffers, if is_last { buffers.head_in_transit } else { buffers.layer_in_transit })
            .with(Gradients, peak.gradients)
            .with(Activations, peak.kept)
            .with(Working, peak.working + self.left_by_replays(position, policy));
        if !is_last || buffers.layer_in_transit == 0.0 {
            return working;
        }
        // When its own are copied for their way, the last layer can need more. The others have had that buffer all along.
        let graph = self.step.graph(layer, policy);
        let released = if buffers.arriving > 0.0 { graph.weights.gathered_bytes } else { 0.0 };
        let copying = before
            .with(Buffers, buffers.layer_in_transit - released)
            .with(Gradients, gradient_bytes)
            .with(Working, graph[graph.given[0]].bytes);
        if copying.total() > working.total() { copying } else { working }
    }

    /// The later layers are taken to be replayed if this one is, so that its need depends on its own policy alone.
    fn left_by_replays(&self, position: usize, policy: Policy) -> f64 {
        if policy.replays_attention() { self.left_by_replays[position] } else { 0.0 }
    }

    /// The head's needs, forward and backward.
    fn head_needs(&self) -> Option<[(Moment, MemoryBreakdown); 2]> {
        let Profile { forward_peak_bytes, backward_peak: peak, gradient_bytes, .. } = self.step.head.profile;
        let gathered = self.resident.with(Buffers, self.buffers.at_head);
        let forward = [(Moment::Head, gathered.with(Loss, forward_peak_bytes))];
        let working = gathered.with(Gradients, peak.gradients).with(Loss, peak.kept + peak.working);
        let reducing = self.resident.with(Gradients, gradient_bytes).with(Buffers, self.buffers.head_in_transit);
        let needs = [
            highest(forward.into_iter().chain(self.phase_needs(PhasePlace::BeforeBackward))),
            highest([working, reducing].map(|need| (Moment::LossBackward, need))),
        ];
        self.has_head.then_some(needs)
    }

    /// The weights of the later layers that FSDP has left gathered when a forward pass ends.
    fn gathered_after(&self, position: usize) -> f64 {
        let later = if self.buffers.layers_stay_gathered { &self.layers[position + 1..] } else { &[] };
        later.iter().map(|&layer| self.step.weights(layer).gathered_bytes).sum()
    }

    fn phase_needs(&self, place: PhasePlace) -> impl Iterator<Item = (Moment, MemoryBreakdown)> {
        let phases = self.step.phases.iter().filter(move |phase| phase.place == place);
        phases.map(|phase| (phase.moment, self.phase_need(phase)))
    }

    /// Without what the layers have kept, for a phase before the backward pass.
    fn phase_need(&self, phase: &Phase) -> MemoryBreakdown {
        let (step, head) = (self.step, &self.step.head.profile);
        // An update frees the gradients.
        let freed = if step.gradients.arrival == Arrival::Permanent { 0.0 } else { self.resident[Gradients] };
        let state = match phase.place {
            PhasePlace::BeforeBackward => self.resident.with(Loss, head.held_bytes + head.cached_bytes),
            PhasePlace::BeforeMicroBatch if step.has_phases_within() => self.resident,
            PhasePlace::BeforeMicroBatch | PhasePlace::AfterUpdate => self.resident.with(Gradients, -freed),
        };
        let state = state.plus(sum_of(&phase.held));
        let Some(pass) = &phase.pass else { return state };
        let at_layers = self.layers.iter().enumerate().map(|(position, &layer)| {
            let own = pass.kinds[step.scenario.layers().kind_of(layer)].profile.forward_peak_bytes;
            let later = if phase.place == PhasePlace::BeforeBackward { self.gathered_after(position) } else { 0.0 };
            let gathered = self.buffers.at_layer + self.gathered_before[position] + later;
            state.with(Buffers, gathered).with(Working, own + pass.shared_bytes)
        });
        let at_head = pass.head.iter().filter(|_| self.has_head);
        let at_head =
            at_head.map(|head| state.with(Buffers, self.buffers.at_head).with(Loss, head.profile.forward_peak_bytes));
        first_highest(at_layers.chain(at_head), MemoryBreakdown::total).unwrap_or(state)
    }

    /// Its forward and its backward pass, under the first layer's policy.
    fn tower_needs(&self, policy: Policy) -> Option<[(Moment, MemoryBreakdown); 2]> {
        let tower = self.step.tower.as_ref().filter(|_| self.has_embedding)?;
        let ([forward, backward], state) = (tower.needs(policy), self.resident.with(Buffers, self.buffers.at_layer));
        let beside =
            state.with(Activations, self.step.embedding.profile.held_bytes).with(Gradients, self.gradients_after);
        let backward = if tower.trains { beside.plus(backward) } else { backward };
        Some([(Moment::TowerForward, state.plus(forward)), (Moment::TowerBackward, backward)])
    }

    /// The weights that are on the GPU for a while beside their own shards.
    pub(super) fn loaded_whole_bytes(&self) -> f64 {
        let (scenario, fsdp) = (self.step.scenario, self.step.kernels.fsdp());
        let loads_whole = scenario.has_4bit_under_fsdp() && fsdp.is_some_and(|fsdp| fsdp.loads_4bit_whole);
        if loads_whole { self.all.gathered_bytes } else { 0.0 }
    }

    /// The moments before the first layer works.
    fn opening(&self) -> impl Iterator<Item = (Moment, MemoryBreakdown)> {
        let loading =
            MemoryBreakdown::default().with(MemoryPart::Weights, self.all.stored_bytes + self.loaded_whole_bytes());
        let start = (Moment::Start, self.resident.with(Buffers, self.buffers.at_start));
        [(Moment::Loading, loading), start].into_iter().chain(self.phase_needs(PhasePlace::BeforeMicroBatch))
    }

    /// After the last layer's backward pass.
    pub fn end_of_backward_need(&self) -> MemoryBreakdown {
        let (embedding, buffers) =
            (if self.has_embedding { self.step.embedding.profile } else { Profile::default() }, &self.buffers);
        let done = self.resident.with(Gradients, self.gradients_after);
        let before = done.with(Buffers, buffers.at_embedding + buffers.layer_in_transit);
        let peak = embedding.backward_peak;
        let made = before.with(Gradients, peak.gradients).with(Activations, peak.kept).with(Working, peak.working);
        let graph = &self.step.embedding.graph;
        let table = graph[graph.parameters[0].tensor].bytes.min(embedding.gradient_bytes);
        let summed = before
            .with(Gradients, embedding.gradient_bytes + if self.step.gradients.sums_tied_apart { table } else { 0.0 });
        let reducing = done.with(Gradients, embedding.gradient_bytes).with(Buffers, buffers.embedding_in_transit);
        first_highest([summed, made, reducing], MemoryBreakdown::total).unwrap_or_default()
    }

    /// The moments after the passes.
    fn closing(&self) -> impl Iterator<Item = (Moment, MemoryBreakdown)> {
        let is_permanent = self.step.gradients.arrival == Arrival::Permanent;
        let new_gradients = if is_permanent { 0.0 } else { self.all.stored_gradient_bytes - self.resident[Gradients] };
        let update = self
            .resident
            .with(Gradients, new_gradients + self.buffers.update_gradients)
            .with(Working, self.all.optimizer_scratch_bytes + self.all.largest_scratch.0);
        let saving = (self.buffers.at_saving > 0.0)
            .then(|| (Moment::Saving, self.resident.with(Buffers, self.buffers.at_saving)));
        [(Moment::Optimizer, update)].into_iter().chain(self.phase_needs(PhasePlace::AfterUpdate)).chain(saving)
    }

    pub fn layer_cost(&self, position: usize, policy: Policy, minimise: Minimise) -> LayerCost {
        let layer = self.layers[position];
        let profile = self.step.profile(layer, policy);
        let of_tower = (position == 0).then(|| self.tower_needs(policy)).flatten();
        let [tower_forward, tower_backward] = of_tower.map_or([0.0; 2], |needs| needs.map(|(_, need)| need.total()));
        LayerCost {
            held_bytes: profile.held_bytes,
            cached_bytes: profile.cached_bytes,
            masks: self.step.masks_kept_by(layer, profile),
            forward_need_bytes: self.forward_need(position, profile).total().max(tower_forward),
            backward_need_bytes: self.backward_need(position, policy).total().max(tower_backward),
            price: match minimise {
                Minimise::Flops => profile.recompute.total(),
                Minimise::Time => {
                    // In whole nanoseconds, so that equal times tie.
                    let seconds = |policy| self.step.time(layer, policy).seconds();
                    (1e9 * (seconds(policy) - seconds(Policy::None))).round()
                }
            },
            moved_bytes: profile.rebuilt_bytes + profile.offloaded_bytes,
        }
    }

    /// The head as a last layer, which needs nothing if this stage lacks it.
    pub fn head_cost(&self) -> LayerCost {
        let [forward_need_bytes, backward_need_bytes] =
            self.head_needs().map_or([0.0; 2], |needs| needs.map(|(_, need)| need.total()));
        LayerCost { forward_need_bytes, backward_need_bytes, ..LayerCost::default() }
    }

    /// The least that is live beside all that the layers have kept, whatever their policies.
    pub(super) fn least_need_bytes(&self) -> f64 {
        (self.resident.total() + self.buffers.at_layer).max(self.head_cost().backward_need_bytes)
    }

    /// The peak that no policy can lower.
    pub fn floor_bytes(&self) -> f64 {
        self.closing()
            .chain(self.opening())
            .map(|(_, live)| live.total())
            .fold(self.end_of_backward_need().total(), f64::max)
    }

    /// What the layers before each position have kept, and last what they all have.
    pub(super) fn kept_before(&self, policies: &[Policy]) -> Vec<Kept> {
        let mut all = vec![Kept::default()];
        for (position, &layer) in self.layers.iter().enumerate() {
            let (Kept { bytes, masks }, profile) = (all[position], self.step.profile(layer, policies[layer]));
            all.push(Kept {
                bytes: bytes + profile.held_bytes,
                masks: masks | self.step.masks_kept_by(layer, profile),
            });
        }
        all
    }

    pub(super) fn micro_batch_bytes(&self, kept: Kept) -> f64 {
        kept.bytes + self.shared_bytes(kept.masks)
    }

    /// For every micro-batch in flight.
    fn in_flight_bytes(&self, kept: Kept) -> f64 {
        self.in_flight * self.micro_batch_bytes(kept)
    }

    /// The highest point of each block's work, in order.
    fn moments(&self, policies: &[Policy], before: &[Kept]) -> Vec<(Moment, MemoryBreakdown)> {
        let layers = || self.layers.iter().map(|&layer| (layer, self.step.profile(layer, policies[layer]))).enumerate();
        let (all, is_running) = (before[self.layers.len()], self.in_flight > 1.0);
        // In a running pipeline, any block may work while all that is in flight is held, with what the newest
        // micro-batch needs only going forward.
        let of_newest =
            || layers().map(|(_, (_, profile))| profile.cached_bytes).sum::<f64>() + self.unkept_mask_bytes(all.masks);
        let everything = self.in_flight_bytes(all) + if is_running { of_newest() } else { 0.0 };
        let steady = |own: f64| is_running.then_some(everything - own);

        let mut moments = Vec::with_capacity(2 * self.layers.len() + 5);
        moments.extend(self.opening());
        moments.extend(self.tower_needs(policies[0]).into_iter().flatten());
        let (mut cached, shared) = (0.0, self.shared_bytes(self.all_masks()));
        for (position, (layer, profile)) in layers() {
            let kept = steady(profile.held_bytes).unwrap_or(before[position].bytes + cached + shared);
            moments.push((Moment::Forward(layer), self.forward_need(position, profile).with(Activations, kept)));
            cached += profile.cached_bytes;
        }
        if let Some([(moment, forward), (_, backward)]) = self.head_needs() {
            moments.push((moment, forward.with(Activations, steady(0.0).unwrap_or(everything + cached))));
            moments.push((Moment::LossBackward, backward.with(Activations, everything)));
        }
        for (position, (layer, profile)) in layers().rev() {
            let alone = before[position].bytes + self.shared_bytes(before[position + 1].masks);
            let kept = steady(profile.held_bytes).unwrap_or(alone);
            moments
                .push((Moment::Backward(layer), self.backward_need(position, policies[layer]).with(Activations, kept)));
        }
        let others = everything * (1.0 - 1.0 / self.in_flight);
        moments.push((Moment::EndOfBackward, self.end_of_backward_need().with(Activations, others)));
        moments.extend(self.closing());
        moments
    }

    pub(super) fn time(&self, policies: &[Policy]) -> StageTime {
        let passes =
            self.layers.iter().fold(self.fixed_time.passes, |sum, &layer| sum + self.step.time(layer, policies[layer]));
        StageTime { passes, ..self.fixed_time }
    }

    pub(super) fn memory(&self, policies: &[Policy]) -> StageMemory {
        let before = self.kept_before(policies);
        let (moment, peak) = highest(self.moments(policies, &before));
        let kept = before[self.layers.len()];
        StageMemory {
            held_bytes: self.in_flight_bytes(kept)
                + if self.has_head { self.step.head.profile.held_bytes } else { 0.0 },
            layer_bytes: self.in_flight * kept.bytes,
            peak,
            moment,
            in_flight: self.in_flight,
            kv_cache_bytes: 0.0,
            cache_shortfall_bytes: self.vllm_shortfall_bytes,
            host_state_bytes: self.all.host_bytes,
        }
    }
}

fn highest(moments: impl IntoIterator<Item = (Moment, MemoryBreakdown)>) -> (Moment, MemoryBreakdown) {
    first_highest(moments, |(_, live)| live.total()).unwrap_or_default()
}

fn sum_of(held: &[Held]) -> MemoryBreakdown {
    held.iter().fold(MemoryBreakdown::default(), |sum, one| sum.with(one.part, one.bytes))
}
