//! The audit record: its fields, how it is read, and how one is made from a scenario.

pub mod derive;
pub mod fields;
mod input;
mod read;
#[cfg(not(target_arch = "wasm32"))]
pub mod schema;
mod values;

pub use input::{Kind, kind_of, scenario_in};
pub use read::{Figure, Record, Run};
