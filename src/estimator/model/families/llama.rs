//! Llama 2 and 3.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, Layer, Mlp, Norm};

pub const FAMILY: Family = Family { name: "llama", aliases: &[], defaults: &[], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    let mlp = Mlp { bias: config.switch("mlp_bias", false), ..decoder.mlp() };
    decoder.architecture(Norm::Rms, |_| Layer::pre_norm(Norm::Rms, attention, mlp))
}
