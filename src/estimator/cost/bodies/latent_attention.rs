use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, FlopsScale, OpKind, Place, TensorId};
use crate::estimator::cost::operators::{Attended, Cache, HeadSizes, Heads, Linear, Split};
use crate::estimator::kernels::Packing;
use crate::estimator::model::LatentAttention;

/// vLLM expands a latent cache at most this many tokens at a time.
const WORKSPACE_TOKENS: f64 = 65_536.0;

impl Describe for LatentAttention {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "attention")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let Self { kv_rank, nope_size, value_size, bias, norm, rotary, .. } = *self;
        let (heads, key_size) = (builder.shard(self.heads), nope_size + rotary.size);
        let source = self.query_rank.map_or(x, |rank| {
            let narrow = builder.linear(x, Linear::new("compressed query", rank, Split::Whole, bias));
            builder.norm("query norm", narrow, norm, rank)
        });
        let queries = builder.linear(source, builder.column_parallel("query", self.heads * key_size, false));
        let [query_nope, query_rope] = builder.split_columns(queries, [heads * nope_size, heads * rotary.size]);
        let both = builder.linear(x, Linear::new("latent and rotary key", kv_rank + rotary.size, Split::Whole, bias));
        let [latent, key_rope] = builder.split_columns(both, [kv_rank, rotary.size]);
        let latent = builder.norm("latent norm", latent, norm, kv_rank);
        let query_rope = builder.rotate("rotated query", query_rope, rotary, rotary.size);
        let key_rope = builder.rotate("rotated key", key_rope, rotary, rotary.size);
        let [latent, key_rope] = builder.append_to_cache([latent, key_rope], self.core.mask.window(), WORKSPACE_TOKENS);
        let query = builder.join("joined query", &[query_nope, query_rope], builder.shape(queries));

        let expanded = expand(builder, latent, self.heads * (nope_size + value_size));
        let [key_nope, mut value] = builder.split_columns(expanded, [heads * nope_size, heads * value_size]);
        let (shape, dtype) = (builder.with_columns(expanded, heads * key_size), builder.dtype(expanded));
        let key = builder.op(OpKind::Elementwise, &[key_nope, key_rope]).output("joined key", shape, dtype);
        if builder.kernels.packing != Packing::AsPublished {
            value = builder.copy("value", value);
        }

        let sizes = HeadSizes { heads: self.heads, kv_heads: self.heads, key_size, value_size };
        let Attended { context, probabilities } =
            builder.attend(Heads { query, key, value, sizes, head_major: true }, &self.core);
        let result = builder.linear(context, Linear::new("output projection", builder.model.hidden, Split::Rows, bias));
        builder.keep_alive(&[query, key, value, queries, query_rope, both]);
        Output { result, extra: probabilities }
    }

    /// Every tensor-parallel GPU has all of it.
    fn cache(&self, builder: &Builder) -> Option<Cache> {
        let bytes_per_token = (self.kv_rank + self.rotary.size) * builder.cache_dtype().bytes();
        Some(Cache { bytes_per_token, window: self.core.mask.window(), ..Cache::default() })
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::Heads(self.heads)]
    }
}

/// In prefill this product runs over every key in the cache, even where the stack takes them a part at a time.
fn expand(builder: &mut Builder, latent: TensorId, width: f64) -> TensorId {
    let first = builder.graph.ops.len();
    let expanded = builder.linear(latent, builder.column_parallel("expanded keys and values", width, false));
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
