//! An MLP's activations and gates.

use crate::estimator::cost::graph::{Builder, Gradient, OpKind, TensorId};
use crate::estimator::kernels::Kernel;
use crate::estimator::model::Activation;

impl Builder<'_> {
    pub fn activation(&mut self, x: TensorId, activation: Activation) -> TensorId {
        use Activation::*;
        match (activation, self.kernels.gate) {
            (Relu, _) => self.map_keeping_output("activation", x),
            (Relu2, Kernel::Eager) => {
                let positive = self.map_keeping_output("ReLU", x);
                self.map_keeping_input("activation", positive)
            }
            (GeluNew, Kernel::Eager) => self.gelu_new(x),
            (QuickGelu, Kernel::Eager) => {
                let scaled = self.map("scaled input", x);
                let sigmoid = self.map_keeping_output("sigmoid", scaled);
                self.multiply("activation", x, sigmoid)
            }
            (Relu2 | GeluNew | QuickGelu, Kernel::Fused) | (Silu | Swish | Gelu | GeluPytorchTanh, _) => {
                self.map_keeping_input("activation", x)
            }
        }
    }

    /// The tanh formula, an operator at a time.
    fn gelu_new(&mut self, x: TensorId) -> TensorId {
        let half = self.map("GELU: x / 2", x);
        let cube = self.map_keeping_input("GELU: cube", x);
        self.scratch(0.0, 2.0 * self.bytes(x));
        let cube = self.map("GELU: scaled cube", cube);
        let inner = self.add("GELU: polynomial", x, cube);
        let inner = self.map("GELU: scaled polynomial", inner);
        let tanh = self.map_keeping_output("GELU: tanh", inner);
        let shifted = self.copy("GELU: 1 + tanh", tanh);
        self.multiply("activation", half, shifted)
    }

    /// `x` times the sigmoid of `gate`.
    pub fn sigmoid_gate(&mut self, name: &'static str, x: TensorId, gate: TensorId) -> TensorId {
        let sigmoid = self.map_keeping_output("sigmoid of the gate", gate);
        self.multiply(name, x, sigmoid)
    }

    /// Liger's kernel, which going back overwrites the two projections with their gradients.
    pub fn gate_in_place(&mut self, gate: TensorId, up: TensorId) -> TensorId {
        let (shape, dtype) = (self.shape(gate), self.dtype(gate));
        self.op(OpKind::Elementwise, &[gate, up]).saves(&[gate, up]).gradient(Gradient::Kept);
        self.output("gated product", shape, dtype)
    }

    /// From the gate and up projections, side by side in one tensor.
    pub fn packed_gate(&mut self, both: TensorId, activation: Activation) -> TensorId {
        if self.kernels.gate == Kernel::Fused {
            return self.fused_gate(both);
        }
        let [gate, up] = self.split_columns(both, [self.shape(both)[2] / 2.0; 2]);
        let active = self.activation(gate, activation);
        self.multiply("gated product", active, up)
    }

    /// The same after both halves are clamped.
    pub fn limited_gate(&mut self, both: TensorId, activation: Activation) -> TensorId {
        if self.kernels.gate == Kernel::Fused {
            return self.fused_gate(both);
        }
        let [gate, up] = self.split_columns(both, [self.shape(both)[2] / 2.0; 2]);
        let (gate, up) = (self.map_keeping_input("clamped gate", gate), self.map_keeping_input("clamped up", up));
        let active = self.activation(gate, activation);
        let gated = self.multiply("gated product", active, up);
        self.keep_alive(&[both, gate]);
        gated
    }

    /// From the gate and up projections, interleaved in one tensor.
    pub fn clamped_gate(&mut self, both: TensorId) -> TensorId {
        if self.kernels.gate == Kernel::Fused {
            return self.fused_gate(both);
        }
        let [gate, up] = self.split_columns(both, [self.shape(both)[2] / 2.0; 2]);
        // Each strided half gets a gradient of full width, and the two are summed.
        self.scratch(0.0, self.bytes(both));
        let gate = self.map_keeping_input("clamped gate", gate);
        let up = self.map_keeping_input("clamped up", up);
        let scaled = self.map("scaled gate", gate);
        let glu = self.sigmoid_gate("gate × sigmoid", gate, scaled);
        let shifted = self.copy("up + 1", up);
        let gated = self.multiply("gated product", shifted, glu);
        self.keep_alive(&[both, gate, up]);
        gated
    }

    fn fused_gate(&mut self, both: TensorId) -> TensorId {
        let gated = self.with_width("gated product", both, self.shape(both)[2] / 2.0);
        self.saves(&[both]);
        gated
    }
}
