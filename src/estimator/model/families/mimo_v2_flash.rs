//! MiMo-V2-Flash: values narrower than the keys. Most layers have a short window, sinks, and twice the key heads.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, partial_rotary};
use crate::estimator::model::{Architecture, AttentionCore, Experts, GroupedAttention, Layer, Mask, Norm, Sinks};

pub const FAMILY: Family = Family {
    name: "mimo_v2_flash",
    aliases: &[],
    defaults: &[
        ("num_key_value_heads", 4.0),
        ("head_dim", 192.0),
        ("v_head_dim", 128.0),
        ("partial_rotary_factor", 0.334),
    ],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config);
    let full = GroupedAttention {
        value_size: config.size("v_head_dim"),
        qkv_bias: config.switch("attention_bias", false),
        rotary: partial_rotary(config, attention.head_size),
        core: AttentionCore { fp32_softmax: false, ..attention.core },
        ..attention
    };
    // transformers' window includes the query's own token.
    let window =
        config.optional_size("sliding_window_size").map_or_else(|| config.size("sliding_window"), |size| size + 1.0);
    let (mask, kv_heads) = (Mask::SlidingWindow(window), 2.0 * full.kv_heads);
    config.require(full.heads % kv_heads == 0.0, "num_key_value_heads", "must divide the heads twice over");
    let windowed = GroupedAttention {
        kv_heads,
        rotary: full.rotary.map(|rotary| rotary.under(mask)),
        core: AttentionCore { mask, sinks: Some(Sinks::Overwriting), ..full.core },
        ..full
    };
    let attentions = config
        .per_layer("layer_types", decoder.layers, &[("sliding_attention", windowed), ("full_attention", full)])
        .or_else(|| config.per_layer("hybrid_layer_pattern", decoder.layers, &[("1", windowed), ("0", full)]))
        .unwrap_or_else(|| decoder.each_layer(|layer| if layer == 0 || layer % 6 == 5 { full } else { windowed }));
    let experts = Experts { takes_adapters: false, ..decoder.fine_grained_experts(config, decoder.mlp(), 0.0) };
    let mlps = decoder.mlps(config, 1.0, decoder.mlp(), experts);
    config.pass_over(&["sliding_window", "attention_chunk_size", "moe_layer_freq"]);
    config.pass_over(&["swa_num_attention_heads", "swa_num_key_value_heads", "swa_head_dim", "swa_v_head_dim"]);
    decoder.architecture(Norm::Rms, |layer| Layer::pre_norm(Norm::Rms, attentions[layer], mlps[layer]))
}
