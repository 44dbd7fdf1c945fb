//! The norms around and inside a body.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Norm {
    /// Normalises in fp32, casts back, then scales.
    Rms,
    /// Scales in fp32 too.
    RmsScaledInFp32,
    /// Has no weight.
    RmsUnscaled,
    Layer,
    /// Cohere's LayerNorm, which has no bias and runs an operator at a time in fp32.
    Centred,
}
