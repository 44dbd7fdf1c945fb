//! From a scenario to its memory, FLOPs and rough time. Each part uses only those listed before it.

// How a stack runs a model.
mod kernels;

// The model as graphs of operators.
mod blocks;
mod bodies;
mod graph;
mod operators;

// One graph under one policy, forward and back.
mod walk;

// The results.
mod breakdown;
mod estimate;
mod time;

// The blocks added up.
mod comparison;
mod prefill;
mod training;

#[cfg(test)]
mod tests;

pub use bodies::{SplitSize, keep_matmuls_fails, split_sizes};
pub use breakdown::{MemoryBreakdown, MemoryPart, Moment};
pub use comparison::{Comparison, estimate};
pub use estimate::{Estimate, Fit};
pub use kernels::{Checkpoint, Kernels};
pub use time::HOST_LINK_GB_PER_S;
pub use training::{KeptTensor, LayerCost, MaskSet, Pipeline, Stage, Step};
