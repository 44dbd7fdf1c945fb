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

// Each part uses only those listed before it.
mod common;

mod estimator;

mod audit;

mod api;

mod frontend;

pub use api::typed;
pub use api::{Answer, check, estimate, plan};
#[doc(hidden)]
pub use frontend::command::main as command_main;
