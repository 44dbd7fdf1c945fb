//! What every other part uses. Nothing here knows of models, records or pages.

pub mod choice;
pub mod code;
pub mod digest;
pub mod files;
pub mod json;
pub mod pickle;
pub mod problem;
pub mod python;
pub mod quantity;
pub mod repair;
pub mod secrets;
pub mod spelling;
pub mod words;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
