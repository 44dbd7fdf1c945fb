//! Qwen3: Llama with a norm on each head of the queries and keys.

use super::{Family, qwen2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, GroupedAttention, Layer, Norm, QkNorm};

pub const FAMILY: Family = Family {
    name: "qwen3",
    aliases: &["qwen3_vl_text"],
    defaults: &[
        ("num_key_value_heads", 32.0),
        ("head_dim", 128.0),
        ("sliding_window", 4096.0),
        ("max_window_layers", 28.0),
    ],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = attention(&decoder, config);
    let masks = qwen2::masks(&decoder, config, qwen2::late_layers);
    decoder
        .architecture(Norm::Rms, |layer| Layer::pre_norm(Norm::Rms, attention.with_mask(masks[layer]), decoder.mlp()))
}

pub(super) fn attention(decoder: &Decoder, config: &mut Config) -> GroupedAttention {
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    GroupedAttention { qk_norm: Some(QkNorm::EachHead(Norm::Rms)), ..attention }
}
