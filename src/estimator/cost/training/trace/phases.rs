//! A run's phases in their order: loading; for each step the passes, the update and the evaluation; and saving.

use crate::estimator::cost::training::phases::{ForwardPass, Held, PhasePlace};
use std::collections::VecDeque;

use super::blocks::{Block, Blocks};
use super::events::{Content, Request, RequestId, Trace};
use super::gathering::Gathering;
use super::gradients::GradientStore;
use super::tracer::{Tracer, Visit};
use crate::estimator::cost::breakdown::MemoryPart::{self, Activations, Buffers, Gradients, Working};
use crate::estimator::cost::breakdown::Moment;
use crate::estimator::cost::graph::Graph;
use crate::estimator::cost::training::gradients::Arrival;
use crate::estimator::cost::training::stage::{Kept, Stage};
use crate::estimator::cost::training::step::{MaskSet, Step};
use crate::estimator::cost::walk::{self, BlockTrace, Region};
use crate::estimator::kernels::Sharding;
use crate::estimator::scenario::Policy;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Two steps. The first makes the optimizer's state, so only the second has it beside the activations.
    Whole,
    /// One step of one layer of each kind, which has a tensor of every size that the run has.
    Sample,
}

impl<'a> Trace<'a> {
    pub fn of(step: &'a Step, rank: usize, policies: &[Policy], extent: Extent) -> Self {
        let stage = Stage::new(step, rank);
        let blocks = Blocks::of(step, &stage, policies);
        let (blocks, steps) = if extent == Extent::Whole { (blocks, 2) } else { (blocks.distinct(), 1) };
        let mut run = Run {
            step,
            stage: &stage,
            blocks: &blocks,
            kept: stage.kept_before(policies),
            tracer: Tracer::default(),
            gathering: Gathering::new(&stage.buffers, stage.layers.len()),
            gradients: GradientStore::new(step.gradients),
            cached: Vec::new(),
        };
        run.load();
        for index in 0..steps {
            run.micro_batches(if extent == Extent::Whole { stage.in_flight } else { 1.0 });
            run.update(index == 0);
            run.phases(PhasePlace::AfterUpdate);
        }
        run.save();
        run.tracer.trace
    }
}

struct Run<'a, 'b> {
    step: &'a Step<'a>,
    stage: &'b Stage<'a>,
    blocks: &'b Blocks<'a>,
    kept: Vec<Kept>,
    tracer: Tracer<'a>,
    gathering: Gathering<'b>,
    gradients: GradientStore<'a, 'b>,
    /// Autocast's copies of weights, which last until the forward pass ends.
    cached: Vec<RequestId>,
}

/// What a forward pass has left for its backward pass.
struct MicroBatch<'a, 'b> {
    is_first: bool,
    tower: Vec<Visit<'a, 'b>>,
    embedding: Option<Visit<'a, 'b>>,
    layers: Vec<Visit<'a, 'b>>,
    /// What the layers share, but for the masks.
    shared: Vec<RequestId>,
    masks: Vec<(MaskSet, Vec<RequestId>)>,
}

impl MicroBatch<'_, '_> {
    fn free_masks(&mut self, tracer: &mut Tracer, but: MaskSet) {
        tracer.free(self.masks.extract_if(.., |(mask, _)| *mask & but == 0).flat_map(|(_, ids)| ids));
    }
}

impl<'a, 'b> Run<'a, 'b> {
    fn allocate(&mut self, part: MemoryPart, name: &'static str, bytes: f64) -> Vec<RequestId> {
        self.tracer.allocate_all([Request::named(part, name, bytes)])
    }

    fn hold(&mut self, held: &[Held]) -> Vec<RequestId> {
        let tensors =
            |one: &Held| vec![Request::named(one.part, one.name, one.bytes / one.tensors as f64); one.tensors];
        self.tracer.allocate_all(held.iter().flat_map(tensors))
    }

    /// DeepSpeed and Megatron-LM make their state in a few flat tensors, before the first step.
    fn has_flat_state(&self) -> bool {
        self.step.gradients.arrival == Arrival::Permanent || self.step.kernels.sharding == Sharding::DeepSpeed
    }

