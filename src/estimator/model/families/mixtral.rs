//! Mixtral: Mistral with experts in every layer.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{Architecture, Layer, Norm};

pub const FAMILY: Family = Family { name: "mixtral", aliases: &[], defaults: &[("num_key_value_heads", 8.0)], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config);
    let experts = decoder.experts(config, "num_local_experts", decoder.mlp_width);
    let masks = decoder.masks(config, |_| Windows::All);
    decoder.architecture(Norm::Rms, |layer| Layer::pre_norm(Norm::Rms, attention.with_mask(masks[layer]), experts))
}
