//! From a scenario to its memory, FLOPs and time. Each part uses only those listed before it.

// Rates, and a clock that turns work into time.
mod time;

// A graph of operators, and its walk under one policy, forward and back.
mod graph;
mod walk;

// The model as such graphs.
mod blocks;
mod bodies;
mod operators;

// What the tensors need beside their own bytes.
mod allocator;

// The results.
mod breakdown;
mod estimate;
mod inventory;

// The blocks added up.
mod allocations;
mod prefill;
mod tradeoff;
mod training;

#[cfg(test)]
mod tests;

pub use allocations::{Allocated, allocations};
pub use bodies::{SplitSize, changes_product_in_place, split_sizes};
pub use breakdown::{MemoryPart, Moment};
pub use estimate::{Estimate, Fit};
pub use inventory::{Entry, Inventory};
pub use time::{Time, TimePart};
pub use tradeoff::{Tradeoff, estimate, has_adapters, inventory, rates};
pub use training::{KeptTensor, LayerCost, MaskSet, OperatorBound, Pipeline, Schedule, Stage, Step, StepBound};
