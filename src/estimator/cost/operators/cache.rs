//! What a body keeps from one chunk of a prompt to the next.

use crate::estimator::cost::graph::{Builder, Dtype, OpKind, Role, TensorId, TokenSpan};
use crate::estimator::kernels::CacheLayout;
use crate::estimator::scenario::CacheType;

/// For one sequence on one GPU, before context parallel shares out the tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cache {
    /// Of each token, or of the state.
    pub bytes: f64,
    pub reach: CachedTokens,
}

/// The tokens that a cache must hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CachedTokens {
    All,
    Latest(f64),
    /// None. It is a recurrent state.
    State,
}

impl Cache {
    pub fn of_tokens(bytes: f64, window: Option<f64>) -> Self {
        Self { bytes, reach: window.map_or(CachedTokens::All, CachedTokens::Latest) }
    }

    pub fn of_state(bytes: f64) -> Self {
        Self { bytes, reach: CachedTokens::State }
    }
}

/// The earlier tokens that a layer still attends to.
pub fn cached_tokens(past: f64, window: Option<f64>) -> f64 {
    window.map_or(past, |window| past.min(window - 1.0))
}

impl Builder<'_> {
    pub fn cache_dtype(&self) -> Dtype {
        match self.scenario.kv_dtype {
            Some(CacheType::Fp8) => Dtype::Byte,
            None => self.numerics.stream,
        }
    }

    /// Adds the new tokens' tensors to the cache, and returns what attention reads. From pages it reads the new
    /// tokens, or a copy of up to `workspace_tokens` if that is more.
    pub fn append_to_cache<const N: usize>(
        &mut self,
        new: [TensorId; N],
        window: Option<f64>,
        workspace_tokens: f64,
    ) -> [TensorId; N] {
        if self.training {
            return new;
        }
        let TokenSpan { past, previous_chunk, queries, .. } = self.span;
        let here = |tokens: f64| (tokens / self.scenario.context_parallel).ceil();
        let visible = here(cached_tokens(past, window) + queries);
        if self.kernels.cache == CacheLayout::Paged {
            // The pages themselves are counted apart.
            let rows = visible.min(self.rows().max(workspace_tokens));
            return new.map(|x| {
                let ([sequences, _, columns], dtype) = (self.shape(x), self.dtype(x));
                self.op(OpKind::Free, &[x]).output_as(Role::View, "cache", [sequences, rows, columns], dtype)
            });
        }
        // A windowed layer keeps a view of the concatenation, and so all of its storage.
        let stored = here(cached_tokens(past - previous_chunk, window) + previous_chunk);
        let dtype = self.cache_dtype();
        let grown = new.map(|x| {
            let [sequences, _, columns] = self.shape(x);
            let old = self.given("earlier cache", [sequences, stored, columns], dtype, Role::Activation, false);
            let grown = self.op(OpKind::Elementwise, &[old, x]).output("cache", [sequences, visible, columns], dtype);
            self.last().saves.push(grown);
            grown
        });
        self.keep_alive(&new);
        if dtype == Dtype::Byte { grown.map(|x| self.cast("unpacked cache", x, self.numerics.compute)) } else { grown }
    }

    /// Whether the model's own code holds the caches and states. Pages are counted apart.
    pub fn holds_caches(&self) -> bool {
        !self.training && self.kernels.cache == CacheLayout::Concatenated
    }

    /// Adds keys that each stand for `ratio` tokens to the cache, and returns all of its keys.
    pub fn append_compressed(&mut self, new: TensorId, ratio: f64) -> TensorId {
        if !self.holds_caches() {
            return new;
        }
        let ([sequences, rows, columns], dtype) = (self.shape(new), self.dtype(new));
        let earlier = (self.span.past / ratio / self.scenario.context_parallel).floor();
        let old = self.given("earlier cache", [sequences, earlier, columns], dtype, Role::Activation, false);
        let grown =
            self.op(OpKind::Elementwise, &[old, new]).output("cache", [sequences, earlier + rows, columns], dtype);
        self.last().saves.push(grown);
        grown
    }
}
