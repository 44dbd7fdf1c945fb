//! Gated DeltaNet: projections, a short convolution, the delta rule's kernel, and a gated norm.

use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Dtype, OpKind, Place, TensorId};
use crate::estimator::cost::operators::{Cache, DeltaHeads, Linear, MatrixSplit};
use crate::estimator::kernels::{Kernel, NormKernel};
use crate::estimator::model::{GatedDeltaNet, Norm};

/// What the projections make of the input.
struct Projected {
    /// The queries, keys and values, side by side.
    mixed: TensorId,
    gate: TensorId,
    write_strength: TensorId,
    decay: TensorId,
    /// What they were cut from, which the module's variables keep alive.
    packed: Vec<TensorId>,
}

impl Describe for GatedDeltaNet {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "linear attention")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let (heads, fused) = (local_heads(self, builder), builder.kernels.recurrence == Kernel::Fused);
        let Projected { mixed, gate, write_strength, decay, packed } =
            if fused { project_once(self, builder, x) } else { project(self, builder, x) };
        let convolved =
            builder.short_convolution(mixed, self.channels(), self.convolution_width, Some(self.activation));
        let parts = builder.split_columns(convolved, [heads.key_columns(), heads.key_columns(), heads.value_columns()]);
        let strength = builder.map_keeping_output("write strength", write_strength);
        let log_decay = log_decay(self, builder, decay);
        let read = builder.delta_rule(parts, [log_decay, strength], heads, self.value_heads);

        let joined = if fused { read } else { builder.copy("joined output", read) };
        let normed = if fused {
            let weight = builder.vector(self.value_size, self.value_size);
            builder.fused_gated_norm(joined, gate, weight)
        } else {
            builder.in_module("gated norm", |builder| gated_norm(self, builder, joined, gate))
        };
        let hidden = builder.model.hidden;
        let result = if fused {
            builder.linear_outside_attention(normed, Linear::new("output projection", hidden, MatrixSplit::Rows, false))
        } else {
            gathered_projection(builder, normed, "output projection", hidden, builder.stream_shape()[1])
        };
        if !fused {
            builder.keep_alive(&[convolved, gate, write_strength, decay, strength, log_decay, read]);
        }
        builder.keep_alive(&packed);
        Output { result, extra: None }
    }

    fn caches(&self, builder: &Builder) -> Vec<Cache> {
        let heads = local_heads(self, builder);
        let columns = 2.0 * heads.key_columns() + heads.value_columns();
        let state = heads.state_values() * builder.state_dtype(self.served_in_fp32).bytes();
        vec![Cache::of_state(builder.convolution_state_bytes(columns, self.convolution_width) + state)]
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::LinearHeads(self.key_heads)]
    }
}

/// Under tensor parallel, transformers gathers each projection's output, so every GPU runs all the heads.
fn local_heads(net: &GatedDeltaNet, builder: &Builder) -> DeltaHeads {
    let here = |heads: f64| if builder.kernels.recurrence == Kernel::Fused { builder.shard(heads) } else { heads };
    DeltaHeads {
        key_heads: here(net.key_heads),
        value_heads: here(net.value_heads),
        key_size: net.key_size,
        value_size: net.value_size,
    }
}

/// A projection whose weight is split by columns, with all the columns of so many `rows` gathered again.
fn gathered_projection(builder: &mut Builder, x: TensorId, name: &'static str, width: f64, rows: f64) -> TensorId {
    let share = builder.linear_outside_attention(x, builder.column_parallel(name, width, false));
    if builder.scenario.tensor_parallel == 1.0 {
        return share;
    }
    let (shape, dtype) = ([builder.span.sequences, rows, width], builder.dtype(share));
    builder.op(OpKind::Elementwise, &[share]).output(name, shape, dtype)
}

fn project(net: &GatedDeltaNet, builder: &mut Builder, x: TensorId) -> Projected {
    let heads = local_heads(net, builder);
    let (keys, values, rows) = (heads.key_columns(), heads.value_columns(), builder.rows());
    let mut linear = |name, width| gathered_projection(builder, x, name, width, rows);
    if !net.packed {
        return Projected {
            mixed: linear("query, key and value", net.channels()),
            gate: linear("gate", values),
            write_strength: linear("write strength", net.value_heads),
            decay: linear("decay", net.value_heads),
            packed: Vec::new(),
        };
    }
    let wide = linear("query, key, value and gate", net.channels() + values);
    let narrow = linear("write strength and decay", 2.0 * net.value_heads);
    // The parts are interleaved by key head, so each is copied out.
    let [query, key, value, gate] = builder.split_columns(wide, [keys, keys, values, values]);
    let [write_strength, decay] = builder.split_columns(narrow, [net.value_heads; 2]);
    let parts = [("query", query), ("key", key), ("value", value)].map(|(name, part)| builder.copy(name, part));
    let gate = builder.copy("gate", gate);
    let mixed = builder.join("query, key and value", &parts, builder.with_columns(wide, net.channels()));
    Projected { mixed, gate, write_strength, decay, packed: vec![wide, narrow] }
}

fn project_once(net: &GatedDeltaNet, builder: &mut Builder, x: TensorId) -> Projected {
    let whole = [net.channels(), net.value_heads * net.value_size, net.value_heads, net.value_heads];
    let packed = builder.linear_outside_attention(x, builder.column_parallel("projections", whole.iter().sum(), false));
    let [mixed, gate, write_strength, decay] = builder.split_columns(packed, whole.map(|width| builder.shard(width)));
    Projected { mixed, gate, write_strength, decay, packed: vec![packed] }
}

/// A softplus with a learned bias and a learned rate for each head, in fp32.
fn log_decay(net: &GatedDeltaNet, builder: &mut Builder, decay: TensorId) -> TensorId {
    let here = builder.shape(decay)[2];
    let [bias, rate] = [(); 2].map(|()| builder.vector(net.value_heads, here));
    let wide = builder.cast("fp32 decay", decay, Dtype::Fp32);
    let shifted = builder.add("decay with its bias", wide, bias);
    let positive = builder.map_keeping_input("softplus of the decay", shifted);
    builder.multiply("log of the decay", positive, rate)
}

/// Liger does not replace it.
fn gated_norm(net: &GatedDeltaNet, builder: &mut Builder, x: TensorId, gate: TensorId) -> TensorId {
    let normed = builder.norm_by(NormKernel::Eager, x, Norm::Rms, net.value_size);
    let wide = builder.cast("fp32 copy of the gate", gate, Dtype::Fp32);
    let active = builder.map_keeping_input("activation", wide);
    let gated = builder.multiply("gated product", normed, active);
    let result = builder.cast("gated product", gated, builder.dtype(x));
    builder.keep_alive(&[x]);
    result
}
