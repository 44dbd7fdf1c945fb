//! What each optimizer keeps for one parameter tensor, and what its update needs and moves.

use super::tensor::Dtype;
use crate::estimator::scenario::Optimizer;

/// bitsandbytes keeps a smaller tensor's state in fp32, and pages only a larger one's.
const LEAST_8BIT_VALUES: f64 = 4096.0;
const LEAST_PAGED_VALUES: f64 = 100_000.0;
/// One byte a value, and an fp32 scale for each block of 256.
const BYTES_IN_8BIT: f64 = 1.0 + 4.0 / 256.0;

/// The part of a parameter that one GPU updates.
#[derive(Clone, Copy)]
pub struct Updated {
    pub values: f64,
    pub dtype: Dtype,
    /// The rows and columns of one of its matrices, if it is not a vector.
    pub sides: Option<[f64; 2]>,
    /// Muon takes only these: a layer's own matrices.
    pub is_hidden_matrix: bool,
    /// Even in an 8-bit optimizer.
    pub has_fp32_state: bool,
}

#[derive(Default)]
pub struct State {
    pub bytes: f64,
    pub paged_bytes: f64,
    /// Temporaries that exist for all the parameters at once, and those that exist for one at a time.
    pub joint_scratch_bytes: f64,
    pub own_scratch_bytes: f64,
    /// Read and written by one update.
    pub update_bytes: f64,
    pub update_flops: f64,
}

pub fn state(
    optimizer: Optimizer,
    Updated { values, dtype, sides, is_hidden_matrix, has_fp32_state }: Updated,
) -> State {
    let (own, fp32) = (values * dtype.bytes(), values * Dtype::Fp32.bytes());
    // One kernel reads the gradient, and reads and writes the weight and the state.
    let fused = |bytes: f64| State { update_bytes: 3.0 * own + 2.0 * bytes, ..State::default() };
    let kept = |bytes: f64| State { bytes, ..fused(bytes) };
    let paged = |bytes: f64| {
        if values < LEAST_PAGED_VALUES { kept(bytes) } else { State { paged_bytes: bytes, ..fused(bytes) } }
    };
    let in_8bit = if has_fp32_state || values < LEAST_8BIT_VALUES { fp32 } else { values * BYTES_IN_8BIT };
    match (optimizer, sides) {
        // PyTorch's SGD has no momentum by default.
        (Optimizer::None | Optimizer::Sgd, _) => kept(0.0),
        (Optimizer::Muon, Some([rows, columns])) if is_hidden_matrix => {
            // The update, and in bf16 two iterates of it and three Gram matrices.
            let iteration = Dtype::Half.bytes() * (2.0 * rows * columns + 3.0 * rows.min(columns).powi(2));
            // Each of Newton-Schulz's five steps has two products with the iterate, and one of the Gram matrix.
            let side = rows.min(columns);
            let update_flops = 5.0 * values * (4.0 * side + 2.0 * side * side / rows.max(columns));
            State { own_scratch_bytes: rows * columns * dtype.bytes() + iteration, update_flops, ..kept(own) }
        }
        (Optimizer::Adamw | Optimizer::Muon, _) => kept(2.0 * own),
        // Its eight operators each pass over two to four tensors.
        (Optimizer::AdamwForeach, _) => State { joint_scratch_bytes: own, update_bytes: 20.0 * own, ..kept(2.0 * own) },
        (Optimizer::Adamw8bit, _) => kept(2.0 * in_8bit),
        (Optimizer::PagedAdamw, _) => paged(2.0 * fp32),
        (Optimizer::PagedAdamw8bit, _) => paged(2.0 * in_8bit),
        (Optimizer::Adafactor, _) => {
            // transformers' Adafactor keeps a mean for each row and each column. It works in fp32, on copies of a
            // 16-bit weight and its gradient, with two temporaries.
            let factors = sides.map_or(fp32, |[rows, columns]| fp32 * (rows + columns) / (rows * columns));
            let own_scratch_bytes = fp32 * if dtype == Dtype::Half { 4.0 } else { 2.0 };
            // It is unfused, like AdamW's foreach kind.
            State { own_scratch_bytes, update_bytes: 20.0 * fp32, ..kept(factors) }
        }
    }
}
