//! Command R7B and Command A: attention and the MLP side by side after one norm. Only layers with a window have
//! positions.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{
    Activation, Architecture, GroupedAttention, Layer, LogitScaling, Norm, Residual, Rotary, Rotation,
};

pub const FAMILY: Family = Family {
    name: "cohere2",
    aliases: &[],
    defaults: &[("sliding_window", 4096.0), ("sliding_window_pattern", 4.0)],
    read,
};

fn read(config: &mut Config) -> Architecture {
    config.pass_over(&["use_parallel_block"]);
    let decoder = Decoder::read_with(config, ("hidden_act", Activation::Silu), true);
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    let masks = decoder.masks(config, |config| Windows::ExceptEvery(config.size("sliding_window_pattern") as usize));
    let mut architecture = decoder.architecture(Norm::Centred, |layer| {
        let rotary = masks[layer].window().map(|_| Rotary::new(attention.head_size, Rotation::RotateHalfInFp32));
        let attention = GroupedAttention { rotary, ..attention.with_mask(masks[layer]) };
        Layer { residual: Residual::SharedNorm, ..Layer::pre_norm(Norm::Centred, attention, decoder.mlp()) }
    });
    architecture.head.scaling = Some(LogitScaling::Multiply("logit_scale"));
    architecture
}
