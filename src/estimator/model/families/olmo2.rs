//! OLMo 2: a norm after each body in place of before, and one over all heads of the queries and of the keys.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, Branch, GroupedAttention, Layer, Mask, Norm, QkNorm, Rotary, Rotation};

pub const FAMILY: Family = Family { name: "olmo2", aliases: &[], defaults: &[], read };

const NORM: Norm = Norm::RmsScaledInFp32;

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    architecture(&decoder, config, &vec![Mask::Causal; decoder.layers])
}

pub(super) fn architecture(decoder: &Decoder, config: &mut Config, masks: &[Mask]) -> Architecture {
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    let rotary = Rotary { fp32_table: true, ..Rotary::new(attention.head_size, Rotation::RotateHalfInFp32) };
    decoder.architecture(NORM, |layer| {
        let (qk_norm, rotary) = (Some(QkNorm::AllHeads(NORM)), Some(rotary.under(masks[layer])));
        Layer::pre_norm(NORM, GroupedAttention { qk_norm, rotary, ..attention.with_mask(masks[layer]) }, decoder.mlp())
            .with_branches(|branch| Branch { norm_before: None, norm_after: Some(NORM), ..branch })
    })
}
