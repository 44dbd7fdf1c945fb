//! A model as plain data, read from a Hugging Face config or a preset.

mod architecture;
mod body;
mod checkpoint;
mod config;
mod decoder;
mod families;
mod layer;
pub mod presets;
mod read;
mod unread;

pub use architecture::{Architecture, Embedding, Layers, LogitScaling};
pub use body::{
    Activation, AttentionCore, Body, ExpertGate, Experts, Frequencies, Gate, GatedDeltaNet, GroupedAttention,
    LatentAttention, Mask, Mlp, Norm, Rotary, Rotation, Router,
};
pub use checkpoint::Quantisation;
pub use families::FAMILY_NAMES;
pub use layer::{Branch, Dropout, Layer, Residual};
pub use read::{Model, read};
