//! Gemma 4: wider heads in the layers without a window. The small models have per-layer embeddings, and late layers
//! that borrow keys and values. The sparse one has experts beside each MLP.

use super::gemma2::NORM;
use super::{Family, gemma2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{
    Architecture, Branch, Experts, GroupedAttention, Layer, Mask, Mlp, Norm, PerLayerEmbedding, PerLayerInput, QkNorm,
    Rotary, Rotation, Sharing,
};

pub const FAMILY: Family = Family {
    name: "gemma4_text",
    aliases: &["gemma4"],
    defaults: &[
        ("num_key_value_heads", 4.0),
        ("head_dim", 256.0),
        ("global_head_dim", 512.0),
        ("sliding_window", 512.0),
        ("hidden_size_per_layer_input", 256.0),
        ("vocab_size_per_layer_input", 262144.0),
    ],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = gemma2::decoder(config);
    let is_causal = !config.is_named("use_bidirectional_attention", "all");
    config.require(is_causal, "use_bidirectional_attention", "is all, and only causal models are described");
    let attentions = attentions(&decoder, config);
    let doubles_mlp = config.switch("use_double_wide_mlp", false);
    let beside = config.switch("enable_moe_block", false).then(|| experts(&decoder, config).into());
    let per_layer = per_layer_embedding(config);
    let mut architecture = decoder.architecture(NORM, |layer| {
        let is_doubled = doubles_mlp && attentions[layer].sharing == Sharing::Borrows;
        let mlp = Mlp { width: decoder.mlp_width * if is_doubled { 2.0 } else { 1.0 }, ..decoder.mlp() };
        let mut branches = vec![
            Branch::pre_norm("self_attn", NORM, attentions[layer].into()),
            Branch { beside, ..Branch::pre_norm("mlp", NORM, mlp.into()) },
        ];
        branches.extend(per_layer.map(|PerLayerEmbedding { width, .. }| {
            let input = PerLayerInput { width, activation: decoder.activation };
            Branch { norm_before: None, ..Branch::pre_norm("per_layer_input_gate", NORM, input.into()) }
        }));
        Layer::of(branches).with_branches(|branch| Branch { norm_after: Some(NORM), ..branch })
    });
    architecture.embedding.per_layer = per_layer;
    architecture.head.scaling = gemma2::soft_cap(config);
    architecture
}

fn attentions(decoder: &Decoder, config: &mut Config) -> Vec<GroupedAttention> {
    let windowed = GroupedAttention {
        qk_norm: Some(QkNorm::EachHead(NORM)),
        value_norm: Some(Norm::RmsUnscaled),
        ..decoder.attention(config).with_bias(config.switch("attention_bias", false))
    };
    // A config that transformers has saved again has the full layers' sizes under their numbers.
    for (key, saved) in [("global_head_dim", "head_dim"), ("num_global_key_value_heads", "num_key_value_heads")] {
        config.take_from_any(key, ["per_layer_config", saved]);
    }
    let (head_size, keys_are_values) = (config.size("global_head_dim"), config.switch("attention_k_eq_v", false));
    let kv_heads =
        config.optional_size("num_global_key_value_heads").filter(|_| keys_are_values).unwrap_or(windowed.kv_heads);
    config.require(decoder.heads % kv_heads == 0.0, "num_global_key_value_heads", "must divide the heads");
    let full = GroupedAttention { head_size, value_size: head_size, kv_heads, keys_are_values, ..windowed };

    let mut masks = decoder.masks(config, |_| Windows::ExceptEvery(6));
    masks[decoder.layers - 1] = Mask::Causal;
    let own = decoder.layers.saturating_sub(config.count("num_kv_shared_layers") as usize);
    let has_lenders = masks[own..].iter().all(|mask| masks[..own].contains(mask));
    config.require(has_lenders, "num_kv_shared_layers", "leaves a kind of layer with no keys to borrow");
    decoder.each_layer(|layer| {
        let mask = masks[layer];
        let attention = if mask == Mask::Causal { full } else { windowed };
        let sharing = match masks.get(layer + 1..own) {
            None => Sharing::Borrows,
            Some(later) if !later.contains(&mask) => Sharing::Lends,
            Some(_) => Sharing::Own,
        };
        let rotary = Some(Rotary::new(attention.head_size, Rotation::RotateHalf).under(mask));
        GroupedAttention { rotary, sharing, ..attention.with_mask(mask) }
    })
}

fn experts(decoder: &Decoder, config: &mut Config) -> Experts {
    let width = config.size("moe_intermediate_size");
    Experts {
        own_norm: Some(NORM),
        takes_adapters: false,
        ..decoder.experts_by(config, ["num_experts", "top_k_experts"], width)
    }
}

fn per_layer_embedding(config: &mut Config) -> Option<PerLayerEmbedding> {
    let (vocabulary, width) = (config.size("vocab_size_per_layer_input"), config.count("hidden_size_per_layer_input"));
    (width > 0.0).then_some(PerLayerEmbedding { vocabulary, width, norm: NORM })
}
