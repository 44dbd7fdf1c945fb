//! One graph under one policy, forward and back. That walk gives every figure.

mod autograd;
mod memory;
mod profile;
mod region;
mod stopwatch;

pub use autograd::{BlockTrace, PassTrace, Walked, at_forward_peak, kept, kept_tensors, profile, trace};
pub use memory::{Allocation, Category, Event, Holding};
pub use profile::{FlopsByPart, Profile};
pub use region::Region;
pub use stopwatch::forward_work;