    fn load(&mut self) {
        let all = &self.stage.all;
        self.tracer.enter(Moment::Loading);
        let unsharded = self.allocate(
            MemoryPart::Weights,
            "the whole model, before it is sharded",
            self.stage.loaded_whole_bytes(),
        );
        for block in self.blocks.all() {
            self.tracer.allocate_all(
                block.for_each_weight(MemoryPart::Weights, |weight| weight.stored_bytes - weight.reference_bytes),
            );
        }
        for block in self.blocks.all() {
            self.tracer.allocate_all(block.for_each_weight(MemoryPart::Weights, |weight| weight.reference_bytes));
        }
        self.tracer.free(unsharded);

        self.tracer.enter(Moment::Start);
        self.allocate(Buffers, "DistributedDataParallel's buckets", self.stage.buffers.always);
        self.hold(&self.step.standing);
        if self.step.gradients.arrival == Arrival::Permanent {
            self.allocate(Gradients, "gradients, in one buffer", self.step.gradients.kept_bytes(all));
        }
        if self.has_flat_state() {
            self.allocate(MemoryPart::Optimizer, "optimizer state, in flat buffers", all.optimizer_bytes);
        }
    }

    /// Those in flight, and one more if the step has it.
    fn micro_batches(&mut self, in_flight: f64) {
        let partial_bytes = in_flight.fract() * self.stage.micro_batch_bytes(self.kept[self.stage.layers.len()]);
        let partial = self.allocate(Activations, "what some of a micro-batch's interleaved layers keep", partial_bytes);
        let in_flight = in_flight as usize;
        let count = (in_flight + 1).min(self.step.scenario.gradient_accumulation as usize);
        let mut waiting = VecDeque::new();
        for index in 0..count + in_flight - 1 {
            if index < count {
                if index == 0 || self.step.has_phases_within() {
                    self.phases(PhasePlace::BeforeMicroBatch);
                }
                waiting.push_back(self.forward(index == 0));
            }
            match waiting.pop_front_if(|_| index + 1 >= in_flight) {
                Some(oldest) => self.loss_and_backward(oldest),
                None => self.end_forward(),
            }
        }
        self.tracer.free(partial);
    }

    fn visit(&mut self, block: &'b Block<'a>, is_first: bool) -> Visit<'a, 'b> {
        let mut visit = block.visit(is_first);
        self.tracer.forward(&mut visit);
        self.cached.extend(visit.take_cached());
        visit
    }

    fn forward(&mut self, is_first: bool) -> MicroBatch<'a, 'b> {
        let (step, blocks) = (self.step, self.blocks);
        let tower = self.tower_forward(is_first);
        self.tracer.enter(Moment::Start);
        self.gathering.at_start(&mut self.tracer, &blocks.layers);

        self.tracer.enter(Moment::Forward(blocks.layers[0].index));
        self.gathering.before_layers(&mut self.tracer, &blocks.layers);
        let embedding = blocks.embedding.as_ref().map(|block| self.visit(block, is_first));
        let mut shared = self.allocate(Activations, "position tables", step.shared_bytes(0));
        let masks =
            step.masks().map(|(mask, bytes)| (mask, self.allocate(Activations, "attention mask", bytes))).collect();
        let mut layers = Vec::with_capacity(blocks.layers.len());
        for layer in &blocks.layers {
            self.tracer.enter(Moment::Forward(layer.index));
            self.gathering.for_layer(&mut self.tracer, layer);
            let bytes = step.kept_before(layer.index, layer.policy).iter().map(|tensor| tensor.bytes).sum();
            let name = match step.kernels.staging_buffers {
                0 => "what the embeddings keep for their gradient",
                _ => "embeddings, and buffers for offloaded inputs",
            };
            shared.extend(self.allocate(Activations, name, bytes));
            layers.push(self.visit(&layer.block, is_first));
            self.gathering.after_forward(&mut self.tracer, layer);
        }
        let mut micro_batch = MicroBatch { is_first, tower, embedding, layers, shared, masks };
        micro_batch.free_masks(&mut self.tracer, self.kept[self.stage.layers.len()].masks);
        micro_batch
    }

    /// Gives what a tower that trains has left for its backward pass.
    fn tower_forward(&mut self, is_first: bool) -> Vec<Visit<'a, 'b>> {
        let Some(tower) = self.step.tower.as_ref().filter(|_| self.stage.has_embedding) else { return Vec::new() };
        self.tracer.enter(Moment::TowerForward);
        let gathered = self.allocate(Buffers, "gathered weights", self.stage.buffers.at_layer);
        let (blocks, mut visits) = (self.blocks, Vec::new());
        for block in &blocks.tower {
            match tower.trains {
                true => visits.push(self.visit(block, is_first)),
                false => self.tracer.forward_only(block.visit(is_first)),
            }
        }
        self.tracer.end_pass();
        self.tracer.free(gathered);
        visits
    }

