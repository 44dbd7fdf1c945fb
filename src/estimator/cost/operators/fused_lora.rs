//! Unsloth's LoRA kernels (`fast_lora.py`), and Axolotl's like them (`kernels/lora.py`).
//! Each adds its adapters' results in place, and keeps only its input.

use super::linear::Linear;
use crate::estimator::cost::graph::{Builder, Gradient, OpKind, TensorId, WeightKind};
use crate::estimator::kernels::FusedMlp;

impl Builder<'_> {
    /// A kernel serves its linear layers only if all have adapters.
    pub fn fuses_adapters_of(&self, linears: &[Linear]) -> bool {
        let is_taken = |linear: &Linear| self.kernels.fuses_beside_bias || !linear.bias;
        self.kernels.fuses_adapters
            && linears.iter().all(|linear| is_taken(linear) && self.is_lora_target(linear, self.in_attention()))
    }

    /// Linear layers with one input, and one dropout for all their adapters.
    pub fn fused_linears<const N: usize>(&mut self, x: TensorId, linears: [Linear; N]) -> [TensorId; N] {
        let dropped = self.dropout(self.scenario.lora_dropout > 0.0, x);
        let inputs = if dropped == x { &[x][..] } else { &[x, dropped] };
        self.fused_products(inputs, linears)
    }

    /// It keeps the gate and up projections, and writes their gradients over them.
    pub fn fused_mlp(&mut self, x: TensorId, [to_gate, to_up, down]: [Linear; 3]) -> TensorId {
        let [gate, up] = self.fused_linears(x, [to_gate, to_up]);
        let gated_bytes = self.bytes(gate);
        // The gated product, made again, and the result's gradient last until the whole kernel is done.
        let lasting = match self.kernels.fused_mlp {
            FusedMlp::OverKept => gated_bytes + self.bytes(x),
            FusedMlp::OverKeptAndInput => gated_bytes,
            FusedMlp::OutOfPlace => 4.0 * gated_bytes,
        };
        self.scratch(0.0, lasting);
        let [result] = self.fused_products(&[gate, up], [down]);
        self.scratch(gated_bytes, gated_bytes).gradient(Gradient::Kept);
        self.extra_traffic(2.0 * gated_bytes, 3.0 * gated_bytes);
        result
    }

    /// The first of `inputs` gives the sides of the matrices.
    fn fused_products<const N: usize>(&mut self, inputs: &[TensorId], linears: [Linear; N]) -> [TensorId; N] {
        let (rank, compute) = (self.scenario.lora_rank.unwrap_or_default(), self.numerics.compute);
        let [sequences, rows, columns] = self.shape(inputs[0]);
        let (mut all, mut unpacked_bytes) = (inputs.to_vec(), Vec::new());
        for linear in linears {
            let matrices = self.matrices_of(linear.split);
            let sides = [columns, linear.width];
            all.push(
                self.of_matrices(matrices, |builder| builder.matrix(WeightKind::Linear, sides[0] * sides[1], sides)),
            );
            all.extend(linear.bias.then(|| self.vector(linear.width, linear.width)));
            for sides in [[columns, rank], [rank, linear.width]] {
                all.push(self.matrix(WeightKind::Adapter, sides[0] * sides[1], sides));
            }
            unpacked_bytes.extend(self.quantised_bits(matrices).map(|_| columns * linear.width * compute.bytes()));
        }
        let widths: f64 = linears.iter().map(|linear| linear.width).sum();
        let adapter_values = rank * (N as f64 * columns + widths);
        let [of_base, of_adapters] =
            [columns * widths, adapter_values].map(|values| 2.0 * self.whole_tokens() * values);
        let for_input = if self.needs_gradient(inputs[0]) { of_base } else { 0.0 };
        let largest = unpacked_bytes.iter().copied().fold(0.0, f64::max);

        self.op(OpKind::Linear, &all).saves(inputs).scratch(largest, largest).launches(8.0 * N as f64, 8.0 * N as f64);
        (self.last().flops, self.last().backward_flops) = (of_base + of_adapters, for_input + 2.0 * of_adapters);
        self.timing().dequantised_bytes = unpacked_bytes.iter().sum();
        let results = linears.map(|linear| self.output(linear.name, [sequences, rows, linear.width], compute));
        self.kept_output("16-bit copies of the adapters", [1.0, 1.0, adapter_values], compute);
        results
    }
}
