//! A mixture of experts, run as grouped products. Routing is taken to be balanced, so that under expert parallel each
//! GPU receives as many rows as it sends.

use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Dtype, Gradient, OpKind, Place, Role, TensorId, Weight, WeightKind};
use crate::estimator::cost::operators::{Linear, Product, Split};
use crate::estimator::kernels::Kernel;
use crate::estimator::model::{ExpertGate, Experts, Mlp};
use crate::estimator::scenario::Scenario;

/// In training, transformers weights the experts' results this many bytes at a time.
const WEIGHTING_CHUNK_BYTES: f64 = 268_435_456.0;

const SHARED: &str = "shared experts";

impl Describe for Experts {
    fn site(&self) -> (Place, &'static str) {
        (Place::Mlp, "experts")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let gated_shared = self.shared.filter(|_| self.gates_shared).map(|mlp| shared(&mlp, builder, x));
        let routing_weights = route(self, builder, x);
        let hidden = builder.model.hidden;
        let (width, both) = (self.width, 2.0 * self.width);
        let down = Stack::new(self, builder, [width, hidden], [builder.shard(width), hidden], 1.0);
        let up = Stack::new(self, builder, [hidden, both], [hidden, builder.shard(both)], 2.0);
        let stacks = [up, down];
        let mut result = match self.gate {
            ExpertGate::Plain(_) if builder.kernels.liger_experts => {
                in_one_kernel(self, builder, x, routing_weights, &stacks)
            }
            _ => in_grouped_products(self, builder, x, routing_weights, &stacks),
        };
        let shared = match gated_shared {
            Some(shared) => Some(gate_shared(builder, x, shared)),
            None => self.shared.map(|mlp| shared(&mlp, builder, x)),
        };
        if let Some(shared) = shared {
            builder.module = SHARED;
            result = builder.add("sum of the experts", result, shared);
        }
        Output { result, extra: None }
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        let shared = self.shared.map(|mlp| SplitSize::MlpWidth(mlp.width));
        shared.into_iter().chain([SplitSize::MlpWidth(self.width)]).collect()
    }

    /// transformers adds the experts' biases in place, and PEFT scales a router's update in place.
    fn changes_product_in_place(&self, scenario: &Scenario) -> bool {
        self.bias || scenario.expert_lora_rank(self).is_some()
    }
}

fn shared(mlp: &Mlp, builder: &mut Builder, x: TensorId) -> TensorId {
    builder.in_module(SHARED, |builder| mlp.graph(builder, x).result)
}

fn gate_shared(builder: &mut Builder, x: TensorId, shared: TensorId) -> TensorId {
    builder.module = SHARED;
    let gate = builder.linear(x, Linear::new("gate", 1.0, Split::Whole, false));
    builder.sigmoid_gate("gated result", shared, gate)
}

fn in_grouped_products(
    experts: &Experts,
    builder: &mut Builder,
    x: TensorId,
    weights: TensorId,
    [up, down]: &[Stack; 2],
) -> TensorId {
    let routed = [builder.span.sequences, builder.rows() * experts.per_token, builder.model.hidden];
    let (dtype, bytes) = (builder.dtype(x), builder.bytes(x));
    let sorted =
        builder.op(OpKind::Elementwise, &[x]).scratch(0.0, bytes).output("tokens sorted by expert", routed, dtype);
    builder.kept_output("sorting order", [routed[0], routed[1], 2.0], Dtype::Int64);

    let (both, first_bias) = up.product(experts, builder, "experts' gate and up", sorted);
    let gated = match experts.gate {
        ExpertGate::Plain(activation) => builder.packed_gate(both, activation),
        ExpertGate::Clamped => builder.clamped_gate(both),
    };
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
    stacks: &[Stack; 2],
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
    let result = builder.output("mixed results", builder.shape(x), dtype);
    builder.kept_output("experts' gate and up", [1.0, rows, both], dtype);
    builder.kept_output("sorting order", [1.0, rows, 3.0], Dtype::Fp32);
    result
}

/// Each token's weights for its chosen experts.
fn route(experts: &Experts, builder: &mut Builder, x: TensorId) -> TensorId {
    let (router, hidden) = (experts.router, builder.model.hidden);
    let size = experts.count * hidden;
    let mut weight = builder.matrix(WeightKind::Plain, size, [experts.count, hidden]);
    if let Some(rank) = builder.scenario.expert_lora_rank(experts) {
        weight = with_adapter(builder, weight, None, [hidden, experts.count], rank);
    }
    let bias = router.bias.then(|| builder.vector(experts.count, experts.count));
    let mut input = x;
    if router.fp32_projection && builder.kernels.experts == Kernel::Eager {
        input = builder.cast("fp32 copy for the router", x, Dtype::Fp32);
        weight = builder.cast("fp32 copy of the router", weight, Dtype::Fp32);
    }
    let flops = 2.0 * builder.span.sequences * builder.rows() * builder.scenario.context_parallel * size;
    let shape = builder.with_columns(x, experts.count);
    let logits = builder.product(input, Product { bias, ..Product::plain("router logits", weight, shape, flops) });
    builder.last().routed = true;
    let scores = if router.top_k_first {
        logits
    } else {
        let wide = builder.cast("fp32 router logits", logits, Dtype::Fp32);
        builder.map_keeping_output("router probabilities", wide)
    };
    let top = builder.with_width("top scores", scores, experts.per_token);
    builder.kept_output("chosen experts", builder.shape(top), Dtype::Int64);
    let weights = builder.map_keeping_input("routing weights", top);
    if router.cast_back { builder.cast("routing weights", weights, builder.dtype(logits)) } else { weights }
}

