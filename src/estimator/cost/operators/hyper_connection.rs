//! Hyper-connections: several residual streams, mixed by weights that each token makes for itself.

use crate::estimator::cost::graph::{Builder, Dtype, OpKind, TensorId, WeightKind};
use crate::estimator::cost::operators::Product;
use crate::estimator::kernels::Kernel;

/// Each step of Sinkhorn's iteration keeps the mixing matrix. DeepSeek V4 takes 20 over its rows and its columns.
const SINKHORN_STEPS: f64 = 40.0;

impl Builder<'_> {
    /// A branch's input, and the weights with which its result is added.
    pub fn read_streams(&mut self, streams: TensorId) -> (TensorId, TensorId) {
        let count = self.model.streams;
        self.module = "hyper-connection";
        let weights = self.mixing_weights(streams, (2.0 + count) * count, 3.0);
        if self.kernels.residual == Kernel::Eager {
            self.kept_output(
                "Sinkhorn's steps",
                self.with_columns(streams, SINKHORN_STEPS * count * (count + 1.0)),
                Dtype::Fp32,
            );
        }
        (self.weighted_sum(streams, weights), weights)
    }

    /// One stream of them all, after the last layer.
    pub fn merge_streams(&mut self, streams: TensorId) -> TensorId {
        let weights = self.mixing_weights(streams, self.model.streams, 1.0);
        self.weighted_sum(streams, weights)
    }

    pub fn write_streams(&mut self, streams: TensorId, result: TensorId, weights: TensorId) -> TensorId {
        let (shape, dtype) = (self.shape(streams), self.dtype(streams));
        let flops = 2.0 * self.whole_tokens() * self.model.streams * shape[2];
        // The spread result and the mixed streams are then summed.
        let terms = if self.kernels.residual == Kernel::Eager { 2.0 * self.bytes(streams) } else { 0.0 };
        self.op(OpKind::Batched, &[streams, result, weights]).saves(&[streams, result, weights]);
        self.product_flops(flops, streams, weights).scratch(terms, terms / 2.0).output("mixed streams", shape, dtype)
    }

    /// So many for each token, from a projection of all the streams, a bias and so many learned `scales`.
    fn mixing_weights(&mut self, streams: TensorId, count: f64, scales: f64) -> TensorId {
        let columns = self.shape(streams)[2];
        let mut weight = self.matrix(WeightKind::Plain, columns * count, [count, columns]);
        let bias = self.vector(count + scales, count + scales);
        let mut input = streams;
        if self.kernels.residual == Kernel::Eager {
            let wide = self.cast("fp32 copy of the streams", streams, Dtype::Fp32);
            let scale = self.inverse_rms(wide, self.with_columns(wide, 1.0));
            input = self.multiply("normalised streams", wide, scale);
            weight = self.cast("fp32 copy of a weight", weight, Dtype::Fp32);
        }
        let (shape, flops) = (self.with_columns(streams, count), 2.0 * self.whole_tokens() * columns * count);
        let logits =
            self.product(input, Product { bias: Some(bias), ..Product::plain("mixing logits", weight, shape, flops) });
        self.map_keeping_output("mixing weights", logits)
    }

    fn weighted_sum(&mut self, streams: TensorId, weights: TensorId) -> TensorId {
        let (shape, dtype) = (self.stream_shape(), self.dtype(streams));
        let values = self.bytes(streams) / dtype.bytes();
        let terms = if self.kernels.residual == Kernel::Eager { values * Dtype::Fp32.bytes() } else { 0.0 };
        self.op(OpKind::Elementwise, &[streams, weights]).saves_factors(streams, weights).scratch(terms, 2.0 * terms);
        self.output("mix of the streams", shape, dtype)
    }
}
