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
mod prefill;
mod tensors;
mod tradeoff;
mod training;

#[cfg(test)]
mod tests;

pub use bodies::{SplitSize, changes_product_in_place, split_sizes};
pub use breakdown::{MemoryPart, Moment};
pub use estimate::{Estimate, Fit};
pub use inventory::{Allocated, Entry, Inventory};
pub use tensors::{Footprint, allocations, first_failure, footprint, inventory, peak_reserved_bytes, timeline};
pub use time::{Time, TimePart};
pub use tradeoff::{Tradeoff, estimate, has_adapters, rates};
pub use training::{
    Failure, KeptTensor, LayerCost, MaskSet, OperatorBound, Pipeline, Schedule, Stage, Step, StepBound,
};
