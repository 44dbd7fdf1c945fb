//! The core of attention, from queries, keys and values to the context: a fused kernel, or eager's operators.

use super::cache::cached_tokens;
use crate::estimator::cost::graph::{Builder, Dtype, FlopsScale, OpKind, Place, Role, Shape, TensorId, TokenSpan};
use crate::estimator::cost::time::{Arithmetic, Collective, ProcessGroup};
use crate::estimator::kernels::{Kernel, Masking};
use crate::estimator::model::{AttentionCore, Mask, Sinks};
use crate::estimator::scenario::{Attention, Counting};

/// For each pair of tokens: their distance in int64, and the booleans that are made of it.
const DISTANCE_BYTES: f64 = 11.0;

#[derive(Clone, Copy)]
pub struct Heads {
    pub query: TensorId,
    pub key: TensorId,
    pub value: TensorId,
    pub sizes: HeadSizes,
    /// Each head's rows are contiguous. The kernel's output follows the query, and must then be copied.
    pub head_major: bool,
    /// So many sets of heads each have keys of their own chosen for them, and so a mask of their own.
    pub choices: f64,
}

/// For the whole model, before tensor parallel.
#[derive(Clone, Copy)]
pub struct HeadSizes {
    pub heads: f64,
    pub kv_heads: f64,
    pub key_size: f64,
    pub value_size: f64,
}

pub struct Attended {
    pub context: TensorId,
    /// Eager attention returns these too.
    pub probabilities: Option<TensorId>,
}

