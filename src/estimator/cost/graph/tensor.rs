/// An index into a graph's tensors.
pub type TensorId = usize;

/// From the narrowest to the widest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dtype {
    Byte,
    Half,
    Fp32,
    Int64,
}

impl Dtype {
    pub fn bytes(self) -> f64 {
        match self {
            Self::Byte => 1.0,
            Self::Half => 2.0,
            Self::Fp32 => 4.0,
            Self::Int64 => 8.0,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Byte => "8-bit",
            Self::Half => "16-bit",
            Self::Fp32 => "fp32",
            Self::Int64 => "int64",
        }
    }
}

/// Sequences (times heads, for scores), rows and columns, as one GPU holds them.
pub type Shape = [f64; 3];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Activation,
    /// Lives in the storage of the operator's first input.
    View,
    /// Resident before the step, so it takes nothing more.
    Weight,
    /// Autocast's 16-bit copy of a weight. That of a trainable weight is cached until the forward pass ends.
    WeightCopy,
    /// A part of a tensor that another graph counts.
    Shared,
    /// The attention mask, which the layers share.
    Mask,
}

#[derive(Debug, Clone, Copy)]
pub struct Tensor {
    pub module: &'static str,
    pub name: &'static str,
    pub shape: Shape,
    pub dtype: Dtype,
    pub role: Role,
    pub needs_gradient: bool,
    pub bytes: f64,
    /// The last operator during which the forward pass still refers to it.
    pub last_use: usize,
}
