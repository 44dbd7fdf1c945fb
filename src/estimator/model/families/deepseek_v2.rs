//! DeepSeek V2: latent attention, and routed and shared experts after a few dense layers.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, Body, LatentAttention, Layer, Mlp, Norm, Rotary, Rotation};

pub const FAMILY: Family = Family {
    name: "deepseek_v2",
    aliases: &[],
    defaults: &[("q_lora_rank", 1536.0), ("n_shared_experts", 2.0), ("first_k_dense_replace", 0.0)],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let mlp = Mlp { bias: config.switch("mlp_bias", false), ..decoder.mlp() };
    let attention = attention(&decoder, config, Rotation::Complex);
    architecture(&decoder, config, mlp, |_| attention.into())
}

pub(super) fn attention(decoder: &Decoder, config: &mut Config, rotation: Rotation) -> LatentAttention {
    // The saved config must still build in transformers.
    config.used.set("num_key_value_heads", decoder.heads.into());
    LatentAttention {
        heads: decoder.heads,
        query_rank: config.optional_size("q_lora_rank"),
        kv_rank: config.size("kv_lora_rank"),
        nope_size: config.size("qk_nope_head_dim"),
        rotary: Rotary::new(config.size("qk_rope_head_dim"), rotation),
        value_size: config.size("v_head_dim"),
        bias: config.switch("attention_bias", false),
        norm: Norm::Rms,
        indexer: None,
        is_given_choice: false,
        core: decoder.core(),
    }
}

pub(super) fn architecture(
    decoder: &Decoder,
    config: &mut Config,
    mlp: Mlp,
    attention: impl Fn(usize) -> Body,
) -> Architecture {
    let (shared, dense_layers) = (config.count("n_shared_experts"), config.count("first_k_dense_replace"));
    let experts = decoder.fine_grained_experts(config, mlp, shared);
    let mlps = decoder.mlps(config, dense_layers, mlp, experts);
    decoder.architecture(Norm::Rms, |layer| Layer::pre_norm(Norm::Rms, attention(layer), mlps[layer]))
}
