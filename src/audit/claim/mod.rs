//! Claims in percent: what they state, the policies that would give them, and their records.

mod check;
mod record;
mod stated;

pub use check::{ClaimCheck, Interpretation, MEANINGS, Meaning, MemoryBase, Trial};
pub use record::record;
pub use stated::{Base, Claim};
