//! The choice of each token's experts.

use super::expert_stack::with_adapter;
use crate::estimator::cost::graph::{Builder, Dtype, TensorId, WeightKind};
use crate::estimator::cost::operators::Product;
use crate::estimator::kernels::Kernel;
use crate::estimator::model::{Experts, Norm};

/// Each token's weights for its chosen experts.
pub fn route(experts: &Experts, builder: &mut Builder, x: TensorId) -> TensorId {
    let (router, hidden) = (experts.router, builder.model.hidden);
    let size = experts.count * hidden;
    let mut weight = builder.matrix(WeightKind::Plain, size, [experts.count, hidden]);
    if let Some(rank) = builder.scenario.expert_lora_rank(experts) {
        weight = with_adapter(builder, weight, None, [hidden, experts.count], rank);
    }
    let bias = router.bias.then(|| builder.vector(experts.count, experts.count));
    let mut input = experts.own_norm.map_or(x, |_| scaled_input(experts, builder, x));
    if router.fp32_projection && builder.kernels.experts == Kernel::Eager {
        input = builder.cast("fp32 copy for the router", input, Dtype::Fp32);
        weight = builder.cast("fp32 copy of the router", weight, Dtype::Fp32);
    }
    let flops = 2.0 * builder.whole_tokens() * size;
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

/// Gemma 4's router normalises the stream itself. It has a scale for each column, and one for each expert.
fn scaled_input(experts: &Experts, builder: &mut Builder, x: TensorId) -> TensorId {
    let hidden = builder.model.hidden;
    let normed = builder.norm("router's norm", x, Norm::RmsUnscaled, hidden);
    let scales = builder.vector(hidden + experts.count, hidden + experts.count);
    if builder.kernels.experts == Kernel::Fused {
        return normed;
    }
    let scaled = builder.multiply("router's input", normed, scales);
    builder.map("router's input", scaled)
}
