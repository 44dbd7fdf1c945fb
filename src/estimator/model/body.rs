//! What a branch can run. Each body's operators, cache and divisibility rule are in its own file in cost/bodies.

use crate::common::choice::choices;

#[derive(Debug, Clone, Copy, PartialEq, derive_more::From)]
pub enum Body {
    GroupedAttention(GroupedAttention),
    LatentAttention(LatentAttention),
    GatedDeltaNet(GatedDeltaNet),
    Mlp(Mlp),
    Experts(Experts),
}

impl Body {
    /// Whether it passes anything from token to token, as attention of any kind does.
    pub fn mixes_tokens(&self) -> bool {
        !matches!(self, Self::Mlp(_) | Self::Experts(_))
    }

    pub fn attention_projections(&self) -> &'static [&'static str] {
        match self {
            Self::GroupedAttention(attention) => attention.projections,
            Self::LatentAttention(LatentAttention { query_rank: None, .. }) => {
                &["q_proj", "kv_a_proj_with_mqa", "kv_b_proj", "o_proj"]
            }
            Self::LatentAttention(_) => &["q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "kv_b_proj", "o_proj"],
            Self::GatedDeltaNet(_) | Self::Mlp(_) | Self::Experts(_) => &[],
        }
    }

    pub fn attention(&self) -> Option<&AttentionCore> {
        match self {
            Self::GroupedAttention(attention) => Some(&attention.core),
            Self::LatentAttention(attention) => Some(&attention.core),
            Self::GatedDeltaNet(_) | Self::Mlp(_) | Self::Experts(_) => None,
        }
    }

    pub fn rotary(&self) -> Option<Rotary> {
        match self {
            Self::GroupedAttention(attention) => attention.rotary,
            Self::LatentAttention(attention) => Some(attention.rotary),
            Self::GatedDeltaNet(_) | Self::Mlp(_) | Self::Experts(_) => None,
        }
    }
}

/// Multi-head, multi-query or grouped-query attention.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GroupedAttention {
    pub heads: f64,
    pub kv_heads: f64,
    pub head_size: f64,
    /// One projection makes the queries, keys and values.
    pub packed: bool,
    /// Its linear layers, as LoRA's targets name them.
    pub projections: &'static [&'static str],
    pub qkv_bias: bool,
    pub output_bias: bool,
    /// A norm on each head of the queries and the keys.
    pub qk_norm: Option<Norm>,
    pub rotary: Option<Rotary>,
    /// The query's projection also makes a gate, whose sigmoid multiplies attention's output.
    pub output_gate: bool,
    pub core: AttentionCore,
}

impl GroupedAttention {
    pub fn with_bias(self, bias: bool) -> Self {
        Self { qkv_bias: bias, output_bias: bias, ..self }
    }

    pub fn with_mask(self, mask: Mask) -> Self {
        Self { core: AttentionCore { mask, ..self.core }, ..self }
    }
}

/// Multi-head latent attention: keys and values are expanded from one narrow vector a token.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LatentAttention {
    pub heads: f64,
    pub query_rank: Option<f64>,
    pub kv_rank: f64,
    /// The part of a query's or key's head that has no positions. `rotary.size` is the rest.
    pub nope_size: f64,
    pub value_size: f64,
    /// On the two compressing projections and the output.
    pub bias: bool,
    pub norm: Norm,
    pub rotary: Rotary,
    pub core: AttentionCore,
}

/// Linear attention by the gated delta rule. Its state has a fixed size, however long the sequence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GatedDeltaNet {
    /// The queries have as many.
    pub key_heads: f64,
    pub value_heads: f64,
    pub key_size: f64,
    pub value_size: f64,
    /// In tokens.
    pub convolution_width: f64,
    pub activation: Activation,
    /// It has two input projections in place of four.
    pub packed: bool,
    /// vLLM keeps its state in fp32.
    pub served_in_fp32: bool,
}

impl GatedDeltaNet {
    /// The queries', keys' and values' columns, which the convolution runs over.
    pub fn channels(&self) -> f64 {
        2.0 * self.key_heads * self.key_size + self.value_heads * self.value_size
    }
}

/// From the scores to the product with the values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AttentionCore {
    pub mask: Mask,
    pub soft_cap: bool,
    /// A learned score for each head, which takes part in the softmax.
    pub sinks: bool,
    pub fp32_softmax: bool,
    pub dropout: bool,
}

/// The keys that a query may see. Layers with equal masks share one tensor, where a kernel needs one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mask {
    Causal,
    SlidingWindow(f64),
}

impl Mask {
    pub fn window(self) -> Option<f64> {
        match self {
            Self::Causal => None,
            Self::SlidingWindow(window) => Some(window),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rotary {
    /// The part of a head that is turned.
    pub size: f64,
    pub rotation: Rotation,
    /// Layers with the same frequencies share one table of sines and cosines.
    pub frequencies: Frequencies,
    /// The table's values for each position.
    pub table_columns: f64,
}

impl Rotary {
    /// With a sine and a cosine for each value that is turned.
    pub fn new(size: f64, rotation: Rotation) -> Self {
        Self { size, rotation, frequencies: Frequencies::Global, table_columns: 2.0 * size }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rotation {
    /// A sum of two products, which keeps its input's memory layout.
    RotateHalf,
    /// Ends in a concatenation, which leaves each head contiguous.
    Concatenated,
    /// In complex fp32.
    Complex,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Frequencies {
    Global,
    Local,
}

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
    /// A sigmoid of one more projection multiplies their result.
    pub gates_shared: bool,
    /// Whether PEFT's `all-linear` gives the router and the experts adapters.
    pub takes_adapters: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ExpertGate {
    Plain(Activation),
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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Norm {
    /// Normalises in fp32, casts back, then scales.
    Rms,
    /// Scales in fp32 too.
    RmsScaledInFp32,
    Layer,
}
