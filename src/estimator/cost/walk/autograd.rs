//! Runs a graph as autograd and a checkpoint would, counting the references to each storage.

use smallvec::SmallVec;

use super::memory::{Allocation, Category, Event, Holding, Ledger, Storage};
use super::profile::Profile;
use super::region::Region;
use super::stopwatch::{Dispatch, Stopwatch};
use crate::estimator::cost::graph::{Gradient, Graph, Op, OpKind, Role, TensorId};
use crate::estimator::cost::time::Rates;

type Storages = SmallVec<[Storage; 4]>;

/// A block that has no policy, with what it costs. A chunked loss brings its own checkpoint.
pub struct Walked {
    pub graph: Graph,
    pub profile: Profile,
}

impl Walked {
    pub fn new(graph: Graph, gradients_stay: bool, rates: Option<&Rates>) -> Self {
        Self { profile: profile(&graph, &Region::of_loss(&graph), gradients_stay, rates), graph }
    }
}

/// `gradients_stay` is false where each weight's gradient is added to a resident one and freed.
pub fn profile(graph: &Graph, region: &Region, gradients_stay: bool, rates: Option<&Rates>) -> Profile {
    let mut walk = Walk::new(graph, region, rates);
    walk.forward();
    walk.backward(gradients_stay);
    walk.profile
}

/// What the forward pass leaves.
pub fn kept(graph: &Graph, region: &Region) -> Vec<Allocation> {
    let mut walk = Walk::new(graph, region, None);
    walk.forward();
    walk.memory.alive().collect()
}

pub fn kept_tensors(graph: &Graph, region: &Region) -> Vec<TensorId> {
    kept(graph, region).into_iter().map(|allocation| allocation.tensor).collect()
}

/// What is alive at the highest point of the forward pass.
pub fn at_forward_peak(graph: &Graph, region: &Region) -> Vec<Allocation> {
    let mut walk = Walk::new(graph, region, None);
    walk.memory.at_peak = Some(Vec::new());
    walk.forward();
    walk.memory.at_peak.unwrap_or_default()
}

/// Every allocation and free of one block's passes.
#[derive(Default)]
pub struct BlockTrace {
    /// By storage.
    pub allocations: Vec<Allocation>,
    pub forward: PassTrace,
    /// Autocast frees its cached weights only when the whole model's forward pass ends.
    pub uncaching: PassTrace,
    pub backward: PassTrace,
}

#[derive(Default)]
pub struct PassTrace {
    pub events: Vec<Event>,
    /// The storage that the block before has made, and the one that the next takes over.
    pub taken: Option<Storage>,
    pub handed_on: Option<Storage>,
}

pub fn trace(graph: &Graph, region: &Region, gradients_stay: bool) -> BlockTrace {
    let mut walk = Walk::new(graph, region, None);
    let input = graph.given.first().copied();
    walk.memory.events = Some(Vec::new());
    let cached = walk.run_forward();
    let taken = input.map(|id| walk.slots[id].storage);
    let forward = walk.recorded(taken, Some(walk.slots[graph.output].storage));
    walk.end_forward(cached);
    let uncaching = walk.recorded(None, None);
    walk.backward(gradients_stay);
    let mut backward = walk.recorded(None, input.and_then(|id| walk.slots[id].gradient));
    if let Some(&Event::Allocate(incoming)) = backward.events.first() {
        backward.taken = Some(incoming);
    }
    BlockTrace { allocations: walk.memory.into_allocations(), forward, uncaching, backward }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    storage: Storage,
    /// Whether the running code holds a reference to the storage.
    in_scope: bool,
    /// Whether the checkpoint holds one: to the region's inputs, and to the outputs that it keeps.
    checkpointed: bool,
    gradient: Option<Storage>,
}

