//! One walk over a block, forward and back, as autograd and a checkpoint would make it. It gives every figure.

use super::graph::{Extent, Gradient, Graph, Id, Ids, Kind, Op, Place, Role};
use super::memory::{self, Load, Memory, Storage};
use super::region::Region;

/// What one block costs under one policy. Its input counts as its own; its output is the next block's.
#[derive(Debug, Clone, Copy, Default)]
pub struct Profile {
    pub held: f64,
    /// Autocast's cached weights that nothing else keeps: alive until the whole forward pass ends.
    pub cached: f64,
    pub keeps_mask: bool,
    pub forward_peak: f64,
    pub backward_peak: Load,
    /// The weights' gradients that are alive when the block's backward pass ends.
    pub gradients: f64,
    pub forward: Parts,
    pub recompute: Parts,
    pub backward: f64,
    /// The FLOPs that the kernels run in all three passes, whatever the counting convention.
    pub executed: f64,
    /// Bytes that operators other than products read and write.
    pub traffic: f64,
    /// Bytes written again by recomputation, and bytes sent to the host.
    pub rebuilt: f64,
    pub offloaded: f64,
}

/// FLOPs by where they are spent.
#[derive(Debug, Clone, Copy, Default)]
pub struct Parts {
    pub projections: f64,
    pub core: f64,
    pub mlp: f64,
    pub head: f64,
}

impl Parts {
    pub fn total(&self) -> f64 {
        self.projections + self.core + self.mlp + self.head
    }

    pub fn add_at(&mut self, place: Place, flops: f64) {
        *match place {
            Place::Attention => &mut self.projections,
            Place::Core => &mut self.core,
            Place::Mlp | Place::Between => &mut self.mlp,
            Place::Head | Place::LossChunk => &mut self.head,
        } += flops;
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        self.projections += other.projections * times;
        self.core += other.core * times;
        self.mlp += other.mlp * times;
        self.head += other.head * times;
    }
}

/// `gradients_stay` is false where each weight's gradient is added to a resident one and freed.
pub fn profile(graph: &Graph, region: &Region, gradients_stay: bool) -> Profile {
    let mut walk = Walk::new(graph, region);
    walk.forward();
    walk.backward(gradients_stay);
    walk.profile
}

/// The tensors that the forward pass leaves.
pub fn kept_tensors(graph: &Graph, region: &Region) -> Vec<Id> {
    let mut walk = Walk::new(graph, region);
    walk.forward();
    walk.memory.alive().collect()
}

#[derive(Clone, Copy, Default)]
struct Slot {
    storage: Storage,
    /// Whether the running code holds a reference to the storage.
    named: bool,
    /// Whether the checkpoint holds one: to the region's inputs, and to the outputs that it keeps.
    framed: bool,
    gradient: Option<Storage>,
}

