//! What comes before the layers and after them: the embedding, and the head with its loss.

use super::linear::{Linear, Split};
use crate::cost::builder::{Builder, Span};
use crate::cost::graph::{Dtype, Gradient, Graph, Id, Kind, Place, Role};
use crate::cost::weights::{Use, Weights};
use crate::model::Positions;
use crate::scenario::{Loss, Scenario};

const SCALAR: [f64; 3] = [1.0; 3];

/// With `as_leaf`, frozen embeddings are made to need a gradient, and autograd keeps them for it.
pub fn embedding(scenario: &Scenario, span: Span, as_leaf: bool) -> Graph {
    let mut builder = Builder::new(scenario, span);
    let model = builder.model;
    builder.module = "embedding";
    let table = builder.table();
    let (shape, dtype) = (builder.stream_shape(), builder.stream);
    let mut x = builder.op(Kind::Elementwise, &[table]).output("embeddings", shape, dtype);
    // PyTorch's tensor parallel makes the gradient of the whole table on every GPU.
    if !builder.fused && builder.needs_gradient(table) {
        let others = builder.bytes(table) * (scenario.layout.tensor - 1.0);
        builder.scratch(0.0, others);
    }
    let learned = model.family.positions == Positions::Learned;
    builder.graph.tensors[usize::from(x)].needs_gradient |= as_leaf;
    // Otherwise they are the first layer's input, which that layer keeps itself.
    if as_leaf && (learned || model.embedding_dropout || scenario.training.offload) {
        builder.last().saves.push(x);
    }
    if learned {
        let size = model.max_length.unwrap_or(0.0) * model.hidden;
        let positions = builder.weight(Use::Plain, size, size);
        x = builder.op(Kind::Elementwise, &[x, positions]).output("embeddings with positions", shape, dtype);
    }
    let x = builder.dropout(model.embedding_dropout, x);
    builder.finish(x)
}

/// The sines and cosines that the layers share.
pub fn position_table_bytes(scenario: &Scenario, span: Span) -> f64 {
    let builder = Builder::new(scenario, span);
    let model = &scenario.model;
    let windowed = |wanted: bool| model.layers.iter().any(|layer| layer.window.is_some() == wanted);
    let tables = if model.family.name == "gemma3_text" && windowed(true) && windowed(false) { 2.0 } else { 1.0 };
    let width = if model.family.attention_sinks { 1.0 } else { 2.0 } * model.rotary_size;
    tables * builder.rows() * width * builder.stream.bytes()
}

/// The final norm, the head, and in training the loss. The graph's weights include the head's, tied or not.
pub fn head(scenario: &Scenario, span: Span) -> Graph {
    let mut builder = Builder::new(scenario, span);
    builder.module = "final norm";
    let x = builder.given(
        "last layer's output",
        builder.stream_shape(),
        builder.stream,
        Role::Activation,
        builder.training,
    );
    let normed = builder.norm("final norm", x, builder.model.hidden);
    builder.graph.weights_before_table = builder.graph.weights;
    (builder.place, builder.module) = (Place::Head, "loss");
    let normed = builder.gathered(normed);
    let output = match scenario.training.loss {
        _ if !builder.training => builder.served_logits(normed),
        Loss::Plain => builder.plain_loss(normed),
        Loss::Chunked => builder.chunked_loss(normed),
        Loss::Fused => builder.fused_loss(normed),
    };
    builder.still_named(&[normed]);
    builder.finish(output)
}

/// The head's weights, less a table that is the embedding's.
pub fn head_counted_once(scenario: &Scenario, head: &Graph) -> Weights {
    if scenario.model.tied_embeddings { head.weights_before_table } else { head.weights }
}

/// The weights of the ends that a stage has. A tied table is there once, or once on each end of a pipeline.
pub fn end_weights(scenario: &Scenario, embedding: Option<&Graph>, head: Option<&Graph>) -> Weights {
    let mut weights = embedding.map(|graph| graph.weights).unwrap_or_default();
    if let Some(head) = head {
        weights += if embedding.is_some() { head_counted_once(scenario, head) } else { head.weights };
    }
    weights
}

