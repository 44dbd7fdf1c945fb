use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, OpKind, Place, Role, TensorId};
use crate::estimator::cost::operators::{Linear, MatrixSplit};
use crate::estimator::model::PerLayerInput;

impl Describe for PerLayerInput {
    fn site(&self) -> (Place, &'static str) {
        (Place::Between, "per-layer input")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let (dtype, layers) = (builder.numerics.stream, builder.model.layers.len() as f64);
        // The embedding counts every layer's input. Going back, each layer makes a gradient for all of them.
        let trains = builder.training && builder.scenario.adapts_or_trains_all();
        let all = builder.given(
            "per-layer inputs",
            builder.with_columns(x, layers * self.width),
            dtype,
            Role::Shared,
            trains,
        );
        let gate = builder.linear(x, Linear::new("gate", self.width, MatrixSplit::Whole, false));
        let active = builder.activation(gate, self.activation);
        let (shape, sum) = (builder.shape(active), 2.0 * builder.bytes(all));
        let own = builder.op(OpKind::Free, &[all]).scratch(0.0, sum).output_as(Role::View, "own input", shape, dtype);
        let gated = builder.multiply("gated input", active, own);
        let result = builder.linear(gated, Linear::new("projection", builder.model.hidden, MatrixSplit::Whole, false));
        Output { result, extra: None }
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        Vec::new()
    }
}
