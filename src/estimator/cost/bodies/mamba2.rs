//! Mamba-2 on the kernels of mamba-ssm: a projection, a short convolution, the chunked scan, and a gated norm.

use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Dtype, OpKind, Place, TensorId};
use crate::estimator::cost::operators::{Cache, Linear, MatrixSplit};
use crate::estimator::kernels::{Kernel, NormKernel};
use crate::estimator::model::{Mamba2, Norm};

/// The columns of each part of the input's projection.
#[derive(Clone, Copy)]
struct Columns {
    /// The values', and likewise the gate's.
    values: f64,
    /// The values', and those of the vectors that write and read the state.
    convolved: f64,
    heads: f64,
    groups: f64,
}

impl Columns {
    fn of(mamba: &Mamba2, heads: f64, groups: f64) -> Self {
        let values = heads * mamba.head_size;
        Self { values, convolved: values + 2.0 * groups * mamba.state_size, heads, groups }
    }

    fn whole(mamba: &Mamba2) -> Self {
        Self::of(mamba, mamba.heads, mamba.groups)
    }

    /// transformers' tensor parallel leaves this module whole.
    fn local(mamba: &Mamba2, builder: &Builder) -> Self {
        match builder.kernels.recurrence {
            Kernel::Eager => Self::whole(mamba),
            Kernel::Fused => Self::of(mamba, builder.shard(mamba.heads), builder.shard(mamba.groups)),
        }
    }

    fn total(self) -> f64 {
        self.values + self.convolved + self.heads
    }
}

impl Describe for Mamba2 {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "Mamba")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let (whole, local) = (Columns::whole(self), Columns::local(self, builder));
        let is_split = local.heads < whole.heads;
        let (into, out) = if is_split {
            (MatrixSplit::Columns(local.total()), MatrixSplit::Rows)
        } else {
            (MatrixSplit::Whole, MatrixSplit::Whole)
        };
        let packed = builder.linear_outside_attention(x, Linear::new("projections", whole.total(), into, self.bias));
        let bias = f64::from(u8::from(self.convolution_bias));
        // The convolution's bias; and for each head a step's bias, a rate of decay and a skip's weight.
        let vectors =
            builder.vector(bias * whole.convolved + 3.0 * whole.heads, bias * local.convolved + 3.0 * local.heads);
        let output = Linear::new("output projection", builder.model.hidden, out, self.bias);
        let result = if builder.training {
            trained(self, builder, [packed, vectors], output)
        } else {
            let normed = served(self, builder, [packed, vectors]);
            builder.linear_without_adapter(normed, output)
        };
        builder.keep_alive(&[packed]);
        Output { result, extra: None }
    }

    fn caches(&self, builder: &Builder) -> Vec<Cache> {
        let local = Columns::local(self, builder);
        let state = local.values * self.state_size * builder.state_dtype(self.served_in_fp32).bytes();
        vec![Cache::of_state(builder.convolution_state_bytes(local.convolved, self.convolution_width) + state)]
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::MambaHeads(self.heads)]
    }
}

/// One kernel convolves and scans. It keeps only its input and its output, and going back runs both again.
fn trained(mamba: &Mamba2, builder: &mut Builder, [packed, vectors]: [TensorId; 2], output: Linear) -> TensorId {
    let (whole, local, width) = (Columns::whole(mamba), Columns::local(mamba, builder), mamba.convolution_width);
    let filters = builder.vector(whole.convolved * width, local.convolved * width);
    let norm = builder.vector(whole.values, local.values);
    let bytes = |columns: f64| builder.bytes(packed) * columns / local.total();
    let (convolved, values, sizes) = (bytes(local.convolved), bytes(local.values), ScanSizes::of(mamba, builder));
    let in_one_kernel = builder.kernels.recurrence == Kernel::Eager;

    let scanned = scan(mamba, builder, &[packed, vectors, filters]);
    builder.saves(&[packed, scanned]);
    // Going back there are the convolution and its gradient; and the states and their gradients, in both types.
    let held = if in_one_kernel { 2.0 * values } else { 0.0 };
    builder.scratch(convolved, 2.0 * convolved + 2.0 * sizes.states + sizes.scores + 1.5 * sizes.steps + held);
    let flops = 2.0 * builder.whole_tokens() * whole.convolved * width;
    builder.last().flops += flops;
    if !in_one_kernel {
        let normed = builder.fused_gated_norm(scanned, packed, norm);
        return builder.linear_without_adapter(normed, output);
    }
    // In transformers the same kernel also has the gated norm and the last product, so the norm's result is not kept.
    let (shape, dtype) = (builder.shape(scanned), builder.dtype(scanned));
    let normed = builder.op(OpKind::Elementwise, &[scanned, norm]).output("gated norm", shape, dtype);
    let result = builder.linear_without_adapter(normed, output);
    builder.last().saves.clear();
    builder.kept_output("1 / RMS", builder.with_columns(scanned, local.groups), Dtype::Fp32);
    result
}

