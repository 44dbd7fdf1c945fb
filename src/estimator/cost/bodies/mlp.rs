use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Place, TensorId};
use crate::estimator::cost::operators::{Linear, MatrixSplit};
use crate::estimator::kernels::{Kernel, Packing};
use crate::estimator::model::{Gate, Mlp};

impl Describe for Mlp {
    fn site(&self) -> (Place, &'static str) {
        (Place::Mlp, "MLP")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let Self { width, activation, gate, bias } = *self;
        let down =
            Linear::new("down projection", builder.model.hidden, MatrixSplit::Rows, bias).known_as(&["down_proj"]);
        let to_gate = builder.column_parallel("gate projection", width, bias).known_as(&["gate_proj"]);
        let to_up = builder.column_parallel("up projection", width, bias).known_as(&["up_proj"]);
        let as_published = builder.kernels.packing == Packing::AsPublished;
        let result = match gate {
            None => {
                let up = builder.linear(x, to_up);
                let active = builder.activation(up, activation);
                builder.keep_alive(&[up]);
                builder.linear(active, down)
            }
            Some(Gate::Separate) if builder.fuses_adapters_of(&[to_gate, to_up, down]) => {
                builder.fused_mlp(x, [to_gate, to_up, down])
            }
            Some(Gate::Separate) if as_published && builder.kernels.gate == Kernel::Fused => {
                let gate = builder.linear(x, to_gate);
                let up = builder.linear(x, to_up);
                let gated = builder.gate_in_place(gate, up);
                builder.linear(gated, down)
            }
            Some(Gate::Separate) if as_published => {
                let gate = builder.linear(x, to_gate);
                let active = builder.activation(gate, activation);
                let up = builder.linear(x, to_up);
                let gated = builder.multiply("gated product", active, up);
                builder.linear(gated, down)
            }
            Some(Gate::Limited) if as_published => {
                let [gate, up] = [to_gate, to_up].map(|linear| {
                    let projected = builder.linear(x, linear);
                    builder.map_keeping_input("clamped projection", projected)
                });
                let active = builder.activation(gate, activation);
                let gated = builder.multiply("gated product", active, up);
                let result = builder.linear(gated, down);
                builder.keep_alive(&[gate, up]);
                result
            }
            Some(gate) => {
                let modules: &[&str] = if as_published { &["gate_up_proj"] } else { &["gate_proj", "up_proj"] };
                let to_both = builder.column_parallel("gate and up projections", 2.0 * width, bias);
                let both = builder.linear(x, to_both.known_as(modules));
                let gated = if gate == Gate::Clamped {
                    builder.clamped_gate(both)
                } else {
                    builder.packed_gate(both, activation)
                };
                let result = builder.linear(gated, down);
                builder.keep_alive(&[both]);
                result
            }
        };
        Output { result, extra: None }
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::MlpWidth(self.width)]
    }
}
