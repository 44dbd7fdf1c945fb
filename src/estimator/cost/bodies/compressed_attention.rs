//! DeepSeek V4's attention: a window of recent tokens, and keys that each stand for a group of earlier ones.

use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Dtype, OpKind, Place, TensorId, WeightKind};
use crate::estimator::cost::operators::{Attended, Cache, HeadSizes, Heads, Linear, MatrixSplit, Product};
use crate::estimator::kernels::{CacheLayout, Kernel, NormKernel};
use crate::estimator::model::{CompressedAttention, Indexer, Mask, Norm};

impl Describe for CompressedAttention {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "attention")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        builder.without_liger(|builder| attend(self, builder, x))
    }

    /// Every tensor-parallel GPU has all of it.
    fn caches(&self, builder: &Builder) -> Vec<Cache> {
        let is_paged = builder.kernels.cache == CacheLayout::Paged;
        // vLLM always keeps a key in fp8, with a scale for each 64 values and its rotary part in 16 bits.
        let plain = self.head_size - self.rotary.size;
        let in_fp8 = plain + 2.0 * self.rotary.size + self.head_size / 64.0;
        let key = if is_paged { in_fp8 } else { self.head_size * builder.cache_dtype().bytes() };
        let mut caches = vec![Cache::of_tokens(if is_paged { key } else { 2.0 * key }, self.core.mask.window())];
        let Some(ratio) = self.core.mask.ratio() else { return caches };
        let index_key = self.indexer.map_or(0.0, |indexer| builder.index_key_bytes(indexer));
        caches.push(Cache::of_tokens((key + index_key) / ratio, None));
        if is_paged {
            // The values and gates of the tokens that are not yet compressed, in fp32.
            let (groups, columns) =
                (overlap(self), self.head_size + self.indexer.map_or(0.0, |indexer| indexer.head_size));
            caches.push(Cache::of_tokens(2.0 * groups * columns * Dtype::Fp32.bytes(), Some(groups * ratio)));
        }
        caches
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::Heads(self.heads), SplitSize::OutputGroups(self.output_groups)]
    }
}

fn attend(attention: &CompressedAttention, builder: &mut Builder, x: TensorId) -> Output {
    let CompressedAttention { heads, head_size, query_rank, norm, rotary, core, .. } = *attention;
    let narrow = builder
        .linear(x, Linear::new("compressed query", query_rank, MatrixSplit::Whole, false).known_as(&["q_a_proj"]));
    let narrow = builder.norm("query norm", narrow, norm, query_rank);
    let query =
        builder.linear(narrow, builder.column_parallel("query", heads * head_size, false).known_as(&["q_b_proj"]));
    let query = builder.in_module("query norm", |builder| head_norm(builder, query, head_size));
    let query = builder.rotate("rotated query", query, rotary, head_size);
    let key = builder.linear(x, Linear::new("key", head_size, MatrixSplit::Whole, false));
    let key = builder.norm("key norm", key, norm, head_size);
    let key = builder.rotate("rotated key", key, rotary, head_size);
    // transformers caches it twice, as a key and as a value.
    let [mut key, _] = builder.append_to_cache([key; 2], core.mask.window(), 0.0);
    if let Mask::Compressed { ratio, top_k, .. } = core.mask {
        let compressed = builder.in_module("compressor", |builder| compress(attention, builder, x, head_size, ratio));
        if let Some((indexer, top_k)) = attention.indexer.zip(top_k) {
            builder.in_module("indexer", |builder| index(attention, builder, indexer, [x, narrow], ratio, top_k));
        }
        let [sequences, rows, _] = builder.shape(key);
        key = builder.join("all keys", &[key, compressed], [sequences, rows + builder.shape(compressed)[1], head_size]);
    }

    let sizes = HeadSizes { heads, kv_heads: 1.0, key_size: head_size, value_size: head_size };
    let Attended { context, probabilities } =
        builder.attend(Heads { query, key, value: key, sizes, head_major: true, choices: 1.0 }, &core);
    // The values are the keys, so the output is turned back.
    let context = builder.rotate("unrotated output", context, rotary, head_size);
    let grouped = grouped_projection(attention, builder, context);
    let result =
        builder.linear(grouped, Linear::new("output projection", builder.model.hidden, MatrixSplit::Rows, false));
    builder.keep_alive(&[query, key, narrow, context]);
    Output { result, extra: probabilities }
}

