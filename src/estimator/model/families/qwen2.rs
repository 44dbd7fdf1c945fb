//! Qwen2, Qwen2.5 and MiMo-7B: Llama with biases on the queries, keys and values.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{Architecture, GroupedAttention, Layer, Mask, Norm};

pub const FAMILY: Family = Family {
    name: "qwen2",
    aliases: &["qwen2_vl", "qwen2_vl_text", "qwen2_5_vl", "qwen2_5_vl_text", "mimo"],
    defaults: &[("num_key_value_heads", 32.0), ("sliding_window", 4096.0), ("max_window_layers", 28.0)],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = GroupedAttention { qkv_bias: true, ..decoder.attention(config) };
    let masks = masks(&decoder, config, late_layers);
    decoder
        .architecture(Norm::Rms, |layer| Layer::pre_norm(Norm::Rms, attention.with_mask(masks[layer]), decoder.mlp()))
}

/// Qwen's configs give a window even where it is switched off.
pub(super) fn masks(decoder: &Decoder, config: &mut Config, pattern: fn(&mut Config) -> Windows) -> Vec<Mask> {
    if config.switch("use_sliding_window", false) {
        decoder.masks(config, pattern)
    } else {
        config.pass_over(&["sliding_window", "max_window_layers"]);
        vec![Mask::Causal; decoder.layers]
    }
}

pub(super) fn late_layers(config: &mut Config) -> Windows {
    Windows::FromLayer(config.count("max_window_layers") as usize)
}
