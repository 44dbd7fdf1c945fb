//! The bodies that work on each token alone.

use super::norm::Norm;
use crate::common::choice::choices;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mlp {
    pub width: f64,
    pub activation: Activation,
    pub gate: Option<Gate>,
    pub bias: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gate {
    /// `gate_proj` and `up_proj`.
    Separate,
    /// `gate_up_proj`.
    Packed,
    /// `gate_proj` and `up_proj`, whose results are clamped.
    Limited,
    /// `gate_up_proj`, with gpt-oss's clamped gate.
    Clamped,
}

choices! {
    /// By their names in a config.
    pub enum Activation {
        Relu = "relu",
        Relu2 = "relu2",
        GeluNew = "gelu_new",
        Silu = "silu",
        Swish = "swish",
        Gelu = "gelu",
        GeluPytorchTanh = "gelu_pytorch_tanh",
        QuickGelu = "quick_gelu",
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Experts {
    pub count: f64,
    pub per_token: f64,
    pub width: f64,
    pub gate: ExpertGate,
    pub bias: bool,
    pub router: Router,
    /// The experts that every token passes through, as one MLP.
    pub shared: Option<Mlp>,
    /// They run before the routed ones.
    pub shared_first: bool,
    /// A sigmoid of one more projection multiplies their result.
    pub gates_shared: bool,
    /// The routed experts work at this width, between two more projections.
    pub latent_size: Option<f64>,
    /// They read the stream itself. The router and the experts each have a norm, and the router two learned scales.
    pub own_norm: Option<Norm>,
    /// transformers runs every expert on every token, with an input of zero where it was not chosen.
    pub runs_all: bool,
    /// Whether PEFT's `all-linear` gives the router and the experts adapters.
    pub takes_adapters: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ExpertGate {
    Plain(Activation),
    /// The same after both halves are clamped.
    Limited(Activation),
    /// There is only an up projection.
    Absent(Activation),
    /// Both halves are clamped, and the gate is multiplied by its own sigmoid.
    Clamped,
}

/// The default makes an fp32 softmax over all the experts, and takes the top few.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Router {
    pub bias: bool,
    /// The projection runs on fp32 copies of its input and weight.
    pub fp32_projection: bool,
    /// The softmax is over the chosen experts only.
    pub top_k_first: bool,
    /// The routing weights are cast back to the type of the logits.
    pub cast_back: bool,
}

/// Gates the token's own embedding for this layer, and projects it to the stream.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PerLayerInput {
    pub width: f64,
    pub activation: Activation,
}
