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
    layer_bytes: f64,
    arriving: Vec<RequestId>,
    others: Vec<RequestId>,
}

impl<'b> Gathering<'b> {
    pub fn new(buffers: &'b Buffers, layers: usize) -> Self {
        Self { buffers, layers: vec![Vec::new(); layers], layer_bytes: 0.0, arriving: Vec::new(), others: Vec::new() }
    }

    /// Where the layers are one unit, their weights all arrive before the first works.
    pub fn at_start<'a>(&mut self, tracer: &mut Tracer<'a>, layers: &[Layer<'a>]) {
        if self.buffers.at_start == 0.0 {
            return tracer.rest();
        }
        let arriving = tracer.allocate_all([arriving(self.buffers.at_start / 2.0)]);
        layers.iter().for_each(|layer| self.copy_out(tracer, layer));
        self.for_end(tracer, self.buffers.at_start / 2.0);
        tracer.free(arriving);
    }

    pub fn before_layers<'a>(&mut self, tracer: &mut Tracer<'a>, layers: &[Layer<'a>]) {
        if self.is_all_at_once() {
            layers.iter().for_each(|layer| self.copy_out(tracer, layer));
            self.for_end(tracer, self.buffers.at_layer);
        }
    }

    /// A layer's weights arrive in one buffer, and are copied out of it. `more_bytes` are held beside the usual.
    pub fn for_layer<'a>(&mut self, tracer: &mut Tracer<'a>, layer: &Layer<'a>) {
        let own_bytes = if self.is_all_at_once() { self.layer_bytes } else { layer.block.weights.gathered_bytes };
        self.hold(tracer, self.buffers.at_layer - own_bytes);
        self.copy_out(tracer, layer);
    }

    pub fn after_forward(&mut self, tracer: &mut Tracer, layer: &Layer) {
        if !self.buffers.layers_stay_gathered {
            self.after_backward(tracer, layer);
        }
    }

    pub fn after_backward(&mut self, tracer: &mut Tracer, layer: &Layer) {
        if !self.is_all_at_once() {
            self.layer_bytes -= tracer.bytes_of(&self.layers[layer.position]);
            tracer.free(self.layers[layer.position].drain(..));
        }
    }

    /// So many bytes in all, with the layers that have stayed whole.
    pub fn for_end(&mut self, tracer: &mut Tracer, bytes: f64) {
        self.hold(tracer, bytes - self.layer_bytes);
    }

    pub fn release(&mut self, tracer: &mut Tracer) {
        self.hold(tracer, 0.0);
        tracer.free(self.layers.iter_mut().flat_map(|weights| weights.drain(..)));
        self.layer_bytes = 0.0;
    }

    fn is_all_at_once(&self) -> bool {
        self.buffers.arriving == 0.0
    }

    fn copy_out<'a>(&mut self, tracer: &mut Tracer<'a>, layer: &Layer<'a>) {
        if self.layers[layer.position].is_empty() {
            let weights =
                tracer.allocate_all(layer.block.for_each_weight(MemoryPart::Buffers, |weight| weight.gathered_bytes));
            self.layer_bytes += tracer.bytes_of(&weights);
            self.layers[layer.position] = weights;
        }
    }

    fn hold(&mut self, tracer: &mut Tracer, bytes: f64) {
        let arriving = arriving(bytes.min(self.buffers.arriving).max(0.0));
        let others = Request::named(
            MemoryPart::Buffers,
            "other gathered weights, buckets and tensors in transit",
            bytes - arriving.bytes,
        );
        tracer.free(self.arriving.drain(..));
        if others.bytes != tracer.bytes_of(&self.others) {
            tracer.free(self.others.drain(..));
            self.others = tracer.allocate_all([others]);
        }
        self.arriving = tracer.allocate_all([arriving]);
    }
}

fn arriving(bytes: f64) -> Request<'static> {
    Request::named(MemoryPart::Buffers, "the buffer that gathered weights arrive in", bytes).on(Stream::Gathering)
}
