//! A mixture of experts, run as grouped products. Routing is taken to be balanced, so that under expert parallel each
//! GPU receives as many rows as it sends.

use super::expert_stack::{ExpertStack, runs_all};
use super::router::route;
use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Dtype, OpKind, Place, TensorId};
use crate::estimator::cost::operators::{Linear, MatrixSplit};
use crate::estimator::cost::time::{Collective, ProcessGroup};
use crate::estimator::kernels::Kernel;
use crate::estimator::model::{ExpertGate, Experts, Matrices, Mlp};
use crate::estimator::scenario::Scenario;

/// In training, transformers weights the experts' results this many bytes at a time.
const WEIGHTING_CHUNK_BYTES: f64 = 268_435_456.0;

const SHARED: &str = "shared experts";

impl Describe for Experts {
    fn site(&self) -> (Place, &'static str) {
        (Place::Mlp, "experts")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let early = self.shared.filter(|_| self.shared_first).map(|mlp| shared(&mlp, builder, x));
        let routing_weights = route(self, builder, x);
        let mut result = routed(self, builder, x, routing_weights);
        if let Some(shared) = early.or_else(|| self.shared.map(|mlp| shared(&mlp, builder, x))) {
            let shared = if self.gates_shared { gate_shared(builder, x, shared) } else { shared };
            builder.module = SHARED;
            result = builder.add("sum of the experts", result, shared);
        }
        Output { result, extra: None }
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        let shared = self.shared.map(|mlp| SplitSize::MlpWidth(mlp.width));
        shared.into_iter().chain([SplitSize::MlpWidth(self.width)]).collect()
    }

    /// transformers adds the experts' biases in place, and likewise Llama 4's routed results to the shared one. PEFT
    /// scales a router's update in place.
    fn changes_product_in_place(&self, scenario: &Scenario) -> bool {
        self.bias || self.runs_all || scenario.expert_lora_rank(self).is_some()
    }
}

fn routed(experts: &Experts, builder: &mut Builder, x: TensorId, weights: TensorId) -> TensorId {
    let hidden = builder.model.hidden;
    let mut input = experts.own_norm.map_or(x, |norm| builder.norm("norm before the experts", x, norm, hidden));
    if let Some(size) = experts.latent_size {
        input = builder.linear(input, Linear::new("latent input", size, MatrixSplit::Whole, false));
    }
    let (size, width) = (experts.latent_size.unwrap_or(hidden), experts.width);
    let projections = if matches!(experts.gate, ExpertGate::Absent(_)) { 1.0 } else { 2.0 };
    let down = ExpertStack::new(experts, builder, [width, size], [builder.shard(width), size], 1.0);
    let up = ExpertStack::new(
        experts,
        builder,
        [size, projections * width],
        [size, builder.shard(projections * width)],
        projections,
    );
    let result = match experts.gate {
        _ if runs_all(experts, builder) => on_every_token(experts, builder, input, weights, &[up, down]),
        ExpertGate::Plain(_) if builder.kernels.liger_experts => {
            in_one_kernel(experts, builder, input, weights, &[up, down])
        }
        _ => in_grouped_products(experts, builder, input, weights, &[up, down]),
    };
    builder.sums_result(token_bytes(builder, input));
    builder.keep_alive(&[input]);
    experts
        .latent_size
        .map_or(result, |_| builder.linear(result, Linear::new("expanded results", hidden, MatrixSplit::Whole, false)))
}

/// Of `x` for all the tokens of this context-parallel GPU.
fn token_bytes(builder: &Builder, x: TensorId) -> f64 {
    builder.span.sequences * builder.rows() * builder.shape(x)[2] * builder.numerics.compute.bytes()
}

/// The latest operator sends `x` to its experts' GPUs. It stands for the results' way back too.
fn dispatch(experts: &Experts, builder: &mut Builder, x: TensorId) {
    let bytes = token_bytes(builder, x);
    builder.shares_input(bytes, builder.needs_gradient(x));
    if builder.scenario.expert_parallel > 1.0 {
        let timing = builder.timing();
        for pass in [&mut timing.forward, &mut timing.backward] {
            pass.exchange(ProcessGroup::Expert, Collective::AllToAll, 2.0 * experts.per_token * bytes, false);
        }
    }
}

fn gated(experts: &Experts, builder: &mut Builder, projected: TensorId) -> TensorId {
    match experts.gate {
        ExpertGate::Plain(activation) => builder.packed_gate(projected, activation),
        ExpertGate::Limited(activation) => builder.limited_gate(projected, activation),
        ExpertGate::Absent(activation) => builder.activation(projected, activation),
        ExpertGate::Clamped => builder.clamped_gate(projected),
    }
}

/// Each expert gets a copy of all the tokens, times its weight for each.
fn on_every_token(
    experts: &Experts,
    builder: &mut Builder,
    x: TensorId,
    weights: TensorId,
    [up, down]: &[ExpertStack; 2],
) -> TensorId {
    let ([sequences, rows, hidden], dtype) = (builder.shape(x), builder.dtype(x));
    let copies = builder.op(OpKind::Elementwise, &[x]).output(
        "copies of the tokens",
        [sequences, rows * experts.count, hidden],
        dtype,
    );
    dispatch(experts, builder, x);
    let weighted = builder.multiply("weighted copies", copies, weights);
    let batched = |builder: &mut Builder, stack: &ExpertStack, name, x| {
        let (y, _) = stack.product(experts, builder, name, x);
        builder.last().kind = OpKind::Batched;
        y
    };
    let both = batched(builder, up, "experts' gate and up", weighted);
    let gated = builder.without_liger(|builder| gated(experts, builder, both));
    let results = batched(builder, down, "experts' results", gated);
    builder.keep_alive(&[both]);
    let shape = builder.stream_shape();
    let sum = builder.op(OpKind::Elementwise, &[results]).output("mixed results", shape, dtype);
    builder.keep_alive(&[weighted]);
    sum
}

