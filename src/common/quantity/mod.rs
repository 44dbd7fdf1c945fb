//! Exact decimals, dates, lengths, and how figures print.

pub mod date;
mod exact;
pub mod print;
#[cfg(test)]
mod tests;
mod typed;
mod units;

pub use exact::{Exact, NumberError, Rounding};
pub use print::Unit;
pub use typed::{MAX_TOKENS, parse_job_tokens, parse_switch, parse_tokens, two_readings};
pub use units::{converted, typed_for};

pub const GIB: f64 = 1_073_741_824.0;
pub const GB: f64 = 1e9;
pub const TERA: f64 = 1e12;
