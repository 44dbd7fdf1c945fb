//! The front door for programs: bytes in, a result out. A key, once released, keeps its name and meaning.

mod answer;
pub(crate) mod diagnosis;
mod estimate;
pub(crate) mod gpu_types;
mod input;
mod plan;
mod report;
pub mod typed;
#[cfg(test)]
mod typescript;

pub use answer::{Answer, check, estimate, plan};
pub(crate) use input::scenario_json;
