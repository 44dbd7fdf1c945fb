//! What the page shows of a run, as plain data. It works out the `headline` itself from one estimate. All that takes
//! many estimates is a question to a worker.

mod query;

pub mod alternatives;
pub mod claim;
pub mod hardware;
pub mod headline;
pub mod measured;
pub mod options;
pub mod outlook;
pub mod panel;
pub mod report;
#[cfg(test)]
mod tests;

pub use query::{RunQuery, RunText, Searched};
