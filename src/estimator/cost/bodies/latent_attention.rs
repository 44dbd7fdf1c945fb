use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Dtype, FlopsScale, OpKind, Place, Role, TensorId, WeightKind};
use crate::estimator::cost::operators::{Attended, Cache, HeadSizes, Heads, Linear, MatrixSplit, Product};
use crate::estimator::kernels::{CacheLayout, Packing};
use crate::estimator::model::{Indexer, LatentAttention, Mask, Norm};

/// vLLM expands a latent cache at most this many tokens at a time.
const WORKSPACE_TOKENS: f64 = 65_536.0;

impl Describe for LatentAttention {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "attention")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let Self { kv_rank, nope_size, value_size, bias, norm, rotary, .. } = *self;
        let (heads, key_size) = (builder.shard(self.heads), nope_size + rotary.size);
        if let (Mask::Selected(top_k), true) = (self.core.mask, self.is_given_choice && builder.training) {
            let choice = builder.given(
                "earlier chosen keys",
                builder.with_columns(x, top_k),
                Dtype::Fp32,
                Role::Activation,
                false,
            );
            builder.op(OpKind::Free, &[choice]);
        }
        let source = self.query_rank.map_or(x, |rank| {
            let narrow = builder
                .linear(x, Linear::new("compressed query", rank, MatrixSplit::Whole, bias).known_as(&["q_a_proj"]));
            builder.norm("query norm", narrow, norm, rank)
        });
        let modules = if self.query_rank.is_some() { &["q_b_proj"] } else { &["q_proj"] };
        let queries =
            builder.linear(source, builder.column_parallel("query", self.heads * key_size, false).known_as(modules));
        let [query_nope, query_rope] = builder.split_columns(queries, [heads * nope_size, heads * rotary.size]);
        let both = builder.linear(
            x,
            Linear::new("latent and rotary key", kv_rank + rotary.size, MatrixSplit::Whole, bias)
                .known_as(&["kv_a_proj_with_mqa"]),
        );
        let [latent, key_rope] = builder.split_columns(both, [kv_rank, rotary.size]);
        let latent = builder.norm("latent norm", latent, norm, kv_rank);
        let query_rope = builder.rotate("rotated query", query_rope, rotary, rotary.size);
        let key_rope = builder.rotate("rotated key", key_rope, rotary, rotary.size);
        let is_absorbed = builder.kernels.cache == CacheLayout::Paged && matches!(self.core.mask, Mask::Selected(_));
        let workspace = if is_absorbed { 0.0 } else { WORKSPACE_TOKENS };
        let [latent, key_rope] = builder.append_to_cache([latent, key_rope], self.core.mask.window(), workspace);
        let query = builder.join("joined query", &[query_nope, query_rope], builder.shape(queries));

        let heads = if is_absorbed {
            absorbed(self, builder, query, latent)
        } else {
            expanded(self, builder, query, [latent, key_rope])
        };
        if let (Some(indexer), Mask::Selected(top_k)) = (self.indexer, self.core.mask) {
            builder.in_module("indexer", |builder| index(builder, indexer, [x, source], top_k));
        }
        let Attended { mut context, probabilities } = builder.attend(heads, &self.core);
        if is_absorbed {
            context = builder.with_width("expanded output", context, builder.shard(self.heads) * value_size);
        }
        let result = builder.linear(
            context,
            Linear::new("output projection", builder.model.hidden, MatrixSplit::Rows, bias).known_as(&["o_proj"]),
        );
        builder.keep_alive(&[heads.query, heads.key, heads.value, queries, query_rope, both]);
        Output { result, extra: probabilities }
    }

    /// Every tensor-parallel GPU has all of it.
    fn caches(&self, builder: &Builder) -> Vec<Cache> {
        let index_key = self.indexer.map_or(0.0, |indexer| builder.index_key_bytes(indexer));
        let latent = (self.kv_rank + self.rotary.size) * builder.cache_dtype().bytes();
        vec![Cache::of_tokens(latent + index_key, self.core.mask.window())]
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::Heads(self.heads)]
    }
}

/// A key and a value for every head, made from the latent vectors.
fn expanded(
    attention: &LatentAttention,
    builder: &mut Builder,
    query: TensorId,
    [latent, key_rope]: [TensorId; 2],
) -> Heads {
    let LatentAttention { nope_size, value_size, rotary, .. } = *attention;
    let (heads, key_size) = (builder.shard(attention.heads), nope_size + rotary.size);
    let both = expand(builder, latent, attention.heads * (nope_size + value_size));
    let [key_nope, mut value] = builder.split_columns(both, [heads * nope_size, heads * value_size]);
    let (shape, dtype) = (builder.with_columns(both, heads * key_size), builder.dtype(both));
    let key = builder.op(OpKind::Elementwise, &[key_nope, key_rope]).output("joined key", shape, dtype);
    if builder.kernels.packing != Packing::AsPublished {
        value = builder.copy("value", value);
    }
    let sizes = HeadSizes { heads: attention.heads, kv_heads: attention.heads, key_size, value_size };
    Heads { query, key, value, sizes, head_major: true, choices: 1.0 }
}

/// vLLM's sparse kernel reads the latent cache as it is. The expanding weight then acts on the queries and the output.
fn absorbed(attention: &LatentAttention, builder: &mut Builder, query: TensorId, latent: TensorId) -> Heads {
    let LatentAttention { heads, kv_rank, nope_size, value_size, rotary, .. } = *attention;
    let (width, key_size) = (heads * (nope_size + value_size), kv_rank + rotary.size);
    let weight = builder.matrix(WeightKind::Linear, kv_rank * width, [kv_rank, builder.shard(width)]);
    let (shape, flops) =
        (builder.with_columns(query, builder.shard(heads) * key_size), 2.0 * builder.whole_tokens() * kv_rank * width);
    let query = builder.product(query, Product::plain("absorbed query", weight, shape, flops));
    let sizes = HeadSizes { heads, kv_heads: 1.0, key_size, value_size: kv_rank };
    Heads { query, key: latent, value: latent, sizes, head_major: false, choices: 1.0 }
}

/// `narrow` is the compressed query.
fn index(builder: &mut Builder, indexer: Indexer, [x, narrow]: [TensorId; 2], top_k: f64) -> TensorId {
    builder.without_gradients(|builder| {
        let query = builder.index_projection("query", narrow, indexer.heads * indexer.head_size);
        let key = builder.index_projection("key", x, indexer.head_size);
        let key = builder.norm_by(builder.kernels.norm, key, Norm::Layer, indexer.head_size);
        let key = builder.append_compressed(key, 1.0);
        builder.choose_keys(indexer, [x, query, key], 1.0, top_k)
    })
}

/// In prefill this product runs over every key in the cache, even where the stack takes them a part at a time.
fn expand(builder: &mut Builder, latent: TensorId, width: f64) -> TensorId {
    let first = builder.graph.ops.len();
    let expanded = builder
        .linear(latent, builder.column_parallel("expanded keys and values", width, false).known_as(&["kv_b_proj"]));
    if !builder.training {
        let rows = builder.shape(expanded)[1] * builder.scenario.context_parallel;
        let parts = (builder.span.past + builder.span.queries) / rows;
        for op in &mut builder.graph.ops[first..] {
            op.flops_scale = FlopsScale::Keys;
            op.flops *= parts;
        }
    }
    expanded
}
