//! A policy as a choice of region: the operators whose kept tensors are dropped, and made again when needed.

use std::ops::Range;

use crate::estimator::cost::graph::{Graph, Op, OpKind, Place};
use crate::estimator::kernels::Reentrance;
use crate::estimator::scenario::{Policy, Scenario};
use crate::estimator::trainers;

#[derive(Debug, Clone, Default)]
pub struct Region {
    pub ops: Range<usize>,
    /// Operators whose outputs are kept all the same.
    pub keeps: Vec<usize>,
    /// Operators of which so many bytes are kept beside that.
    pub keeps_more: Vec<(usize, f64)>,
    /// Replays every operator, where a non-reentrant checkpoint stops at the last tensor that is needed.
    pub reentrant: bool,
    /// The region's input waits on the host.
    pub offload: bool,
    /// So does all that autograd keeps outside the region.
    pub offloads_saved: bool,
}

impl Region {
    pub fn of_policy(graph: &Graph, policy: Policy, scenario: &Scenario) -> Self {
        let all = 0..graph.ops.len();
        let of_kind = |kind: OpKind| all.clone().filter(move |&index| graph.ops[index].kind == kind);
        let (attention, products) = (of_kind(OpKind::FusedAttention), of_kind(OpKind::Linear));
        let (ops, keeps) = match policy {
            Policy::None => return Self { offloads_saved: scenario.offload_activations, ..Self::default() },
            Policy::CoreAttention => (span(graph, &[Place::Core]), Vec::new()),
            Policy::Attention => (span(graph, &[Place::Attention, Place::Core]), Vec::new()),
            Policy::Mlp => (span(graph, &[Place::Mlp]), Vec::new()),
            Policy::KeepMatmuls => (all.clone(), attention.chain(products).collect()),
            Policy::KeepAlternateMatmuls => {
                let counted = products.filter(|&index| !graph.ops[index].routed);
                (all.clone(), attention.chain(counted.step_by(2)).collect())
            }
            Policy::KeepAttention => (all.clone(), attention.collect()),
            Policy::Full => (all.clone(), Vec::new()),
        };
        let reentrant = match trainers::kernels(scenario).checkpoint {
            // A policy that keeps outputs needs PyTorch's own checkpoint in any stack.
            Reentrance::AlwaysReentrant => policy == Policy::Full || !policy.spans_layer(),
            Reentrance::Torch => policy == Policy::Full && scenario.reentrant,
        };
        Self {
            keeps_more: around_scatters(graph, policy, &keeps),
            ops,
            keeps,
            reentrant,
            offload: scenario.offload && policy.spans_layer(),
            offloads_saved: false,
        }
    }

    /// A non-reentrant checkpoint around all of it.
    pub fn whole(graph: &Graph) -> Self {
        Self { ops: 0..graph.ops.len(), ..Self::default() }
    }

    pub fn of_loss(graph: &Graph) -> Self {
        Self { ops: span(graph, &[Place::LossChunk]), ..Self::default() }
    }
}

/// Under sequence parallel, a product that is kept has all the tokens. torchtitan's policy keeps each scattered result too.
fn around_scatters(graph: &Graph, policy: Policy, keeps: &[usize]) -> Vec<(usize, f64)> {
    let scattering = graph.ops.iter().enumerate().filter(|(_, op)| op.unscattered_bytes > 0.0);
    let more = |(index, op): (usize, &Op)| {
        let scattered_bytes = graph[op.outputs[0]].bytes;
        match (policy, keeps.contains(&index)) {
            (Policy::KeepAlternateMatmuls, true) => Some((index, op.unscattered_bytes)),
            (Policy::KeepAlternateMatmuls, false) => Some((index, scattered_bytes)),
            (_, true) => Some((index, op.unscattered_bytes - scattered_bytes)),
            (_, false) => None,
        }
    };
    scattering.filter_map(more).collect()
}

fn span(graph: &Graph, places: &[Place]) -> Range<usize> {
    let inside = |op: &Op| places.contains(&op.place);
    let ends = graph.ops.iter().position(inside).zip(graph.ops.iter().rposition(inside));
    ends.map_or(0..0, |(first, last)| first..last + 1)
}
