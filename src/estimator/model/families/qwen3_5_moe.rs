//! Qwen3.5's sparse models. Every layer has experts, and a shared one with a gate of its own.

use super::{Family, qwen3_5};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, Experts, Mlp, Router};

pub const FAMILY: Family = Family {
    name: "qwen3_5_moe_text",
    aliases: &["qwen3_5_moe"],
    defaults: &[
        ("num_key_value_heads", 2.0),
        ("head_dim", 256.0),
        ("partial_rotary_factor", 0.25),
        ("full_attention_interval", 4.0),
    ],
    read,
};

const SHARED_WIDTH: &str = "shared_expert_intermediate_size";

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read_with_width(config, SHARED_WIDTH);
    let linear = qwen3_5::linear_attention(&decoder, config);
    let experts = Experts { takes_adapters: false, ..experts(&decoder, config) };
    qwen3_5::architecture(&decoder, config, linear, |_| experts.into())
}

pub(super) fn experts(decoder: &Decoder, config: &mut Config) -> Experts {
    let width = config.size("moe_intermediate_size");
    Experts {
        router: Router { cast_back: true, ..Router::default() },
        shared: Some(Mlp { width: config.size(SHARED_WIDTH), ..decoder.mlp() }),
        shared_first: true,
        gates_shared: true,
        ..decoder.experts(config, "num_experts", width)
    }
}