impl Builder<'_> {
    /// Megatron-LM leaves each GPU its share of the vocabulary; the others gather the logits.
    fn logit_columns(&self) -> f64 {
        if self.fused && self.training { self.share(self.model.vocabulary) } else { self.model.vocabulary }
    }

    fn table(&mut self) -> Id {
        let (vocabulary, hidden) = (self.model.vocabulary, self.model.hidden);
        self.weight(Use::Plain, vocabulary * hidden, self.share(vocabulary) * hidden)
    }

    fn head_flops(&self, tokens: f64) -> f64 {
        2.0 * tokens * self.model.hidden * self.model.vocabulary
    }

    /// The logits of `tokens` tokens on this GPU.
    fn logits(&mut self, x: Id, weight: Id, tokens: f64) -> Id {
        let linear = Linear { usage: Use::Plain, ..Linear::new("logits", self.model.vocabulary, Split::Whole, false) };
        let flops = self.head_flops(tokens * self.scenario.layout.context);
        self.product(linear, x, weight, None, [1.0, tokens, self.logit_columns()], flops)
    }

    fn capped(&mut self, logits: Id) -> Id {
        if self.model.capped_logits { self.soft_cap(logits) } else { logits }
    }

    fn tokens(&self) -> f64 {
        self.span.sequences * self.rows()
    }

    fn served_logits(&mut self, x: Id) -> Id {
        let tokens = if self.scenario.prefill.all_logits { self.tokens() } else { self.span.sequences };
        let weight = self.table();
        let logits = self.logits(x, weight, tokens);
        if !self.scenario.prefill.all_logits {
            self.last().flops = self.head_flops(tokens);
        }
        let logits = self.capped(logits);
        // vLLM samples in fp32.
        if self.fused { self.cast("fp32 logits", logits, Dtype::Fp32) } else { logits }
    }

    fn plain_loss(&mut self, x: Id) -> Id {
        let weight = self.table();
        let logits = self.logits(x, weight, self.tokens());
        let logits = self.capped(logits);
        let loss = self.cross_entropy(logits);
        self.still_named(&[logits]);
        loss
    }

    fn cross_entropy(&mut self, logits: Id) -> Id {
        let (shape, per_token) = (self.shape(logits), self.with_columns(logits, 1.0));
        if self.fused {
            // The softmax, and later its gradient, are made in place in one fp32 copy.
            let loss = self.op(Kind::Elementwise, &[logits]).output("loss", SCALAR, Dtype::Fp32);
            self.kept_output("softmax of the logits", shape, Dtype::Fp32);
            return loss;
        }
        let wide = self.cast("fp32 logits", logits, Dtype::Fp32);
        let logarithms = self.map_keeping_output("log-softmax of the logits", wide);
        let loss = self.op(Kind::Elementwise, &[logarithms]).saves(&[logarithms]).output("loss", SCALAR, Dtype::Fp32);
        self.kept_output("labels", per_token, Dtype::Int64);
        self.still_named(&[wide]);
        loss
    }

    /// The first chunk is described in full. It is the last to go back, when the others' gradients are all there, so
    /// one operator can stand for the others, however many they are.
    fn chunked_loss(&mut self, x: Id) -> Id {
        let (tokens, hidden) = (self.tokens(), self.model.hidden);
        let chunk = self.scenario.training.loss_chunk.min(tokens);
        let here = self.shape(x)[1] / self.rows();
        let rows = |tokens: f64| [1.0, (tokens * here).ceil(), hidden];
        let [first, others] = self.split(x, [("first chunk", rows(chunk)), ("other chunks", rows(tokens - chunk))]);
        let weight = self.table();
        self.place = Place::LossChunk;
        let weight = self.cast("16-bit copy of a weight", weight, self.compute);
        let logits = self.logits(first, weight, chunk);
        let loss = self.cross_entropy(logits);
        self.place = Place::Head;
        if chunk == tokens {
            return loss;
        }
        let flops = self.head_flops((tokens - chunk) * self.scenario.layout.context);
        self.op(Kind::Linear, &[others, weight]).saves(&[others]).product_flops(flops, others, weight);
        self.last().runs_twice = true;
        let rest = self.output("loss", SCALAR, Dtype::Fp32);
        self.add("loss", loss, rest)
    }

    /// Makes each chunk's logits, turns them into gradients in place, and keeps the gradients.
    fn fused_loss(&mut self, x: Id) -> Id {
        let weight = self.table();
        let chunk = self.scenario.training.loss_chunk.min(self.tokens());
        let trains = self.needs_gradient(weight);
        let scratch =
            chunk * self.logit_columns() * self.compute.bytes() + if trains { self.bytes(weight) } else { 0.0 };
        let flops = self.head_flops(self.tokens() * self.scenario.layout.context);
        self.op(Kind::Linear, &[x, weight])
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
