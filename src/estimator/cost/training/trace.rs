//! The requests that one GPU's allocator gets, from loading the model to the end of the second step.
//!
//! The first step makes the optimizer's state, so only the second has it beside the activations.

use std::collections::VecDeque;

use super::gradients::Arrival;
use super::stage::Stage;
use super::step::Step;
use super::tracer::{RequestId, Stream, Tracer, Visit};
use crate::estimator::cost::allocator::Trace;
use crate::estimator::cost::graph::{Graph, Parameter, Weights};
use crate::estimator::cost::walk::{self, BlockTrace, Region};
use crate::estimator::kernels::{Gathered, Sharding};
use crate::estimator::scenario::{Policy, Scenario};

const STEPS: usize = 2;

/// Blocks that have the same tensors.
struct Kind<'a> {
    graph: &'a Graph,
    /// Without a table that another block has.
    weights: &'a Weights,
    parameters: &'a [Parameter],
    /// For a step's first micro-batch, which makes the gradients, and for the others.
    first: BlockTrace,
    later: Option<BlockTrace>,
}

impl<'a> Kind<'a> {
    fn new(step: &Step, graph: &'a Graph, region: &Region, is_an_end: bool) -> Self {
        let gradients = step.gradients;
        let stays_later = gradients.stay() || is_an_end && gradients.tied;
        let stays_first = stays_later || gradients.arrival == Arrival::Accumulated;
        Self {
            graph,
            weights: &graph.weights,
            parameters: &graph.parameters,
            first: walk::trace(graph, region, stays_first),
            later: (stays_first != stays_later).then(|| walk::trace(graph, region, stays_later)),
        }
    }

    /// Each parameter's part of `total`, and the rest as one tensor.
    fn sizes(&self, total: f64, of_one: fn(&Parameter) -> f64) -> impl Iterator<Item = f64> {
        let sizes = self.parameters.iter().map(of_one);
        sizes.clone().chain([total - sizes.sum::<f64>()])
    }
}

pub fn trace(scenario: &Scenario, rank: usize) -> Trace {
    let (step, policies) = (Step::new(scenario), scenario.policies());
    let stage = Stage::new(&step, rank);
    let (kinds, order) = kinds(&step, &stage, &policies);
    let blocks: Vec<&Kind> = order.into_iter().map(|kind| &kinds[kind]).collect();
    let held = Held { gathered: vec![Vec::new(); blocks.len()], ..Held::default() };
    let mut run = Run { step: &step, stage: &stage, blocks, tracer: Tracer::default(), held };
    run.load();
    for index in 0..STEPS {
        run.micro_batches();
        run.update(index == 0);
        run.evaluate();
    }
    run.tracer.trace
}

/// With the kind of each of the stage's blocks, in their order.
fn kinds<'a>(step: &'a Step, stage: &Stage, policies: &[Policy]) -> (Vec<Kind<'a>>, Vec<usize>) {
    let (mut kinds, mut order, mut classes) = (Vec::new(), Vec::new(), Vec::new());
    for &layer in &stage.layers {
        let class = step.class_of(layer, policies[layer]);
        if !classes.contains(&class) {
            let graph = step.graph(layer, policies[layer]);
            kinds.push(Kind::new(step, graph, &Region::of_policy(graph, policies[layer], step.scenario), false));
            classes.push(class);
        }
        order.extend(classes.iter().position(|other| *other == class));
    }
    let end = |graph| Kind::new(step, graph, &Region::of_loss(graph), true);
    if stage.has_embedding {
        order.insert(0, kinds.len());
        kinds.push(end(&step.embedding.graph));
    }
    if stage.has_head {
        let mut head = end(&step.head.graph);
        if stage.has_embedding && step.scenario.model.architecture.head.tied {
            head.weights = &head.graph.weights_before_table;
            head.parameters = &head.parameters[..head.parameters.len() - 1];
        }
        order.push(kinds.len());
        kinds.push(head);
    }
    (kinds, order)
}

