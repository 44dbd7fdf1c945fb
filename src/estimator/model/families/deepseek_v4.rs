//! DeepSeek V4: several residual streams, and attention over a short window and compressed earlier tokens.

use super::{Family, deepseek_v32};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{
    Architecture, AttentionCore, CompressedAttention, ExpertGate, Experts, Gate, Layer, Mask, Mlp, Norm, Residual,
    Rotary, Rotation, Router, Sinks,
};

pub const FAMILY: Family = Family {
    name: "deepseek_v4",
    aliases: &["deepseek_ref"],
    defaults: &[("hc_mult", 4.0), ("sliding_window", 128.0)],
    read,
};

const NORM: Norm = Norm::RmsScaledInFp32;

/// The tokens of one compressed key: with an indexer, and without one.
const SPARSE_RATIO: f64 = 4.0;
const HEAVY_RATIO: f64 = 128.0;

fn read(config: &mut Config) -> Architecture {
    config.pass_over(&["num_key_value_heads", "n_shared_experts"]);
    let decoder = Decoder::read_with_width(config, "moe_intermediate_size");
    let attentions = attentions(&decoder, config);
    // The first layers' routers choose by the token's id, and keep the same tensors.
    let experts = Experts {
        gate: ExpertGate::Limited(decoder.activation),
        router: Router { cast_back: true, ..Router::default() },
        shared: Some(Mlp { gate: Some(Gate::Limited), bias: config.switch("mlp_bias", false), ..decoder.mlp() }),
        takes_adapters: false,
        ..decoder.experts(config, "n_routed_experts", decoder.mlp_width)
    };
    let layer = |layer: usize| Layer {
        residual: Residual::HyperConnections,
        ..Layer::pre_norm(NORM, attentions[layer], experts)
    };
    Architecture { streams: config.size("hc_mult"), ..decoder.architecture(NORM, layer) }
}

fn attentions(decoder: &Decoder, config: &mut Config) -> Vec<CompressedAttention> {
    let (head_size, window) = (config.size("head_dim"), config.size("sliding_window"));
    let rotary = Rotary::new(config.size("qk_rope_head_dim").min(head_size), Rotation::Concatenated);
    let output_groups = config.size("o_groups");
    config.require(decoder.heads % output_groups == 0.0, "o_groups", "must divide the heads");
    let base = CompressedAttention {
        heads: decoder.heads,
        head_size,
        query_rank: config.size("q_lora_rank"),
        output_groups,
        output_rank: config.size("o_lora_rank"),
        indexer: None,
        norm: NORM,
        rotary,
        core: AttentionCore { sinks: Some(Sinks::Fp32), fp32_softmax: false, ..decoder.core() },
    };
    let under =
        |mask| CompressedAttention { rotary: rotary.under(mask), core: AttentionCore { mask, ..base.core }, ..base };
    let windowed = under(Mask::SlidingWindow(window));
    let heavy = under(Mask::Compressed { window, ratio: HEAVY_RATIO, top_k: None });
    let sparse = CompressedAttention {
        indexer: Some(deepseek_v32::indexer(config)),
        ..under(Mask::Compressed { window, ratio: SPARSE_RATIO, top_k: Some(config.size("index_topk")) })
    };
    let names = [
        ("sliding_attention", windowed),
        ("compressed_sparse_attention", sparse),
        ("heavily_compressed_attention", heavy),
    ];
    config
        .per_layer("layer_types", decoder.layers, &names)
        .or_else(|| {
            config.per_layer("compress_ratios", decoder.layers, &[("0", windowed), ("4", sparse), ("128", heavy)])
        })
        .unwrap_or_else(|| decoder.each_layer(|layer| if layer > 2 && layer % 2 == 1 { sparse } else { heavy }))
}