/// The groups of tokens that one compressed key is made of.
fn overlap(attention: &CompressedAttention) -> f64 {
    if attention.indexer.is_some() { 2.0 } else { 1.0 }
}

/// It has no weight, and scales its input in that input's own type.
fn head_norm(builder: &mut Builder, x: TensorId, head_size: f64) -> TensorId {
    if builder.kernels.norm == NormKernel::Fused {
        return builder.norm_by(NormKernel::Fused, x, Norm::RmsUnscaled, head_size);
    }
    let wide = builder.cast("fp32 copy of the input", x, Dtype::Fp32);
    let scale = builder.inverse_rms(wide, builder.with_columns(x, builder.shape(x)[2] / head_size));
    let scale = builder.cast("1 / RMS", scale, builder.dtype(x));
    builder.multiply("output", x, scale)
}

/// A key of `size` for each group of `ratio` tokens: their values, weighted by a softmax of their gates.
fn compress(attention: &CompressedAttention, builder: &mut Builder, x: TensorId, size: f64, ratio: f64) -> TensorId {
    let width = overlap(attention) * size;
    let [values, gates] =
        ["values", "gates"].map(|name| builder.of_matrices(None, |builder| builder.index_projection(name, x, width)));
    let position_bias = builder.vector(ratio * width, ratio * width);
    let ([sequences, rows, _], dtype) = (builder.shape(values), builder.dtype(values));
    builder.op(OpKind::Elementwise, &[values, gates, position_bias]);
    let compressed = builder.output("compressed keys", [sequences, (rows / ratio).floor(), size], dtype);
    if builder.kernels.attention == Kernel::Fused {
        builder.saves(&[values, gates]);
    } else {
        // Without an overlap, the values stay a view of their concatenation with the gates.
        builder.kept_output("grouped values", [sequences, rows, 2.0 * size], dtype);
        builder.kept_output("softmax of the gates", [sequences, rows, width], Dtype::Fp32);
        builder.kept_output("weights of the values", [sequences, rows, width], dtype);
    }
    let normed = builder.norm_by(builder.kernels.norm, compressed, attention.norm, size);
    builder.append_compressed(normed, ratio)
}

fn index(
    attention: &CompressedAttention,
    builder: &mut Builder,
    indexer: Indexer,
    [x, narrow]: [TensorId; 2],
    ratio: f64,
    top_k: f64,
) -> TensorId {
    builder.without_gradients(|builder| {
        let key = compress(attention, builder, x, indexer.head_size, ratio);
        let query = builder.index_projection("query", narrow, indexer.heads * indexer.head_size);
        builder.choose_keys(indexer, [x, query, key], ratio, top_k)
    })
}

/// One batched product, with a matrix for each group of heads.
fn grouped_projection(attention: &CompressedAttention, builder: &mut Builder, x: TensorId) -> TensorId {
    let CompressedAttention { heads, head_size, output_groups, output_rank, .. } = *attention;
    let (whole, columns) = (heads * head_size * output_rank, builder.shard(output_groups) * output_rank);
    let weight = builder.matrix(WeightKind::Linear, whole, [heads * head_size / output_groups, columns]);
    let (shape, flops) = (builder.with_columns(x, columns), 2.0 * builder.whole_tokens() * whole);
    let grouped = builder.product(x, Product::plain("groups' projections", weight, shape, flops));
    builder.last().kind = OpKind::Batched;
    builder.copy("groups' projections", grouped)
}