    fn tower_backward(&mut self, visits: Vec<Visit<'a, 'b>>, is_first: bool) {
        self.tracer.end_pass();
        self.tracer.enter(Moment::TowerBackward);
        for block in &self.blocks.tower {
            self.gradients.store(&mut self.tracer, block, Vec::new(), is_first);
        }
        for visit in visits.into_iter().rev() {
            let made = self.tracer.backward(visit);
            self.tracer.free(made);
        }
        self.tracer.end_pass();
    }

    fn end_forward(&mut self) {
        self.tracer.end_pass();
        self.tracer.free(self.cached.drain(..));
    }

    fn loss_and_backward(&mut self, mut micro_batch: MicroBatch<'a, 'b>) {
        match &self.blocks.head {
            Some(head) => self.loss(head, micro_batch.is_first),
            None => self.end_forward(),
        }
        if self.step.gradients.arrival == Arrival::AfterHead {
            self.gradients.add_flat(&mut self.tracer, self.stage.all.stored_gradient_bytes);
        }
        self.layers_backward(&mut micro_batch);
        self.end_backward(micro_batch);
    }

    fn loss(&mut self, head: &'b Block<'a>, is_first: bool) {
        let buffers = &self.stage.buffers;
        self.tracer.enter(Moment::Head);
        self.gathering.for_end(&mut self.tracer, buffers.at_head);
        let visit = self.visit(head, is_first);
        self.tracer.end_pass();
        self.phases(PhasePlace::BeforeBackward);
        self.end_forward();

        self.tracer.enter(Moment::LossBackward);
        self.gathering.for_end(&mut self.tracer, buffers.at_head);
        let made = self.tracer.backward(visit);
        if buffers.head_gradient_waits {
            return self.gradients.wait(head, made);
        }
        if buffers.head_in_transit > 0.0 {
            self.gathering.for_end(&mut self.tracer, 0.0);
            self.gradients.reduce(&mut self.tracer, buffers.head_in_transit);
        }
        self.gradients.store(&mut self.tracer, head, made, is_first);
    }

    fn layers_backward(&mut self, micro_batch: &mut MicroBatch<'a, 'b>) {
        let (buffers, mut left) = (&self.stage.buffers, Vec::new());
        for (layer, visit) in self.blocks.layers.iter().zip(std::mem::take(&mut micro_batch.layers)).rev() {
            self.tracer.enter(Moment::Backward(layer.index));
            self.gathering.for_layer(&mut self.tracer, layer);
            let made = self.tracer.backward(visit);
            self.gathering.after_backward(&mut self.tracer, layer);
            if buffers.layer_gradients_wait {
                self.gradients.wait_whole(&mut self.tracer, &layer.block, made);
            } else {
                self.gradients.reduce(&mut self.tracer, buffers.layer_in_transit);
                self.gradients.store(&mut self.tracer, &layer.block, made, micro_batch.is_first);
            }
            micro_batch.free_masks(&mut self.tracer, self.kept[layer.position].masks);
            if layer.policy.replays_attention() {
                left.extend(self.allocate(
                    Working,
                    if self.step.kernels.keeps_replayed_weights {
                        "frozen weights that were gathered for a replay"
                    } else {
                        "keys and values that a replay lends"
                    },
                    self.step.left_by_replay(layer.index),
                ));
            }
        }
        self.tracer.free(left);
    }

    fn end_backward(&mut self, micro_batch: MicroBatch<'a, 'b>) {
        let (buffers, is_first) = (&self.stage.buffers, micro_batch.is_first);
        self.tracer.free(micro_batch.shared);
        if !micro_batch.tower.is_empty() {
            self.tower_backward(micro_batch.tower, is_first);
        }
        let mut visit = micro_batch.embedding;
        if let Some(frozen) = visit.take_if(|visit| !visit.has_backward_pass()) {
            self.tracer.backward(frozen);
        }
        if visit.is_none() {
            self.tracer.end_pass();
        }

        self.tracer.enter(Moment::EndOfBackward);
        self.gathering.for_end(&mut self.tracer, buffers.at_embedding);
        self.tracer.rest();
        let mut made = visit.map(|visit| self.tracer.backward(visit)).unwrap_or_default();
        self.tracer.end_pass();
        if self.step.gradients.sums_tied_apart {
            self.sum_tied_gradients(&mut made);
        }
        self.gathering.release(&mut self.tracer);
        self.gradients.reduce(&mut self.tracer, buffers.embedding_in_transit);
        if let Some(embedding) = &self.blocks.embedding {
            self.gradients.wait(embedding, made);
        }
        self.gradients.end_backward(&mut self.tracer, is_first);
    }

