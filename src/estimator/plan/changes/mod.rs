//! What to change: every change that is ever suggested, and the search among them.

mod change;
mod ladders;
mod search;
mod words;

pub use change::{Change, LORA_RANK};
pub use ladders::of_serving;
pub use search::{Search, Suggestion};
pub use words::steps_between;
