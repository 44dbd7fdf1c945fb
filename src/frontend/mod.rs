//! The command and the page, and what they share. Each part uses only those listed before it.

// Results as text, shapes and links.
mod chart;
mod link;
mod report;

// The page's state, with no browser in it.
mod workspace;

#[cfg(not(target_arch = "wasm32"))]
pub mod command;
#[cfg(target_arch = "wasm32")]
mod web;

#[cfg(test)]
mod fuzz;
