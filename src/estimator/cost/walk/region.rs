//! A policy as a choice of region: the operators whose kept tensors are dropped, and made again when needed.

use std::ops::Range;

use crate::estimator::cost::graph::{Graph, Op, OpKind, Place};
use crate::estimator::cost::kernels::{Checkpoint, Kernels};
use crate::estimator::scenario::{Policy, Scenario};

#[derive(Debug, Clone, Default)]
pub struct Region {
    pub ops: Range<usize>,
    /// Operators whose outputs are kept all the same.
    pub keeps: &'static [OpKind],
    /// Replays every operator, where a non-reentrant checkpoint stops at the last tensor that is needed.
    pub reentrant: bool,
    /// The region's input waits on the host.
    pub offload: bool,
}

impl Region {
    pub fn of_policy(graph: &Graph, policy: Policy, scenario: &Scenario) -> Self {
        let (ops, keeps): (_, &[OpKind]) = match policy {
            Policy::None => return Self::default(),
            Policy::CoreAttention => (span(graph, &[Place::Core]), &[]),
            Policy::Attention => (span(graph, &[Place::Attention, Place::Core]), &[]),
            Policy::Mlp => (span(graph, &[Place::Mlp]), &[]),
            Policy::KeepMatmuls => (0..graph.ops.len(), &[OpKind::Linear, OpKind::FusedAttention]),
            Policy::KeepAttention => (0..graph.ops.len(), &[OpKind::FusedAttention]),
            Policy::Full => (0..graph.ops.len(), &[]),
        };
        let reentrant = match Kernels::of(scenario).checkpoint {
            // A policy that keeps outputs needs PyTorch's own checkpoint in any stack.
            Checkpoint::AlwaysReentrant => keeps.is_empty(),
            Checkpoint::Torch => policy == Policy::Full && scenario.reentrant,
        };
        Self { ops, keeps, reentrant, offload: scenario.offload && policy.spans_layer() }
    }

    pub fn of_loss(graph: &Graph) -> Self {
        Self { ops: span(graph, &[Place::LossChunk]), ..Self::default() }
    }
}

fn span(graph: &Graph, places: &[Place]) -> Range<usize> {
    let inside = |op: &Op| places.contains(&op.place);
    let ends = graph.ops.iter().position(inside).zip(graph.ops.iter().rposition(inside));
    ends.map_or(0..0, |(first, last)| first..last + 1)
}
