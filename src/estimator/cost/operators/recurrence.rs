//! The operators of a layer that carries a state of fixed size from token to token.

use crate::estimator::cost::graph::{Builder, Dtype, OpKind, Role, Shape, TensorId};
use crate::estimator::kernels::{CacheLayout, Kernel};
use crate::estimator::model::Activation;

/// flash-linear-attention's kernels work on so many tokens at a time.
const BLOCK_TOKENS: f64 = 64.0;

/// Those on this GPU.
#[derive(Clone, Copy)]
pub struct DeltaHeads {
    pub key_heads: f64,
    pub value_heads: f64,
    pub key_size: f64,
    pub value_size: f64,
}

impl DeltaHeads {
    pub fn key_columns(self) -> f64 {
        self.key_heads * self.key_size
    }

    pub fn value_columns(self) -> f64 {
        self.value_heads * self.value_size
    }

    /// Of one sequence: each value head has a matrix from keys to values.
    pub fn state_values(self) -> f64 {
        self.value_columns() * self.key_size
    }
}

impl Builder<'_> {
    /// A state that the first chunk of a prompt makes, and that later ones overwrite.
    pub fn keep_state(&mut self, name: &'static str, shape: Shape, dtype: Dtype) {
        let state = if self.span.past > 0.0 {
            let earlier = self.given(name, shape, dtype, Role::Activation, false);
            self.op(OpKind::Free, &[earlier]);
            earlier
        } else {
            self.op(OpKind::Free, &[]).output(name, shape, dtype)
        };
        self.last().saves.push(state);
    }

    /// Mixes each column with itself over the last `width` tokens. `channels` counts the columns of the whole model.
    pub fn short_convolution(
        &mut self,
        x: TensorId,
        channels: f64,
        width: f64,
        activation: Option<Activation>,
    ) -> TensorId {
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        let mut input = x;
        if self.holds_caches() {
            self.keep_state("convolution's state", [shape[0], width, shape[2]], dtype);
            if self.span.past > 0.0 {
                input = self.copy("input after the earlier tokens", x);
            }
        }
        let weight = self.vector(channels * width, shape[2] * width);
        let flops = 2.0 * self.whole_tokens() * channels * width;
        self.op(OpKind::Elementwise, &[input, weight]).saves(&[input]).product_flops(flops, input, weight);
        let convolved = self.output("convolution", shape, dtype);
        if self.kernels.recurrence == Kernel::Fused {
            return convolved;
        }
        let active = activation.map_or(convolved, |activation| self.activation(convolved, activation));
        self.keep_alive(&[x, input]);
        active
    }

    /// What that convolution keeps for the next tokens, of so many `columns` on this GPU.
    pub fn convolution_state_bytes(&self, columns: f64, width: f64) -> f64 {
        let tokens = if self.kernels.cache == CacheLayout::Paged { width - 1.0 } else { width };
        tokens * columns * self.numerics.compute.bytes()
    }

    /// transformers keeps a recurrent state in fp32, and vLLM only if the config says so.
    pub fn state_dtype(&self, served_in_fp32: bool) -> Dtype {
        if served_in_fp32 || self.kernels.cache == CacheLayout::Concatenated {
            Dtype::Fp32
        } else {
            self.numerics.compute
        }
    }

    /// One kernel that normalises `x` and gates it. `weight` is the norm's.
    pub fn fused_gated_norm(&mut self, x: TensorId, gate: TensorId, weight: TensorId) -> TensorId {
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        self.op(OpKind::Elementwise, &[x, gate, weight]).saves(&[x, gate]).output("gated norm", shape, dtype)
    }

    /// flash-linear-attention's chunked kernel, which normalises the queries and keys itself. It keeps its inputs and
    /// one matrix for each block of tokens. Going back it makes the state after every block again.
    pub fn delta_rule(
        &mut self,
        [query, key, value]: [TensorId; 3],
        [log_decay, strength]: [TensorId; 2],
        heads: DeltaHeads,
        all_value_heads: f64,
    ) -> TensorId {
        let ([sequences, rows, values], dtype) = (self.shape(value), self.dtype(value));
        let bytes = |columns: f64| sequences * rows * columns * dtype.bytes();
        let (keys, repeated_keys) = (heads.key_columns(), heads.value_heads * heads.key_size);
        let states = sequences * (rows / BLOCK_TOKENS).ceil() * heads.state_values() * dtype.bytes();
        let kept = [
            ("normalised query", keys, dtype),
            ("normalised key", keys, dtype),
            ("contiguous value", values, dtype),
            ("each block's inverse", heads.value_heads * BLOCK_TOKENS, dtype),
            ("lengths and summed decay", 2.0 * heads.key_heads + heads.value_heads, Dtype::Fp32),
        ];
        // A selective checkpoint does not see a Triton kernel, so no policy keeps its result.
        self.op(OpKind::Batched, &[query, key, value, log_decay, strength]).saves(&[strength]);
        let output = self.output("delta rule's output", [sequences, rows, values], dtype);
        let differentiable = self.needs_gradient(output);
        for (name, columns, dtype) in kept {
            self.kept_output(name, [sequences, rows, columns], dtype);
            self.scratch(if differentiable { 0.0 } else { sequences * rows * columns * dtype.bytes() }, 0.0);
        }
        // Both passes make the states, the keys and values solved within each block, and the values that are written.
        let solved = states + bytes(repeated_keys + 2.0 * values);
        // Going back, the states and the values have gradients, and so do the queries and keys of each value head.
        self.scratch(solved + bytes(2.0 * keys), solved + states + bytes(values + 2.0 * repeated_keys));
        // By its definition, each token reads the state with its key, writes to it, and reads it with its query.
        let flops = 3.0 * 2.0 * self.whole_tokens() * all_value_heads * heads.key_size * heads.value_size;
        let op = self.last();
        (op.flops, op.backward_flops) = (flops, if differentiable { 2.0 * flops } else { 0.0 });
        if self.holds_caches() {
            let shape = [sequences * heads.value_heads, heads.key_size, heads.value_size];
            self.keep_state("recurrent state", shape, Dtype::Fp32);
        }
        output
    }
}