fn shared(mlp: &Mlp, builder: &mut Builder, x: TensorId) -> TensorId {
    builder.in_module(SHARED, |builder| {
        builder.of_matrices(Some(Matrices::SharedExperts), |builder| mlp.graph(builder, x).result)
    })
}

fn gate_shared(builder: &mut Builder, x: TensorId, shared: TensorId) -> TensorId {
    builder.module = SHARED;
    let gate = builder.linear(x, Linear::new("gate", 1.0, MatrixSplit::Whole, false));
    builder.sigmoid_gate("gated result", shared, gate)
}

fn in_grouped_products(
    experts: &Experts,
    builder: &mut Builder,
    x: TensorId,
    weights: TensorId,
    [up, down]: &[ExpertStack; 2],
) -> TensorId {
    let routed = [builder.span.sequences, builder.rows() * experts.per_token, builder.shape(x)[2]];
    let (dtype, bytes) = (builder.dtype(x), builder.bytes(x));
    let sorted =
        builder.op(OpKind::Elementwise, &[x]).scratch(0.0, bytes).output("tokens sorted by expert", routed, dtype);
    // The tokens are also sorted and counted by expert.
    builder.launches(12.0, 3.0);
    dispatch(experts, builder, x);
    builder.kept_output("sorting order", [routed[0], routed[1], 2.0], Dtype::Int64);

    let (both, first_bias) = up.product(experts, builder, "experts' gate and up", sorted);
    let gated = gated(experts, builder, both);
    builder.keep_alive(first_bias.as_slice());
    let (results, second_bias) = down.product(experts, builder, "experts' results", gated);
    let result = match builder.kernels.experts {
        Kernel::Eager => combine(builder, results, weights, x),
        Kernel::Fused => combine_fused(builder, results, weights, x),
    };
    builder.keep_alive(&[sorted, up.weight, down.weight]);
    builder.keep_alive(second_bias.as_slice());
    result
}

/// Liger's kernel. It makes both stacks' gradients even if they are frozen.
fn in_one_kernel(
    experts: &Experts,
    builder: &mut Builder,
    x: TensorId,
    weights: TensorId,
    stacks: &[ExpertStack; 2],
) -> TensorId {
    let (rows, dtype) = (builder.span.sequences * builder.rows() * experts.per_token, builder.dtype(x));
    let [both, hidden] = stacks.each_ref().map(|stack| stack.local[1]);
    let routed_bytes = |columns: f64| rows * columns * dtype.bytes();
    let frozen = stacks.iter().filter(|stack| !builder.needs_gradient(stack.weight));
    let unused_gradients: f64 = frozen.map(|stack| builder.bytes(stack.weight)).sum();
    let inputs = [x, weights, stacks[0].weight, stacks[1].weight];
    let flops = stacks.iter().map(|stack| stack.flops(builder, rows)).sum();
    // A selective checkpoint does not see a Triton kernel, so no policy keeps its result.
    builder.op(OpKind::Batched, &inputs).saves(&inputs).product_flops(flops, x, stacks[0].weight);
    builder.scratch(routed_bytes(both / 2.0 + hidden), routed_bytes(1.5 * both + hidden) + unused_gradients);
    dispatch(experts, builder, x);
    let result = builder.output("mixed results", builder.shape(x), dtype);
    builder.kept_output("experts' gate and up", [1.0, rows, both], dtype);
    builder.kept_output("sorting order", [1.0, rows, 3.0], Dtype::Fp32);
    result
}

/// Puts the results back in token order, and sums each token's with its weights.
fn combine(builder: &mut Builder, results: TensorId, weights: TensorId, x: TensorId) -> TensorId {
    // The copy by index keeps its source.
    let unsorted = builder.map_keeping_input("experts' results in token order", results);
    let wide = builder.dtype(unsorted).max(builder.dtype(weights));
    let weighted = builder.bytes(unsorted) / builder.dtype(unsorted).bytes() * wide.bytes();
    let [sequences, rows, _] = builder.stream_shape();
    let (shape, dtype) = ([sequences, rows, builder.shape(x)[2]], builder.dtype(x));
    let (forward, backward) = if builder.training && weighted > WEIGHTING_CHUNK_BYTES {
        // The chunks' gradients all exist while they are joined.
        (WEIGHTING_CHUNK_BYTES.max(builder.bytes(x)), builder.bytes(unsorted))
    } else if wide == dtype {
        (weighted, weighted)
    } else {
        (weighted + builder.bytes(x), 2.0 * weighted)
    };
    builder.op(OpKind::Elementwise, &[unsorted, weights]).saves_factors(unsorted, weights).scratch(forward, backward);
    builder.output("mixed results", shape, dtype)
}

/// The weights are applied inside the gate's kernel, so the results need not be kept.
fn combine_fused(builder: &mut Builder, results: TensorId, weights: TensorId, x: TensorId) -> TensorId {
    let (shape, dtype) = (builder.shape(x), builder.dtype(x));
    builder.op(OpKind::Elementwise, &[results, weights]).saves(&[weights]).output("mixed results", shape, dtype)
}
