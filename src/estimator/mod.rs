//! From a scenario to its memory, FLOPs and plans. Each part uses only those listed before it.

// What a run is.
pub mod gpu;
pub mod model;
pub mod scenario;

// How it is carried out, and by what.
pub mod kernels;
pub mod trainers;

// What it takes.
pub mod cost;

// Whether it can run, and what to type for it.
pub mod reading;
pub mod settings;

// What else it could be.
pub mod plan;

// The same from a trainer's own files, from its crash, and from what it was measured to take.
pub mod diagnosis;
pub mod launch;
pub mod measured;

#[cfg(test)]
mod tests;
