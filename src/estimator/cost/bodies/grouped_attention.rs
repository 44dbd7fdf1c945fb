use super::{Describe, Output, SplitSize};
use crate::estimator::cost::graph::{Builder, Place, Role, TensorId};
use crate::estimator::cost::operators::{Attended, Cache, HeadSizes, Heads, Linear, MatrixSplit};
use crate::estimator::kernels::{NormKernel, Packing, RotaryKernel};
use crate::estimator::model::{GroupedAttention, Indexer, Mask, QkNorm, Rotation, Sharing};
use crate::estimator::scenario::Scenario;
use crate::estimator::trainers;

impl Describe for GroupedAttention {
    fn site(&self) -> (Place, &'static str) {
        (Place::Attention, "attention")
    }

    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output {
        let Projected { parts: [query, key, value], gate, packed } = project(self, builder, x);
        let turned_query = turned(self, builder, ["rotated query", "query norm"], query);
        let turned_key = if self.sharing == Sharing::Borrows {
            key
        } else {
            turned(self, builder, ["rotated key", "key norm"], key)
        };
        // With a norm on the values, each part is rotated before the next is made.
        if self.value_norm.is_none() {
            builder.keep_alive(&[query, key]);
        }
        let [key, value] = match self.sharing {
            Sharing::Borrows => [key, value],
            Sharing::Own | Sharing::Lends => builder.append_to_cache([turned_key, value], self.core.mask.window(), 0.0),
        };
        if self.sharing == Sharing::Lends && builder.training {
            builder.graph.lent.extend([key, value]);
        }
        if let (Some(indexer), Mask::Selected(top_k)) = (self.indexer, self.core.mask) {
            builder.in_module("indexer", |builder| index(self, builder, indexer, x, top_k));
        }

        let Self { heads, kv_heads, head_size: key_size, value_size, .. } = *self;
        let sizes = HeadSizes { heads, kv_heads, key_size, value_size };
        let head_major = builder.kernels.rotary == RotaryKernel::Eager
            && self.rotary.is_some_and(|rotary| rotary.rotation == Rotation::Concatenated);
        let choices = if self.indexer.is_some() { builder.shard(heads) } else { 1.0 };
        let Attended { context, probabilities } =
            builder.attend(Heads { query: turned_query, key, value, sizes, head_major, choices }, &self.core);
        let context = gate.map_or(context, |gate| builder.sigmoid_gate("gated output", context, gate));
        let output = Linear::new("output projection", builder.model.hidden, MatrixSplit::Rows, self.output_bias);
        let output = output.known_as(&["o_proj"]);
        let result = match builder.fuses_adapters_of(&[output]) {
            true => builder.fused_linears(context, [output])[0],
            false => builder.linear(context, output),
        };
        builder.keep_alive(&[turned_query, key, value]);
        builder.keep_alive(packed.as_slice());
        builder.keep_alive(gate.as_slice());
        Output { result, extra: probabilities }
    }

    fn caches(&self, builder: &Builder) -> Vec<Cache> {
        if self.sharing == Sharing::Borrows {
            return Vec::new();
        }
        // Under autocast in training, only the keys are widened again, by their rotation.
        let value_type = if builder.training { builder.numerics.compute } else { builder.cache_dtype() };
        let head_bytes = self.head_size * builder.cache_dtype().bytes() + self.value_size * value_type.bytes();
        let index_key = self.indexer.map_or(0.0, |indexer| builder.index_key_bytes(indexer));
        vec![Cache::of_tokens(builder.shard(self.kv_heads) * head_bytes + index_key, self.core.mask.window())]
    }

    fn split_sizes(&self) -> Vec<SplitSize> {
        vec![SplitSize::Heads(self.heads), SplitSize::KvHeads(self.kv_heads)]
    }

