//! What becomes of the weights' gradients once a block has made them.

use super::blocks::Block;
use super::events::{Request, RequestId, Stream};
use super::tracer::Tracer;
use crate::estimator::cost::breakdown::MemoryPart::{Buffers, Gradients};
use crate::estimator::cost::graph::Parameter;
use crate::estimator::cost::training::gradients::{self, Arrival};

pub struct GradientStore<'a, 'b> {
    kind: gradients::Gradients,
    /// Until the update.
    stored: Vec<RequestId>,
    /// Whole until the backward pass ends.
    waiting: Vec<(&'b Block<'a>, Vec<RequestId>)>,
    /// The buffer in which the latest block's are reduced.
    reducing: Vec<RequestId>,
}

impl<'a, 'b> GradientStore<'a, 'b> {
    pub fn new(kind: gradients::Gradients) -> Self {
        Self { kind, stored: Vec::new(), waiting: Vec::new(), reducing: Vec::new() }
    }

    pub fn add_flat(&mut self, tracer: &mut Tracer, bytes: f64) {
        self.stored.extend(tracer.allocate_all([Request::named(Gradients, "gradients, in one buffer", bytes)]));
    }

    /// Copies them into a buffer of this size, in place of the block's before.
    pub fn reduce(&mut self, tracer: &mut Tracer, bytes: f64) {
        tracer.free(self.reducing.drain(..));
        self.reducing = tracer.allocate_all([Request::named(Buffers, "gradients on their way between GPUs", bytes)]);
    }

    /// Only a step's first micro-batch stores any. The others' are added to those.
    pub fn store(&mut self, tracer: &mut Tracer<'a>, block: &Block<'a>, made: Vec<RequestId>, is_first: bool) {
        if !(is_first && matches!(self.kind.arrival, Arrival::BlockByBlock | Arrival::Accumulated)) {
            return tracer.free(made);
        }
        let bytes: fn(&Parameter) -> f64 =
            if self.kind.whole { |weight| weight.full_gradient_bytes } else { |weight| weight.stored_gradient_bytes };
        let stream = if self.kind.sharded && !self.kind.whole { Stream::Reducing } else { Stream::Compute };
        let wanted = block.for_each_weight(Gradients, bytes).map(|request| request.on(stream));
        self.stored.extend(converted(tracer, made, wanted.collect()));
    }

    pub fn wait(&mut self, block: &'b Block<'a>, made: Vec<RequestId>) {
        self.waiting.push((block, made));
    }

    /// In the type in which they will be reduced.
    pub fn wait_whole(&mut self, tracer: &mut Tracer<'a>, block: &'b Block<'a>, made: Vec<RequestId>) {
        let wanted = block.for_each_weight(Gradients, |weight| weight.full_gradient_bytes);
        self.wait(block, converted(tracer, made, wanted.collect()));
    }

    pub fn end_backward(&mut self, tracer: &mut Tracer<'a>, is_first: bool) {
        self.reduce(tracer, 0.0);
        for (block, made) in std::mem::take(&mut self.waiting) {
            self.store(tracer, block, made, is_first);
        }
    }

    pub fn release(&mut self, tracer: &mut Tracer) {
        tracer.free(self.stored.drain(..));
    }
}

/// The tensors that were made serve as they are, unless the wanted ones have another size.
fn converted<'a>(tracer: &mut Tracer<'a>, made: Vec<RequestId>, wanted: Vec<Request<'a>>) -> Vec<RequestId> {
    if tracer.bytes_of(&made) == wanted.iter().map(|request| request.bytes).sum::<f64>() {
        return made;
    }
    tracer.free(made);
    tracer.allocate_all(wanted)
}
