//! What a family's file makes of a config, and all that the cost model knows of a model.

use super::body::Body;
use super::layer::Layer;
use super::matrices::StoredBits;
use super::norm::Norm;

/// Sizes are f64, like all of the cost model's arithmetic: whole numbers are exact to 2^53, and nothing overflows.
#[derive(Debug, Clone, PartialEq)]
pub struct Architecture {
    pub hidden: f64,
    /// The residual streams, each of the hidden size. There are several only with hyper-connections.
    pub streams: f64,
    pub vocabulary: f64,
    pub max_length: Option<f64>,
    /// Each linear layer clamps its input and its result.
    pub clamps_linears: bool,
    pub embedding: Embedding,
    pub layers: Layers,
    pub head: Head,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Embedding {
    /// The rows of a table of learned positions.
    pub positions: Option<f64>,
    /// Multiplied by a constant outside the table's module.
    pub scaled: bool,
    pub dropout: bool,
    pub per_layer: Option<PerLayerEmbedding>,
}

/// A second table, with a part of each row for each layer. A projection of the embeddings is added to it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PerLayerEmbedding {
    pub vocabulary: f64,
    pub width: f64,
    pub norm: Norm,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Head {
    pub norm: Norm,
    /// The head's weight is the embedding's table.
    pub tied: bool,
    pub bias: bool,
    pub scaling: Option<LogitScaling>,
    /// Those of a value in the checkpoint, if it is quantised there.
    pub bits: Option<f64>,
}

/// What happens to the logits before the loss, with the config's key for the constant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LogitScaling {
    SoftCap(&'static str),
    Divide(&'static str),
    Multiply(&'static str),
}

/// A list of layers that holds each kind once, so that the cost model describes each kind once.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Layers {
    kinds: Vec<Layer>,
    kind_of: Vec<usize>,
}

impl Layers {
    pub fn len(&self) -> usize {
        self.kind_of.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Layer> {
        self.kind_of.iter().map(|&kind| &self.kinds[kind])
    }

    /// The distinct layers, in the order that they first occur.
    pub fn kinds(&self) -> &[Layer] {
        &self.kinds
    }

    /// A layer's index among `kinds`.
    pub fn kind_of(&self, layer: usize) -> usize {
        self.kind_of[layer]
    }

    pub fn count_of(&self, kind: usize) -> usize {
        self.kind_of.iter().filter(|&&other| other == kind).count()
    }

    /// The same layers, each with these bits.
    pub(super) fn stored_as(&self, bits: impl Fn(usize) -> StoredBits) -> Self {
        self.iter().enumerate().map(|(number, layer)| Layer { bits: bits(number), ..layer.clone() }).collect()
    }

    /// By a soft cap or by sinks, which PyTorch's own fused kernel cannot do.
    pub fn alter_scores(&self) -> bool {
        self.kinds.iter().filter_map(Layer::attention).any(|core| core.soft_cap || core.sinks.is_some())
    }

    pub fn has_window(&self) -> bool {
        self.kinds.iter().any(|layer| layer.window().is_some())
    }

    pub fn has_linear_attention(&self) -> bool {
        self.kinds.iter().any(Layer::has_linear_attention)
    }

    pub fn has_mamba(&self) -> bool {
        self.kinds.iter().any(Layer::has_mamba)
    }

    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        self.kinds.iter().flat_map(Layer::bodies)
    }

    pub fn has_experts(&self) -> bool {
        self.kinds.iter().any(|layer| layer.experts().is_some())
    }
}

impl FromIterator<Layer> for Layers {
    fn from_iter<I: IntoIterator<Item = Layer>>(all: I) -> Self {
        let mut layers = Self::default();
        for layer in all {
            let known = layers.kinds.iter().position(|kind| *kind == layer);
            layers.kind_of.push(known.unwrap_or(layers.kinds.len()));
            if known.is_none() {
                layers.kinds.push(layer);
            }
        }
        layers
    }
}

impl std::ops::Index<usize> for Layers {
    type Output = Layer;

    fn index(&self, layer: usize) -> &Layer {
        &self.kinds[self.kind_of[layer]]
    }
}
