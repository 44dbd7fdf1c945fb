//! The search for settings under which a run takes what it was measured to take.

mod blocks;
mod difference;
mod explanation;
mod figures;
mod misfit;

pub use blocks::from_blocks;
pub use difference::Difference;
pub use explanation::Explanation;
pub use figures::from_figures;
pub use misfit::is_of_another_model;
