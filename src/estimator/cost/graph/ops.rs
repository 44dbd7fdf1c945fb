use itertools::Itertools;
use smallvec::SmallVec;

use super::tensor::{Role, Tensor, TensorId};
use super::timing::{OpKind, Timing};
use super::weights::{Parameter, Weights};

pub type TensorIds = SmallVec<[TensorId; 4]>;

/// Where an operator sits. A policy chooses its region by this.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    /// Norms and residuals around the modules.
    Between,
    Attention,
    /// The part of the attention module from the scores to the product with V.
    Core,
    Mlp,
    Head,
    /// The part of the head that a chunked loss checkpoints.
    LossChunk,
}

/// How an operator's backward pass comes by its inputs' gradients.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gradient {
    /// Allocates them.
    New,
    /// Passes on the incoming gradient, or views of it.
    Passed,
    /// Hands over what it kept, which already is the gradient, or which it overwrites with the gradient.
    Kept,
}

/// What an operator's FLOPs are proportional to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FlopsScale {
    Queries,
    Keys,
    /// Those that the layer's mask leaves.
    Pairs,
    /// Those of each query with all the earlier keys.
    AllPairs,
}

#[derive(Debug, Clone)]
pub struct Op {
    pub kind: OpKind,
    pub place: Place,
    pub inputs: TensorIds,
    pub outputs: TensorIds,
    /// What autograd keeps for the backward pass.
    pub saves: TensorIds,
    pub gradient: Gradient,
    /// Temporaries beside the outputs.
    pub scratch_bytes: f64,
    pub backward_scratch_bytes: f64,
    /// They are tensors of at most this size each.
    pub temporary_bytes: f64,
    /// A product's result for all the tokens, before sequence parallel scatters it.
    pub unscattered_bytes: f64,
    /// For the whole model, before the GPUs share them, in the scenario's counting convention.
    pub flops: f64,
    pub backward_flops: f64,
    pub flops_scale: FlopsScale,
    /// What it runs again going back, whatever the policy: it has checkpoints inside, or is a kernel that does so.
    pub own_recompute_flops: f64,
    /// A router's product, or the experts'.
    pub routed: bool,
    pub timing: Timing,
}

#[derive(Debug, Clone, Default)]
pub struct Graph {
    pub tensors: Vec<Tensor>,
    pub ops: Vec<Op>,
    /// What exists before the block runs. The first is its input.
    pub given: Vec<TensorId>,
    pub output: TensorId,
    /// What later layers use too. No checkpoint frees it.
    pub lent: TensorIds,
    pub weights: Weights,
    /// The same, one by one.
    pub parameters: Vec<Parameter>,
    /// For the head: its weights without the table, which may be the embedding's.
    pub weights_before_table: Weights,
    /// The query-key pairs that the kernel visits, over those that are counted.
    pub visited_share: f64,
    /// For each operator, the tensors that the forward pass refers to no longer once it has run.
    pub released_after: Vec<TensorIds>,
}

impl Graph {
    /// What autograd keeps for `op`, less the weights and what the layers share.
    pub fn saved_activations(&self, op: &Op) -> impl Iterator<Item = TensorId> {
        op.saves.iter().copied().filter(|&id| !matches!(self[id].role, Role::Weight | Role::Shared | Role::Mask))
    }

    /// The lent tensors, and all that autograd keeps on the way to them.
    pub fn lent_with_history(&self) -> Vec<TensorId> {
        let (mut sources, mut kept) = (self.lent.to_vec(), self.lent.to_vec());
        for op in self.ops.iter().rev().filter(|_| !self.lent.is_empty()) {
            if op.outputs.iter().any(|id| sources.contains(id)) {
                sources.extend(&op.inputs);
                kept.extend(op.saves.iter().filter(|&&id| self[id].role == Role::Activation));
            }
        }
        kept.into_iter().unique().collect()
    }

    /// Ends the description. The output outlives every operator.
    pub(super) fn finished(mut self, output: TensorId) -> Self {
        self.output = output;
        self.released_after = vec![TensorIds::new(); self.ops.len()];
        for (id, tensor) in self.tensors.iter().enumerate().filter(|(id, _)| *id != output) {
            self.released_after[tensor.last_use].push(id);
        }
        self
    }
}

impl std::ops::Index<TensorId> for Graph {
    type Output = Tensor;

    fn index(&self, id: TensorId) -> &Tensor {
        &self.tensors[id]
    }
}
