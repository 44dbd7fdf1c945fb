//! Gemma 1: Llama with wide heads, GELU, and norms that scale in fp32.

use super::{Family, gemma2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Activation, Architecture, Layer};

pub const FAMILY: Family =
    Family { name: "gemma", aliases: &[], defaults: &[("num_key_value_heads", 16.0), ("head_dim", 256.0)], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read_with(config, ("hidden_act", Activation::GeluPytorchTanh), true);
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    decoder.architecture(gemma2::NORM, |_| Layer::pre_norm(gemma2::NORM, attention, decoder.mlp()))
}
