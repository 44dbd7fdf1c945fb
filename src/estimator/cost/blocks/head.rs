//! What comes after the layers: the final norm, the logits and the loss.

use crate::estimator::cost::graph::{
    Builder, Dtype, Gradient, Graph, OpKind, Place, Role, TensorId, TokenSpan, Weights,
};
use crate::estimator::cost::kernels::LossKernel;
use crate::estimator::cost::operators::Product;
use crate::estimator::model::LogitScaling;
use crate::estimator::scenario::{Logits, Loss, Scenario};

const SCALAR: [f64; 3] = [1.0; 3];

/// The graph's weights include the head's, tied or not.
pub fn head(scenario: &Scenario, span: TokenSpan) -> Graph {
    let mut builder = Builder::new(scenario, span);
    builder.module = "final norm";
    let x = builder.given(
        "last layer's output",
        builder.stream_shape(),
        builder.stream,
        Role::Activation,
        builder.training,
    );
    let normed = builder.norm("final norm", x, builder.model.head.norm, builder.model.hidden);
    builder.graph.weights_before_table = builder.graph.weights;
    (builder.place, builder.module) = (Place::Head, "loss");
    let normed = builder.gathered(normed);
    let output = match scenario.loss {
        _ if !builder.training => builder.served_logits(normed),
        Loss::Plain => builder.plain_loss(normed),
        Loss::Chunked => builder.chunked_loss(normed),
        Loss::Fused => builder.fused_loss(normed),
    };
    builder.keep_alive(&[normed]);
    builder.finish(output)
}

/// The weights of the ends that a stage has. A tied table is there once, or once on each end of a pipeline.
pub fn end_weights(scenario: &Scenario, embedding: Option<&Graph>, head: Option<&Graph>) -> Weights {
    let mut weights = embedding.map(|graph| graph.weights).unwrap_or_default();
    if let Some(head) = head {
        let shares_table = embedding.is_some() && scenario.model.architecture.head.tied;
        weights += if shares_table { head.weights_before_table } else { head.weights };
    }
    weights
}

impl Builder<'_> {
    fn logit_columns(&self) -> f64 {
        match self.kernels.loss {
            LossKernel::VocabParallel => self.shard(self.model.vocabulary),
            LossKernel::Eager | LossKernel::Sampler => self.model.vocabulary,
        }
    }

    fn head_flops(&self, tokens: f64) -> f64 {
        2.0 * tokens * self.model.hidden * self.model.vocabulary
    }

    /// The logits of `tokens` tokens on this GPU.
    fn logits(&mut self, x: TensorId, weight: TensorId, tokens: f64) -> TensorId {
        let flops = self.head_flops(tokens * self.scenario.context_parallel);
        self.product(x, Product::plain("logits", weight, [1.0, tokens, self.logit_columns()], flops))
    }

    fn scaled(&mut self, logits: TensorId) -> TensorId {
        match self.model.head.scaling {
            Some(LogitScaling::SoftCap(_)) => self.soft_cap(logits),
            Some(LogitScaling::Divide(_)) => self.map("scaled logits", logits),
            None => logits,
        }
    }

    fn tokens(&self) -> f64 {
        self.span.sequences * self.rows()
    }

    fn served_logits(&mut self, x: TensorId) -> TensorId {
        let tokens = if self.scenario.logits == Logits::All { self.tokens() } else { self.span.sequences };
        let weight = self.vocabulary_table();
        let logits = self.logits(x, weight, tokens);
        if self.scenario.logits == Logits::Last {
            self.last().flops = self.head_flops(tokens);
        }
        let logits = self.scaled(logits);
        if self.kernels.loss == LossKernel::Sampler { self.cast("fp32 logits", logits, Dtype::Fp32) } else { logits }
    }

    fn plain_loss(&mut self, x: TensorId) -> TensorId {
        let weight = self.vocabulary_table();
        let logits = self.logits(x, weight, self.tokens());
        let logits = self.scaled(logits);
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
            return loss;
        }
        let wide = self.cast("fp32 logits", logits, Dtype::Fp32);
        let logarithms = self.map_keeping_output("log-softmax of the logits", wide);
        let loss = self.op(OpKind::Elementwise, &[logarithms]).saves(&[logarithms]).output("loss", SCALAR, Dtype::Fp32);
        self.kept_output("labels", per_token, Dtype::Int64);
        self.keep_alive(&[wide]);
        loss
    }

    /// The first chunk is described in full. It is the last to go back, when the others' gradients are all there, so
    /// one operator can stand for the others, however many they are.
    fn chunked_loss(&mut self, x: TensorId) -> TensorId {
        let (tokens, hidden) = (self.tokens(), self.model.hidden);
        let chunk = self.scenario.loss_chunk_tokens.min(tokens);
        let here = self.shape(x)[1] / self.rows();
        let rows = |tokens: f64| [1.0, (tokens * here).ceil(), hidden];
        let [first, others] = self.split(x, [("first chunk", rows(chunk)), ("other chunks", rows(tokens - chunk))]);
        let weight = self.vocabulary_table();
        self.place = Place::LossChunk;
        let weight = self.cast("16-bit copy of a weight", weight, self.compute);
        let logits = self.logits(first, weight, chunk);
        let loss = self.cross_entropy(logits);
        self.place = Place::Head;
        if chunk == tokens {
            return loss;
        }
        let flops = self.head_flops((tokens - chunk) * self.scenario.context_parallel);
        self.op(OpKind::Linear, &[others, weight]).saves(&[others]).product_flops(flops, others, weight);
        self.last().runs_twice = true;
        let rest = self.output("loss", SCALAR, Dtype::Fp32);
        self.add("loss", loss, rest)
    }

    /// Makes each chunk's logits, turns them into gradients in place, and keeps the gradients.
    fn fused_loss(&mut self, x: TensorId) -> TensorId {
        let weight = self.vocabulary_table();
        let chunk = self.scenario.loss_chunk_tokens.min(self.tokens());
        let trains = self.needs_gradient(weight);
        let scratch =
            chunk * self.logit_columns() * self.compute.bytes() + if trains { self.bytes(weight) } else { 0.0 };
        let flops = self.head_flops(self.tokens() * self.scenario.context_parallel);
        self.op(OpKind::Linear, &[x, weight])
            .product_flops(flops, x, weight)
            .scratch(scratch, 0.0)
            .gradient(Gradient::Kept);
        let loss = self.output("loss", SCALAR, Dtype::Fp32);
        self.kept_output("gradient of the hidden states", self.shape(x), self.dtype(x));
        if trains {
            self.kept_output("gradient of the head", self.shape(weight), self.dtype(weight));
        }
        loss
    }
}
