//! What a trace is made of.

use crate::estimator::cost::breakdown::{MemoryPart, Moment};
use crate::estimator::cost::graph::{Graph, TensorId};
use crate::estimator::cost::inventory::Entry;
use crate::estimator::cost::walk::Allocation;

#[derive(Default)]
pub struct Trace<'a> {
    pub(super) events: Vec<Event<'a>>,
}

/// Requests are numbered in their order.
pub type RequestId = usize;

#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// What follows happens at this moment.
    Enter(Moment),
    Allocate(Request<'a>),
    /// A block keeps its tensor for later, or takes over the output of the block before.
    Become(RequestId, MemoryPart, Content<'a>),
    Free(RequestId),
    /// What is alive counts for the moment, even if the moment allocates nothing.
    Rest,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub part: MemoryPart,
    pub content: Content<'a>,
    pub bytes: f64,
    pub stream: Stream,
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    /// What the walk of a block has made.
    Walked(&'a Graph, Allocation),
    /// A weight, or its gradient or state, as this GPU stores it.
    OfWeight(&'a Graph, TensorId),
    Other(&'static str),
}

/// The allocator keeps each stream's free blocks to that stream.
#[derive(Clone, Copy)]
pub enum Stream {
    Compute,
    Gathering,
    Reducing,
}

impl<'a> Request<'a> {
    pub fn new(part: MemoryPart, content: Content<'a>, bytes: f64) -> Self {
        Self { part, content, bytes: bytes.round(), stream: Stream::Compute }
    }

    pub fn named(part: MemoryPart, name: &'static str, bytes: f64) -> Self {
        Self::new(part, Content::Other(name), bytes)
    }

    pub fn on(self, stream: Stream) -> Self {
        Self { stream, ..self }
    }

    pub fn entry(&self) -> Entry {
        match self.content {
            Content::Walked(graph, allocation) => Entry::of_allocation(self.part, graph, &allocation),
            Content::OfWeight(graph, id) => Entry::of_weight(self.part, graph, id, self.bytes),
            Content::Other(name) => Entry::of_bytes(self.part, name, self.bytes),
        }
    }
}
