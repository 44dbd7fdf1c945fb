//! Compares, searches and sweeps estimates. `Assessment` and `Plan` hold all that the front ends show.

mod advice;
mod alternatives;
mod assessment;
mod bound;
mod candidate;
mod doubts;
mod faults;
mod fixes;
mod further;
mod gpu_types;
pub mod layouts;
mod levers;
mod mixes;
mod outcome;
mod picks;
mod reach;
mod remedies;
mod search;
pub mod sweep;
mod variants;

pub use advice::what_tight_risks;
pub use alternatives::{Alternative, can_run, levers, policies};
pub use assessment::{Assessment, KeptGroup, Reach};
pub use candidate::Candidate;
pub use doubts::doubts;
pub use fixes::{Fix, fixes};
pub use further::{Further, further};
pub use gpu_types::{OnGpu, Standing, on_each_gpu};
pub use outcome::laid_out;
pub use outcome::{Outcome, Plan};
pub use picks::{Merit, Pick};
pub use reach::longest_context;
pub use remedies::Remedy;
pub use search::minimised;
pub use search::{MARGIN_PERCENT, best, simplest};
