//! The key-value cache in prefill.

use crate::cost::builder::{Builder, Span};
use crate::cost::graph::{Dtype, Id, Kind, Role};
use crate::scenario::{Scenario, Stack};

/// The earlier tokens that a layer still attends to.
pub fn cached_tokens(past: f64, window: Option<f64>) -> f64 {
    window.map_or(past, |window| past.min(window - 1.0))
}

/// What one token adds to one layer's cache on one GPU, before context parallel shares out the tokens.
pub fn cache_bytes_per_token(scenario: &Scenario) -> f64 {
    let builder = Builder::new(scenario, Span::whole(scenario));
    let model = &scenario.model;
    let grouped = 2.0 * builder.local_kv_heads() * model.head_size;
    model.latent.map_or(grouped, |latent| latent.kv_rank + model.rotary_size) * builder.cache_dtype().bytes()
}

impl Builder<'_> {
    fn cache_dtype(&self) -> Dtype {
        if self.scenario.prefill.fp8_cache { Dtype::Byte } else { self.stream }
    }

    /// Adds the new tokens' tensors to the cache, and returns what attention reads.
    pub(super) fn cache(&mut self, new: [Id; 2], window: Option<f64>) -> [Id; 2] {
        if self.training {
            return new;
        }
        let Span { past, previous_chunk, queries, .. } = self.span;
        let here = |tokens: f64| (tokens / self.scenario.layout.context).ceil();
        let visible = here(cached_tokens(past, window) + queries);
        if self.scenario.stack == Stack::Vllm {
            // Its pages are allocated beforehand, and counted apart. Only latent attention works on a copy of them.
            return new.map(|x| {
                let ([sequences, _, columns], dtype) = (self.shape(x), self.dtype(x));
                let rows = if self.model.latent.is_some() {
                    visible.min(self.rows().max(LATENT_WORKSPACE))
                } else {
                    self.rows()
                };
                self.op(Kind::Free, &[x]).output_as(Role::View, "cache", [sequences, rows, columns], dtype)
            });
        }
        // transformers concatenates. A windowed layer keeps a view of the result, and so all of its storage.
        let stored = here(cached_tokens(past - previous_chunk, window) + previous_chunk);
        let dtype = self.cache_dtype();
        let grown = new.map(|x| {
            let [sequences, _, columns] = self.shape(x);
            let old = self.given("earlier cache", [sequences, stored, columns], dtype, Role::Activation, false);
            let grown = self.op(Kind::Elementwise, &[old, x]).output("cache", [sequences, visible, columns], dtype);
            self.last().saves.push(grown);
            grown
        });
        self.still_named(&new);
        if dtype == Dtype::Byte { grown.map(|x| self.cast("unpacked cache", x, self.compute)) } else { grown }
    }
}

/// vLLM expands a latent cache at most this many tokens at a time.
const LATENT_WORKSPACE: f64 = 65_536.0;
