//! The experts' weights, with their adapters.

use crate::estimator::cost::graph::{Builder, Gradient, OpKind, Role, TensorId, Weight, WeightKind};
use crate::estimator::cost::operators::Product;
use crate::estimator::kernels::{Dequantising, Kernel};
use crate::estimator::model::{Experts, Matrices};
use crate::estimator::scenario::WeightType;

/// Whether every expert runs on every token, in a batched product.
pub fn runs_all(experts: &Experts, builder: &Builder) -> bool {
    experts.runs_all && builder.kernels.experts == Kernel::Eager
}

/// One weight with a matrix for each of this GPU's experts.
pub struct ExpertStack {
    pub weight: TensorId,
    /// Those of a value, if the product takes it as it is stored.
    bits: Option<f64>,
    /// One expert's inputs and outputs, in the whole model and on this GPU.
    whole: [f64; 2],
    pub local: [f64; 2],
}

impl ExpertStack {
    /// Each matrix packs so many `projections`, which get an adapter's rank each.
    pub fn new(experts: &Experts, builder: &mut Builder, whole: [f64; 2], local: [f64; 2], projections: f64) -> Self {
        let bits = builder.quantised_bits(Some(Matrices::Experts));
        let is_padded = builder.kernels.dequantising == Dequantising::InKernel
            && builder.scenario.weight_dtype == Some(WeightType::Mxfp4);
        let bits = bits.map(|bits| if is_padded { padded_mxfp4_bits(builder, local, projections) } else { bits });
        let stack = Weight { bits, ..stacked(builder, WeightKind::Linear, Some(experts), whole[0] * whole[1], local) };
        let (mut weight, mut bits) = (builder.add_weight(stack), bits);
        if bits.is_some() && builder.scenario.uses_bitsandbytes() {
            // Axolotl unpacks the whole stack before the product, which keeps it.
            (weight, bits) = (builder.map("dequantised experts", weight), None);
        }
        if let Some(rank) = builder.scenario.expert_lora_rank(experts) {
            weight = with_adapter(builder, weight, Some(experts), whole, rank * projections);
        }
        Self { weight, bits, whole, local }
    }

    /// For so many of this GPU's routed rows.
    pub fn flops(&self, builder: &Builder, rows: f64) -> f64 {
        2.0 * rows * builder.scenario.context_parallel * self.whole[0] * self.whole[1]
    }

    /// The result, and the rows' biases, which the caller's variable keeps alive.
    pub fn product(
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
        let y = builder.product(x, Product { bits: self.bits, grouped: !runs_all(experts, builder), ..product });
        let Some(bias) = bias else { return (y, None) };
        let dtype = builder.dtype(y);
        let in_place = builder.op(OpKind::Elementwise, &[y, bias]).gradient(Gradient::Passed);
        (in_place.output_as(Role::View, name, shape, dtype), Some(bias))
    }
}

/// vLLM pads an MXFP4 matrix for its kernel: Triton's on Hopper, and elsewhere Marlin's or TensorRT-LLM's. Two
/// `projections` are the gate and up, and one is the down.
fn padded_mxfp4_bits(builder: &Builder, [inputs, outputs]: [f64; 2], projections: f64) -> f64 {
    let padded = |size: f64, multiple: f64| (size / multiple).ceil() * multiple;
    let on_hopper = builder.scenario.gpu.compute_capability().is_none_or(|capability| capability == 9.0);
    let [hidden, width] = if on_hopper { [1.0, 64.0] } else { [256.0, 128.0] };
    let [columns, rows] = if projections > 1.0 {
        [padded(inputs, hidden), 2.0 * padded(outputs / 2.0, width)]
    } else {
        [padded(inputs, width), padded(outputs, hidden)]
    };
    let scales = if on_hopper { padded(rows, 256.0) * padded(columns / 32.0, 4.0) } else { rows * columns / 32.0 };
    (4.0 * rows * columns + 8.0 * scales) / (inputs * outputs)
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
    Weight {
        kind,
        whole: all * whole,
        local: here * sides[0] * sides[1],
        sides: Some(sides),
        experts,
        bits: None,
        is_embedding: false,
    }
}

/// PEFT adapts a router or a stack of experts by adding the update to a full copy of the weight, in every pass.
pub fn with_adapter(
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
