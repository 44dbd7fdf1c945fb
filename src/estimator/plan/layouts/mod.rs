//! Spreads a run over GPUs: the fastest layouts on so many, and the fewest on which it fits.

mod automatic;
mod fewest;
mod ranking;
mod reach;
mod search;
mod space;

pub use automatic::{PlannedLayout, automatic, has_room, open_keys};
pub use fewest::{MOST_GPUS, fewest_gpus};
pub use ranking::{Ranked, SHOWN, Setback, ranked};
pub use reach::{at_longest, largest_batch_in_any};
pub use space::{Space, layout_keys};
