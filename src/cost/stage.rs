//! One GPU's memory through a training step.
//!
//! At any moment it holds what the earlier layers have kept, and a "need" that depends only on the block at work.
//! The planner relies on that separation.

use super::blocks;
use super::estimate::{Mix, Moment, Share, StageMemory};
use super::training::{Step, gradients_resident, gradients_sharded, head_is_embedding};
use super::walk::Profile;
use super::weights::Weights;
use crate::scenario::{Policy, Stack};

pub struct Stage<'a> {
    step: &'a Step<'a>,
    pub layers: Vec<usize>,
    /// Micro-batches' worth of the layers' activations.
    pub in_flight: f64,
    has_embedding: bool,
    has_head: bool,
    resident: Mix,
    all: Weights,
    /// The embedding's and the head's, which FSDP keeps gathered through the step.
    ends: Weights,
    /// The largest layer's gathered weights and unsharded gradients, where those are sharded.
    gathered_layer: f64,
    reduced_layer: f64,
    /// The gradients that exist when the backward pass reaches each layer, and when it has passed them all.
    gradients_before: Vec<f64>,
    gradients_after: f64,
}

/// What a policy on one layer means to the planner.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub held: f64,
    pub cached: f64,
    /// A bit for the mask that it keeps alive.
    pub masks: usize,
    pub forward_need: f64,
    pub backward_need: f64,
    pub flops: f64,
    pub moved: f64,
}

impl<'a> Stage<'a> {
    pub(super) fn new(step: &'a Step<'a>, rank: usize) -> Self {
        let scenario = step.scenario;
        let layout = scenario.layout;
        let layers = scenario.layers_on_stage(rank);
        let (has_embedding, has_head) = (rank == 0, rank + 1 == layout.pipeline as usize);
        let ends =
            blocks::end_weights(scenario, has_embedding.then_some(&step.embedding.0), has_head.then_some(&step.head.0));
        let mut all = ends;
        layers.iter().for_each(|&index| all += *step.weights(index));
        let largest =
            |size: fn(&Weights) -> f64| layers.iter().map(|&index| size(step.weights(index))).fold(0.0, f64::max);

        let appear = |weights: &Weights| if gradients_resident(scenario) { 0.0 } else { weights.stored_gradients };
        let mut gradients = match has_head {
            true if head_is_embedding(scenario) || layout.is_fully_sharded() => step.head.1.gradients,
            true => appear(&step.head.0.weights),
            false => 0.0,
        };
        let mut gradients_before = vec![0.0; layers.len()];
        for (position, &index) in layers.iter().enumerate().rev() {
            gradients_before[position] = gradients;
            gradients += appear(step.weights(index));
        }
        // DistributedDataParallel reduces in buckets of its own, a second copy of the gradients.
        let buckets = scenario.stack == Stack::Transformers && layout.data > 1.0 && !gradients_sharded(scenario);
        let resident = Mix::default()
            .with(Share::Weights, all.stored)
            .with(Share::Optimizer, all.optimizer)
            .with(Share::Gradients, all.stored_gradients - appear(&all))
            .with(Share::Buffers, if buckets { all.full_gradients } else { 0.0 });

        // One forward pass more than the warm-up of the 1F1B schedule, in chunks of layers.
        let (later, chunks) = (layout.pipeline - 1.0 - rank as f64, layout.virtual_stages);
        let warm_up = if chunks > 1.0 { 2.0 * later + (chunks - 1.0) * layout.pipeline } else { later };
        Self {
            step,
            in_flight: (warm_up + 1.0).min(scenario.training.accumulation * chunks) / chunks,
            has_embedding,
            has_head,
            resident,
            all,
            ends,
            gathered_layer: largest(|weights| weights.gathered),
            reduced_layer: if gradients_sharded(scenario) { largest(|weights| weights.full_gradients) } else { 0.0 },
            gradients_before,
            gradients_after: gradients,
            layers,
        }
    }

    /// What a micro-batch holds beside the layers' own tensors, if it keeps the masks in `masks`.
    pub fn shared(&self, masks: usize) -> f64 {
        let step = self.step;
        let kept_masks: f64 = (0..2).filter(|bit| masks & (1 << bit) != 0).map(|bit| step.masks[bit]).sum();
        step.position_tables + kept_masks + if self.has_embedding { step.embedding.1.held } else { 0.0 }
    }

    /// With FSDP's gathered weights: the ends, and so many layers' worth.
    #[inline(always)]
    fn gathering(&self, layers: f64) -> Mix {
        self.resident.with(Share::Buffers, self.ends.gathered + layers * self.gathered_layer)
    }

    /// FSDP holds the layer, the buffer that it was gathered in, and the previous layer's buffer.
    fn forward_need(&self, profile: &Profile) -> Mix {
        self.gathering(2.0).with(Share::Working, profile.forward_peak)
    }

    /// FSDP holds the layer, the next one as it arrives, and the previous one's gradients as they leave.
    fn backward_need(&self, position: usize, profile: &Profile) -> Mix {
        let peak = profile.backward_peak;
        let leaving = if position + 1 < self.layers.len() { self.reduced_layer } else { 0.0 };
        self.gathering(2.0)
            .with(Share::Buffers, leaving)
            .with(Share::Gradients, self.gradients_before[position] + peak.gradients)
            .with(Share::Activations, peak.kept)
            .with(Share::Working, peak.working)
    }