struct Walk<'a> {
    graph: &'a Graph,
    region: &'a Region,
    memory: Memory,
    slots: Vec<Slot>,
    /// For each operator, the storages that autograd holds for it.
    saved: Vec<Ids>,
    /// The region's inputs that wait on the host.
    on_host: Vec<Id>,
    profile: Profile,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph, region: &'a Region) -> Self {
        Self {
            graph,
            region,
            memory: Memory::with_capacity(4 * graph.tensors.len()),
            slots: vec![Slot::default(); graph.tensors.len()],
            saved: vec![Ids::default(); graph.ops.len()],
            on_host: Vec::new(),
            profile: Profile::default(),
        }
    }

    fn slot(&mut self, id: Id) -> &mut Slot {
        &mut self.slots[usize::from(id)]
    }

    fn create(&mut self, id: Id, viewed: Option<Id>) {
        let tensor = &self.graph[id];
        let storage = match (tensor.role, viewed) {
            (Role::View, Some(viewed)) => self.memory.retain(self.slots[usize::from(viewed)].storage),
            (Role::Weight | Role::Mask, _) => self.memory.allocate(id, 0.0, memory::Kind::Working),
            _ => self.memory.allocate(id, tensor.bytes, memory::Kind::Working),
        };
        (self.slot(id).storage, self.slot(id).named) = (storage, true);
    }

    fn forget(&mut self, id: Id) {
        if std::mem::take(&mut self.slot(id).named) {
            self.memory.release(self.slots[usize::from(id)].storage);
        }
    }

    fn frame(&mut self, id: Id) {
        if !std::mem::replace(&mut self.slot(id).framed, true) {
            self.memory.retain(self.slots[usize::from(id)].storage);
        }
    }

    fn save(&mut self, index: usize) {
        for &id in self.graph.ops[index].saves.iter() {
            self.saved[index].push(self.memory.retain(self.slots[usize::from(id)].storage));
        }
    }

    /// Adds an operator's run to the time's inputs, and returns the bytes that it wrote.
    fn spend(&mut self, op: &Op) -> f64 {
        let graph = self.graph;
        let written: f64 =
            op.outputs.iter().filter(|&&id| graph[id].role != Role::View).map(|&id| graph[id].bytes).sum();
        self.profile.executed += op.flops * self.visited(op);
        if matches!(op.kind, Kind::Elementwise | Kind::Batched) {
            let read: f64 =
                op.inputs.iter().filter(|&&id| graph[id].role != Role::Weight).map(|&id| graph[id].bytes).sum();
            self.profile.traffic += read + written + 2.0 * op.scratch;
        }
        if op.kind == Kind::Free { 0.0 } else { written }
    }

    fn visited(&self, op: &Op) -> f64 {
        if op.extent == Extent::Pairs { self.graph.visited_share } else { 1.0 }
    }

    fn forward(&mut self) {
        let (graph, region) = (self.graph, self.region);
        graph.given.iter().for_each(|&id| self.create(id, None));
        let first_inside = graph.ops.get(region.ops.start).and_then(|op| op.outputs.first()).copied().unwrap_or(0);
        let mut cached = Vec::new();
        for (index, op) in graph.ops.iter().enumerate() {
            op.outputs.iter().for_each(|&id| self.create(id, op.inputs.first().copied()));
            self.memory.mark(op.scratch);
            self.spend(op);
            self.profile.forward.add_at(op.place, op.flops);
            if op.runs_twice {
                self.profile.recompute.add_at(op.place, op.flops);
                self.profile.rebuilt += self.spend(op);
            }
            if region.ops.contains(&index) {
                for &id in op.inputs.iter().filter(|&&id| id < first_inside || graph.given.contains(&id)) {
                    self.take_as_region_input(id);
                }
                if region.keeps.contains(&op.kind) {
                    op.outputs.iter().for_each(|&id| self.frame(id));
                }
            } else {
                self.save(index);
            }
            for &id in op.outputs.iter().filter(|&&id| graph[id].role == Role::WeightCopy && graph[id].needs_gradient) {
                cached.push(self.memory.retain(self.slots[usize::from(id)].storage));
            }
            self.forget_unused(index);
        }
        self.forget(graph.output);
        let with_cache = self.memory.live.total();
        cached.into_iter().for_each(|storage| self.memory.release(storage));
        self.profile.forward_peak = self.memory.take_peak().total();
        self.memory.keep_all();
        self.profile.held = self.memory.live.total();
        self.profile.cached = with_cache - self.profile.held;
        let mask = graph.given.iter().find(|&&id| graph[id].role == Role::Mask);
        self.profile.keeps_mask = mask.is_some_and(|&id| self.memory.is_alive(self.slots[usize::from(id)].storage));
    }

    fn take_as_region_input(&mut self, id: Id) {
        if !(self.region.offload && self.graph.given.first() == Some(&id)) {
            self.frame(id);
        } else if self.on_host.is_empty() {
            self.on_host.push(id);
            self.profile.offloaded = self.graph[id].bytes;
        }
    }

    fn forget_unused(&mut self, index: usize) {
        for &id in self.graph.dying_at(index) {
            self.forget(id);
        }
    }

    fn replay(&mut self) {
        let (graph, region) = (self.graph, self.region);
        for id in std::mem::take(&mut self.on_host) {
            self.create(id, None);
            self.frame(id);
            self.forget(id);
        }
        let last_needed = region.ops.clone().rfind(|&index| !graph.ops[index].saves.is_empty());
        for index in region.ops.clone() {
            let op = &graph.ops[index];
            let stops = !region.whole && Some(index) == last_needed;
            // Autograd saves an operator's inputs before running it, so the last one runs only to save an output.
            if !stops || op.saves.iter().any(|id| op.outputs.contains(id)) {
                self.run_again(op);
            }
            self.save(index);
            if stops {
                break;
            }
            self.forget_unused(index);
        }
        if !region.whole {
            self.forget_all();
        }
    }

    fn run_again(&mut self, op: &Op) {
        if self.region.keeps.contains(&op.kind) {
            // The checkpoint hands back what it kept, and holds it no longer.
            op.outputs.iter().for_each(|&id| (self.slot(id).framed, self.slot(id).named) = (false, true));
            return;
        }
        op.outputs.iter().for_each(|&id| self.create(id, op.inputs.first().copied()));
        self.memory.mark(op.scratch);
        self.profile.rebuilt += self.spend(op);
        self.profile.recompute.add_at(op.place, op.flops);
    }

    fn forget_all(&mut self) {
        (0..self.slots.len()).for_each(|id| self.forget(id as Id));
    }

    fn end_checkpoint(&mut self) {
        self.forget_all();
        for index in 0..self.slots.len() {
            if std::mem::take(&mut self.slots[index].framed) {
                self.memory.release(self.slots[index].storage);
            }
        }
    }

    fn backward(&mut self, gradients_stay: bool) {
        let (graph, region) = (self.graph, self.region);
        if !graph[graph.output].needs_gradient {
            return;
        }
        let incoming = self.memory.allocate(graph.output, graph[graph.output].bytes, memory::Kind::Working);
        self.slot(graph.output).gradient = Some(incoming);
        let needs_replay = |index: &usize| region.whole || !graph.ops[*index].saves.is_empty();
        let (first, last) = (region.ops.clone().find(needs_replay), region.ops.clone().rfind(needs_replay));
        // A reentrant checkpoint is one node, which holds its incoming gradient until it is done.
        let mut held_gradient = None;
        for index in (0..graph.ops.len()).rev() {
            if Some(index) == last {
                let outputs = graph.ops[index].outputs;
                let gradient = outputs.iter().find_map(|&id| self.slots[usize::from(id)].gradient);
                held_gradient = gradient.filter(|_| region.whole).map(|storage| self.memory.retain(storage));
                self.replay();
            }
            self.step_back(index, gradients_stay);
            if Some(index) == first {
                self.end_checkpoint();
                held_gradient.take().into_iter().for_each(|storage| self.memory.release(storage));
            }
        }
        self.profile.backward_peak = self.memory.take_peak();
        self.profile.gradients = self.memory.live.gradients;
    }

    fn step_back(&mut self, index: usize, gradients_stay: bool) {
        let graph = self.graph;
        let op = &graph.ops[index];
        let mut incoming = Ids::default();
        op.outputs.iter().filter_map(|&id| self.slots[usize::from(id)].gradient.take()).for_each(|g| incoming.push(g));
        let mut done = [std::mem::take(&mut self.saved[index]), incoming];
        if op.inputs.is_empty() {
            return;
        }
        if op.gradient == Gradient::Kept {
            std::mem::take(&mut done[0]).iter().for_each(|&storage| self.memory.release(storage));
        }
        let mut made = Ids::default();
        let receivers = || op.inputs.iter().copied().filter(|&id| graph[id].needs_gradient);
        if let Some(&first) = incoming.first() {
            let output = &graph[op.outputs[0]];
            let mut written = 0.0;
            for id in receivers() {
                let passed = op.gradient == Gradient::Passed
                    && graph[id].dtype == output.dtype
                    && graph[id].role != Role::Weight;
                made.push(if passed { self.memory.retain(first) } else { self.new_gradient(id) });
                written += if passed { 0.0 } else { graph[id].bytes };
            }
            self.memory.mark(op.backward_scratch);
            self.profile.backward += op.backward_flops;
            self.profile.executed += op.backward_flops * self.visited(op);
            if written > 0.0 && !matches!(op.kind, Kind::Linear | Kind::FusedAttention) {
                let read: f64 = op.saves.iter().map(|&id| graph[id].bytes).sum();
                self.profile.traffic += output.bytes + read + written + 2.0 * op.backward_scratch;
            }
        }
        done.iter().flat_map(|list| list.iter()).for_each(|&storage| self.memory.release(storage));
        for (id, &gradient) in receivers().zip(made.iter()) {
            self.accumulate(id, gradient);
            // Autograd adds a weight's gradient to the resident one as soon as it is complete.
            let earlier = || graph.ops[..index].iter().rev().take_while(|op| !op.outputs.contains(&id));
            if !gradients_stay && graph[id].role == Role::Weight && !earlier().any(|op| op.inputs.contains(&id)) {
                self.slot(id).gradient.take().into_iter().for_each(|storage| self.memory.release(storage));
            }
        }
    }

    fn new_gradient(&mut self, id: Id) -> Storage {
        let kind = if self.graph[id].role == Role::Weight { memory::Kind::Gradient } else { memory::Kind::Working };
        self.memory.allocate(id, self.graph[id].bytes, kind)
    }

    /// A tensor that was used twice gets the sum of two gradients, in new storage.
    fn accumulate(&mut self, id: Id, mut gradient: Storage) {
        if let Some(earlier) = self.slot(id).gradient {
            let sum = self.new_gradient(id);
            self.memory.mark(0.0);
            self.memory.release(earlier);
            self.memory.release(std::mem::replace(&mut gradient, sum));
            self.profile.traffic += 3.0 * self.graph[id].bytes;
        }
        self.slot(id).gradient = Some(gradient);
    }
}