/// What outlives the block that made it.
#[derive(Default)]
struct Held {
    gradients: Vec<RequestId>,
    /// The buffer in which the latest block's gradients are reduced.
    reducing: Vec<RequestId>,
    /// The buffer in which the next block's weights arrive.
    arriving: Vec<RequestId>,
    /// For each block, its weights while they are gathered.
    gathered: Vec<Vec<RequestId>>,
}

struct Run<'a> {
    step: &'a Step<'a>,
    stage: &'a Stage<'a>,
    blocks: Vec<&'a Kind<'a>>,
    tracer: Tracer,
    held: Held,
}

impl<'a> Run<'a> {
    /// DeepSpeed and Megatron-LM make their state in a few flat tensors, before the first step.
    fn has_flat_state(&self) -> bool {
        self.step.gradients.arrival == Arrival::Permanent || self.step.kernels.sharding == Sharding::DeepSpeed
    }

    fn load(&mut self) {
        for block in &self.blocks {
            self.tracer.allocate_all(block.sizes(block.weights.stored_bytes, |one| one.stored_bytes), Stream::Compute);
        }
        let (all, is_permanent) = (&self.stage.all, self.step.gradients.arrival == Arrival::Permanent);
        let flat = [
            (true, self.stage.buffers.always),
            (is_permanent, all.stored_gradient_bytes),
            (self.has_flat_state(), all.optimizer_bytes),
        ];
        self.tracer
            .allocate_all(flat.into_iter().filter(|(exists, _)| *exists).map(|(_, bytes)| bytes), Stream::Compute);
    }

    /// Those in flight, and one more if the step has it.
    fn micro_batches(&mut self) {
        let in_flight = self.stage.in_flight.ceil() as usize;
        let count = (in_flight + 1).min(self.step.scenario.gradient_accumulation as usize);
        let mut waiting = VecDeque::new();
        for index in 0..count + in_flight - 1 {
            if index < count {
                waiting.push_back((self.forward(index == 0), index == 0));
            }
            if let Some((visits, is_first)) = waiting.pop_front_if(|_| index + 1 >= in_flight) {
                self.backward(visits, is_first);
            }
        }
    }

