//! Mistral: Llama with a sliding window and no biases.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{Architecture, Layer, Norm};

pub const FAMILY: Family = Family {
    name: "mistral",
    aliases: &[],
    defaults: &[("num_key_value_heads", 8.0), ("sliding_window", 4096.0)],
    read,
};

pub(super) fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config);
    let masks = decoder.masks(config, |_| Windows::All);
    decoder
        .architecture(Norm::Rms, |layer| Layer::pre_norm(Norm::Rms, attention.with_mask(masks[layer]), decoder.mlp()))
}
