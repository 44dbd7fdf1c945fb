//! Writes a trace, and joins the blocks' own walks into it.

use super::events::{Content, Event, Request, RequestId, Trace};
use crate::estimator::cost::breakdown::{MemoryPart, Moment};
use crate::estimator::cost::graph::Graph;
use crate::estimator::cost::walk::{self, BlockTrace, Category, PassTrace};

#[derive(Default)]
pub struct Tracer<'a> {
    pub trace: Trace<'a>,
    /// By request.
    bytes: Vec<f64>,
    references: Vec<u8>,
    /// What the latest pass has handed on.
    handed_on: Option<RequestId>,
}

/// One block's work on one micro-batch.
pub struct Visit<'a, 'b> {
    graph: &'a Graph,
    walked: &'b BlockTrace,
    /// All of the head's tensors count as the loss's.
    is_head: bool,
    /// For each of its storages that is alive.
    requests: Vec<Option<RequestId>>,
}

impl<'a, 'b> Visit<'a, 'b> {
    pub fn of(graph: &'a Graph, walked: &'b BlockTrace, is_head: bool) -> Self {
        Self { graph, walked, is_head, requests: vec![None; walked.allocations.len()] }
    }

    pub fn has_backward_pass(&self) -> bool {
        !self.walked.backward.events.is_empty()
    }

    /// Gives up autocast's cached weights.
    pub fn take_cached(&mut self) -> impl Iterator<Item = RequestId> {
        self.walked.uncaching.events.iter().filter_map(|event| match *event {
            walk::Event::Free(storage) => self.requests[storage].take(),
            walk::Event::Allocate(_) => None,
        })
    }

    fn request(&self, storage: usize) -> Request<'a> {
        let allocation = self.walked.allocations[storage];
        let part = match allocation.category {
            Category::Gradient => MemoryPart::Gradients,
            _ if self.is_head => MemoryPart::Loss,
            Category::Kept | Category::Working => MemoryPart::Working,
        };
        Request::new(part, Content::Walked(self.graph, allocation), allocation.bytes)
    }
}

impl<'a> Tracer<'a> {
    pub fn enter(&mut self, moment: Moment) {
        self.trace.events.push(Event::Enter(moment));
    }

    pub fn rest(&mut self) {
        self.trace.events.push(Event::Rest);
    }

    fn allocate(&mut self, request: Request<'a>) -> RequestId {
        self.trace.events.push(Event::Allocate(request));
        self.bytes.push(request.bytes);
        self.references.push(1);
        self.bytes.len() - 1
    }

    /// It passes over those of no size.
    pub fn allocate_all(&mut self, requests: impl IntoIterator<Item = Request<'a>>) -> Vec<RequestId> {
        requests.into_iter().filter(|request| request.bytes > 0.0).map(|request| self.allocate(request)).collect()
    }

    pub fn free(&mut self, ids: impl IntoIterator<Item = RequestId>) {
        for id in ids {
            self.references[id] -= 1;
            if self.references[id] == 0 {
                self.trace.events.push(Event::Free(id));
            }
        }
    }

    pub fn bytes_of(&self, ids: &[RequestId]) -> f64 {
        ids.iter().map(|&id| self.bytes[id]).sum()
    }

    pub fn forward(&mut self, visit: &mut Visit<'a, '_>) {
        self.play(&visit.walked.forward, visit);
        for (storage, &id) in visit.requests.iter().enumerate().filter(|_| !visit.is_head) {
            let kept = id.map(|id| Event::Become(id, MemoryPart::Activations, visit.request(storage).content));
            self.trace.events.extend(kept);
        }
    }

    /// A forward pass that no backward pass follows.
    pub fn forward_only(&mut self, mut visit: Visit<'a, '_>) {
        self.play(&visit.walked.forward, &mut visit);
        self.free(visit.requests.into_iter().flatten());
    }

    /// Gives the weights' gradients, and frees all else that the block has left.
    pub fn backward(&mut self, mut visit: Visit<'a, '_>) -> Vec<RequestId> {
        self.play(&visit.walked.backward, &mut visit);
        let mut gradients = Vec::new();
        for (request, allocation) in visit.requests.into_iter().zip(&visit.walked.allocations) {
            match allocation.category {
                Category::Gradient => gradients.extend(request),
                Category::Kept | Category::Working => self.free(request),
            }
        }
        gradients
    }

    /// No block follows on this GPU.
    pub fn end_pass(&mut self) {
        let last = self.handed_on.take();
        self.free(last);
    }

    fn play(&mut self, pass: &PassTrace, visit: &mut Visit<'a, '_>) {
        let wanted = pass.taken.map(|storage| visit.request(storage).bytes);
        let mut taken = self.handed_on.take_if(|id| Some(self.bytes[*id]) == wanted);
        self.end_pass();
        for &event in &pass.events {
            match event {
                walk::Event::Allocate(storage) => {
                    let (request, given) = (visit.request(storage), taken.take_if(|_| pass.taken == Some(storage)));
                    self.trace.events.extend(given.map(|id| Event::Become(id, request.part, request.content)));
                    let id = given.unwrap_or_else(|| self.allocate(request));
                    visit.requests[storage] = Some(id);
                    if pass.handed_on == Some(storage) {
                        self.references[id] += 1;
                        self.handed_on = Some(id);
                    }
                }
                walk::Event::Free(storage) => self.free(visit.requests[storage].take()),
            }
        }
        self.free(taken);
    }
}
