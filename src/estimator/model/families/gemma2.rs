//! Gemma 2: norms before and after each body, soft caps, and a window on every other layer.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};
use crate::estimator::model::{Activation, Architecture, Branch, GroupedAttention, Layer, LogitScaling, Norm};

pub const FAMILY: Family = Family {
    name: "gemma2",
    aliases: &[],
    defaults: &[
        ("num_key_value_heads", 4.0),
        ("head_dim", 256.0),
        ("sliding_window", 4096.0),
        ("attn_logit_softcapping", 50.0),
        ("final_logit_softcapping", 30.0),
    ],
    read,
};

pub(super) const NORM: Norm = Norm::RmsScaledInFp32;

fn read(config: &mut Config) -> Architecture {
    config.pass_over(&["sliding_window_size"]);
    let decoder = decoder(config);
    let mut attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    attention.core.soft_cap = config.is_positive("attn_logit_softcapping");
    let masks = decoder.masks(config, |_| Windows::ExceptEvery(2));
    architecture(&decoder, config, |layer| attention.with_mask(masks[layer]))
}

pub(super) fn decoder(config: &mut Config) -> Decoder {
    Decoder::read_with(config, ("hidden_activation", Activation::GeluPytorchTanh), true)
}

pub(super) fn architecture(
    decoder: &Decoder,
    config: &mut Config,
    attention: impl Fn(usize) -> GroupedAttention,
) -> Architecture {
    let mut architecture = decoder.architecture(NORM, |layer| {
        Layer::pre_norm(NORM, attention(layer), decoder.mlp())
            .with_branches(|branch| Branch { norm_after: Some(NORM), ..branch })
    });
    architecture.head.scaling = soft_cap(config);
    architecture
}

pub(super) fn soft_cap(config: &mut Config) -> Option<LogitScaling> {
    const CAP: &str = "final_logit_softcapping";
    config.is_positive(CAP).then_some(LogitScaling::SoftCap(CAP))
}
