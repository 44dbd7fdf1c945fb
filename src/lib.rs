//! Audits and explores what activation recomputation saves in GPU memory and costs in FLOPs.
//!
//! Each function takes the bytes of a JSON file, and answers as the command of the same name does with `--json`.
//!
//! ```
//! let answer = recompute_tax::estimate(br#"{"model": "llama-3.1-8b", "sequence_length": "32k", "policy": "full"}"#);
//! assert_eq!(answer.exit_code(), 0);
//! assert!(answer.to_string().contains(r#""parameters":8030261248"#));
//! ```

// The page uses more of the core than the command does, so it is the wasm build that finds dead code.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, unused_imports))]

mod answer;
mod audit;
mod chart;
#[cfg(not(target_arch = "wasm32"))]
mod command;
mod cost;
mod json;
mod model;
mod plan;
mod problem;
mod quantity;
mod record;
mod report;
mod scenario;
mod share;
#[cfg(target_arch = "wasm32")]
mod web;
mod words;
mod workspace;

pub use answer::{Answer, check, estimate, plan};
#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
pub use command::main as command_main;
