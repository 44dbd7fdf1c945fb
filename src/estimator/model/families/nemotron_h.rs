//! Nemotron-H and Nemotron 3. Each layer has one body: Mamba-2, attention with no positions, an MLP or experts.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{
    Activation, Architecture, Branch, ExpertGate, Experts, GroupedAttention, Layer, Mamba2, Mlp, Norm,
};

pub const FAMILY: Family = Family {
    name: "nemotron_h",
    aliases: &[],
    defaults: &[
        ("num_key_value_heads", 8.0),
        ("head_dim", 128.0),
        ("n_groups", 8.0),
        ("conv_kernel", 4.0),
        ("chunk_size", 128.0),
    ],
    read,
};

const NORM: Norm = Norm::RmsScaledInFp32;
const PATTERN: &str = "hybrid_override_pattern";

fn read(config: &mut Config) -> Architecture {
    config.pass_over(&["mamba_hidden_act", "mamba_proj_bias", "n_shared_experts"]);
    let pattern = pattern(config);
    config.take_as("num_hidden_layers", (pattern.len().max(1) as f64).into());
    // The first Nemotron-H configs have their own name for the head's size.
    if let (false, Some(size)) = (config.has("head_dim"), config.optional_size("attention_head_dim")) {
        config.take_as("head_dim", size.into());
    }
    let decoder = Decoder::read_with(config, ("mlp_hidden_act", Activation::Relu2), false);
    let attention = GroupedAttention { rotary: None, ..decoder.attention(config) };
    let mlp = Mlp { gate: None, bias: config.switch("mlp_bias", false), ..decoder.mlp() };
    let mamba = pattern.contains(&'M').then(|| mamba(config).into());
    let experts = pattern.contains(&'E').then(|| experts(&decoder, config, mlp).into());
    decoder.architecture(NORM, |layer| {
        let body = match pattern.get(layer) {
            Some('M') => mamba,
            Some('E') => experts,
            Some('*') => Some(attention.into()),
            _ => None,
        };
        Layer::of(vec![Branch::pre_norm("mixer", NORM, body.unwrap_or(mlp.into()))])
    })
}

/// A letter for each layer. Their number is the number of layers, whatever `num_hidden_layers` says.
fn pattern(config: &mut Config) -> Vec<char> {
    let names = [
        ("mamba", 'M'),
        ("linear_attention", 'M'),
        ("attention", '*'),
        ("full_attention", '*'),
        ("moe", 'E'),
        ("mlp", '-'),
    ];
    let listed = ["layers_block_type", "layer_types"].into_iter().find_map(|key| {
        let layers = config.list(key)?.len();
        config.per_layer(key, layers, &names)
    });
    let pattern: Vec<char> = listed.unwrap_or_else(|| config.text(PATTERN).unwrap_or_default().chars().collect());
    let is_known = !pattern.is_empty() && pattern.iter().all(|letter| "M*E-".contains(*letter));
    config.require(is_known, PATTERN, "must have M, *, E or - for each layer");
    pattern
}

fn mamba(config: &mut Config) -> Mamba2 {
    let (heads, groups) = (config.size("mamba_num_heads"), config.size("n_groups"));
    config.require(heads % groups == 0.0, "n_groups", &format!("({groups}) must divide the {heads} Mamba heads"));
    Mamba2 {
        heads,
        groups,
        head_size: config.size("mamba_head_dim"),
        state_size: config.size("ssm_state_size"),
        convolution_width: config.size("conv_kernel"),
        chunk: config.size("chunk_size"),
        convolution_bias: config.switch("use_conv_bias", true),
        bias: config.switch("use_bias", false),
        served_in_fp32: config.text("mamba_ssm_cache_dtype").is_none_or(|name| name == "float32"),
    }
}

fn experts(decoder: &Decoder, config: &mut Config, mlp: Mlp) -> Experts {
    Experts {
        gate: ExpertGate::Absent(decoder.activation),
        shared: Some(Mlp { width: config.size("moe_shared_expert_intermediate_size"), ..mlp }),
        latent_size: config.optional_size("moe_latent_size"),
        takes_adapters: false,
        ..decoder.fine_grained_experts(config, mlp, 0.0)
    }
}
