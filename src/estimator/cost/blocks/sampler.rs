//! The logits of a prompt, and the memory that a server needs to sample from them.

use crate::estimator::cost::graph::{Builder, Dtype, OpKind, TensorId};
use crate::estimator::kernels::LossKernel;
use crate::estimator::model::{Experts, Layer};
use crate::estimator::scenario::{Logits, WeightType};

impl Builder<'_> {
    pub(super) fn served_logits(&mut self, x: TensorId) -> TensorId {
        let tokens = if self.scenario.logits == Logits::All { self.tokens() } else { self.span.sequences };
        let samples = self.kernels.loss == LossKernel::Sampler;
        // vLLM measures its peak at start-up, on a full batch of sequences, and keeps that much free ever after.
        let sampled = if samples { self.scenario.sampled_sequences() } else { 0.0 };
        let weight = self.head_table();
        let logits = self.logits(x, weight, tokens.max(sampled));
        let gpus = if self.scenario.logits == Logits::All { self.scenario.context_parallel } else { 1.0 };
        self.last().flops = self.head_flops(tokens * gpus);
        let logits = self.scaled(logits);
        if samples { self.sample(logits, sampled) } else { logits }
    }

    /// FlashInfer's top-k and top-p, over so many of the rows.
    fn sample(&mut self, logits: TensorId, rows: f64) -> TensorId {
        let wide = self.cast("fp32 logits", logits, Dtype::Fp32);
        let shape = [1.0, rows, self.logit_columns()];
        let masked = self.op(OpKind::Elementwise, &[wide]).output("masked logits", shape, Dtype::Fp32);
        let probabilities = self.map("probabilities", masked);
        self.scratch(self.expert_workspace_bytes(), 0.0).keep_alive(&[logits, wide]);
        probabilities
    }

    /// vLLM's experts work in two buffers that it never frees. Its MXFP4 kernels have none.
    fn expert_workspace_bytes(&self) -> f64 {
        let bytes = |experts: &Experts| {
            let (width, hidden) = (self.shard(experts.width), experts.latent_size.unwrap_or(self.model.hidden));
            self.tokens()
                * experts.per_token
                * (width.max(hidden) + (2.0 * width).max(hidden))
                * self.numerics.compute.bytes()
        };
        let experts = self.model.layers.kinds().iter().filter_map(Layer::experts);
        experts.filter(|_| self.scenario.weight_dtype != Some(WeightType::Mxfp4)).map(bytes).fold(0.0, f64::max)
    }
}
