//! Audits and explores what activation recomputation saves in GPU memory and costs in FLOPs.
//!
//! Each function takes the bytes of a JSON file, and answers as the command of the same name does with `--json`.
//!
//! ```
//! let answer = recompute_tax::estimate(br#"{"model": "llama-3.1-8b", "sequence_length": "32k", "policy": "full"}"#);
//! assert_eq!(answer.exit_code(), 0);
//! assert!(answer.to_string().contains(r#""parameters":8030261248"#));
//! ```
//!
//! [`typed`] has the same functions with their results as structs.

// The page uses more of the core than the command does, so it is the wasm build that finds dead code.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, unused_imports))]

// Each part uses only those listed before it.
mod common;

mod estimator;

mod audit;

mod api;

mod frontend;

pub use api::typed;
pub use api::{Answer, check, estimate, plan};
#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
pub use frontend::command::main as command_main;
