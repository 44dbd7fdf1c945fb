use super::family::Family;
use crate::json::Json;

/// Sizes are f64, like all of the cost model's arithmetic: whole numbers are exact to 2^53, and nothing overflows.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub name: String,
    pub family: &'static Family,
    pub layers: Vec<LayerKind>,
    pub hidden: f64,
    pub vocabulary: f64,
    pub heads: f64,
    pub kv_heads: f64,
    pub head_size: f64,
    /// The part of a head that rotary positions turn.
    pub rotary_size: f64,
    pub mlp_width: f64,
    pub activation: Activation,
    pub max_length: Option<f64>,
    pub tied_embeddings: bool,
    pub qkv_bias: bool,
    pub output_bias: bool,
    pub mlp_bias: bool,
    pub parallel_residual: bool,
    pub capped_scores: bool,
    pub capped_logits: bool,
    pub attention_dropout: bool,
    pub residual_dropout: bool,
    pub embedding_dropout: bool,
    pub experts: Option<Experts>,
    pub latent: Option<Latent>,
    /// A config with every value that was used, defaults included.
    pub config: Json,
    /// What was assumed or left out in reading it.
    pub notes: Vec<String>,
}

impl Model {
    /// The kinds of layer that occur, and each layer's index among them.
    pub fn distinct_layers(&self) -> (Vec<LayerKind>, Vec<usize>) {
        let mut kinds: Vec<LayerKind> = Vec::new();
        let index_of = |layer: &LayerKind| {
            kinds.iter().position(|kind| kind == layer).unwrap_or_else(|| {
                kinds.push(*layer);
                kinds.len() - 1
            })
        };
        let indices = self.layers.iter().map(index_of).collect();
        (kinds, indices)
    }
}

/// What can differ from one layer to the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LayerKind {
    pub window: Option<f64>,
    pub sparse: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    /// One kernel that keeps its input: SiLU and PyTorch's GELUs.
    Fused,
    /// Keeps its output.
    Relu,
    SquaredRelu,
    /// `gelu_new`: the tanh formula, an operator at a time.
    SpeltOutGelu,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Experts {
    pub count: f64,
    pub per_token: f64,
    pub width: f64,
    pub shared: f64,
}

/// Multi-head latent attention.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Latent {
    pub query_rank: Option<f64>,
    pub kv_rank: f64,
    pub value_size: f64,
}
