//! The use cases' results as structs, which are also their JSON and their TypeScript types.

pub mod answer;
pub mod diagnosis;
pub mod estimate;
pub mod files;
pub mod gpu_types;
pub mod measured;
pub mod plan;
pub mod report;
#[cfg(test)]
mod typescript;
