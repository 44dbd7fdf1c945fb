//! Compares, searches and sweeps estimates. `Assessment` and `Plan` hold all that the front ends show.

mod advice;
mod alternatives;
mod assessment;
mod bound;
mod candidate;
mod levers;
mod mixes;
mod outcome;
mod reach;
mod remedies;
mod search;
pub mod sweep;
mod variants;

pub use alternatives::Alternative;
pub use assessment::{Assessment, KeptGroup, Reach};
pub use candidate::Candidate;
pub use outcome::{Outcome, Plan};
pub use search::best;
