//! Gemma 3: Gemma 2 with norms on the queries and keys in place of their soft cap, and mostly windowed layers.

use super::{Family, gemma2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Windows;
use crate::estimator::model::{Architecture, GroupedAttention, QkNorm};

pub const FAMILY: Family = Family {
    name: "gemma3_text",
    aliases: &["gemma3"],
    defaults: &[
        // Its published configs leave out whatever equals these.
        ("num_attention_heads", 8.0),
        ("num_key_value_heads", 4.0),
        ("head_dim", 256.0),
        ("vocab_size", 262_208.0),
        ("max_position_embeddings", 131_072.0),
        ("sliding_window", 4096.0),
        ("sliding_window_pattern", 6.0),
    ],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = gemma2::decoder(config);
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    let masks = decoder.masks(config, |config| Windows::ExceptEvery(config.size("sliding_window_pattern") as usize));
    gemma2::architecture(&decoder, config, |layer| {
        let rotary = attention.rotary.map(|rotary| rotary.under(masks[layer]));
        GroupedAttention { qk_norm: Some(QkNorm::EachHead(gemma2::NORM)), rotary, ..attention.with_mask(masks[layer]) }
    })
}
