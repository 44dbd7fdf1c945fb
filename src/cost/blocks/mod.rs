//! The model's blocks, operator by operator, in the order that the stack's code runs them.

mod attention;
mod cache;
mod core;
mod ends;
mod experts;
mod layer;
mod linear;
mod mlp;
mod norm;

pub use cache::{cache_bytes_per_token, cached_tokens};
pub use core::{mask_bytes, unmasked_pairs};
pub use ends::{embedding, end_weights, head, head_counted_once, position_table_bytes};
pub use layer::layer;
