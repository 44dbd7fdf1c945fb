//! GLM-4.5 to 4.7: DeepSeek's experts with grouped-query attention.

use super::{Family, deepseek_v2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, partial_rotary};
use crate::estimator::model::{Architecture, GroupedAttention, Norm, QkNorm};

pub const FAMILY: Family = Family {
    name: "glm4_moe",
    aliases: &[],
    defaults: &[
        ("num_key_value_heads", 8.0),
        ("partial_rotary_factor", 0.5),
        ("n_shared_experts", 1.0),
        ("first_k_dense_replace", 1.0),
    ],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config);
    let attention = GroupedAttention {
        qkv_bias: config.switch("attention_bias", false),
        qk_norm: config.switch("use_qk_norm", false).then_some(QkNorm::EachHead(Norm::Rms)),
        rotary: partial_rotary(config, attention.head_size),
        ..attention
    };
    deepseek_v2::architecture(&decoder, config, decoder.mlp(), |_| attention.into())
}
