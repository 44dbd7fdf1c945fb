//! The sharded weights that are whole on the GPU. `Buffers` says how many bytes; this says in which tensors.

use super::blocks::Layer;
use super::events::{Request, RequestId, Stream};
use super::tracer::Tracer;
use crate::estimator::cost::breakdown::MemoryPart;
use crate::estimator::cost::training::buffers::Buffers;

pub struct Gathering<'b> {
    buffers: &'b Buffers,
    /// By position, each layer's own weights while they are whole.
    layers: Vec<Vec<RequestId>>,
    arriving: Vec<RequestId>,
    others: Vec<RequestId>,
}

impl<'b> Gathering<'b> {
    pub fn new(buffers: &'b Buffers, layers: usize) -> Self {
        Self { buffers, layers: vec![Vec::new(); layers], arriving: Vec::new(), others: Vec::new() }
    }

    /// A layer's weights arrive in one buffer, and are copied out of it. `more_bytes` are held beside the usual.
    pub fn for_layer<'a>(&mut self, tracer: &mut Tracer<'a>, layer: &Layer<'a>, more_bytes: f64) {
        let Buffers { at_layer, arriving, layers_stay_gathered, .. } = *self.buffers;
        let is_copied = arriving > 0.0 || layers_stay_gathered;
        let own_bytes = if is_copied { layer.block.weights.gathered_bytes } else { 0.0 };
        self.hold(tracer, at_layer + more_bytes - own_bytes);
        if is_copied && self.layers[layer.position].is_empty() {
            let weights = layer.block.for_each_weight(MemoryPart::Buffers, |weight| weight.gathered_bytes);
            self.layers[layer.position] = tracer.allocate_all(weights);
        }
    }

    pub fn after_forward(&mut self, tracer: &mut Tracer, layer: &Layer) {
        if !self.buffers.layers_stay_gathered {
            self.release_layer(tracer, layer);
        }
    }

    pub fn release_layer(&mut self, tracer: &mut Tracer, layer: &Layer) {
        tracer.free(self.layers[layer.position].drain(..));
    }

    /// So many bytes in all, with the layers that have stayed whole.
    pub fn for_end(&mut self, tracer: &mut Tracer, bytes: f64) {
        let stayed: f64 = self.layers.iter().map(|weights| tracer.bytes_of(weights)).sum();
        self.hold(tracer, bytes - stayed);
    }

    pub fn release(&mut self, tracer: &mut Tracer) {
        self.hold(tracer, 0.0);
        tracer.free(self.layers.iter_mut().flat_map(|weights| weights.drain(..)));
    }

    fn hold(&mut self, tracer: &mut Tracer, bytes: f64) {
        let arriving = Request::named(MemoryPart::Buffers, "the buffer that gathered weights arrive in", bytes.min(self.buffers.arriving));
        let others = Request::named(MemoryPart::Buffers, "other gathered weights, and buckets", bytes - arriving.bytes);
        tracer.free(self.arriving.drain(..));
        if others.bytes != tracer.bytes_of(&self.others) {
            tracer.free(self.others.drain(..));
            self.others = tracer.allocate_all([others]);
        }
        self.arriving = tracer.allocate_all([arriving.on(Stream::Gathering)]);
    }
}
