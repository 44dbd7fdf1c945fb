//! All that one GPU allocates and frees, from loading the model to the end of its second step.
//!
//! The list of tensors, the timeline, the allocator's replay and an error's candidates are read from this trace.
//! `stage` reaches the same peak in closed form, for the headline and the planner, and `tests` holds the two equal.

mod blocks;
mod events;
mod gathering;
mod gradients;
mod phases;
mod readings;
#[cfg(test)]
mod tests;
mod tracer;

pub use events::Trace;
pub use phases::Extent;
pub use readings::Failure;
