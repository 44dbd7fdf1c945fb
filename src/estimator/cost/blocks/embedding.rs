use crate::estimator::cost::graph::{Builder, Graph, OpKind, Role, TensorId, TokenSpan, Weight, WeightKind};
use crate::estimator::cost::operators::{Linear, MatrixSplit};
use crate::estimator::kernels::TowerLoading;
use crate::estimator::model::{Embedding, PerLayerEmbedding, Vision, VisionKind};
use crate::estimator::scenario::Scenario;

/// With `as_leaf`, frozen embeddings are made to need a gradient, and autograd keeps them for it.
pub fn embedding(scenario: &Scenario, span: TokenSpan, as_leaf: bool) -> Graph {
    let mut builder = Builder::new(scenario, span);
    let Embedding { positions, scaled, dropout, per_layer } = builder.model.embedding;
    builder.module = "embedding";
    let table = builder.embedding_table();
    let (shape, dtype) = (builder.stream_shape(), builder.numerics.stream);
    let mut x = builder.op(OpKind::Elementwise, &[table]).output("embeddings", shape, dtype);
    builder.sums_result(builder.bytes(x) * scenario.sequence_split());
    if builder.kernels.whole_embedding_gradient && builder.needs_gradient(table) {
        builder.scratch(0.0, builder.bytes(table) * (scenario.tensor_parallel - 1.0));
    }
    builder.graph.tensors[x].needs_gradient |= as_leaf;
    // Otherwise they are the first layer's input, which that layer keeps itself.
    if as_leaf && (positions.is_some() || builder.model.streams > 1.0 || scaled || dropout || scenario.offload) {
        builder.last().saves.push(x);
    }
    if scaled {
        x = builder.map("scaled embeddings", x);
    }
    if let Some(rows) = positions {
        let positions = builder.matrix(WeightKind::Plain, rows * builder.model.hidden, [rows, builder.model.hidden]);
        x = builder.op(OpKind::Elementwise, &[x, positions]).output("embeddings with positions", shape, dtype);
    }
    x = builder.dropout(dropout, x);
    if let Some(per_layer) = per_layer {
        x = with_per_layer_inputs(&mut builder, per_layer, x);
    }
    if builder.model.streams > 1.0 {
        x = builder.with_width("a copy for each stream", x, builder.all_streams_shape()[2]);
    }
    if let Some(projector) = towers(&mut builder).filter(|_| scenario.trains_tower()) {
        // Under LoRA the tower's adapters, which are in blocks of their own, want this gradient.
        builder.graph.tensors[x].needs_gradient |= builder.training && !span.evaluates;
        x = builder.op(OpKind::Elementwise, &[x, projector]).output("embeddings with images", shape, dtype);
        keep_tower_ends(&mut builder);
    }
    builder.finish(x)
}

/// What a trained tower keeps outside its layers, where no checkpoint reaches.
fn keep_tower_ends(builder: &mut Builder) {
    let scenario = builder.scenario;
    let Some(vision) = scenario.vision() else { return };
    let (tokens, compute) = (scenario.image_tokens() * scenario.sequences(), builder.numerics.compute);
    let (patches, mergers) = (vision.patches(tokens), vision.mergers());
    builder.kept_output("patches of the images", [1.0, patches, vision.values_per_patch()], compute);
    for name in ["mergers' inputs", "mergers' normed inputs", "mergers' projections", "mergers' activations"] {
        builder.kept_output(name, [mergers, patches, vision.width], compute);
    }
    builder.kept_output("mergers' results", [mergers, tokens, builder.model.hidden], compute);
}

/// They are loaded with the embedding, on the first stage. The layers of a vision tower that trains are blocks of their own.
fn towers(builder: &mut Builder) -> Option<TensorId> {
    let (towers, scenario) = (builder.scenario.model.checkpoint.towers?, builder.scenario);
    let trained = scenario.vision().filter(|_| scenario.train_tower);
    let whole = (towers.parameters - trained.map_or(0.0, Vision::layer_parameters)).max(0.0);
    let local = match builder.kernels.towers {
        TowerLoading::None => return None,
        TowerLoading::Split if towers.are_split => builder.shard(whole),
        TowerLoading::Split | TowerLoading::Whole => whole,
    };
    builder.module = "towers";
    // Nearly all of Gemma 4's rest is its audio tower, which gets no gradient from images.
    let kind = WeightKind::Towers { train: trained.is_some_and(|vision| vision.kind != VisionKind::Gemma4) };
    Some(builder.add_weight(Weight { kind, whole, local, sides: None, experts: None, bits: None, is_embedding: false }))
}

/// Returns `x`. The inputs are kept until every layer is done with them.
fn with_per_layer_inputs(builder: &mut Builder, per_layer: PerLayerEmbedding, x: TensorId) -> TensorId {
    let PerLayerEmbedding { vocabulary, width, norm } = per_layer;
    builder.module = "per-layer embedding";
    let columns = builder.model.layers.len() as f64 * width;
    let table = builder.matrix(WeightKind::Plain, vocabulary * columns, [builder.shard(vocabulary), columns]);
    let (shape, dtype) = (builder.with_columns(x, columns), builder.dtype(x));
    let rows = builder.op(OpKind::Elementwise, &[table]).output("embeddings", shape, dtype);
    let projected = builder.linear(x, Linear::new("projection", columns, MatrixSplit::Whole, false));
    // The first layer counts its own input.
    builder.graph.ops.iter_mut().for_each(|op| op.saves.retain(|saved| *saved != x));
    let normed = builder.without_liger(|builder| builder.norm_by(builder.kernels.norm, projected, norm, width));
    builder.keep_alive(&[projected]);
    let inputs = builder.add("per-layer inputs", normed, rows);
    builder.op(OpKind::Free, &[x, inputs]).last().saves.push(inputs);
    builder.output_as(Role::View, "embeddings", builder.shape(x), dtype)
}
