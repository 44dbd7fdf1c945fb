//! DeepSeek V3.2: V3 with an indexer that chooses the keys of each query.

use super::{Family, deepseek_v2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, IndexScores, Indexer, LatentAttention, Mask, Rotation};

pub const FAMILY: Family = Family {
    name: "deepseek_v32",
    aliases: &[],
    defaults: &[("q_lora_rank", 1536.0), ("n_shared_experts", 1.0), ("first_k_dense_replace", 3.0)],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = attention(&decoder, config);
    deepseek_v2::architecture(&decoder, config, decoder.mlp(), |_| attention.into())
}

pub(super) fn attention(decoder: &Decoder, config: &mut Config) -> LatentAttention {
    let mut attention = deepseek_v2::attention(decoder, config, Rotation::Concatenated);
    config.require(attention.query_rank.is_some(), "q_lora_rank", "is needed, because the indexer reads that vector");
    config.per_layer("layer_types", decoder.layers, &[("indexed_attention", ()), ("deepseek_sparse_attention", ())]);
    attention.core.mask = Mask::Selected(config.size("index_topk"));
    LatentAttention { indexer: Some(indexer(config)), ..attention }
}

pub(super) fn indexer(config: &mut Config) -> Indexer {
    Indexer {
        heads: config.size("index_n_heads"),
        head_size: config.size("index_head_dim"),
        scores: IndexScores::Summed,
    }
}
