//! PyTorch's operators and small modules, each described once: its output, what it keeps, and its temporaries.

mod activation;
mod attention;
mod basic;
mod cache;
mod fused_lora;
mod hyper_connection;
mod indexer;
mod linear;
mod norm;
mod recurrence;
mod rotary;

pub use attention::{Attended, HeadSizes, Heads};
pub use cache::{Cache, CachedTokens, cached_tokens};
pub use linear::{Linear, MatrixSplit, Product};
pub use recurrence::DeltaHeads;
