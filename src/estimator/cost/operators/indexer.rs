//! The scores by which sparse attention chooses its keys.

use crate::estimator::cost::graph::{Builder, Dtype, FlopsScale, OpKind, TensorId, TokenSpan};
use crate::estimator::cost::operators::{Linear, MatrixSplit};
use crate::estimator::kernels::{CacheLayout, Kernel};
use crate::estimator::model::{IndexScores, Indexer, Mask};
use crate::estimator::scenario::Counting;

/// vLLM scores as many queries at a time as fit in so many bytes.
const SERVED_SCORE_BYTES: f64 = 512.0 * 1024.0 * 1024.0;

impl Builder<'_> {
    /// Every tensor-parallel GPU runs the whole indexer.
    pub fn index_projection(&mut self, name: &'static str, x: TensorId, width: f64) -> TensorId {
        self.linear_outside_attention(x, Linear::new(name, width, MatrixSplit::Whole, false))
    }

    /// Scores `key`, which has one row for every `ratio` tokens, and returns the best `top_k` for each query. `x` is
    /// the layer's input, from which the heads' weights come.
    pub fn choose_keys(
        &mut self,
        indexer: Indexer,
        [x, query, key]: [TensorId; 3],
        ratio: f64,
        top_k: f64,
    ) -> TensorId {
        let TokenSpan { sequences, queries, past, .. } = self.span;
        let (rows, keys) = (self.rows(), ((past + queries) / ratio).floor());
        let is_summed = indexer.scores == IndexScores::Summed;
        let mut inputs = vec![query, key];
        inputs.extend(is_summed.then(|| self.index_projection("weights of the heads", x, indexer.heads)));

        let choices = if is_summed { 1.0 } else { indexer.heads };
        let score_bytes = |heads: f64| sequences * heads * rows * keys * Dtype::Fp32.bytes();
        let scratch = match (self.kernels.attention, self.kernels.cache) {
            // Each head's scores, scaled and then rectified; or masked, beside the mask and its inverse.
            (Kernel::Eager, _) if is_summed && sequences <= 1.0 => 3.0 * score_bytes(indexer.heads),
            // With several sequences, the product first copies all the keys for each query.
            (Kernel::Eager, _) if is_summed => score_bytes(indexer.heads + indexer.head_size.max(2.0 * indexer.heads)),
            (Kernel::Eager, _) => 2.0 * score_bytes(indexer.heads) + score_bytes(0.5),
            (Kernel::Fused, CacheLayout::Concatenated) => score_bytes(choices),
            (Kernel::Fused, CacheLayout::Paged) => score_bytes(choices).min(SERVED_SCORE_BYTES),
        };
        let pairs = match self.scenario.attention_flops {
            Counting::Dense => queries * keys,
            Counting::Causal => (Mask::Causal.pairs(past + queries) - Mask::Causal.pairs(past)) / ratio,
        };
        let op = self.op(OpKind::Batched, &inputs).scratch(scratch, 0.0).last();
        op.flops = 2.0 * sequences * pairs * indexer.heads * (indexer.head_size + f64::from(u8::from(is_summed)));
        op.flops_scale = FlopsScale::AllPairs;
        self.output("chosen keys", [sequences * choices, rows, top_k], Dtype::Fp32)
    }

    /// What one of an indexer's keys takes. vLLM keeps DeepSeek's in fp8, with an fp32 scale.
    pub fn index_key_bytes(&self, indexer: Indexer) -> f64 {
        match (self.kernels.cache, indexer.scores) {
            (CacheLayout::Paged, IndexScores::Summed) => indexer.head_size + Dtype::Fp32.bytes(),
            _ => indexer.head_size * self.numerics.stream.bytes(),
        }
    }
}
