//! Qwen3-Next: a sparse Qwen3.5 whose Gated DeltaNet has packed projections. Some layers may have a dense MLP.

use super::{Family, qwen3_5, qwen3_5_moe, qwen3_moe};
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, GatedDeltaNet};

pub const FAMILY: Family = Family {
    name: "qwen3_next",
    aliases: &[],
    defaults: &[
        ("num_key_value_heads", 2.0),
        ("head_dim", 256.0),
        ("partial_rotary_factor", 0.25),
        ("full_attention_interval", 4.0),
        ("decoder_sparse_step", 1.0),
    ],
    read,
};

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    // vLLM reads the state's type from a config only for Qwen3.5.
    let linear = GatedDeltaNet { packed: true, served_in_fp32: false, ..qwen3_5::linear_attention(&decoder, config) };
    let experts = qwen3_5_moe::experts(&decoder, config);
    let mlps = qwen3_moe::mlps(&decoder, config, experts);
    qwen3_5::architecture(&decoder, config, linear, |layer| mlps[layer])
}
