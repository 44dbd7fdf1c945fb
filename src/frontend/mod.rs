//! The command and the page, and what they share. Each part uses only those listed before it.

// Results as text, shapes and links.
mod link;
pub mod report;

pub mod chart;

// What the page shows and holds, with no browser in it.
pub mod explore;
pub mod workspace;

pub mod command;
#[cfg(target_arch = "wasm32")]
pub mod web;

#[cfg(test)]
mod fuzz;
