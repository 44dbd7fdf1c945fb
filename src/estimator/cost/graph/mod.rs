//! A block of the model as data: tensors, weights, and the operators that make and keep them.

mod builder;
mod numerics;
mod ops;
mod optimizer;
mod tensor;
mod timing;
mod traffic;
mod weights;

pub use builder::{Builder, TokenSpan};
pub use numerics::Numerics;
pub use ops::{FlopsScale, Gradient, Graph, Op, Place};
pub use tensor::{Dtype, Role, Shape, Tensor, TensorId};
pub use timing::{OpKind, PassTiming};
pub use weights::{Parameter, Synced, Weight, WeightKind, Weights};
