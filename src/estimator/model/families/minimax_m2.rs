//! MiniMax M2: experts in every layer, and a norm over all heads of the queries and of the keys.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, partial_rotary};
use crate::estimator::model::{Architecture, GroupedAttention, Layer, Norm, QkNorm, Rotary, Rotation};

pub const FAMILY: Family =
    Family { name: "minimax_m2", aliases: &[], defaults: &[("num_key_value_heads", 8.0), ("head_dim", 128.0)], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config);
    let rotary = match config.optional_size("rotary_dim") {
        Some(size) => Some(Rotary::new(size.min(attention.head_size), Rotation::Concatenated)),
        None => partial_rotary(config, attention.head_size),
    };
    let attention = GroupedAttention { qk_norm: Some(QkNorm::AllHeads(Norm::Rms)), rotary, ..attention };
    let experts = decoder.experts(config, "num_local_experts", decoder.mlp_width);
    decoder.architecture(Norm::Rms, |_| Layer::pre_norm(Norm::Rms, attention, experts))
}
