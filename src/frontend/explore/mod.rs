//! What the page shows of a run, as plain data. It works out the `headline` itself from one estimate. All that takes
//! many estimates is a question to a worker.

pub mod alternatives;
pub mod claim;
pub mod details;
pub mod headline;
pub mod plans;
mod query;
#[cfg(test)]
mod tests;

pub use query::{RunQuery, RunText, Searched};
