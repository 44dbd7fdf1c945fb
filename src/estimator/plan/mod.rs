//! Compares, searches and sweeps estimates. `Assessment` and `Plan` hold all that the front ends show.

mod advice;
mod alternatives;
mod assessment;
mod bound;
mod candidate;
mod further;
mod levers;
mod mixes;
mod outcome;
mod picks;
mod reach;
mod remedies;
mod search;
pub mod sweep;
mod variants;

pub use alternatives::{Alternative, levers, policies};
pub use assessment::{Assessment, KeptGroup, Reach};
pub use candidate::Candidate;
pub use further::{Further, further};
pub use outcome::{Outcome, Plan};
pub use picks::{Merit, Pick};
pub use reach::longest_context;
pub use remedies::Remedy;
pub use search::{best, simplest};
