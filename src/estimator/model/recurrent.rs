//! The bodies whose state has a fixed size, however long the sequence.

use super::feed_forward::Activation;

/// Linear attention by the gated delta rule.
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

/// A state-space layer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mamba2 {
    pub heads: f64,
    pub head_size: f64,
    pub state_size: f64,
    /// The heads of a group share the vectors that write to the state and read from it.
    pub groups: f64,
    /// Both in tokens.
    pub convolution_width: f64,
    pub chunk: f64,
    pub convolution_bias: bool,
    pub bias: bool,
    /// vLLM keeps its state in fp32.
    pub served_in_fp32: bool,
}

/// LFM2's: a convolution over a few tokens, between two gates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GatedConvolution {
    /// In tokens.
    pub width: f64,
    pub bias: bool,
}
