//! The audit record: its fields, how it is read, and how one is made from a scenario.

pub mod derive;
pub mod fields;
mod input;
pub mod measured;
mod misnamed;
mod read;
mod values;

pub use fields::Basis;
pub use input::{COMPARISON_VERSION, DocumentKind, is_comparison, kind_of, scenario_in};
pub use read::{Record, StatedScenario};
pub use values::StatedFigure;
