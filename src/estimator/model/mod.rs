//! A model as plain data, read from a Hugging Face config or a preset.

// What a model is made of.
mod architecture;
mod attention;
mod body;
mod feed_forward;
mod layer;
mod mask;
mod matrices;
mod norm;
mod recurrent;

// How a config is read.
pub mod catalogue;
mod checkpoint;
mod config;
mod decoder;
mod families;
mod nearest;
mod read;
mod unread;

pub use architecture::{Architecture, Embedding, Layers, LogitScaling, PerLayerEmbedding};
pub use attention::{
    AttentionCore, CompressedAttention, GroupedAttention, IndexScores, Indexer, LatentAttention, QkNorm, Rotary,
    Rotation, Sharing, Sinks,
};
pub use body::Body;
pub use checkpoint::{Quantisation, Vision, VisionKind, WeightType};
pub use families::FAMILY_NAMES;
pub use feed_forward::{Activation, ExpertGate, Experts, Gate, Mlp, PerLayerInput, Router};
pub use layer::{Branch, Dropout, Layer, Residual};
pub use mask::Mask;
pub use matrices::{Matrices, StoredBits};
pub use norm::Norm;
pub use read::{Model, read};
pub use recurrent::{GatedConvolution, GatedDeltaNet, Mamba2};