/// With a cache, the convolution, the scan and the norm run one after another.
fn served(mamba: &Mamba2, builder: &mut Builder, [packed, vectors]: [TensorId; 2]) -> TensorId {
    let (whole, local) = (Columns::whole(mamba), Columns::local(mamba, builder));
    let [gate, input, steps] = builder.split_columns(packed, [local.values, local.convolved, local.heads]);
    // causal-conv1d's kernel includes the activation.
    let convolved = builder.short_convolution(input, whole.convolved, mamba.convolution_width, None);
    let scanned = scan(mamba, builder, &[convolved, steps, vectors]);
    if builder.holds_caches() {
        let shape = [builder.span.sequences * local.heads, mamba.head_size, mamba.state_size];
        builder.keep_state("recurrent state", shape, Dtype::Fp32);
    }
    builder.count_elsewhere(whole.values - local.values);
    if builder.kernels.recurrence == Kernel::Fused {
        let weight = builder.vector(local.values, local.values);
        return builder.fused_gated_norm(scanned, gate, weight);
    }
    let wide = builder.cast("fp32 output", scanned, Dtype::Fp32);
    let wide_gate = builder.cast("fp32 copy of the gate", gate, Dtype::Fp32);
    let active = builder.map("activation", wide_gate);
    let gated = builder.multiply("gated output", wide, active);
    let normed = builder.norm_by(NormKernel::Eager, gated, Norm::RmsUnscaled, local.values);
    let (narrow, weight) =
        (builder.cast("normalised", normed, builder.dtype(scanned)), builder.vector(local.values, local.values));
    let scaled = builder.multiply("gated norm", narrow, weight);
    builder.keep_alive(&[convolved, scanned, normed]);
    scaled
}

/// The scan's temporaries, in bytes.
struct ScanSizes {
    /// The state after each chunk, in fp32 and again in the input's type.
    states: f64,
    /// Each group's products of the tokens of a chunk with one another, in fp32.
    scores: f64,
    /// Each head's step and summed decay, in fp32.
    steps: f64,
}

impl ScanSizes {
    fn of(mamba: &Mamba2, builder: &Builder) -> Self {
        let (local, wide) = (Columns::local(mamba, builder), Dtype::Fp32.bytes());
        let chunks = builder.span.sequences * (builder.rows() / mamba.chunk).ceil();
        Self {
            states: chunks * local.values * mamba.state_size * (wide + builder.numerics.compute.bytes()),
            scores: chunks * local.groups * mamba.chunk * mamba.chunk * wide,
            steps: chunks * mamba.chunk * 2.0 * local.heads * wide,
        }
    }
}

fn scan(mamba: &Mamba2, builder: &mut Builder, inputs: &[TensorId]) -> TensorId {
    let (shape, dtype) =
        (builder.with_columns(inputs[0], Columns::local(mamba, builder).values), builder.dtype(inputs[0]));
    let ScanSizes { states, scores, steps } = ScanSizes::of(mamba, builder);
    // A selective checkpoint does not see a Triton kernel, so no policy keeps its result.
    let output = builder.op(OpKind::Batched, inputs).output("scan's output", shape, dtype);
    // The fp32 states are gone before the output is made.
    let narrow_states = states * dtype.bytes() / (Dtype::Fp32.bytes() + dtype.bytes());
    builder.scratch(steps + (states - builder.bytes(output)).max(narrow_states + scores), 0.0);
    // By its definition, each token writes to the state once and reads it once.
    let flops = 2.0 * 2.0 * builder.whole_tokens() * Columns::whole(mamba).values * mamba.state_size;
    let backward_flops = if builder.needs_gradient(output) { 2.0 * flops } else { 0.0 };
    (builder.last().flops, builder.last().backward_flops) = (flops, backward_flops);
    output
}
