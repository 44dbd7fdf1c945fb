//! What comes after the layers: the final norm, the logits and the loss.

use crate::estimator::cost::graph::{Builder, Graph, Place, Role, TokenSpan, Weights};
use crate::estimator::kernels::{ChunkedLoss, FusedLoss};
use crate::estimator::scenario::{Loss, Scenario};

/// The graph's weights include the head's, tied or not.
pub fn head(scenario: &Scenario, span: TokenSpan) -> Graph {
    let mut builder = Builder::new(scenario, span);
    builder.module = "final norm";
    let x = builder.given(
        "last layer's output",
        builder.all_streams_shape(),
        builder.numerics.stream,
        Role::Activation,
        builder.training,
    );
    let x = if builder.model.streams > 1.0 { builder.merge_streams(x) } else { x };
    let normed = builder.norm("final norm", x, builder.model.head.norm, builder.model.hidden);
    (builder.place, builder.module) = (Place::Head, "loss");
    let normed = builder.gathered(normed);
    let normed = builder.of_answers(normed);
    let output = match scenario.loss {
        _ if !builder.training => builder.served_logits(normed),
        Loss::Fused if span.evaluates && !builder.kernels.fuses_loss_in_evaluation => builder.plain_loss(normed),
        Loss::Plain => builder.plain_loss(normed),
        Loss::Chunked if builder.kernels.chunked_loss == ChunkedLoss::Tiled => builder.tiled_loss(normed),
        Loss::Chunked => builder.chunked_loss(normed),
        Loss::Fused if builder.kernels.fused_loss == FusedLoss::Unsloth => builder.unsloths_loss(normed),
        Loss::Fused => builder.fused_loss(normed),
    };
    builder.keep_alive(&[normed]);
    builder.finish(output)
}

/// Whether a stage's head has no table of its own, because the embedding there is the same one.
pub fn shares_table(scenario: &Scenario, has_embedding: bool) -> bool {
    has_embedding && scenario.model.architecture.head.tied
}

/// The weights of the ends that a stage has. A tied table is there once, or once on each end of a pipeline.
pub fn end_weights(scenario: &Scenario, embedding: Option<&Graph>, head: Option<&Graph>) -> Weights {
    let mut weights = embedding.map(|graph| graph.weights).unwrap_or_default();
    if let Some(head) = head {
        weights += if shares_table(scenario, embedding.is_some()) { head.weights_before_table } else { head.weights };
    }
    weights
}
