use super::linear::{Linear, Split};
use crate::cost::builder::Builder;
use crate::cost::graph::{Id, Kind};

impl Builder<'_> {
    pub(super) fn mlp(&mut self, x: Id, width: f64) -> Id {
        let (family, bias) = (self.model.family, self.model.mlp_bias);
        let down = Linear::new("down projection", self.model.hidden, Split::Rows, bias);
        if !family.gated {
            let up = self.linear(x, self.columns("up projection", width, bias));
            let active = self.activation(up);
            self.still_named(&[up]);
            return self.linear(active, down);
        }
        if family.fused_gate || self.fused {
            let both = self.linear(x, self.columns("gate and up projections", 2.0 * width, bias));
            let gated = self.gate(both);
            let y = self.linear(gated, down);
            self.still_named(&[both]);
            return y;
        }
        let gate = self.linear(x, self.columns("gate projection", width, bias));
        let active = self.activation(gate);
        let up = self.linear(x, self.columns("up projection", width, bias));
        let gated = self.multiply("gated product", active, up);
        self.linear(gated, down)
    }

    /// From the gate and up projections, side by side in one tensor.
    pub(super) fn gate(&mut self, both: Id) -> Id {
        let width = self.shape(both)[2] / 2.0;
        if self.fused {
            let (shape, dtype) = (self.with_columns(both, width), self.dtype(both));
            return self.op(Kind::Elementwise, &[both]).saves(&[both]).output("gated product", shape, dtype);
        }
        let [gate, up] = self.split_columns(both, [width; 2]);
        let active = self.activation(gate);
        self.multiply("gated product", active, up)
    }
}
