//! SmolLM3: Llama with no positions in every fourth layer.

use super::{Family, qwen2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{Activation, Architecture, GroupedAttention, Layer, Mask, Mlp, Norm};

pub const FAMILY: Family = Family { name: "smollm3", aliases: &[], defaults: &[("num_key_value_heads", 4.0)], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read_with(config, ("hidden_act", Activation::Silu), true);
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    let mlp = Mlp { bias: config.switch("mlp_bias", false), ..decoder.mlp() };
    let (has_positions, masks) = (decoder.rotary_layers(config), qwen2::masks(&decoder, config, |_| Windows::All));
    // Without the list, only the layers with no positions have the window.
    let is_listed = config.has("layer_types");
    decoder.architecture(Norm::Rms, |layer| {
        let mask = if is_listed || !has_positions[layer] { masks[layer] } else { Mask::Causal };
        let rotary = attention.rotary.filter(|_| has_positions[layer]);
        Layer::pre_norm(Norm::Rms, GroupedAttention { rotary, ..attention.with_mask(mask) }, mlp)
    })
}
