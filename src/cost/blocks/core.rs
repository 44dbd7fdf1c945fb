//! The core of attention, from queries, keys and values to the context: a fused kernel, or eager's operators.

use super::cache::cached_tokens;
use crate::cost::builder::{Builder, Span};
use crate::cost::graph::{Dtype, Extent, Id, Kind, Place, Role};
use crate::scenario::{Attention, Counting, Scenario};

#[derive(Clone, Copy)]
pub struct Heads {
    pub query: Id,
    pub key: Id,
    pub value: Id,
    /// Each head's rows are contiguous. The kernel's output follows the query, and must then be copied.
    pub head_major: bool,
}

/// The query-key pairs that a causal mask leaves among the first `tokens` tokens.
pub fn unmasked_pairs(tokens: f64, window: Option<f64>) -> f64 {
    let ramp = window.map_or(tokens, |window| window.min(tokens));
    ramp * (ramp + 1.0) / 2.0 + (tokens - ramp) * ramp
}

/// The size of the mask that the layers with this window share.
pub fn mask_bytes(scenario: &Scenario, span: Span, window: Option<f64>) -> f64 {
    let mut builder = Builder::new(scenario, span);
    builder.mask(window).map_or(0.0, |mask| builder.bytes(mask))
}

impl Builder<'_> {
    fn keys(&self, window: Option<f64>) -> f64 {
        cached_tokens(self.span.past, window) + self.span.queries
    }

    fn mask(&mut self, window: Option<f64>) -> Option<Id> {
        let keys = self.keys(window);
        let (sequences, dtype) = match self.scenario.attention {
            _ if self.fused => return None,
            Attention::Eager => (self.span.sequences, self.stream),
            Attention::Sdpa if window.is_some_and(|window| keys >= window) => (1.0, Dtype::Byte),
            Attention::Sdpa if self.span.past > 0.0 && self.span.queries > 1.0 => (1.0, Dtype::Byte),
            _ => return None,
        };
        Some(self.given("mask", [sequences, self.rows(), keys], dtype, Role::Mask, false))
    }

    /// The FLOPs of one of attention's two products, for each value in a head.
    fn pair_flops(&mut self, window: Option<f64>) -> f64 {
        let Span { sequences, queries, past, .. } = self.span;
        let dense = queries * self.keys(window);
        let causal = unmasked_pairs(past + queries, window) - unmasked_pairs(past, window);
        let counted = if self.scenario.counting == Counting::Dense { dense } else { causal };
        let skips_masked =
            self.scenario.attention != Attention::Eager && !self.graph.tensors.iter().any(|t| t.role == Role::Mask);
        self.graph.visited_share = if skips_masked { causal } else { dense } / counted;
        2.0 * sequences * self.model.heads * counted
    }

    fn value_size(&self) -> f64 {
        self.model.latent.map_or(self.model.head_size, |latent| latent.value_size)
    }

    pub(super) fn core(&mut self, heads: Heads, window: Option<f64>) -> (Id, Option<Id>) {
        let sinks = self.model.family.attention_sinks;
        if sinks {
            self.weight(crate::cost::weights::Use::Plain, self.model.heads, self.share(self.model.heads));
        }
        self.place = Place::Core;
        let mask = self.mask(window);
        let result = match self.scenario.attention {
            Attention::Eager => self.eager(heads, mask, window),
            _ => (self.kernel(heads, mask, window), None),
        };
        self.place = Place::Attention;
        result
    }

    /// Copies each key-value head for every query head that shares it.
    fn repeated(&mut self, name: &'static str, x: Id) -> Id {
        let repeats = self.share(self.model.heads) / self.local_kv_heads();
        if repeats == 1.0 {
            return x;
        }
        let (shape, dtype) = (self.with_columns(x, self.shape(x)[2] * repeats), self.dtype(x));
        self.op(Kind::Elementwise, &[x]).output(name, shape, dtype)
    }

    fn kernel(&mut self, heads: Heads, mask: Option<Id>, window: Option<f64>) -> Id {
        let Heads { query, mut key, mut value, head_major } = heads;
        let (local_heads, size) = (self.share(self.model.heads), self.model.head_size);
        if mask.is_some() {
            (key, value) = (self.repeated("repeated keys", key), self.repeated("repeated values", value));
        }
        let padded = self.value_size() < size && self.scenario.attention == Attention::Flash && !self.fused;
        let value_size = if padded { size } else { self.value_size() };
        if padded {
            let (shape, dtype) = (self.with_columns(value, local_heads * size), self.dtype(value));
            value = self.op(Kind::Elementwise, &[value]).output("padded values", shape, dtype);
        }
        let dtype = self.compute;
        let inputs = [("cast query", query), ("cast key", key), ("cast value", value)]
            .map(|(name, x)| self.cast(name, x, dtype));
        let bias = mask.map(|mask| {
            let [_, rows, keys] = self.shape(mask);
            let shape = [self.span.sequences, rows, keys];
            self.op(Kind::Elementwise, &[mask]).output("the mask as numbers", shape, dtype)
        });
        let per_value = self.pair_flops(window);
        let shape = self.with_columns(query, local_heads * value_size);
        let output = self.op(Kind::FusedAttention, &inputs).output("attention's output", shape, dtype);
        self.saves(&inputs).saves(&[output]).saves(bias.as_slice()).still_named(bias.as_slice());
        self.kept_output("log-sum-exp", self.with_columns(query, local_heads), Dtype::Fp32);
        let differentiable = self.needs_gradient(output);
        let op = self.last();
        op.extent = Extent::Pairs;
        op.flops = per_value * (size + value_size);
        // It rebuilds the scores, then makes four gradients.
        op.backward_flops = if differentiable { per_value * (3.0 * size + 2.0 * value_size) } else { 0.0 };
        if self.scenario.layout.context > 1.0 {
            // A ring: one block of keys and values is in use while the next arrives, and their gradients travel too.
            let block = self.bytes(inputs[1]) + self.bytes(inputs[2]);
            self.scratch(2.0 * block, 4.0 * block);
        }
        if self.fused || !(head_major || padded) {
            return output;
        }
        let shape = self.with_columns(output, local_heads * self.value_size());
        let context = self.op(Kind::Elementwise, &[output]).output("contiguous output", shape, dtype);
        self.still_named(&[value]);
        context
    }

    fn eager(&mut self, heads: Heads, mask: Option<Id>, window: Option<f64>) -> (Id, Option<Id>) {
        let (family, dtype) = (self.model.family, self.compute);
        let local_heads = self.share(self.model.heads);
        let key = self.all_keys("repeated keys", heads.key);
        let value = self.all_keys("repeated values", heads.value);
        let per_value = self.pair_flops(window);
        let shape = [self.span.sequences * local_heads, self.rows(), self.keys(window)];
        let product = |builder: &mut Self, name, left, right, shape, size: f64| {
            let (left, right) = (builder.factor(left), builder.factor(right));
            builder.op(Kind::Batched, &[left, right]).saves_factors(left, right).product_flops(
                per_value * size,
                left,
                right,
            );
            builder.last().extent = Extent::Pairs;
            builder.output(name, shape, dtype)
        };
        let mut scores = product(self, "scores", heads.query, key, shape, self.model.head_size);
        if let Some(mask) = mask {
            scores = self.map("scaled scores", scores);
            if self.model.capped_scores {
                scores = self.soft_cap(scores);
            }
            scores = self.add("masked scores", scores, mask);
        }
        let masked = scores;
        if !self.fused && family.attention_sinks {
            let joined = self.copy("scores with sinks", scores);
            scores = self.map("scores less their maximum", joined);
        }
        let widens = !self.fused && !family.attention_sinks && family.fp32_softmax;
        // CUDA's kernel widens fp16, but not bf16, as it reads, and returns a gradient in fp16.
        if widens && (!self.scenario.counts_workspace || self.scenario.precision.is_bf16()) {
            scores = self.cast("fp32 scores", scores, Dtype::Fp32);
        }
        let wide = if widens { Dtype::Fp32 } else { self.dtype(scores) };
        let probabilities = self.op(Kind::Elementwise, &[scores]).output("softmax", shape, wide);
        self.saves(&[probabilities]);
        // On CUDA, the backward kernel first multiplies the gradient by the output.
        let temporary = if self.scenario.counts_workspace && !self.fused { self.bytes(probabilities) } else { 0.0 };
        self.scratch(0.0, temporary);
        self.still_named(&[masked]);
        let narrow = self.cast(
            "probabilities",
            probabilities,
            if family.fp32_softmax { self.dtype(heads.query) } else { dtype },
        );
        self.still_named(&[masked]);
        let dropped = self.dropout(self.model.attention_dropout, narrow);
        if family.attention_sinks {
            self.still_named(&[masked, scores]);
        }
        let shape = self.with_columns(heads.query, local_heads * self.value_size());
        let context = product(self, "context", dropped, value, shape, self.value_size());
        let context = self.copy("attention's output", context);
        self.still_named(&[key, value]);
        (context, Some(dropped))
    }

    /// Repeated for each query head, and gathered from the other context-parallel GPUs.
    fn all_keys(&mut self, name: &'static str, x: Id) -> Id {
        let x = self.repeated(name, x);
        let ([sequences, rows, columns], dtype, gpus) = (self.shape(x), self.dtype(x), self.scenario.layout.context);
        if gpus == 1.0 {
            x
        } else {
            self.op(Kind::Elementwise, &[x]).output(name, [sequences, rows * gpus, columns], dtype)
        }
    }

    /// A batched product copies a view whose sequences and heads it cannot merge.
    fn factor(&mut self, x: Id) -> Id {
        let x = self.cast("cast factor", x, self.compute);
        if self.graph[x].role == Role::View && self.span.sequences > 1.0 {
            self.copy("contiguous factor", x)
        } else {
            x
        }
    }
}
