//! The logits, and each way to make a loss of them.

use crate::common::quantity::GIB;
use crate::estimator::cost::graph::{Builder, Dtype, Gradient, OpKind, Place, TensorId};
use crate::estimator::cost::operators::Product;
use crate::estimator::cost::time::{Collective, ProcessGroup};
use crate::estimator::kernels::{FusedLoss, LossKernel};
use crate::estimator::model::LogitScaling;
use crate::estimator::scenario::LOSS_CHUNK_TOKENS;

const SCALAR: [f64; 3] = [1.0; 3];
/// The tokens and the vocabulary of one tile of TRL's loss.
const TRL_TILE: [f64; 2] = [4096.0, 32768.0];
/// With fewer in a chunk, Unsloth's products would be slow.
const UNSLOTH_LEAST_LOGITS: f64 = 512.0 * 151_936.0;

impl Builder<'_> {
    pub(super) fn logit_columns(&self) -> f64 {
        match self.kernels.loss {
            LossKernel::VocabParallel | LossKernel::EagerSharded => self.shard(self.model.vocabulary),
            LossKernel::Eager | LossKernel::Sampler => self.model.vocabulary,
        }
    }

    pub(super) fn head_flops(&self, tokens: f64) -> f64 {
        2.0 * tokens * self.model.hidden * self.model.vocabulary
    }

    /// The logits of `tokens` tokens on this GPU.
    pub(super) fn logits(&mut self, x: TensorId, weight: TensorId, tokens: f64) -> TensorId {
        let flops = self.head_flops(tokens * self.scenario.context_parallel);
        let logits = self.product(x, Product::plain("logits", weight, [1.0, tokens, self.logit_columns()], flops));
        self.shares_input(tokens * self.model.hidden * self.dtype(logits).bytes(), self.needs_gradient(x));
        if self.logit_columns() > self.shard(self.model.vocabulary) {
            let bytes = self.bytes(logits);
            self.timing().forward.exchange(ProcessGroup::Tensor, Collective::AllGather, bytes, false);
        }
        logits
    }

    pub(super) fn scaled(&mut self, logits: TensorId) -> TensorId {
        match self.model.head.scaling {
            Some(LogitScaling::SoftCap(_)) => self.soft_cap(logits),
            Some(LogitScaling::Divide(_) | LogitScaling::Multiply(_)) => self.map("scaled logits", logits),
            None => logits,
        }
    }

    pub(super) fn tokens(&self) -> f64 {
        self.span.sequences * self.rows()
    }

    /// The hidden states that get logits. From here on, the pass has only their tokens.
    pub(super) fn of_answers(&mut self, x: TensorId) -> TensorId {
        let answer = self.scenario.completion_tokens();
        if !(self.training && self.kernels.skips_prompt_logits && answer < self.span.queries) {
            return x;
        }
        self.span.queries = answer;
        let ([sequences, _, hidden], rows, dtype) = (self.shape(x), self.rows(), self.dtype(x));
        self.op(OpKind::Elementwise, &[x]).output("hidden states of the answers", [sequences, rows, hidden], dtype)
    }

    pub(super) fn plain_loss(&mut self, x: TensorId) -> TensorId {
        let weight = self.head_table();
        let logits = self.logits(x, weight, self.tokens());
        let logits = self.scaled(logits);
        if self.kernels.keeps_chosen_softmax {
            let [_, tokens, columns] = self.shape(logits);
            self.kept_output("log-softmax of the chosen answers", [1.0, tokens / 2.0, columns], Dtype::Fp32);
        }
        let loss = self.cross_entropy(logits);
        self.keep_alive(&[logits]);
        loss
    }

    fn cross_entropy(&mut self, logits: TensorId) -> TensorId {
        let (shape, per_token) = (self.shape(logits), self.with_columns(logits, 1.0));
        if self.kernels.loss == LossKernel::VocabParallel {
            // The softmax, and later its gradient, are made in place in one fp32 copy.
            let loss = self.op(OpKind::Elementwise, &[logits]).output("loss", SCALAR, Dtype::Fp32);
            self.kept_output("softmax of the logits", shape, Dtype::Fp32);
            // The maximum and the sum each read it, and three operators rewrite it; going back, one does.
            let wide = shape[0] * shape[1] * shape[2] * Dtype::Fp32.bytes();
            self.extra_traffic(8.0 * wide, 2.0 * wide);
            return loss;
        }
        let wide = self.cast("fp32 logits", logits, Dtype::Fp32);
        let logarithms = self.map_keeping_output("log-softmax of the logits", wide);
        if self.kernels.loss == LossKernel::EagerSharded && self.scenario.tensor_parallel > 1.0 {
            // PyTorch's loss_parallel goes back in plain operators, which make the softmax once more.
            self.scratch(0.0, self.bytes(wide));
        }
        if self.scenario.generates() {
            // The logits are sliced and divided by the temperature, and each of those has a gradient of its own.
            self.scratch(0.0, self.bytes(wide));
        }
        let loss = self.op(OpKind::Elementwise, &[logarithms]).saves(&[logarithms]).output("loss", SCALAR, Dtype::Fp32);
        self.kept_output("labels", per_token, Dtype::Int64);
        self.keep_alive(&[wide]);
        loss
    }

    /// The first chunk is described in full. It is the last to go back, when the others' gradients are all there, so
    /// one operator can stand for the others, however many they are.
    pub(super) fn chunked_loss(&mut self, x: TensorId) -> TensorId {
        let (tokens, hidden) = (self.tokens(), self.model.hidden);
        let chunk = self.scenario.loss_chunk_tokens.unwrap_or(LOSS_CHUNK_TOKENS).min(tokens);
        let here = self.shape(x)[1] / self.rows();
        let rows = |tokens: f64| [1.0, (tokens * here).ceil(), hidden];
        let [first, others] = self.split(x, [("first chunk", rows(chunk)), ("other chunks", rows(tokens - chunk))]);
        let weight = self.head_table();
        self.place = Place::LossChunk;
        let weight = self.cast("16-bit copy of a weight", weight, self.numerics.compute);
        let logits = self.logits(first, weight, chunk);
        let loss = self.cross_entropy(logits);
        self.place = Place::Head;
        let of_chunk = self.graph.ops.iter_mut().filter(|op| op.place == Place::LossChunk);
        of_chunk.for_each(|op| op.timing.repeats = tokens / chunk);
        if chunk == tokens {
            return loss;
        }
        let flops = self.head_flops((tokens - chunk) * self.scenario.context_parallel);
        self.op(OpKind::Linear, &[others, weight]).saves(&[others]).product_flops(flops, others, weight);
        (self.last().own_recompute_flops, self.timing().repeats) = (flops, 0.0);
        let rest = self.output("loss", SCALAR, Dtype::Fp32);
        self.add("loss", loss, rest)
    }

    /// The latest operator takes so many tokens at a time, with so many `passes` over the logits forward and back. Each
    /// chunk adds to the head's gradient.
    fn in_logit_chunks(&mut self, chunk: f64, trains: bool, passes: [f64; 2]) {
        let (chunks, value_bytes) = ((self.tokens() / chunk).ceil(), self.numerics.compute.bytes());
        let [logits, head] = [self.tokens(), self.model.hidden].map(|rows| rows * self.logit_columns() * value_bytes);
        let summed = if trains { chunks * 3.0 * head } else { 0.0 };
        self.extra_traffic(passes[0] * logits, passes[1] * logits + summed).launches(10.0 * chunks, 10.0 * chunks);
    }

    /// TRL's. Going back it makes each tile's logits again, and sums both gradients in fp32.
    pub(super) fn tiled_loss(&mut self, x: TensorId) -> TensorId {
        let weight = self.head_table();
        let labelled = self.map("hidden states of the labelled tokens", x);
        let (hidden, vocabulary, compute) = (self.model.hidden, self.model.vocabulary, self.numerics.compute);
        let [rows, columns] = [self.tokens().min(TRL_TILE[0]), TRL_TILE[1]];
        let casts = if self.dtype(weight) == compute { 0.0 } else { (rows + columns.min(vocabulary)) * hidden };
        let tile = (rows * columns + casts) * compute.bytes();
        let in_fp32 =
            [labelled, weight].into_iter().filter(|&id| self.needs_gradient(id) && self.dtype(id) == Dtype::Half);
        let sums: f64 = in_fp32.map(|id| 2.0 * self.bytes(id)).sum();
        let flops = self.head_flops(self.tokens() * self.scenario.context_parallel);
        self.op(OpKind::Linear, &[labelled, weight]).saves(&[labelled]).product_flops(flops, labelled, weight);
        self.scratch(tile, tile + sums).last().own_recompute_flops = flops;
        self.in_logit_chunks(rows, self.needs_gradient(weight), [2.0, 6.0]);
        self.output("loss", SCALAR, Dtype::Fp32)
    }

    /// Liger's. Its own chunk's logits are about as large as the hidden states.
    pub(super) fn fused_loss(&mut self, x: TensorId) -> TensorId {
        let tokens = self.tokens();
        let own = (tokens / (self.model.vocabulary / self.model.hidden).ceil()).ceil().log2().ceil().exp2();
        self.loss_with_gradients(x, self.scenario.loss_chunk_tokens.unwrap_or(own).min(tokens), self.numerics.compute)
    }

    /// Unsloth's (`fused_linear.py`). Its chunks are in fp32, and take at most 2 GiB or half of what is free.
    pub(super) fn unsloths_loss(&mut self, x: TensorId) -> TensorId {
        let (tokens, vocabulary) = (self.tokens(), self.model.vocabulary);
        let power_below = |rows: f64| rows.log2().floor().exp2();
        let least = power_below(UNSLOTH_LEAST_LOGITS / vocabulary).max(512.0);
        let own = power_below(tokens * self.model.hidden / vocabulary).max(least).min(4096.0);
        let affordable = (self.span.free_bytes / 2.0).min(2.0 * GIB) / (vocabulary * Dtype::Fp32.bytes());
        self.loss_with_gradients(x, own.min(affordable.floor().max(2.0)).min(tokens), Dtype::Fp32)
    }

    /// It makes each chunk's logits, turns them into gradients in place, and keeps the gradients.
    fn loss_with_gradients(&mut self, x: TensorId, chunk: f64, logits: Dtype) -> TensorId {
        let (weight, compute) = (self.head_table(), self.numerics.compute);
        let trains = self.needs_gradient(weight);
        let cast = if self.dtype(weight) == compute { 0.0 } else { self.shape(weight)[2] };
        let scratch = chunk * self.logit_columns() * logits.bytes() + cast * compute.bytes();
        let flops = self.head_flops(self.tokens() * self.scenario.context_parallel);
        // Unsloth adds each chunk's part to a gradient that an earlier micro-batch has left.
        let adds_in_place = self.kernels.fused_loss == FusedLoss::Unsloth && self.scenario.gradient_accumulation > 1.0;
        self.op(OpKind::Linear, &[x, weight][..if adds_in_place { 1 } else { 2 }])
            .product_flops(flops, x, weight)
            .scratch(scratch, 0.0)
            .gradient(Gradient::Kept);
        self.in_logit_chunks(chunk, trains, [4.0, 2.0]);
        let loss = self.output("loss", SCALAR, Dtype::Fp32);
        self.kept_output("gradient of the hidden states", self.shape(x), self.dtype(x));
        if trains && !adds_in_place {
            self.kept_output("gradient of the head", self.shape(weight), self.dtype(weight));
        }
        loss
    }
}
