//! GPT-NeoX and Pythia: LayerNorm, no gate, and by default attention and the MLP side by side.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{
    Activation, Architecture, Branch, Dropout, Embedding, GroupedAttention, Layer, Mlp, Norm, Residual, Rotary,
    Rotation,
};

pub const FAMILY: Family = Family { name: "gpt_neox", aliases: &[], defaults: &[("rotary_pct", 0.25)], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read_with(config, ("hidden_act", Activation::Gelu), false);
    let attention = decoder.multi_head_attention(config, "num_attention_heads", decoder.hidden / decoder.heads);
    let turned = (attention.head_size * config.fraction("rotary_pct").unwrap_or(1.0)).floor();
    let attention = GroupedAttention {
        packed: true,
        projections: &["query_key_value", "dense"],
        rotary: Some(Rotary::new(turned, Rotation::Concatenated)),
        ..attention.with_bias(config.switch("attention_bias", true))
    };
    let mlp = Mlp { gate: None, bias: true, ..decoder.mlp() };
    let dropout = config.is_positive("hidden_dropout").then_some(Dropout::AfterBody);
    let layer = Layer {
        residual: if config.switch("use_parallel_residual", true) { Residual::Parallel } else { Residual::Sequential },
        ..Layer::of(vec![
            Branch { dropout, keep_alive: true, ..Branch::pre_norm("attention", Norm::Layer, attention.into()) },
            Branch { dropout, ..Branch::pre_norm("mlp", Norm::Layer, mlp.into()) },
        ])
    };
    let embedding = Embedding { dropout: dropout.is_some(), ..Embedding::default() };
    Architecture { embedding, ..decoder.architecture(Norm::Layer, |_| layer.clone()) }
}
