//! Exact decimals, dates, lengths, and how figures print.

pub mod date;
mod exact;
pub mod print;
#[cfg(test)]
mod tests;
mod tokens;

pub use exact::{Exact, NumberError, Rounding, nearest_f64};
pub use print::Unit;
pub use tokens::{MAX_TOKENS, parse_tokens};

pub const GIB: f64 = 1_073_741_824.0;
pub const GB: f64 = 1e9;
pub const TERA: f64 = 1e12;