    fn forward(&mut self, is_first: bool) -> Vec<Visit<'a>> {
        let mut visits = Vec::with_capacity(self.blocks.len());
        for index in 0..self.blocks.len() {
            let block = self.blocks[index];
            let mut visit = Visit::of(block.later.as_ref().filter(|_| !is_first).unwrap_or(&block.first));
            self.gather(index);
            self.tracer.forward(&mut visit);
            if !self.stays_gathered(index) {
                self.tracer.free(self.held.gathered[index].drain(..));
            }
            visits.push(visit);
        }
        self.tracer.end_pass();
        self.tracer.free(self.held.arriving.drain(..));
        visits.iter_mut().for_each(|visit| self.tracer.uncache(visit));
        visits
    }

    fn backward(&mut self, visits: Vec<Visit>, is_first: bool) {
        let (gradients, mut of_tied_head) = (self.step.gradients, Vec::new());
        for (index, visit) in visits.into_iter().enumerate().rev() {
            let (block, is_last) = (self.blocks[index], index + 1 == self.blocks.len());
            self.gather(index);
            let mut made = self.tracer.backward(visit);
            self.tracer.free(self.held.gathered[index].drain(..));
            if is_last && is_first && gradients.arrival == Arrival::AfterHead {
                self.held.gradients = self.tracer.allocate_all([self.stage.all.stored_gradient_bytes], Stream::Compute);
            }
            if gradients.tied && is_last {
                of_tied_head = made;
                continue;
            }
            if index == 0 && !of_tied_head.is_empty() {
                // The table's two gradients are summed into a third.
                let sum = self.tracer.allocate_all([self.step.embedding.profile.gradient_bytes], Stream::Compute);
                self.tracer.free(std::mem::replace(&mut made, sum).into_iter().chain(of_tied_head.drain(..)));
            }
            self.keep_gradients(block, made, is_first);
        }
        self.tracer.end_pass();
        self.tracer
            .free(of_tied_head.into_iter().chain(self.held.reducing.drain(..)).chain(self.held.arriving.drain(..)));
    }

    /// Whether a block keeps its weights whole from its forward pass to its backward pass.
    fn stays_gathered(&self, index: usize) -> bool {
        let is_head = self.stage.has_head && index + 1 == self.blocks.len();
        let is_the_roots = self.stage.has_embedding && index == 0 && self.stage.buffers.head_gradient_waits;
        is_head || is_the_roots || self.step.kernels.fsdp().is_some_and(|fsdp| fsdp.gathered != Gathered::WhileWorking)
    }

    /// A sharded block's weights arrive in one buffer, and are copied out of it.
    fn gather(&mut self, index: usize) {
        let block = self.blocks[index];
        if block.weights.gathered_bytes > 0.0 && self.held.gathered[index].is_empty() {
            self.tracer.free(self.held.arriving.drain(..));
            self.held.arriving = self.tracer.allocate_all([block.weights.gathered_bytes], Stream::Gathering);
            let sizes = block.sizes(block.weights.gathered_bytes, |one| one.gathered_bytes);
            self.held.gathered[index] = self.tracer.allocate_all(sizes, Stream::Compute);
        }
    }

    fn keep_gradients(&mut self, block: &Kind, made: Vec<RequestId>, is_first: bool) {
        let gradients = self.step.gradients;
        if gradients.sharded && !gradients.whole {
            self.tracer.free(self.held.reducing.drain(..));
            self.held.reducing = self.tracer.allocate_all([block.weights.full_gradient_bytes], Stream::Compute);
            self.tracer.free(made);
            let is_new = is_first && gradients.arrival != Arrival::Permanent;
            let shard = is_new.then_some(block.weights.stored_gradient_bytes);
            self.held.gradients.extend(self.tracer.allocate_all(shard, Stream::Reducing));
        } else if is_first && matches!(gradients.arrival, Arrival::BlockByBlock | Arrival::Accumulated) {
            self.held.gradients.extend(made);
        } else {
            self.tracer.free(made);
        }
    }

    fn update(&mut self, is_first: bool) {
        let mut temporaries = Vec::new();
        for block in self.blocks.iter().filter(|_| is_first) {
            // AdamW has two tensors for each weight.
            let halves = block
                .sizes(block.weights.optimizer_bytes, |one| one.optimizer_bytes)
                .flat_map(|bytes| [bytes / 2.0; 2]);
            if !self.has_flat_state() {
                self.tracer.allocate_all(halves, Stream::Compute);
            }
        }
        for block in &self.blocks {
            let sizes = block.sizes(block.weights.optimizer_scratch_bytes, |one| one.optimizer_scratch_bytes);
            temporaries.extend(self.tracer.allocate_all(sizes, Stream::Compute));
        }
        let whole = [self.stage.all.largest_scratch.0, self.stage.buffers.update_gradients];
        temporaries.extend(self.tracer.allocate_all(whole, Stream::Compute));
        self.tracer.free(temporaries.into_iter().chain(self.held.gradients.drain(..)));
    }

    /// Nothing is kept, so each kind of layer is traced once.
    fn evaluate(&mut self) {
        let Some(evaluation) = &self.step.evaluation else { return };
        let shared = self.tracer.allocate_all([evaluation.shared_bytes], Stream::Compute);
        let traced = |block: &walk::Walked| walk::trace(&block.graph, &Region::default(), false);
        evaluation.kinds.iter().for_each(|layer| self.tracer.forward(&mut Visit::of(&traced(layer))));
        self.tracer.free(shared);
        if self.stage.has_head {
            self.tracer.forward(&mut Visit::of(&traced(&evaluation.head)));
        }
        self.tracer.end_pass();
    }
}
