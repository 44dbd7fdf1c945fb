//! The attention module around its core: projections, norms and positions.

use super::core::Heads;
use super::linear::{Linear, Split};
use crate::cost::builder::Builder;
use crate::cost::graph::{Dtype, Extent, Id, Kind};
use crate::model::{Latent, Positions};

impl Builder<'_> {
    /// The module's output, and eager attention's probabilities, which it also returns.
    pub(super) fn attention(&mut self, x: Id, window: Option<f64>) -> (Id, Option<Id>) {
        let (heads, named) = match self.model.latent {
            Some(latent) => self.latent_heads(x, latent),
            None => self.grouped_heads(x, window),
        };
        let (context, probabilities) = self.core(heads, window);
        let output = Linear::new("output projection", self.model.hidden, Split::Rows, self.model.output_bias);
        let y = self.linear(context, output);
        self.still_named(&[heads.query, heads.key, heads.value]);
        self.still_named(&named);
        (y, probabilities)
    }

    pub(super) fn local_kv_heads(&self) -> f64 {
        self.share(self.model.kv_heads)
    }

    /// The heads, and what else the module's variables keep alive until it returns.
    fn grouped_heads(&mut self, x: Id, window: Option<f64>) -> (Heads, Vec<Id>) {
        let model = self.model;
        let (family, size, bias) = (model.family, model.head_size, model.qkv_bias);
        let whole = [model.heads, model.kv_heads, model.kv_heads].map(|heads| heads * size);
        let local = [self.share(model.heads), self.local_kv_heads(), self.local_kv_heads()].map(|heads| heads * size);
        let normed =
            |builder: &mut Self, module, x| if family.query_key_norms { builder.norm(module, x, size) } else { x };
        let mut named = Vec::new();
        let [query, key, value] = if family.fused_qkv || self.fused {
            let split = Split::Columns(local.iter().sum());
            let packed = self.linear(x, Linear::new("query, key and value", whole.iter().sum(), split, bias));
            let mut parts = self.split_columns(packed, local);
            if self.fused && self.training {
                parts = [("query", 0), ("key", 1), ("value", 2)].map(|(name, part)| self.copy(name, parts[part]));
            } else {
                named.push(packed);
            }
            [normed(self, "query norm", parts[0]), normed(self, "key norm", parts[1]), parts[2]]
        } else {
            [("query", "query norm", 0), ("key", "key norm", 1), ("value", "", 2)].map(|(name, norm, part)| {
                let y = self.linear(x, Linear::new(name, whole[part], Split::Columns(local[part]), bias));
                if part < 2 { normed(self, norm, y) } else { y }
            })
        };
        let (turned_query, turned_key) = (self.rotate("rotated query", query), self.rotate("rotated key", key));
        self.still_named(&[query, key]);
        let [key, value] = self.cache([turned_key, value], window);
        let head_major = family.positions == Positions::RotaryJoined;
        (Heads { query: turned_query, key, value, head_major }, named)
    }

    /// Keeps only the tables of sines and cosines, which the layers share.
    fn rotate(&mut self, name: &'static str, x: Id) -> Id {
        let positions = self.model.family.positions;
        if positions == Positions::Learned || self.fused && !self.training {
            return x;
        }
        let shape = self.shape(x);
        let share = if self.model.latent.is_some() { 1.0 } else { self.model.rotary_size / self.model.head_size };
        let turned = shape[0] * shape[1] * shape[2] * share;
        let (dtype, scratch) = match positions {
            _ if self.fused => (self.dtype(x), 0.0),
            Positions::RotaryComplex => (self.dtype(x), 2.0 * turned * Dtype::Fp32.bytes()),
            // The tables have the stream's type, so under autocast the result is fp32.
            _ => (self.stream, 2.0 * turned * self.stream.bytes()),
        };
        self.op(Kind::Elementwise, &[x]).scratch(scratch, scratch).output(name, shape, dtype)
    }

    fn latent_heads(&mut self, x: Id, latent: Latent) -> (Heads, Vec<Id>) {
        let model = self.model;
        let (heads, rotary, bias) = (self.share(model.heads), model.rotary_size, model.qkv_bias);
        let plain = model.head_size - rotary;
        let source = latent.query_rank.map_or(x, |rank| {
            let narrow = self.linear(x, Linear::new("compressed query", rank, Split::Whole, bias));
            self.norm("query norm", narrow, rank)
        });
        let queries = self.linear(source, self.columns("query", model.heads * model.head_size, false));
        let [query_plain, query_rotary] = self.split_columns(queries, [heads * plain, heads * rotary]);
        let both = self.linear(x, Linear::new("latent and rotary key", latent.kv_rank + rotary, Split::Whole, bias));
        let [compressed, key_rotary] = self.split_columns(both, [latent.kv_rank, rotary]);
        let compressed = self.norm("latent norm", compressed, latent.kv_rank);
        let query_rotary = self.rotate("rotated query", query_rotary);
        let key_rotary = self.rotate("rotated key", key_rotary);
        let [compressed, key_rotary] = self.cache([compressed, key_rotary], None);
        let query = self.join("joined query", &[query_plain, query_rotary], self.shape(queries));

        let first = self.graph.ops.len();
        let width = model.heads * (plain + latent.value_size);
        let expanded = self.linear(compressed, self.columns("expanded keys and values", width, false));
        // This product runs over every key in the cache, even where the stack takes them a part at a time.
        let parts = (self.span.past + self.span.queries) / (self.shape(expanded)[1] * self.scenario.layout.context);
        for op in self.graph.ops[first..].iter_mut().filter(|_| !self.training) {
            (op.extent, op.flops) = (Extent::Keys, op.flops * parts);
        }
        let [key_plain, value] = self.split_columns(expanded, [heads * plain, heads * latent.value_size]);
        let (shape, dtype) = (self.with_columns(expanded, heads * model.head_size), self.dtype(expanded));
        let key = self.op(Kind::Elementwise, &[key_plain, key_rotary]).output("joined key", shape, dtype);
        let value = if self.fused { self.copy("value", value) } else { value };
        (Heads { query, key, value, head_major: true }, vec![queries, query_rotary, both])
    }
}
