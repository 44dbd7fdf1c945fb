//! GLM-4.7-Flash: DeepSeek V3 with one dense layer.

use super::{Family, deepseek_v3};

pub const FAMILY: Family = Family {
    name: "glm4_moe_lite",
    aliases: &[],
    defaults: &[("q_lora_rank", 768.0), ("n_shared_experts", 1.0), ("first_k_dense_replace", 1.0)],
    read: deepseek_v3::read,
};
