//! The groups in which a checkpoint stores a layer's matrices.

use crate::common::choice::choices;

choices! {
    /// The matrices of a layer that are taken to be stored alike.
    pub enum Matrices {
        AttentionIn = "attention_in",
        AttentionOut = "attention_out",
        MlpIn = "mlp_in",
        MlpOut = "mlp_out",
        SharedExperts = "shared_experts",
        Experts = "experts",
    }
}

/// For each of `Matrices`, the bits of a value in the checkpoint with its share of the scales, if it is quantised.
pub type StoredBits = [Option<f64>; Matrices::ALL.len()];
