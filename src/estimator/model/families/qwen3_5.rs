//! Qwen3.5 and 3.6: mostly Gated DeltaNet layers, with gated attention in every few.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, partial_rotary};
use crate::estimator::model::{Architecture, Body, Branch, GatedDeltaNet, GroupedAttention, Layer, Norm, QkNorm};

pub const FAMILY: Family = Family {
    name: "qwen3_5_text",
    aliases: &["qwen3_5"],
    defaults: &[
        ("num_key_value_heads", 4.0),
        ("head_dim", 256.0),
        ("partial_rotary_factor", 0.25),
        ("full_attention_interval", 4.0),
    ],
    read,
};

const NORM: Norm = Norm::RmsScaledInFp32;

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let linear = linear_attention(&decoder, config);
    architecture(&decoder, config, linear, |_| decoder.mlp().into())
}

pub(super) fn linear_attention(decoder: &Decoder, config: &mut Config) -> GatedDeltaNet {
    let (key_heads, value_heads) = (config.size("linear_num_key_heads"), config.size("linear_num_value_heads"));
    let rule = format!("({key_heads}) must divide the {value_heads} value heads");
    config.require(value_heads % key_heads == 0.0, "linear_num_key_heads", &rule);
    GatedDeltaNet {
        key_heads,
        value_heads,
        key_size: config.size("linear_key_head_dim"),
        value_size: config.size("linear_value_head_dim"),
        convolution_width: config.size("linear_conv_kernel_dim"),
        activation: decoder.activation,
        packed: false,
        served_in_fp32: config.is_named("mamba_ssm_dtype", "float32"),
    }
}

pub(super) fn architecture(
    decoder: &Decoder,
    config: &mut Config,
    linear: GatedDeltaNet,
    mlp: impl Fn(usize) -> Body,
) -> Architecture {
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    let rotary = partial_rotary(config, attention.head_size);
    let attention = GroupedAttention { qk_norm: Some(QkNorm::EachHead(NORM)), rotary, output_gate: true, ..attention };
    let is_linear = linear_layers(config, decoder.layers);
    if config.has("layer_types") {
        config.pass_over(&["full_attention_interval"]);
    }
    config.pass_over(&["attn_output_gate"]);
    decoder.architecture(NORM, |layer| {
        let mixer = if is_linear[layer] {
            Branch::pre_norm("linear_attn", NORM, linear.into())
        } else {
            Branch::pre_norm("self_attn", NORM, attention.into())
        };
        Layer::of(vec![mixer, Branch::pre_norm("mlp", NORM, mlp(layer))])
    })
}

/// From `layer_types`. Without that list, they are all but the last of every `full_attention_interval`.
fn linear_layers(config: &mut Config, layers: usize) -> Vec<bool> {
    config.per_layer("layer_types", layers, &[("linear_attention", true), ("full_attention", false)]).unwrap_or_else(
        || {
            let period = config.size("full_attention_interval") as usize;
            (1..=layers).map(|layer| !layer.is_multiple_of(period)).collect()
        },
    )
}
