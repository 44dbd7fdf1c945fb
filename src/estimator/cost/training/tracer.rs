//! Joins the blocks' own traces into one.

use crate::estimator::cost::allocator::{self, Event, SMALL, Trace};
use crate::estimator::cost::walk::{self, BlockTrace, Category, PassTrace};

/// The allocator keeps each stream's free blocks to that stream.
#[derive(Clone, Copy)]
pub enum Stream {
    Compute,
    Gathering,
    Reducing,
}

/// An index into the tracer's requests.
pub type RequestId = u32;

struct Request {
    /// Its number in the trace. A small one has none: those have a pool of their own, which loses next to nothing.
    traced: Option<allocator::RequestId>,
    bytes: u64,
    references: u8,
}

#[derive(Default)]
pub struct Tracer {
    pub trace: Trace,
    requests: Vec<Request>,
    live_bytes: u64,
    traced_requests: allocator::RequestId,
    /// What the latest pass has handed on.
    handed_on: Option<RequestId>,
}

/// One block's work on one micro-batch.
pub struct Visit<'a> {
    trace: &'a BlockTrace,
    /// For each of its storages that is alive.
    requests: Vec<Option<RequestId>>,
}

impl<'a> Visit<'a> {
    pub fn of(trace: &'a BlockTrace) -> Self {
        Self { trace, requests: vec![None; trace.allocations.len()] }
    }
}

impl Tracer {
    pub fn allocate(&mut self, bytes: f64, stream: Stream) -> RequestId {
        let bytes = bytes as u64;
        let traced = (bytes > SMALL).then_some(self.traced_requests);
        if traced.is_some() {
            self.traced_requests += 1;
            self.live_bytes += bytes;
            self.trace.peak_bytes = self.trace.peak_bytes.max(self.live_bytes);
            self.trace.events.push(Event::Allocate { bytes, stream: stream as u8 });
        }
        self.requests.push(Request { traced, bytes, references: 1 });
        self.requests.len() as RequestId - 1
    }

    /// It passes over those of no size.
    pub fn allocate_all(&mut self, sizes: impl IntoIterator<Item = f64>, stream: Stream) -> Vec<RequestId> {
        sizes.into_iter().filter(|&bytes| bytes >= 1.0).map(|bytes| self.allocate(bytes, stream)).collect()
    }

    pub fn free(&mut self, ids: impl IntoIterator<Item = RequestId>) {
        for id in ids {
            let request = &mut self.requests[id as usize];
            request.references -= 1;
            if let Some(traced) = request.traced.filter(|_| request.references == 0) {
                self.live_bytes -= request.bytes;
                self.trace.events.push(Event::Free(traced));
            }
        }
    }

    pub fn forward(&mut self, visit: &mut Visit) {
        self.play(&visit.trace.forward, visit);
    }

    pub fn uncache(&mut self, visit: &mut Visit) {
        self.play(&visit.trace.uncaching, visit);
    }

    /// Gives the weights' gradients, and frees all else that the block has left.
    pub fn backward(&mut self, mut visit: Visit) -> Vec<RequestId> {
        self.play(&visit.trace.backward, &mut visit);
        let mut gradients = Vec::new();
        for (request, allocation) in visit.requests.into_iter().zip(&visit.trace.allocations) {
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

    fn play(&mut self, pass: &PassTrace, visit: &mut Visit) {
        let mut taken = self.handed_on.take();
        for &event in &pass.events {
            match event {
                walk::Event::Allocate(storage) => {
                    let given = taken.take_if(|_| pass.taken == Some(storage));
                    let bytes = visit.trace.allocations[storage].bytes;
                    let id = given.unwrap_or_else(|| self.allocate(bytes, Stream::Compute));
                    visit.requests[storage] = Some(id);
                    if pass.handed_on == Some(storage) {
                        self.requests[id as usize].references += 1;
                        self.handed_on = Some(id);
                    }
                }
                walk::Event::Free(storage) => self.free(visit.requests[storage].take()),
            }
        }
        self.free(taken);
    }
}
