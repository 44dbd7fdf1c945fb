use crate::estimator::cost::graph::{Builder, Dtype, OpKind, TensorId};
use crate::estimator::kernels::RotaryKernel;
use crate::estimator::model::{Rotary, Rotation};

impl Builder<'_> {
    /// Turns a part of each head of `x`. It keeps only the tables of sines and cosines, which the layers share.
    pub fn rotate(&mut self, name: &'static str, x: TensorId, rotary: Rotary, head_size: f64) -> TensorId {
        let shape = self.shape(x);
        let turned = shape[0] * shape[1] * shape[2] * (rotary.size / head_size);
        let (dtype, scratch) = match (self.kernels.rotary, rotary.rotation) {
            (RotaryKernel::InPlace, _) => return x,
            (RotaryKernel::Fused, _) => (self.dtype(x), 0.0),
            (RotaryKernel::Eager, Rotation::Complex) => (self.dtype(x), 2.0 * turned * Dtype::Fp32.bytes()),
            // Two products and their sum, and without an fp32 table also a copy of the input.
            (RotaryKernel::Eager, Rotation::RotateHalfInFp32) => {
                let tensors = if rotary.fp32_table { 3.0 } else { 4.0 };
                (self.dtype(x), turned * (tensors * Dtype::Fp32.bytes() - self.dtype(x).bytes()))
            }
            // The tables have the stream's type, so under autocast the result is fp32.
            (RotaryKernel::Eager, Rotation::RotateHalf | Rotation::Concatenated) => {
                (self.numerics.stream, 2.0 * turned * self.numerics.stream.bytes())
            }
        };
        self.op(OpKind::Elementwise, &[x]).scratch(scratch, scratch).each_of(scratch / 2.0);
        if self.kernels.rotary == RotaryKernel::Eager {
            // The halves are also swapped, and going back each half's gradient is padded to the whole.
            let bytes = turned * dtype.bytes();
            self.extra_traffic(4.0 * bytes, 8.0 * bytes).launches(8.0, 9.0);
        }
        self.output(name, shape, dtype)
    }
}
