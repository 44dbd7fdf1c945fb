//! A transformer's shape, read from a Hugging Face config or a preset; and the GPUs.

mod config;
mod family;
pub mod gpu;
mod keys;
pub mod presets;
mod shape;

pub use config::read;
pub use family::{FAMILY_NAMES, Norm, Positions, Router};
pub use shape::{Activation, Experts, Latent, LayerKind, Model};
