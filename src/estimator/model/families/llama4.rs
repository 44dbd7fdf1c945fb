//! Llama 4: attention within chunks in most layers, and over everything with no positions in the others.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{
    Architecture, Body, Branch, Experts, GroupedAttention, Layer, Mask, Mlp, Norm, QkNorm, Rotary, Rotation, Router,
};

pub const FAMILY: Family = Family {
    name: "llama4_text",
    aliases: &["llama4"],
    defaults: &[
        ("num_key_value_heads", 8.0),
        ("head_dim", 128.0),
        ("attention_chunk_size", 8192.0),
        ("interleave_moe_layer_step", 1.0),
    ],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let mut attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    attention.core.fp32_softmax = false;
    let with_positions = GroupedAttention {
        rotary: Some(Rotary::new(attention.head_size, Rotation::Complex)),
        qk_norm: config.switch("use_qk_norm", true).then_some(QkNorm::AfterRotation(Norm::RmsUnscaled)),
        ..attention
    };
    let has_positions = decoder.rotary_layers(config);
    let chunked = config.optional_length("attention_chunk_size").map_or(Mask::Causal, Mask::Chunked);
    let masks = config
        .per_layer("layer_types", decoder.layers, &[("chunked_attention", chunked), ("full_attention", Mask::Causal)])
        .unwrap_or_else(|| decoder.each_layer(|layer| if has_positions[layer] { chunked } else { Mask::Causal }));
    let mlps = mlps(&decoder, config);
    decoder.architecture(Norm::Rms, |layer| {
        let attention =
            if has_positions[layer] { with_positions } else { GroupedAttention { rotary: None, ..attention } };
        Layer::of(vec![
            Branch {
                keep_alive: true,
                ..Branch::pre_norm("self_attn", Norm::Rms, attention.with_mask(masks[layer]).into())
            },
            Branch::pre_norm("feed_forward", Norm::Rms, mlps[layer]),
        ])
    })
}

fn mlps(decoder: &Decoder, config: &mut Config) -> Vec<Body> {
    let dense = Mlp { width: config.size("intermediate_size_mlp"), ..decoder.mlp() };
    let experts = Experts {
        router: Router { top_k_first: true, ..Router::default() },
        shared: Some(decoder.mlp()),
        runs_all: true,
        takes_adapters: false,
        ..decoder.experts(config, "num_local_experts", decoder.mlp_width)
    };
    let step = config.size("interleave_moe_layer_step") as usize;
    let is_sparse = config
        .listed_layers("moe_layers", decoder.layers)
        .unwrap_or_else(|| decoder.each_layer(|layer| (layer + 1).is_multiple_of(step)));
    decoder.each_layer(|layer| if is_sparse[layer] { experts.into() } else { dense.into() })
}
