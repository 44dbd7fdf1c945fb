//! A policy as a choice of region: the operators whose kept tensors are dropped, and made again when needed.

use std::ops::Range;

use super::graph::{Graph, Kind, Place};
use crate::scenario::{Policy, Scenario, Stack};

#[derive(Debug, Clone, Default)]
pub struct Region {
    pub ops: Range<usize>,
    /// Operators whose outputs are kept all the same.
    pub keeps: &'static [Kind],
    /// Replays every operator, where a non-reentrant checkpoint stops at the last tensor that is needed.
    pub whole: bool,
    /// The region's input waits on the host.
    pub offload: bool,
}

impl Region {
    pub fn of_policy(graph: &Graph, policy: Policy, scenario: &Scenario) -> Self {
        let (ops, keeps): (_, &[Kind]) = match policy {
            Policy::None => return Self::default(),
            Policy::CoreAttention => (span(graph, &[Place::Core]), &[]),
            Policy::Attention => (span(graph, &[Place::Attention, Place::Core]), &[]),
            Policy::Mlp => (span(graph, &[Place::Mlp]), &[]),
            Policy::KeepMatmuls => (0..graph.ops.len(), &[Kind::Linear, Kind::FusedAttention]),
            Policy::KeepAttention => (0..graph.ops.len(), &[Kind::FusedAttention]),
            Policy::Full => (0..graph.ops.len(), &[]),
        };
        // Megatron-LM's own checkpoint is always reentrant.
        let whole = match scenario.stack {
            Stack::Megatron => keeps.is_empty(),
            _ => policy == Policy::Full && scenario.training.reentrant,
        };
        Self { ops, keeps, whole, offload: scenario.training.offload && policy.spans_layer() }
    }

    pub fn of_loss(graph: &Graph) -> Self {
        Self { ops: span(graph, &[Place::LossChunk]), ..Self::default() }
    }
}

fn span(graph: &Graph, places: &[Place]) -> Range<usize> {
    let inside = |op: &super::graph::Op| places.contains(&op.place);
    let ends = graph.ops.iter().position(inside).zip(graph.ops.iter().rposition(inside));
    ends.map_or(0..0, |(first, last)| first..last + 1)
}