impl Builder<'_> {
    pub fn attend(&mut self, heads: Heads, core: &AttentionCore) -> Attended {
        if core.sinks.is_some() {
            self.vector(heads.sizes.heads, self.shard(heads.sizes.heads));
        }
        let mask = self.layer_mask(core.mask, heads.choices);
        self.place = Place::Core;
        let attended = match self.scenario.attention {
            Attention::Eager => self.eager_attention(heads, core, mask),
            Attention::Flash | Attention::Sdpa => {
                Attended { context: self.fused_attention(heads, core, mask), probabilities: None }
            }
        };
        self.place = Place::Attention;
        attended
    }

    /// None where the kernel needs no tensor for it.
    pub fn mask_tensor(&mut self, mask: Mask) -> Option<TensorId> {
        let keys = self.keys(mask);
        let (sequences, dtype) = match self.scenario.attention {
            _ if self.kernels.attention == Kernel::Fused => return None,
            Attention::Eager => (self.span.sequences, self.numerics.stream),
            Attention::Sdpa if self.kernels.masks == Masking::PackedInFp32 => {
                (self.span.sequences.powi(2), Dtype::Fp32)
            }
            Attention::Sdpa if mask.window().is_some_and(|window| keys >= window) => {
                (if matches!(mask, Mask::Chunked(_)) { self.span.sequences } else { 1.0 }, Dtype::Byte)
            }
            Attention::Sdpa if mask == Mask::AlwaysBuilt || self.span.past > 0.0 && self.span.queries > 1.0 => {
                (1.0, Dtype::Byte)
            }
            Attention::Sdpa | Attention::Flash => return None,
        };
        Some(self.given("mask", [sequences, self.rows(), keys], dtype, Role::Mask, false))
    }

    /// The mask that the layers share, or one that this layer makes from the keys that were chosen for it.
    fn layer_mask(&mut self, mask: Mask, choices: f64) -> Option<TensorId> {
        let shared = mask.shared().and_then(|shared| self.mask_tensor(shared));
        let dtype = match self.scenario.attention {
            _ if mask.shared() == Some(mask) || self.kernels.attention == Kernel::Fused => return shared,
            Attention::Flash => return None,
            Attention::Sdpa => Dtype::Byte,
            Attention::Eager => self.numerics.stream,
        };
        let shape = [self.span.sequences * choices, self.rows(), self.keys(mask)];
        Some(self.op(OpKind::Elementwise, shared.as_slice()).output("mask of the chosen keys", shape, dtype))
    }

    /// Those that a pass has before it, whether its mask leaves them or not.
    pub fn keys(&self, mask: Mask) -> f64 {
        let TokenSpan { past, queries, .. } = self.span;
        let compressed = mask.ratio().map_or(0.0, |ratio| ((past + queries) / ratio).floor());
        cached_tokens(past, mask.window()) + queries + compressed
    }

    /// The FLOPs of one of attention's two products, for each value in a head.
    fn pair_flops(&mut self, heads: f64, mask: Mask, skips_masked: bool) -> f64 {
        let TokenSpan { sequences, queries, past, .. } = self.span;
        let dense = queries * self.keys(mask);
        let causal = mask.pairs(past + queries) - mask.pairs(past);
        let counted = if self.scenario.attention_flops == Counting::Dense { dense } else { causal };
        self.graph.visited_share = if skips_masked { causal } else { dense } / counted;
        2.0 * sequences * heads * counted
    }

    /// Copies each key-value head for every query head that shares it.
    fn repeat_kv(&mut self, name: &'static str, x: TensorId, sizes: HeadSizes) -> TensorId {
        let repeats = self.shard(sizes.heads) / self.shard(sizes.kv_heads);
        if repeats == 1.0 {
            return x;
        }
        let (shape, dtype) = (self.with_columns(x, self.shape(x)[2] * repeats), self.dtype(x));
        // A single head is repeated as a view.
        let (kind, role) = if self.shard(sizes.kv_heads) == 1.0 {
            (OpKind::Free, Role::View)
        } else {
            (OpKind::Elementwise, Role::Activation)
        };
        self.op(kind, &[x]).output_as(role, name, shape, dtype)
    }

    fn fused_attention(&mut self, heads: Heads, core: &AttentionCore, mask: Option<TensorId>) -> TensorId {
        let Heads { query, mut key, mut value, sizes, head_major, .. } = heads;
        let (local_heads, wrapped) = (self.shard(sizes.heads), self.kernels.attention == Kernel::Eager);
        // transformers leaves the repeating to the kernel only without a mask, and for heads of up to 256.
        if mask.is_some() || wrapped && self.scenario.attention == Attention::Sdpa && sizes.key_size > 256.0 {
            (key, value) =
                (self.repeat_kv("repeated keys", key, sizes), self.repeat_kv("repeated values", value, sizes));
        }
        let padded = wrapped && sizes.value_size < sizes.key_size && self.scenario.attention == Attention::Flash;
        let value_size = if padded { sizes.key_size } else { sizes.value_size };
        if padded {
            value = self.with_width("padded values", value, self.shard(sizes.kv_heads) * value_size);
        }
        let dtype = self.numerics.compute;
        let inputs = [("cast query", query), ("cast key", key), ("cast value", value)]
            .map(|(name, x)| self.cast(name, x, dtype));
        let bias = mask.filter(|_| self.kernels.masks != Masking::PackedInFp32).map(|mask| {
            let [masks, rows, keys] = self.shape(mask);
            let shape = [masks.max(self.span.sequences), rows, keys];
            let building =
                if self.kernels.masks == Masking::FromDistances { DISTANCE_BYTES * rows * keys } else { 0.0 };
            self.op(OpKind::Elementwise, &[mask]).scratch(building, 0.0).output("the mask as numbers", shape, dtype)
        });
        // A mask that is numbers already goes in as it is.
        let direct = mask.filter(|_| bias.is_none());
        let per_value = self.pair_flops(sizes.heads, core.mask, mask.is_none());
        let shape = self.with_columns(query, local_heads * value_size);
        let output = self.op(OpKind::FusedAttention, &[&inputs, direct.as_slice()].concat()).output(
            "attention's output",
            shape,
            dtype,
        );
        self.saves(&inputs).saves(&[output]).saves(bias.or(direct).as_slice()).keep_alive(bias.as_slice());
        self.kept_output("log-sum-exp", self.with_columns(query, local_heads), Dtype::Fp32);
        let differentiable = self.needs_gradient(output);
        let op = self.last();
        op.flops_scale = FlopsScale::Pairs;
        op.flops = per_value * (sizes.key_size + value_size);
        // It rebuilds the scores, then makes four gradients.
        op.backward_flops = if differentiable { per_value * (3.0 * sizes.key_size + 2.0 * value_size) } else { 0.0 };
        op.timing.arithmetic = Some(if mask.is_some() { Arithmetic::MaskedAttention } else { Arithmetic::Attention });
        if self.scenario.context_parallel > 1.0 {
            self.in_a_ring(self.bytes(inputs[1]) + self.bytes(inputs[2]), self.bytes(output));
        }
        if !(wrapped && (head_major || padded || self.kernels.joins_samples && differentiable)) {
            return output;
        }
        let context = self.with_width("contiguous output", output, local_heads * sizes.value_size);
        self.keep_alive(&[value]);
        context
    }

    /// `block` is one GPU's keys and values.
    fn in_a_ring(&mut self, block: f64, output_bytes: f64) {
        let steps = self.scenario.context_parallel;
        if self.kernels.gathers_context {
            // Beside all the blocks and a copy of its own, it has a partial result and their fp32 sum. Going back, one
            // fp32 gradient of a block leaves while the next arrives, and the kernel has its own fp32 queries' gradient
            // and those of the keys and values for every head.
            let (gathered, sums) = (steps * block, 3.0 * output_bytes);
            self.scratch(gathered + block + sums, gathered + 5.0 * block + 2.0 * sums).each_of(gathered.max(sums));
        } else {
            // One block is in use while the next arrives, and their gradients travel too.
            self.scratch(2.0 * block, 4.0 * block);
        }
        // Each further step reads its block and the queries, writes a result, and merges that into an fp32 sum.
        let further = (steps - 1.0) * (block + 7.0 * output_bytes);
        let timing = self.extra_traffic(further, 2.0 * further).timing();
        for (pass, bytes) in [(&mut timing.forward, block), (&mut timing.backward, 2.0 * block)] {
            pass.exchange(ProcessGroup::Context, Collective::Ring, bytes, true);
            pass.launches *= steps;
        }
    }

    fn eager_attention(&mut self, heads: Heads, core: &AttentionCore, mask: Option<TensorId>) -> Attended {
        let (sizes, local_heads) = (heads.sizes, self.shard(heads.sizes.heads));
        let key = self.all_keys("repeated keys", heads.key, sizes);
        let value = self.all_keys("repeated values", heads.value, sizes);
        let per_value = self.pair_flops(sizes.heads, core.mask, false);
        let shape = [self.span.sequences * local_heads, self.rows(), self.keys(core.mask)];
        let mut scores = self.batched_product("scores", [heads.query, key], shape, per_value * sizes.key_size);
        if let Some(mask) = mask {
            scores = self.map("scaled scores", scores);
            if core.soft_cap {
                scores = self.soft_cap(scores);
            }
            scores = self.add("masked scores", scores, mask);
        }
        let narrow = if core.fp32_softmax { self.dtype(heads.query) } else { self.numerics.compute };
        let probabilities = self.softmax(scores, core, narrow);
        let shape = self.with_columns(heads.query, local_heads * sizes.value_size);
        let context = self.batched_product("context", [probabilities, value], shape, per_value * sizes.value_size);
        let context = self.copy("attention's output", context);
        self.keep_alive(&[key, value]);
        Attended { context, probabilities: Some(probabilities) }
    }

    /// With its dropout.
    fn softmax(&mut self, masked: TensorId, core: &AttentionCore, dtype: Dtype) -> TensorId {
        let (mut scores, eager) = (masked, self.kernels.attention == Kernel::Eager);
        if eager && core.sinks.is_some() {
            let joined = match core.sinks {
                Some(Sinks::Fp32) => self.cast("scores with sinks", scores, Dtype::Fp32),
                _ => self.copy("scores with sinks", scores),
            };
            scores = self.map("scores less their maximum", joined);
        }
        let widens = eager && core.fp32_softmax;
        // CUDA's kernel widens fp16 as it reads, but not bf16.
        if widens && self.scenario.precision.is_bf16() {
            scores = self.cast("fp32 scores", scores, Dtype::Fp32);
        }
        let (shape, wide) = (self.shape(scores), if widens { Dtype::Fp32 } else { self.dtype(scores) });
        let softmax = self.op(OpKind::Elementwise, &[scores]).output("softmax", shape, wide);
        // Going back, PyTorch's CUDA kernel first multiplies the gradient by the output, into a temporary.
        let temporary = if eager { self.bytes(softmax) } else { 0.0 };
        let named = if core.sinks == Some(Sinks::Overwriting) { scores } else { masked };
        self.saves(&[softmax]).scratch(0.0, temporary).keep_alive(&[named]);
        let probabilities = self.cast("probabilities", softmax, dtype);
        self.keep_alive(&[named]);
        let dropped = self.dropout(core.dropout, probabilities);
        if core.sinks.is_some() {
            self.keep_alive(&[named, scores]);
        }
        dropped
    }

    fn batched_product(&mut self, name: &'static str, factors: [TensorId; 2], shape: Shape, flops: f64) -> TensorId {
        let [left, right] = factors.map(|x| {
            let x = self.cast("cast factor", x, self.numerics.compute);
            // It copies a view whose sequences and heads it cannot merge.
            let is_strided = self.graph[x].role == Role::View && self.span.sequences > 1.0;
            if is_strided { self.copy("contiguous factor", x) } else { x }
        });
        self.op(OpKind::Batched, &[left, right]).saves_factors(left, right).product_flops(flops, left, right);
        self.last().flops_scale = FlopsScale::Pairs;
        self.output(name, shape, self.numerics.compute)
    }

    /// Repeated for each query head, and gathered from the other context-parallel GPUs.
    fn all_keys(&mut self, name: &'static str, x: TensorId, sizes: HeadSizes) -> TensorId {
        let x = self.repeat_kv(name, x, sizes);
        let ([sequences, rows, columns], dtype, gpus) = (self.shape(x), self.dtype(x), self.scenario.context_parallel);
        if gpus == 1.0 {
            return x;
        }
        let all = self.op(OpKind::Elementwise, &[x]).output(name, [sequences, rows * gpus, columns], dtype);
        self.gathers(ProcessGroup::Context, self.bytes(all));
        all
    }
}
