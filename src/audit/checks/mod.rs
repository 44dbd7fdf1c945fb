//! The checks on a record, one to a file.

mod check;
mod files;
mod fit;
mod mismatch;
mod recompute_bound;
mod saving_bound;
mod slips;
mod stated_tax;
mod tax_limit;

pub use check::{Check, Derived, Facts, Outcome};
pub use mismatch::derive;

pub fn all(facts: &Facts) -> Vec<Check> {
    let checks =
        [tax_limit::check, recompute_bound::check, saving_bound::check, stated_tax::check, mismatch::check, fit::check];
    files::check(facts).into_iter().chain(checks.iter().map(|check| check(facts))).collect()
}
