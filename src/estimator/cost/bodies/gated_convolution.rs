use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Place, TensorId};
use crate::estimator::cost::operators::{Cache, Linear, MatrixSplit};
use crate::estimator::kernels::Kernel;
use crate::estimator::model::GatedConvolution;

impl Describe for GatedConvolution {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "convolution")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let (hidden, columns) = (builder.model.hidden, local_columns(builder));
        let (into, out) = if columns < hidden {
            (MatrixSplit::Columns(3.0 * columns), MatrixSplit::Rows)
        } else {
            (MatrixSplit::Whole, MatrixSplit::Whole)
        };
        let packed = builder.linear_outside_attention(x, Linear::new("gates and input", 3.0 * hidden, into, self.bias));
        let [first_gate, second_gate, input] = builder.split_columns(packed, [columns; 3]);
        let gated = builder.multiply("gated input", first_gate, input);
        if self.bias {
            builder.vector(hidden, columns);
        }
        let convolved = builder.short_convolution(gated, hidden, self.width, None);
        let gated = builder.multiply("gated output", second_gate, convolved);
        let gated = builder.copy("gated output", gated);
        let result = builder.linear_outside_attention(gated, Linear::new("output projection", hidden, out, self.bias));
        builder.keep_alive(&[packed, convolved]);
        Output { result, extra: None }
    }

    fn caches(&self, builder: &Builder) -> Vec<Cache> {
        vec![Cache::of_state(builder.convolution_state_bytes(local_columns(builder), self.width))]
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        Vec::new()
    }
}

/// transformers' tensor parallel leaves this module whole.
fn local_columns(builder: &Builder) -> f64 {
    let hidden = builder.model.hidden;
    if builder.kernels.recurrence == Kernel::Fused { builder.shard(hidden) } else { hidden }
}
