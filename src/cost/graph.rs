//! A block of the model as data: tensors, and the operators that make and keep them.

use super::weights::Weights;

pub type Id = u16;

/// A few tensors. Inline, because a page builds hundreds of graphs in a frame.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ids {
    items: [Id; 7],
    len: u8,
}

impl Ids {
    pub fn of(ids: &[Id]) -> Self {
        let mut list = Self::default();
        ids.iter().for_each(|&id| list.push(id));
        list
    }

    pub fn push(&mut self, id: Id) {
        self.items[usize::from(self.len)] = id;
        self.len += 1;
    }
}

impl std::ops::Deref for Ids {
    type Target = [Id];

    fn deref(&self) -> &[Id] {
        &self.items[..usize::from(self.len)]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Dtype {
    Byte,
    Half,
    Fp32,
    Int64,
}

impl Dtype {
    pub fn bytes(self) -> f64 {
        [1.0, 2.0, 4.0, 8.0][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["8-bit", "16-bit", "fp32", "int64"][self as usize]
    }

    pub fn widest(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
}

/// Sequences (times heads, for scores), rows and columns, as one GPU holds them.
pub type Shape = [f64; 3];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Activation,
    /// Lives in the storage of the operator's first input.
    View,
    /// Resident before the step, so it takes nothing more.
    Weight,
    /// Autocast's 16-bit copy of a weight. That of a trainable weight is cached until the forward pass ends.
    WeightCopy,
    /// The attention mask, which the layers share.
    Mask,
}

#[derive(Debug, Clone, Copy)]
pub struct Tensor {
    pub module: &'static str,
    pub name: &'static str,
    pub shape: Shape,
    pub dtype: Dtype,
    pub role: Role,
    pub needs_gradient: bool,
    pub bytes: f64,
    /// The last operator during which the forward pass still has a name for it.
    pub last_use: u16,
}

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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Bound by memory traffic.
    Elementwise,
    /// Makes no pass over memory: a view, or a weight's entry into the graph.
    Free,
    /// A linear layer's product.
    Linear,
    /// A batched product, such as eager attention's two. `keep-matmuls` does not keep it.
    Batched,
    FusedAttention,
}

/// How an operator's backward pass comes by its inputs' gradients.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gradient {
    /// Allocates them.
    New,
    /// Passes on the incoming gradient, or views of it.
    Passed,
    /// Hands over what it kept, which already is the gradient.
    Kept,
}

/// What an operator's FLOPs are proportional to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extent {
    Queries,
    Keys,
    Pairs,
}

#[derive(Debug, Clone, Copy)]
pub struct Op {
    pub kind: Kind,
    pub place: Place,
    pub inputs: Ids,
    pub outputs: Ids,
    /// What autograd keeps for the backward pass.
    pub saves: Ids,
    pub gradient: Gradient,
    /// Bytes of temporaries beside the outputs, forward and backward.
    pub scratch: f64,
    pub backward_scratch: f64,
    /// For the whole model, before the GPUs share them, in the scenario's counting convention.
    pub flops: f64,
    pub backward_flops: f64,
    pub extent: Extent,
    /// Stands for further checkpoints like the graph's own, so its FLOPs run twice.
    pub runs_twice: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Graph {
    pub tensors: Vec<Tensor>,
    pub ops: Vec<Op>,
    /// What exists before the block runs. The first is its input.
    pub given: Vec<Id>,
    pub output: Id,
    pub weights: Weights,
    /// For the head: its weights without the table, which may be the embedding's.
    pub weights_before_table: Weights,
    /// The query-key pairs that the kernel visits, over those that are counted.
    pub visited_share: f64,
    /// The tensors in order of their last use, and where each operator's share of them starts.
    dying: Vec<Id>,
    dying_from: Vec<u16>,
}

impl Graph {
    pub fn empty() -> Self {
        let (tensors, ops) = (Vec::with_capacity(96), Vec::with_capacity(96));
        Self { tensors, ops, visited_share: 1.0, ..Self::default() }
    }

    /// Ends the description. The output outlives every operator.
    pub fn finished(mut self, output: Id) -> Self {
        self.output = output;
        self.tensors[usize::from(output)].last_use = self.ops.len() as u16;
        // A counting sort: first the end of each operator's share, which filling it moves back to its start.
        self.dying_from = vec![0; self.ops.len() + 2];
        self.tensors.iter().for_each(|tensor| self.dying_from[usize::from(tensor.last_use)] += 1);
        (1..self.dying_from.len()).for_each(|index| self.dying_from[index] += self.dying_from[index - 1]);
        self.dying = vec![0; self.tensors.len()];
        for (id, tensor) in (0..).zip(&self.tensors) {
            let start = &mut self.dying_from[usize::from(tensor.last_use)];
            *start -= 1;
            self.dying[usize::from(*start)] = id;
        }
        self
    }

    /// The tensors that the forward pass has no name for after this operator.
    pub fn dying_at(&self, op: usize) -> &[Id] {
        &self.dying[usize::from(self.dying_from[op])..usize::from(self.dying_from[op + 1])]
    }
}

impl std::ops::Index<Id> for Graph {
    type Output = Tensor;

    fn index(&self, id: Id) -> &Tensor {
        &self.tensors[usize::from(id)]
    }
}
