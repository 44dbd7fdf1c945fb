//! Qwen3's sparse models. Some layers may have a dense MLP.

use super::{Family, qwen2, qwen3};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{Architecture, Body, Experts, Layer, Norm, Router};

pub const FAMILY: Family = Family {
    name: "qwen3_moe",
    aliases: &["qwen3_vl_moe_text"],
    defaults: &[("num_key_value_heads", 4.0), ("sliding_window", 4096.0), ("decoder_sparse_step", 1.0)],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = qwen3::attention(&decoder, config);
    let masks = qwen2::masks(&decoder, config, |_| Windows::All);
    let width = config.size("moe_intermediate_size");
    let router = Router { cast_back: true, ..Router::default() };
    let experts = Experts { router, ..decoder.experts(config, "num_experts", width) };
    let mlps = mlps(&decoder, config, experts);
    decoder.architecture(Norm::Rms, |layer| Layer::pre_norm(Norm::Rms, attention.with_mask(masks[layer]), mlps[layer]))
}

/// For each layer, these experts or a dense MLP.
pub(super) fn mlps(decoder: &Decoder, config: &mut Config, experts: Experts) -> Vec<Body> {
    let sparse_step = config.size("decoder_sparse_step") as usize;
    let is_dense = config.listed_layers("mlp_only_layers", decoder.layers).unwrap_or(vec![false; decoder.layers]);
    let is_sparse = |layer: usize| (layer + 1).is_multiple_of(sparse_step) && !is_dense[layer];
    (0..decoder.layers).map(|layer| if is_sparse(layer) { experts.into() } else { decoder.mlp().into() }).collect()
}
