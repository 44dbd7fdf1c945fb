//! DeepSeek V3 and R1, and Kimi K2: V2 with rotary positions in real numbers.

use super::{Family, deepseek_v2};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, Rotation};

pub const FAMILY: Family = Family {
    name: "deepseek_v3",
    aliases: &["kimi_k2"],
    defaults: &[("q_lora_rank", 1536.0), ("n_shared_experts", 1.0), ("first_k_dense_replace", 3.0)],
    read,
};

pub(super) fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = deepseek_v2::attention(&decoder, config, Rotation::Concatenated);
    deepseek_v2::architecture(&decoder, config, decoder.mlp(), |_| attention.into())
}