    fn sum_tied_gradients(&mut self, made: &mut Vec<RequestId>) {
        let graph = &self.step.embedding.graph;
        let table = graph.parameters[0].tensor;
        let Some(own) = made.iter().position(|&id| self.tracer.bytes_of(&[id]) == graph[table].bytes) else { return };
        made.extend(self.tracer.allocate_all([Request::new(
            Gradients,
            Content::OfWeight(graph, table),
            graph[table].bytes,
        )]));
        self.tracer.free([made.remove(own)]);
    }

    fn update(&mut self, is_first: bool) {
        let all = &self.stage.all;
        self.tracer.enter(Moment::Optimizer);
        if self.step.gradients.whole && self.step.gradients.arrival != Arrival::Permanent {
            self.gradients.release(&mut self.tracer);
            self.gradients.add_flat(&mut self.tracer, all.stored_gradient_bytes);
        }
        if is_first && !self.has_flat_state() {
            for block in self.blocks.all() {
                // AdamW has two tensors for each weight.
                let halves = block.for_each_weight(MemoryPart::Optimizer, |weight| weight.optimizer_bytes / 2.0);
                self.tracer.allocate_all(halves.flat_map(|half| [half; 2]));
            }
        }
        let for_each = |block: &Block<'a>| block.for_each_weight(Working, |weight| weight.optimizer_scratch_bytes);
        let temporaries = self.tracer.allocate_all(self.blocks.all().flat_map(for_each).chain([
            Request::named(Working, "the optimizer's temporaries", all.largest_scratch.0),
            Request::named(Gradients, "DeepSpeed's fp32 copy of the gradients", self.stage.buffers.update_gradients),
        ]));
        self.tracer.rest();
        self.tracer.free(temporaries);
        self.gradients.release(&mut self.tracer);
    }

    fn save(&mut self) {
        if self.stage.buffers.at_saving > 0.0 {
            self.tracer.enter(Moment::Saving);
            self.allocate(Buffers, "a gathered weight, its copy, and buckets", self.stage.buffers.at_saving);
        }
    }

    fn phases(&mut self, place: PhasePlace) {
        let step = self.step;
        for phase in step.phases.iter().filter(|phase| phase.place == place) {
            self.tracer.enter(phase.moment);
            let held = self.hold(&phase.held);
            self.tracer.rest();
            if let Some(pass) = &phase.pass {
                self.forward_only(pass, place);
            }
            self.tracer.free(held);
        }
    }

    fn forward_only(&mut self, pass: &'a ForwardPass, place: PhasePlace) {
        let walk =
            |graph: &'a Graph| -> (&'a Graph, BlockTrace) { (graph, walk::trace(graph, &Region::default(), false)) };
        let kinds: Vec<_> = pass.kinds.iter().map(|layer| walk(&layer.graph)).collect();
        // Within a micro-batch, the trained model's pass has gathered the ends already, and its backward pass needs them.
        let stands_alone = place != PhasePlace::BeforeBackward;
        if stands_alone {
            self.gathering.before_layers(&mut self.tracer, &self.blocks.layers);
        }
        let mut shared = Vec::new();
        for layer in &self.blocks.layers {
            let (graph, walked) = &kinds[self.step.scenario.layers().kind_of(layer.index)];
            self.gathering.for_layer(&mut self.tracer, layer);
            if shared.is_empty() {
                shared = self.allocate(Working, "embeddings, masks and position tables", pass.shared_bytes);
            }
            self.tracer.forward_only(Visit::of(graph, walked, false));
            self.gathering.after_forward(&mut self.tracer, layer);
        }
        self.tracer.free(shared);
        if let Some(head) = pass.head.as_ref().filter(|_| self.stage.has_head) {
            let (graph, walked) = walk(&head.graph);
            self.gathering.for_end(&mut self.tracer, self.stage.buffers.at_head);
            self.tracer.forward_only(Visit::of(graph, &walked, true));
        }
        self.tracer.end_pass();
        if stands_alone {
            self.gathering.release(&mut self.tracer);
        }
    }
}
