//! GLM-5: DeepSeek V3.2 in which a layer may take the keys that an earlier layer's indexer chose.

use super::{Family, deepseek_v2, deepseek_v32};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, LatentAttention};

pub const FAMILY: Family = Family {
    name: "glm_moe_dsa",
    aliases: &[],
    defaults: &[("q_lora_rank", 2048.0), ("n_shared_experts", 1.0), ("first_k_dense_replace", 3.0)],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let has_indexer = indexed_layers(&decoder, config);
    config.require(has_indexer[0], "indexer_types", "must give the first layer an indexer of its own");
    let attention = deepseek_v32::attention(&decoder, config);
    deepseek_v2::architecture(&decoder, config, decoder.mlp(), |layer| {
        let indexer = attention.indexer.filter(|_| has_indexer[layer]);
        // Layers that are given one choice count it once.
        LatentAttention { indexer, is_given_choice: layer > 0 && has_indexer[layer - 1], ..attention }.into()
    })
}

fn indexed_layers(decoder: &Decoder, config: &mut Config) -> Vec<bool> {
    if let Some(listed) = config.per_layer("indexer_types", decoder.layers, &[("full", true), ("shared", false)]) {
        return listed;
    }
    if let Some(pattern) = config.text("index_topk_pattern").map(str::as_bytes) {
        let is_known = pattern.len() >= decoder.layers && pattern.iter().all(|letter| b"FS".contains(letter));
        config.require(is_known, "index_topk_pattern", "must have an F or an S for each layer");
        return decoder.each_layer(|layer| pattern.get(layer) == Some(&b'F'));
    }
    let period = config.size_or("index_topk_freq", 1.0) as usize;
    let offset = if config.has("index_skip_topk_offset") { config.count("index_skip_topk_offset") } else { 2.0 };
    decoder.each_layer(|layer| (layer + 1).saturating_sub(offset as usize).is_multiple_of(period))
}
