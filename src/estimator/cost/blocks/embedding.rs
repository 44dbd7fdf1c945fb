use crate::estimator::cost::graph::{Builder, Graph, OpKind, TokenSpan, WeightKind};
use crate::estimator::model::Embedding;
use crate::estimator::scenario::Scenario;

/// With `as_leaf`, frozen embeddings are made to need a gradient, and autograd keeps them for it.
pub fn embedding(scenario: &Scenario, span: TokenSpan, as_leaf: bool) -> Graph {
    let mut builder = Builder::new(scenario, span);
    let Embedding { positions, scaled, dropout } = builder.model.embedding;
    builder.module = "embedding";
    let table = builder.vocabulary_table();
    let (shape, dtype) = (builder.stream_shape(), builder.numerics.stream);
    let mut x = builder.op(OpKind::Elementwise, &[table]).output("embeddings", shape, dtype);
    if builder.kernels.whole_embedding_gradient && builder.needs_gradient(table) {
        builder.scratch(0.0, builder.bytes(table) * (scenario.tensor_parallel - 1.0));
    }
    builder.graph.tensors[x].needs_gradient |= as_leaf;
    // Otherwise they are the first layer's input, which that layer keeps itself.
    if as_leaf && (positions.is_some() || scaled || dropout || scenario.offload) {
        builder.last().saves.push(x);
    }
    if scaled {
        x = builder.map("scaled embeddings", x);
    }
    if let Some(rows) = positions {
        let positions = builder.matrix(WeightKind::Plain, rows * builder.model.hidden, [rows, builder.model.hidden]);
        x = builder.op(OpKind::Elementwise, &[x, positions]).output("embeddings with positions", shape, dtype);
    }
    let x = builder.dropout(dropout, x);
    builder.finish(x)
}