    /// Liger turns the queries and keys where they are, and without a norm or an adapter that is in a product's result.
    fn changes_product_in_place(&self, scenario: &Scenario) -> bool {
        let in_place = trainers::kernels(scenario).rotary == RotaryKernel::InPlace;
        in_place && !self.packed && self.rotary.is_some() && self.qk_norm.is_none() && scenario.lora_rank.is_none()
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
    let GroupedAttention { heads, kv_heads, head_size, value_size, qkv_bias, output_gate, .. } = *attention;
    let query_parts = if output_gate { 2.0 } else { 1.0 };
    let columns =
        |heads: f64, kv_heads: f64| [query_parts * heads * head_size, kv_heads * head_size, kv_heads * value_size];
    let (whole, local) = (columns(heads, kv_heads), columns(builder.shard(heads), builder.shard(kv_heads)));
    let normed = |builder: &mut Builder, name, x, part: usize| match attention.qk_norm {
        Some(QkNorm::EachHead(norm)) => builder.norm(name, x, norm, head_size),
        Some(QkNorm::AllHeads(norm)) => builder.split_norm(name, x, norm, whole[part]),
        Some(QkNorm::AfterRotation(_)) | None => x,
    };
    let normed_value = |builder: &mut Builder, x| {
        attention.value_norm.map_or(x, |norm| builder.norm("value norm", x, norm, value_size))
    };
    let without_gate = |builder: &mut Builder, both| {
        if !output_gate {
            return (both, None);
        }
        let [query, gate] = builder.split_columns(both, [local[0] / 2.0; 2]);
        let gate = builder.copy("gate", gate);
        // Liger's norm keeps a contiguous copy of the queries, and so frees the rest.
        let is_copied = builder.kernels.norm == NormKernel::FusedWithScale;
        (if is_copied { builder.copy("query", query) } else { query }, Some(gate))
    };

    let has_all_three = attention.sharing != Sharing::Borrows && !attention.keys_are_values;
    if !(has_all_three && (attention.packed || builder.kernels.packing != Packing::AsPublished)) {
        let linear = |name, part: usize| Linear::new(name, whole[part], MatrixSplit::Columns(local[part]), qkv_bias);
        let [to_query, to_key, to_value] = [
            linear("query", 0).known_as(&["q_proj"]),
            linear("key", 1).known_as(&["k_proj"]),
            linear("value", 2).known_as(&["v_proj"]),
        ];
        if builder.fuses_adapters_of(&[to_query, to_key, to_value]) {
            let [query, key, value] = builder.fused_linears(x, [to_query, to_key, to_value]);
            let parts = [normed(builder, "query norm", query, 0), normed(builder, "key norm", key, 1), value];
            return Projected { parts, gate: None, packed: None };
        }
        let query = builder.linear(x, to_query);
        let (plain_query, gate) = without_gate(builder, query);
        let query = normed(builder, "query norm", plain_query, 0);
        if output_gate {
            builder.keep_alive(&[plain_query]);
        }
        if attention.sharing == Sharing::Borrows {
            let [key, value] = [local[1], local[2]].map(|columns| borrowed(attention, builder, columns));
            return Projected { parts: [query, key, value], gate, packed: None };
        }
        let plain_key = builder.linear(x, to_key);
        let key = normed(builder, "key norm", plain_key, 1);
        let value = if attention.keys_are_values { plain_key } else { builder.linear(x, to_value) };
        return Projected { parts: [query, key, normed_value(builder, value)], gate, packed: None };
    }
    let split = MatrixSplit::Columns(local.iter().sum());
    let modules: &[&str] =
        if attention.packed { &["qkv_proj", "c_attn", "query_key_value"] } else { &["q_proj", "k_proj", "v_proj"] };
    let packed =
        builder.linear(x, Linear::new("query, key and value", whole.iter().sum(), split, qkv_bias).known_as(modules));
    let [query, mut key, mut value] = builder.split_columns(packed, local);
    let (mut query, gate) = without_gate(builder, query);
    let copied = builder.kernels.packing == Packing::Copies;
    if copied {
        [query, key, value] = [("query", query), ("key", key), ("value", value)].map(|(name, x)| builder.copy(name, x));
    }
    if builder.kernels.rotary == RotaryKernel::InPlace && builder.kernels.packing == Packing::AsPublished {
        // Liger's kernel turns contiguous copies, while the values keep the whole projection alive.
        [query, key] = [("query", query), ("key", key)].map(|(name, x)| builder.copy(name, x));
    }
    let parts =
        [normed(builder, "query norm", query, 0), normed(builder, "key norm", key, 1), normed_value(builder, value)];
    Projected { parts, gate, packed: (!copied).then_some(packed) }
}

/// Keys or values that the layer which lends them counts.
fn borrowed(attention: &GroupedAttention, builder: &mut Builder, columns: f64) -> TensorId {
    let rows = (builder.keys(attention.core.mask) / builder.scenario.context_parallel).ceil();
    let (shape, dtype) = ([builder.span.sequences, rows, columns], builder.numerics.stream);
    builder.given("borrowed keys and values", shape, dtype, Role::Shared, builder.training)
}

fn turned(
    attention: &GroupedAttention,
    builder: &mut Builder,
    [name, norm_name]: [&'static str; 2],
    x: TensorId,
) -> TensorId {
    let turned = attention.rotary.map_or(x, |rotary| builder.rotate(name, x, rotary, attention.head_size));
    let Some(QkNorm::AfterRotation(norm)) = attention.qk_norm else { return turned };
    builder.norm(norm_name, turned, norm, attention.head_size)
}

/// Its queries and keys have the same norm as attention's.
fn index(attention: &GroupedAttention, builder: &mut Builder, indexer: Indexer, x: TensorId, top_k: f64) -> TensorId {
    builder.without_gradients(|builder| {
        let [query, key] = [("query", indexer.heads), ("key", 1.0)].map(|(name, heads)| {
            let projected = builder.index_projection(name, x, heads * indexer.head_size);
            let Some(QkNorm::EachHead(norm)) = attention.qk_norm else { return projected };
            builder.norm_by(builder.kernels.norm, projected, norm, indexer.head_size)
        });
        let key = builder.append_compressed(key, 1.0);
        builder.choose_keys(indexer, [x, query, key], 1.0, top_k)
    })
}
