//! From a scenario to its memory, FLOPs and rough time. Each part uses only those listed before it.

// A graph of operators, and its walk under one policy, forward and back.
mod graph;
mod walk;

// The model as such graphs.
mod blocks;
mod bodies;
mod operators;

// The results.
mod breakdown;
mod estimate;
mod inventory;
mod time;

// The blocks added up.
mod comparison;
mod prefill;
mod training;

#[cfg(test)]
mod tests;

pub use bodies::{SplitSize, changes_product_in_place, split_sizes};
pub use breakdown::{MemoryPart, Moment};
pub use comparison::{Comparison, estimate, inventory};
pub use estimate::{Estimate, Fit};
pub use inventory::{Entry, Inventory};
pub use time::HOST_LINK_GB_PER_S;
pub use training::{KeptTensor, LayerCost, MaskSet, Pipeline, Stage, Step};
