//! MiniMax M3: clamped gates, and in most layers an indexer that chooses blocks of keys.

use super::{Family, deepseek_v32};
use crate::common::json::Json;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, partial_rotary};
use crate::estimator::model::{
    Activation, Architecture, Body, ExpertGate, Experts, Gate, GroupedAttention, IndexScores, Indexer, Layer, Mask,
    Mlp, Norm, QkNorm,
};

pub const FAMILY: Family = Family {
    name: "minimax_m3_vl_text",
    aliases: &["minimax_m3", "minimax_m3_vl"],
    defaults: &[
        ("num_key_value_heads", 4.0),
        ("head_dim", 128.0),
        ("partial_rotary_factor", 0.5),
        ("index_n_heads", 4.0),
        ("index_head_dim", 128.0),
        ("index_block_size", 128.0),
        ("index_topk_blocks", 16.0),
    ],
    read,
};

const NORM: Norm = Norm::RmsScaledInFp32;
const SPARSE: &str = "sparse_attention_config";

fn read(config: &mut Config) -> Architecture {
    config.pass_over(&["n_shared_experts", "first_k_dense_replace", "moe_intermediate_size"]);
    // Its gate is always the clamped one, and published configs have a name of their own for that.
    config.take_as("hidden_act", Activation::Silu.name().into());
    let decoder = Decoder::read(config);
    for (key, published) in [
        ("index_n_heads", "sparse_num_index_heads"),
        ("index_head_dim", "sparse_index_dim"),
        ("index_block_size", "sparse_block_size"),
        ("index_topk_blocks", "sparse_topk_blocks"),
    ] {
        config.take_from(key, [SPARSE, published]);
    }
    let attention = decoder.attention(config);
    let rotary = partial_rotary(config, attention.head_size);
    let full = GroupedAttention { qk_norm: Some(QkNorm::EachHead(NORM)), rotary, ..attention };
    let indexed = GroupedAttention {
        indexer: Some(Indexer { scores: IndexScores::PerHead, ..deepseek_v32::indexer(config) }),
        ..full.with_mask(Mask::Selected(config.size("index_topk_blocks") * config.size("index_block_size")))
    };
    let is_indexed = indexed_layers(&decoder, config);
    let mlps = mlps(&decoder, config);
    decoder
        .architecture(NORM, |layer| Layer::pre_norm(NORM, if is_indexed[layer] { indexed } else { full }, mlps[layer]))
}

fn indexed_layers(decoder: &Decoder, config: &mut Config) -> Vec<bool> {
    config.take_from("layer_types", [SPARSE, "sparse_attention_freq"]);
    let meanings = [("indexed_attention", true), ("full_attention", false), ("1", true), ("0", false)];
    let is_indexed = config.per_layer("layer_types", decoder.layers, &meanings).unwrap_or(vec![false; decoder.layers]);
    // The saved config must build in transformers, which takes only names here.
    config.used.set("layer_types", Json::array(is_indexed.iter().map(|&indexed| meanings[usize::from(!indexed)].0)));
    is_indexed
}

fn mlps(decoder: &Decoder, config: &mut Config) -> Vec<Body> {
    let mut mlp = |key| Mlp { width: config.size(key), gate: Some(Gate::Clamped), ..decoder.mlp() };
    let (dense, shared) = (mlp("dense_intermediate_size"), mlp("shared_intermediate_size"));
    let experts = Experts {
        gate: ExpertGate::Clamped,
        shared: Some(shared),
        shared_first: true,
        takes_adapters: false,
        ..decoder.experts(config, "num_local_experts", decoder.mlp_width)
    };
    let listed = config.per_layer("moe_layer_freq", decoder.layers, &[("0", dense.into()), ("1", experts.into())]);
    listed.filter(|_| !config.has("mlp_layer_types")).unwrap_or_else(|| decoder.mlps(config, 0.0, dense, experts))
}
