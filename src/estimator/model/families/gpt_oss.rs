//! gpt-oss: attention sinks, a short window on every other layer, and experts with biases and a clamped gate.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{
    Architecture, AttentionCore, ExpertGate, Experts, GroupedAttention, Layer, Norm, Rotary, Rotation, Router, Sinks,
};

pub const FAMILY: Family = Family {
    name: "gpt_oss",
    aliases: &[],
    defaults: &[("num_key_value_heads", 8.0), ("head_dim", 64.0), ("sliding_window", 128.0)],
    read,
};

const NORM: Norm = Norm::RmsScaledInFp32;

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", true));
    let size = attention.head_size;
    let attention = GroupedAttention {
        // The two halves of a head share each sine and cosine.
        rotary: Some(Rotary { table_columns: size, ..Rotary::new(size, Rotation::Concatenated) }),
        core: AttentionCore { sinks: Some(Sinks::Plain), fp32_softmax: false, ..attention.core },
        ..attention
    };
    let experts = Experts {
        gate: ExpertGate::Clamped,
        bias: true,
        router: Router { bias: true, top_k_first: true, ..Router::default() },
        takes_adapters: false,
        ..decoder.experts(config, "num_local_experts", decoder.mlp_width)
    };
    let masks = decoder.masks(config, |_| Windows::ExceptEvery(2));
    decoder.architecture(NORM, |layer| Layer::pre_norm(NORM, attention.with_mask(masks[layer]), experts))
}