/// One weight with a matrix for each of this GPU's experts.
struct Stack {
    weight: TensorId,
    /// The product's kernel reads it as it is stored.
    quantised: bool,
    /// One expert's inputs and outputs, in the whole model and on this GPU.
    whole: [f64; 2],
    local: [f64; 2],
}

impl Stack {
    /// Each matrix packs so many `projections`, which get an adapter's rank each.
    fn new(experts: &Experts, builder: &mut Builder, whole: [f64; 2], local: [f64; 2], projections: f64) -> Self {
        let stack = stacked(builder, WeightKind::Linear, Some(experts), whole[0] * whole[1], local);
        let (mut weight, mut quantised) = (builder.add_weight(stack), stack.quantisation(builder.scenario).is_some());
        if quantised && builder.scenario.uses_bitsandbytes() {
            // Axolotl unpacks the whole stack before the product, which keeps it.
            (weight, quantised) = (builder.map("dequantised experts", weight), false);
        }
        if let Some(rank) = builder.scenario.expert_lora_rank(experts) {
            weight = with_adapter(builder, weight, Some(experts), whole, rank * projections);
        }
        Self { weight, quantised, whole, local }
    }

    /// For so many of this GPU's routed rows.
    fn flops(&self, builder: &Builder, rows: f64) -> f64 {
        2.0 * rows * builder.scenario.context_parallel * self.whole[0] * self.whole[1]
    }

    /// The result, and the rows' biases, which the caller's variable keeps alive.
    fn product(
        &self,
        experts: &Experts,
        builder: &mut Builder,
        name: &'static str,
        x: TensorId,
    ) -> (TensorId, Option<TensorId>) {
        let shape = builder.with_columns(x, self.local[1]);
        let flops = self.flops(builder, shape[0] * shape[1]);
        let bias = experts.bias.then(|| {
            let bias = builder.add_weight(stacked(
                builder,
                WeightKind::Plain,
                Some(experts),
                self.whole[1],
                [1.0, self.local[1]],
            ));
            let dtype = builder.dtype(bias);
            match builder.kernels.experts {
                Kernel::Eager => builder.op(OpKind::Elementwise, &[bias]).output("each row's bias", shape, dtype),
                Kernel::Fused => bias,
            }
        });
        let product = Product::plain(name, self.weight, shape, flops);
        let y = builder.product(x, Product { quantised: self.quantised, grouped: true, ..product });
        let Some(bias) = bias else { return (y, None) };
        let dtype = builder.dtype(y);
        let in_place = builder.op(OpKind::Elementwise, &[y, bias]).gradient(Gradient::Passed);
        (in_place.output_as(Role::View, name, shape, dtype), Some(bias))
    }
}

/// A weight of so many values for each of the experts, or just once without any.
fn stacked<'a>(
    builder: &Builder,
    kind: WeightKind,
    experts: Option<&'a Experts>,
    whole: f64,
    sides: [f64; 2],
) -> Weight<'a> {
    let (all, here) =
        experts.map_or((1.0, 1.0), |experts| (experts.count, experts.count / builder.scenario.expert_parallel));
    Weight { kind, whole: all * whole, local: here * sides[0] * sides[1], sides: Some(sides), experts }
}

/// PEFT adapts a router or a stack of experts by adding the update to a full copy of the weight, in every pass.
fn with_adapter(
    builder: &mut Builder,
    weight: TensorId,
    experts: Option<&Experts>,
    sizes: [f64; 2],
    rank: f64,
) -> TensorId {
    let [down, up] = sizes.map(|width| {
        let factor = builder.add_weight(stacked(builder, WeightKind::Adapter, experts, rank * width, [rank, width]));
        let (shape, dtype) = (builder.shape(factor), builder.numerics.stream);
        builder.op(OpKind::Elementwise, &[factor]).output("cast adapter", shape, dtype)
    });
    let (shape, dtype) = (builder.shape(weight), builder.dtype(weight));
    let flops = 2.0 * experts.map_or(1.0, |experts| experts.count) * sizes[0] * sizes[1] * rank;
    builder.op(OpKind::Batched, &[down, up]).saves_factors(down, up).product_flops(flops, down, up);
    // PyTorch runs it once more, to check it, as PEFT registers it.
    builder.last().flops *= 2.0;
    builder.output("weights with the adapter's update", shape, dtype)
}

/// Puts the results back in token order, and sums each token's with its weights.
fn combine(builder: &mut Builder, results: TensorId, weights: TensorId, x: TensorId) -> TensorId {
    // The copy by index keeps its source.
    let unsorted = builder.map_keeping_input("experts' results in token order", results);
    let wide = builder.dtype(unsorted).max(builder.dtype(weights));
    let weighted = builder.bytes(unsorted) / builder.dtype(unsorted).bytes() * wide.bytes();
    let (shape, dtype) = (builder.stream_shape(), builder.dtype(x));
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
