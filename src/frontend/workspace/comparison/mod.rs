//! Pinned runs and dropped files, side by side.

mod row;
mod rows;
mod table;

pub use row::Row;
pub use rows::Comparison;
pub use table::{Column, Line, Order};