struct Walk<'a> {
    graph: &'a Graph,
    region: &'a Region,
    memory: Ledger,
    slots: Vec<Slot>,
    /// For each operator, the storages that autograd holds for it.
    saved: Vec<Storages>,
    /// What the checkpoint holds for `Region::keeps_more`.
    more: Storages,
    /// The region's inputs that wait on the host.
    on_host: Vec<TensorId>,
    stopwatch: Stopwatch<'a>,
    profile: Profile,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph, region: &'a Region, rates: Option<&'a Rates>) -> Self {
        Self {
            graph,
            region,
            memory: Ledger::default(),
            slots: vec![Slot::default(); graph.tensors.len()],
            saved: vec![Storages::default(); graph.ops.len()],
            more: Storages::new(),
            on_host: Vec::new(),
            stopwatch: Stopwatch::new(graph, rates),
            profile: Profile::default(),
        }
    }

    fn create(&mut self, id: TensorId, viewed: Option<TensorId>) {
        let tensor = &self.graph[id];
        let storage = match (tensor.role, viewed) {
            (Role::View, Some(viewed)) => self.memory.retain(self.slots[viewed].storage),
            (Role::Weight | Role::Shared | Role::Mask, _) => {
                self.memory.allocate(id, Holding::Value, 0.0, Category::Working)
            }
            _ => self.memory.allocate(id, Holding::Value, tensor.bytes, Category::Working),
        };
        (self.slots[id].storage, self.slots[id].in_scope) = (storage, true);
    }

    fn mark(&mut self, op: &Op, scratch_bytes: f64) {
        let output = op.outputs.first().copied().unwrap_or(self.graph.output);
        self.memory.mark(output, scratch_bytes);
        self.memory.record_temporaries(output, scratch_bytes, op.temporary_bytes);
    }

    /// The events since this was last called.
    fn recorded(&mut self, taken: Option<Storage>, handed_on: Option<Storage>) -> PassTrace {
        PassTrace { events: self.memory.events.replace(Vec::new()).unwrap_or_default(), taken, handed_on }
    }

    fn leave_scope(&mut self, id: TensorId) {
        if std::mem::take(&mut self.slots[id].in_scope) {
            self.memory.release(self.slots[id].storage);
        }
    }

    fn hold_in_checkpoint(&mut self, id: TensorId) {
        if !std::mem::replace(&mut self.slots[id].checkpointed, true) {
            self.memory.retain(self.slots[id].storage);
        }
    }

    fn save(&mut self, index: usize) {
        for &id in self.graph.ops[index].saves.iter() {
            self.saved[index].push(self.memory.retain(self.slots[id].storage));
        }
    }

    /// Times an operator's run, and returns the bytes that it wrote.
    fn spend(&mut self, index: usize) -> f64 {
        let (graph, op) = (self.graph, &self.graph.ops[index]);
        let dispatch = match self.region {
            region if !region.ops.contains(&index) || region.reentrant => Dispatch::Plain,
            region if region.keeps.is_empty() => Dispatch::Checkpointed,
            _ => Dispatch::Selective,
        };
        self.stopwatch.forward(op, dispatch);
        let written = op.outputs.iter().filter(|&&id| graph[id].role != Role::View).map(|&id| graph[id].bytes);
        if op.kind == OpKind::Free { 0.0 } else { written.sum() }
    }

    fn forward(&mut self) {
        let cached = self.run_forward();
        self.end_forward(cached);
    }

    /// Gives autocast's cached weights.
    fn run_forward(&mut self) -> Vec<Storage> {
        let (graph, region) = (self.graph, self.region);
        graph.given.iter().for_each(|&id| self.create(id, None));
        let first_inside = graph.ops.get(region.ops.start).and_then(|op| op.outputs.first()).copied().unwrap_or(0);
        let mut cached = Vec::new();
        for (index, op) in graph.ops.iter().enumerate() {
            op.outputs.iter().for_each(|&id| self.create(id, op.inputs.first().copied()));
            self.mark(op, op.scratch_bytes);
            if region.ops.clone().next() == Some(index) {
                self.stopwatch.checkpoint(op);
            }
            let written = self.spend(index);
            self.profile.forward.add_at(op.place, op.flops);
            if op.own_recompute_flops > 0.0 {
                self.profile.recompute.add_at(op.place, op.own_recompute_flops);
                self.profile.rebuilt_bytes += written;
            }
            if region.ops.contains(&index) {
                for &id in op.inputs.iter().filter(|&&id| id < first_inside || graph.given.contains(&id)) {
                    self.take_as_region_input(id);
                }
                if region.keeps.contains(&index) {
                    op.outputs.iter().for_each(|&id| self.hold_in_checkpoint(id));
                }
                for &(_, bytes) in region.keeps_more.iter().filter(|(at, _)| *at == index) {
                    self.more.push(self.memory.allocate(op.outputs[0], Holding::Temporaries, bytes, Category::Working));
                    self.memory.mark(op.outputs[0], 0.0);
                }
            } else if region.offloads_saved {
                self.profile.offloaded_bytes += graph.saved_activations(op).map(|id| graph[id].bytes).sum::<f64>();
            } else {
                self.save(index);
            }
            for &id in op.outputs.iter().filter(|&&id| graph[id].role == Role::WeightCopy && graph[id].needs_gradient) {
                cached.push(self.memory.retain(self.slots[id].storage));
            }
            for &id in op.outputs.iter().filter(|id| graph.lent.contains(id)) {
                self.memory.retain(self.slots[id].storage);
            }
            self.release_unused(index);
        }
        self.profile.forward_time = self.stopwatch.finish_pass();
        self.leave_scope(graph.output);
        cached
    }

    fn end_forward(&mut self, cached: Vec<Storage>) {
        let graph = self.graph;
        let with_cache = self.memory.live.total();
        self.memory.release_all(cached);
        self.profile.forward_peak_bytes = self.memory.take_peak().total();
        self.memory.keep_all();
        self.profile.held_bytes = self.memory.live.total();
        self.profile.cached_bytes = with_cache - self.profile.held_bytes;
        let mask = graph.given.iter().find(|&&id| graph[id].role == Role::Mask);
        self.profile.keeps_mask = mask.is_some_and(|&id| self.memory.is_alive(self.slots[id].storage));
    }

    fn take_as_region_input(&mut self, id: TensorId) {
        if !(self.region.offload && self.graph.given.first() == Some(&id)) {
            self.hold_in_checkpoint(id);
        } else if self.on_host.is_empty() {
            self.on_host.push(id);
            self.profile.offloaded_bytes = self.graph[id].bytes;
        }
    }

    fn release_unused(&mut self, index: usize) {
        for &id in &self.graph.released_after[index] {
            self.leave_scope(id);
        }
    }

    fn replay(&mut self) {
        let (graph, region) = (self.graph, self.region);
        for id in std::mem::take(&mut self.on_host) {
            self.create(id, None);
            self.hold_in_checkpoint(id);
            self.leave_scope(id);
        }
        self.stopwatch.checkpoint(&graph.ops[region.ops.start]);
        let last_needed = region.ops.clone().rfind(|&index| !graph.ops[index].saves.is_empty());
        for index in region.ops.clone() {
            let op = &graph.ops[index];
            let stops = !region.reentrant && Some(index) == last_needed;
            // Autograd saves an operator's inputs before running it, so the last one runs only to save an output.
            if !stops || op.saves.iter().any(|id| op.outputs.contains(id)) {
                self.run_again(index);
            }
            self.save(index);
            if stops {
                break;
            }
            self.release_unused(index);
        }
        self.memory.release_all(self.more.drain(..));
        if !region.reentrant {
            self.leave_all_scopes();
        }
    }

    fn run_again(&mut self, index: usize) {
        let op = &self.graph.ops[index];
        if self.region.keeps.contains(&index) {
            // The checkpoint hands back what it kept, and holds it no longer.
            op.outputs.iter().for_each(|&id| (self.slots[id].checkpointed, self.slots[id].in_scope) = (false, true));
            return self.stopwatch.kept(op);
        }
        op.outputs.iter().for_each(|&id| self.create(id, op.inputs.first().copied()));
        self.mark(op, op.scratch_bytes);
        self.profile.rebuilt_bytes += self.spend(index);
        self.profile.recompute.add_at(op.place, op.flops);
    }

    fn leave_all_scopes(&mut self) {
        (0..self.slots.len()).for_each(|id| self.leave_scope(id));
    }

    fn end_checkpoint(&mut self) {
        self.leave_all_scopes();
        for index in 0..self.slots.len() {
            if std::mem::take(&mut self.slots[index].checkpointed) {
                self.memory.release(self.slots[index].storage);
            }
        }
    }

    fn backward(&mut self, gradients_stay: bool) {
        let (graph, region) = (self.graph, self.region);
        if !graph[graph.output].needs_gradient {
            return;
        }
        let incoming =
            self.memory.allocate(graph.output, Holding::Gradient, graph[graph.output].bytes, Category::Working);
        self.slots[graph.output].gradient = Some(incoming);
        let needs_replay = |index: &usize| region.reentrant || !graph.ops[*index].saves.is_empty();
        let (first, last) = (region.ops.clone().find(needs_replay), region.ops.clone().rfind(needs_replay));
        // A reentrant checkpoint is one node, which holds its incoming gradient until it is done.
        let mut held_gradient = None;
        for index in (0..graph.ops.len()).rev() {
            if Some(index) == last {
                let outputs = &graph.ops[index].outputs;
                let gradient = outputs.iter().find_map(|&id| self.slots[id].gradient);
                held_gradient = gradient.filter(|_| region.reentrant).map(|storage| self.memory.retain(storage));
                self.replay();
            }
            for id in graph.saved_activations(&graph.ops[index]).filter(|_| region.offloads_saved) {
                self.saved[index].push(self.memory.allocate(id, Holding::Value, graph[id].bytes, Category::Working));
                self.memory.mark(id, 0.0);
            }
            self.step_back(index, gradients_stay);
            if Some(index) == first {
                self.end_checkpoint();
                self.memory.release_all(held_gradient.take());
            }
        }
        self.profile.backward_time = self.stopwatch.finish_pass();
        self.profile.backward_peak = self.memory.take_peak();
        self.profile.gradient_bytes = self.memory.live.gradients;
    }

    fn step_back(&mut self, index: usize, gradients_stay: bool) {
        let graph = self.graph;
        let op = &graph.ops[index];
        let incoming: Storages = op.outputs.iter().filter_map(|&id| self.slots[id].gradient.take()).collect();
        let mut saved = std::mem::take(&mut self.saved[index]);
        if op.inputs.is_empty() {
            return;
        }
        if op.gradient == Gradient::Kept {
            self.memory.release_all(saved.drain(..));
        }
        let mut made = Storages::default();
        let receivers = || op.inputs.iter().copied().filter(|&id| graph[id].needs_gradient);
        if let Some(&first) = incoming.first() {
            let output = &graph[op.outputs[0]];
            let mut written = SmallVec::<[TensorId; 4]>::new();
            for id in receivers() {
                let passed = op.gradient == Gradient::Passed
                    && graph[id].dtype == output.dtype
                    && graph[id].role != Role::Weight;
                made.push(if passed { self.memory.retain(first) } else { self.new_gradient(id) });
                written.extend((!passed).then_some(id));
            }
            self.mark(op, op.backward_scratch_bytes);
            self.profile.backward_flops += op.backward_flops;
            if op.kind == OpKind::FusedAttention {
                self.profile.rescoring_flops += op.backward_flops - 2.0 * op.flops;
            }
            self.stopwatch.backward(op, &written, self.region.ops.contains(&index) && !self.region.reentrant);
        }
        self.memory.release_all(saved.into_iter().chain(incoming));
        for (id, &gradient) in receivers().zip(made.iter()) {
            self.accumulate(op, id, gradient);
            // Autograd adds a weight's gradient to the resident one as soon as it is complete.
            let earlier = || graph.ops[..index].iter().rev().take_while(|op| !op.outputs.contains(&id));
            if !gradients_stay && graph[id].role == Role::Weight && !earlier().any(|op| op.inputs.contains(&id)) {
                self.memory.release_all(self.slots[id].gradient.take());
                self.stopwatch.accumulate(op, id);
            }
        }
    }

    fn new_gradient(&mut self, id: TensorId) -> Storage {
        let kind = if self.graph[id].role == Role::Weight { Category::Gradient } else { Category::Working };
        self.memory.allocate(id, Holding::Gradient, self.graph[id].bytes, kind)
    }

    /// A tensor that was used twice gets the sum of two gradients, in new storage.
    fn accumulate(&mut self, op: &Op, id: TensorId, mut gradient: Storage) {
        if let Some(earlier) = self.slots[id].gradient {
            let sum = self.new_gradient(id);
            self.memory.mark(id, 0.0);
            self.memory.release(earlier);
            self.memory.release(std::mem::replace(&mut gradient, sum));
            self.stopwatch.accumulate(op, id);
        }
        self.slots[id].gradient = Some(gradient);
    }
}
