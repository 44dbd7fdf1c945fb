//! The kinds of attention, and their parts.

use super::mask::Mask;
use super::norm::Norm;

/// Multi-head, multi-query or grouped-query attention.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GroupedAttention {
    pub heads: f64,
    pub kv_heads: f64,
    pub head_size: f64,
    pub value_size: f64,
    /// One projection makes the queries, keys and values.
    pub packed: bool,
    /// Its linear layers, as LoRA's targets name them.
    pub projections: &'static [&'static str],
    pub qkv_bias: bool,
    pub output_bias: bool,
    pub qk_norm: Option<QkNorm>,
    /// On each head of the values.
    pub value_norm: Option<Norm>,
    /// The keys' projection makes the values too.
    pub keys_are_values: bool,
    pub sharing: Sharing,
    pub indexer: Option<Indexer>,
    pub rotary: Option<Rotary>,
    /// The query's projection also makes a gate, whose sigmoid multiplies attention's output.
    pub output_gate: bool,
    pub core: AttentionCore,
}

/// A norm on the queries and the keys.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum QkNorm {
    EachHead(Norm),
    AllHeads(Norm),
    /// On each head.
    AfterRotation(Norm),
}

/// Whose keys and values a layer attends to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sharing {
    Own,
    /// Its own, which the model keeps for later layers, whether any borrows them or not.
    Lends,
    /// An earlier layer's. It has no cache, and no weights for them.
    Borrows,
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
    /// A layer whose mask is `Selected` and that has none takes an earlier layer's choice.
    pub indexer: Option<Indexer>,
    /// The choice of the layer before is an input, even where it is not used.
    pub is_given_choice: bool,
    pub core: AttentionCore,
}

/// DeepSeek V4's. All heads share one vector a token, which is both key and value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CompressedAttention {
    pub heads: f64,
    pub head_size: f64,
    pub query_rank: f64,
    /// Each of so many groups of heads is projected to `output_rank`, before the output's own projection.
    pub output_groups: f64,
    pub output_rank: f64,
    /// It chooses among the compressed keys. Each of those is then also made of the group of tokens before.
    pub indexer: Option<Indexer>,
    pub norm: Norm,
    pub rotary: Rotary,
    pub core: AttentionCore,
}

/// A small attention with one key head, whose scores choose the keys that a query sees. It gets no gradient.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Indexer {
    pub heads: f64,
    pub head_size: f64,
    pub scores: IndexScores,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum IndexScores {
    /// A weighted sum over its heads makes one choice for all of attention's.
    Summed,
    /// Each of its heads chooses for one group of attention's.
    PerHead,
}

/// From the scores to the product with the values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AttentionCore {
    pub mask: Mask,
    pub soft_cap: bool,
    pub sinks: Option<Sinks>,
    pub fp32_softmax: bool,
    pub dropout: bool,
}

/// A learned score for each head, which takes part in the softmax.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sinks {
    Plain,
    /// The eager code has one variable for the scores before and after the sinks join them.
    Overwriting,
    /// Joining them makes all the scores fp32.
    Fp32,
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
    /// Otherwise the table has the stream's type.
    pub fp32_table: bool,
}

impl Rotary {
    /// With a sine and a cosine for each value that is turned.
    pub fn new(size: f64, rotation: Rotation) -> Self {
        Self { size, rotation, frequencies: Frequencies::Global, table_columns: 2.0 * size, fp32_table: false }
    }

    /// For a family whose layers with a window have frequencies of their own.
    pub fn under(self, mask: Mask) -> Self {
        let is_local = matches!(mask, Mask::SlidingWindow(_));
        Self { frequencies: if is_local { Frequencies::Local } else { Frequencies::Global }, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rotation {
    /// A sum of two products, which keeps its input's memory layout.
    RotateHalf,
    /// The same in fp32, cast back.
    RotateHalfInFp32,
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
