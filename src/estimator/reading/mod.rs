//! From JSON to a scenario that can be estimated, or every problem; and what a reader should know about it.

mod defaults;
mod evidence;
mod layout;
mod notes;
mod read;
mod saved;
mod unknown_keys;
mod warnings;

#[cfg(test)]
mod tests;

pub use defaults::default_in;
pub use evidence::{Evidence, evidence};
pub use layout::{layout_divides, sizes_that_divide};
pub use read::{Reading, decided, read};
pub use saved::{choices_in, is_saved};
pub use unknown_keys::{CHECKPOINTING_KEYS, KEY_SYNONYMS};
pub use warnings::{Warning, is_refused, runs_on_every_layer, warnings};
