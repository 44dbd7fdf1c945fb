//! One file for each family: what its code in transformers 5.27 does with a config.

use super::architecture::Architecture;
use super::config::{Config, Defaults};

pub struct Family {
    /// Its `model_type`.
    pub name: &'static str,
    /// Other types whose language model is this one, layer for layer.
    pub aliases: &'static [&'static str],
    pub defaults: Defaults,
    pub read: fn(&mut Config) -> Architecture,
}

/// Each name is a file that has a `FAMILY`.
macro_rules! families {
    ($($module:ident,)+) => {
        $(mod $module;)+

        const FAMILIES: &[Family] = &[$($module::FAMILY),+];
        pub const FAMILY_NAMES: &[&str] = &[$($module::FAMILY.name),+];
    };
}

families! {
    llama,
    mistral,
    qwen2,
    qwen3,
    gemma2,
    gemma3,
    phi3,
    granite,
    gpt_neox,
    gpt2,
    mixtral,
    qwen3_moe,
    gpt_oss,
    deepseek_v2,
    deepseek_v3,
    qwen3_5,
    qwen3_5_moe,
    qwen3_next,
}

pub fn find(model_type: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.name == model_type || family.aliases.contains(&model_type))
}
