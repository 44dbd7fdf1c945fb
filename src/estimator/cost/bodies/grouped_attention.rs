use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Place, TensorId};
use crate::estimator::cost::operators::{Attended, Cache, HeadSizes, Heads, Linear, Split};
use crate::estimator::kernels::{NormKernel, Packing, RotaryKernel};
use crate::estimator::model::{GroupedAttention, Rotation};
use crate::estimator::scenario::Scenario;
use crate::estimator::trainers;

impl Describe for GroupedAttention {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "attention")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let Projected { parts: [query, key, value], gate, packed } = project(self, builder, x);
        let [turned_query, turned_key] = [("rotated query", query), ("rotated key", key)]
            .map(|(name, x)| self.rotary.map_or(x, |rotary| builder.rotate(name, x, rotary, self.head_size)));
        builder.keep_alive(&[query, key]);
        let [key, value] = builder.append_to_cache([turned_key, value], self.core.mask.window(), 0.0);

        let sizes = HeadSizes {
            heads: self.heads,
            kv_heads: self.kv_heads,
            key_size: self.head_size,
            value_size: self.head_size,
        };
        let head_major = builder.kernels.rotary == RotaryKernel::Eager
            && self.rotary.is_some_and(|rotary| rotary.rotation == Rotation::Concatenated);
        let Attended { context, probabilities } =
            builder.attend(Heads { query: turned_query, key, value, sizes, head_major }, &self.core);
        let context = gate.map_or(context, |gate| builder.sigmoid_gate("gated output", context, gate));
        let output = Linear::new("output projection", builder.model.hidden, Split::Rows, self.output_bias);
        let result = builder.linear(context, output);
        builder.keep_alive(&[turned_query, key, value]);
        builder.keep_alive(packed.as_slice());
        builder.keep_alive(gate.as_slice());
        Output { result, extra: probabilities }
    }

    fn cache(&self, builder: &Builder) -> Option<Cache> {
        let bytes_per_token = 2.0 * builder.shard(self.kv_heads) * self.head_size * builder.cache_dtype().bytes();
        Some(Cache { bytes_per_token, window: self.core.mask.window(), ..Cache::default() })
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::Heads(self.heads), SplitSize::KvHeads(self.kv_heads)]
    }

    /// Liger turns the queries and keys where they are, and without a norm or an adapter that is in a product's result.
    fn changes_product_in_place(&self, scenario: &Scenario) -> bool {
        let in_place = trainers::kernels(scenario).rotary == RotaryKernel::InPlace;
        in_place && self.rotary.is_some() && self.qk_norm.is_none() && scenario.lora_rank.is_none()
    }
}

struct Projected {
    /// The queries, keys and values.
    parts: [TensorId; 3],
    gate: Option<TensorId>,
    /// The tensor that they are views of, if they are.
    packed: Option<TensorId>,
}

fn project(attention: &GroupedAttention, builder: &mut Builder, x: TensorId) -> Projected {
    let GroupedAttention { heads, kv_heads, head_size, qkv_bias, qk_norm, output_gate, .. } = *attention;
    let query_parts = if output_gate { 2.0 } else { 1.0 };
    let whole = [query_parts * heads, kv_heads, kv_heads].map(|heads| heads * head_size);
    let [queries, keys] = [heads, kv_heads].map(|heads| builder.shard(heads) * head_size);
    let local = [query_parts * queries, keys, keys];
    let normed = |builder: &mut Builder, name, x| qk_norm.map_or(x, |norm| builder.norm(name, x, norm, head_size));
    let without_gate = |builder: &mut Builder, both| {
        if !output_gate {
            return (both, None);
        }
        let [query, gate] = builder.split_columns(both, [queries; 2]);
        let gate = builder.copy("gate", gate);
        // Liger's norm keeps a contiguous copy of the queries, and so frees the rest.
        let is_copied = builder.kernels.norm == NormKernel::FusedWithScale;
        (if is_copied { builder.copy("query", query) } else { query }, Some(gate))
    };

    if !attention.packed && builder.kernels.packing == Packing::AsPublished {
        let linear = |name, part: usize| Linear::new(name, whole[part], Split::Columns(local[part]), qkv_bias);
        let query = builder.linear(x, linear("query", 0));
        let (plain_query, gate) = without_gate(builder, query);
        let query = normed(builder, "query norm", plain_query);
        if output_gate {
            builder.keep_alive(&[plain_query]);
        }
        let key = builder.linear(x, linear("key", 1));
        let key = normed(builder, "key norm", key);
        return Projected { parts: [query, key, builder.linear(x, linear("value", 2))], gate, packed: None };
    }
    let split = Split::Columns(local.iter().sum());
    let packed = builder.linear(x, Linear::new("query, key and value", whole.iter().sum(), split, qkv_bias));
    let [query, mut key, mut value] = builder.split_columns(packed, local);
    let (mut query, gate) = without_gate(builder, query);
    let copied = builder.kernels.packing == Packing::Copies;
    if copied {
        [query, key, value] = [("query", query), ("key", key), ("value", value)].map(|(name, x)| builder.copy(name, x));
    }
    let parts = [normed(builder, "query norm", query), normed(builder, "key norm", key), value];
    Projected { parts, gate, packed: (!copied).then_some(packed) }
}
