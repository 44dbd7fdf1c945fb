//! From JSON to a scenario that can be estimated, or every problem; and what a reader should know about it.

mod defaults;
mod edit;
mod evidence;
mod layout;
mod notes;
mod read;
mod unknown_keys;
mod warnings;

pub use defaults::{FOLLOWING_KEYS, changes_between, default_in, without};
pub use edit::defaults_that_follow;
pub use edit::{edited, spelt_out};
pub use evidence::{Evidence, evidence};
pub use layout::{layout_divides, sizes_that_divide};
pub use read::{Reading, decided, read};
pub use unknown_keys::{CHECKPOINTING_KEYS, KEY_SYNONYMS};
pub use warnings::{Warning, is_refused, runs_on_every_layer, warnings};
