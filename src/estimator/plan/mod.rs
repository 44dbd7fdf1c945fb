//! Compares, searches and sweeps estimates.

// One scenario.
mod advice;
mod assessment;
mod candidate;
mod doubts;
mod faults;
mod reach;

// Its best recomputation.
mod bound;
mod mixes;
mod search;
mod variants;

// Its best layout, and what else to change.
pub mod changes;
pub mod layouts;
pub mod sweep;

pub use advice::{on_allocator, on_vllms_limits};
pub use assessment::{Assessment, KeptGroup, Reach};
pub use candidate::Candidate;
pub use doubts::{DECODING_EVIDENCE, doubts};
pub use faults::{Fault, KnownFaults, can_run};
pub use reach::{largest_batch, longest_context, nearest_accepted};
pub use search::{best, leanest, minimised, roomiest, simplest, unhurried};
