//! Audits and explores what activation recomputation saves in GPU memory and costs in FLOPs.
//!
//! Each function takes the bytes of a file, and answers as the command of the same name does with `--json`.
//!
//! ```
//! let answer = recompute_tax::estimate(br#"{"model": "llama-3.1-8b", "sequence_length": "32k", "policy": "full"}"#);
//! assert_eq!(answer.exit_code(), 0);
//! assert!(answer.to_string().contains(r#""parameters":8030261248"#));
//! ```
//!
//! [`load`] makes a [`Run`] of several files, which can then be estimated, planned and diagnosed.
//!
//! ```
//! use recompute_tax::{File, load};
//!
//! let config = File::new("qlora.yml", "base_model: Qwen/Qwen3-8B\nsequence_len: 2048\nadapter: qlora\nlora_r: 16\nload_in_4bit: true");
//! let estimate = load(&[config])?.with_keys(br#"{"gpu": "a100-80"}"#)?.estimate()?;
//! assert!(estimate.figures.fits);
//! # Ok::<(), recompute_tax::typed::Refusal>(())
//! ```
//!
//! [`typed`] has the same functions with their results as structs.

// Each part uses only those listed before it.
mod common;

mod estimator;

mod audit;

mod api;

mod frontend;

pub use api::typed::{self, load};
pub use api::{Answer, File, Run, check, diagnose, estimate, plan};
// What the page is made of. A native build has no browser to use it, so there it is exported, for the tests.
#[doc(hidden)]
pub use frontend::command::main as command_main;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub use frontend::web;
#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
pub use frontend::{chart, explore, report, workspace};