    /// The head's needs, forward and backward.
    fn head_needs(&self) -> Option<[Mix; 2]> {
        let Profile { forward_peak, backward_peak: peak, .. } = self.step.head.1;
        let backward =
            self.gathering(1.0).with(Share::Gradients, peak.gradients).with(Share::Loss, peak.kept + peak.working);
        self.has_head.then(|| [self.gathering(1.0).with(Share::Loss, forward_peak), backward])
    }

    /// The moments that no policy changes, after the last layer's backward pass.
    fn closing(&self) -> [(Moment, Mix); 2] {
        let scenario = self.step.scenario;
        let embedding = if self.has_embedding { self.step.embedding.1 } else { Profile::default() };
        let before =
            self.gathering(0.0).with(Share::Buffers, self.reduced_layer).with(Share::Gradients, self.gradients_after);
        let peak = embedding.backward_peak;
        let made = before.with(Share::Gradients, peak.gradients).with(Share::Working, peak.kept + peak.working);
        // A tied table's two gradients are summed into a third.
        let summed =
            before.with(Share::Gradients, embedding.gradients * if head_is_embedding(scenario) { 2.0 } else { 1.0 });
        let all_gradients = self.all.stored_gradients - self.resident[Share::Gradients];
        let update =
            self.resident.with(Share::Gradients, all_gradients).with(Share::Working, self.all.optimizer_scratch);
        [
            (Moment::EndOfBackward, if made.total() > summed.total() { made } else { summed }),
            (Moment::Optimizer, update),
        ]
    }

    pub fn choice(&self, position: usize, policy: Policy) -> Choice {
        let index = self.layers[position];
        let profile = self.step.profile(index, policy);
        Choice {
            held: profile.held,
            cached: profile.cached,
            masks: usize::from(profile.keeps_mask) << self.step.mask_index(index),
            forward_need: self.forward_need(profile).total(),
            backward_need: self.backward_need(position, profile).total(),
            flops: profile.recompute.total(),
            moved: profile.rebuilt + profile.offloaded,
        }
    }

    /// The head as a last choice, with no need if this stage lacks it.
    pub fn head_choice(&self) -> Choice {
        let [forward_need, backward_need] = self.head_needs().map_or([0.0; 2], |needs| needs.map(|mix| mix.total()));
        Choice { held: 0.0, cached: 0.0, masks: 0, forward_need, backward_need, flops: 0.0, moved: 0.0 }
    }

    /// The peak that no policy can lower.
    pub fn floor(&self) -> f64 {
        self.closing().iter().map(|(_, mix)| mix.total()).fold(0.0, f64::max)
    }

    pub(super) fn timeline(&self, policies: &[Policy], visit: &mut dyn FnMut(Moment, Mix)) -> (f64, f64) {
        const ALL_MASKS: usize = 3;
        let profiles: Vec<&Profile> =
            self.layers.iter().map(|&index| self.step.profile(index, policies[index])).collect();
        // What the layers before each one have kept, and which masks.
        let mut before = vec![(0.0, 0)];
        for (&index, profile) in self.layers.iter().zip(&profiles) {
            let (held, masks) = before[before.len() - 1];
            before.push((held + profile.held, masks | usize::from(profile.keeps_mask) << self.step.mask_index(index)));
        }
        let (layers_held, masks) = before[profiles.len()];
        let everything = self.in_flight * (layers_held + self.shared(masks));
        // In a running pipeline, any block may work while all that is in flight is held.
        let steady = |own: f64| (self.in_flight > 1.0).then_some(everything - own);

        visit(Moment::Start, self.resident);
        let mut cached = 0.0;
        for (position, profile) in profiles.iter().enumerate() {
            let kept = steady(profile.held).unwrap_or(before[position].0 + cached + self.shared(ALL_MASKS));
            visit(Moment::Forward(self.layers[position]), self.forward_need(profile).with(Share::Activations, kept));
            cached += profile.cached;
        }
        if let Some([forward, backward]) = self.head_needs() {
            visit(Moment::Head, forward.with(Share::Activations, steady(0.0).unwrap_or(everything + cached)));
            visit(Moment::LossBackward, backward.with(Share::Activations, everything));
        }
        for (position, profile) in profiles.iter().enumerate().rev() {
            let kept = steady(profile.held).unwrap_or(before[position].0 + self.shared(before[position + 1].1));
            visit(
                Moment::Backward(self.layers[position]),
                self.backward_need(position, profile).with(Share::Activations, kept),
            );
        }
        self.closing().into_iter().for_each(|(moment, mix)| visit(moment, mix));
        (self.in_flight * layers_held, everything + if self.has_head { self.step.head.1.held } else { 0.0 })
    }

    pub fn memory(&self, policies: &[Policy]) -> StageMemory {
        let (mut highest, mut peak, mut moment) = (0.0, Mix::default(), Moment::Start);
        let (layers_held, held) = self.timeline(policies, &mut |now, mix| {
            if mix.total() > highest {
                (highest, peak, moment) = (mix.total(), mix, now);
            }
        });
        StageMemory { held, layers_held, peak, moment, in_flight: self.in_flight, kv_cache: 0.0 }
    }
}
