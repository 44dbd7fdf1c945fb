//! DeepSeek V2: latent attention, and routed and shared experts after a few dense layers.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{
    Architecture, Body, Experts, LatentAttention, Layer, Mlp, Norm, Rotary, Rotation, Router,
};

pub const FAMILY: Family = Family {
    name: "deepseek_v2",
    aliases: &[],
    defaults: &[("q_lora_rank", 1536.0), ("n_shared_experts", 2.0), ("first_k_dense_replace", 0.0)],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let mlp = Mlp { bias: config.switch("mlp_bias", false), ..decoder.mlp() };
    architecture(&decoder, config, mlp, Rotation::Complex)
}

pub(super) fn architecture(decoder: &Decoder, config: &mut Config, mlp: Mlp, rotation: Rotation) -> Architecture {
    let attention = LatentAttention {
        heads: decoder.heads,
        query_rank: config.optional_size("q_lora_rank"),
        kv_rank: config.size("kv_lora_rank"),
        nope_size: config.size("qk_nope_head_dim"),
        rotary: Rotary::new(config.size("qk_rope_head_dim"), rotation),
        value_size: config.size("v_head_dim"),
        bias: config.switch("attention_bias", false),
        norm: Norm::Rms,
        core: decoder.core(),
    };
    let (width, shared) = (config.size("moe_intermediate_size"), config.count("n_shared_experts"));
    let experts = Experts {
        router: Router { fp32_projection: true, ..Router::default() },
        shared: (shared > 0.0).then_some(Mlp { width: shared * width, ..mlp }),
        ..decoder.experts(config, "n_routed_experts", width)
    };
    let dense_layers = config.count("first_k_dense_replace") as usize;

    // These do not change the memory, but the saved config must still build in transformers.
    config.optional_size("n_group");
    config.optional_size("topk_group");
    config.used.set("num_key_value_heads", decoder.heads.into());

    decoder.architecture(Norm::Rms, |layer| {
        let mlp: Body = if layer < dense_layers { mlp.into() } else { experts.into() };
        Layer::pre_norm(Norm::Rms, attention, mlp)
    })
}
