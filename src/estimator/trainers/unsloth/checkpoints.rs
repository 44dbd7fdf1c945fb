//! Unsloth's own 4-bit checkpoints, which it loads in place of the Hub id that a script names. Those that end in
//! `-unsloth-bnb-4bit` keep some matrices in 16 bits.

use crate::common::spelling::matches_any;
use crate::estimator::scenario::{Scenario, WeightType};

/// The share of the layers' matrices that stays in 16 bits. Each follows from the size of the download in one of
/// Unsloth's notebooks, which `tests/unsloth.rs` has.
#[rustfmt::skip]
const KNOWN: [(&str, f64); 9] = [
    ("gemma-3-4b-it", 0.15), ("llama-3.1-8b", 0.025), ("llama-3.2-3b", 0.026), ("phi-4", 0.065), ("qwen2.5-3b", 0.075),
    ("qwen2.5-vl-7b", 0.0), ("qwen3-14b", 0.061), ("qwen3-32b", 0.0), ("qwen3-vl-8b", 0.046),
];
/// The other presets that have such a checkpoint in its `mapper.py`. They are counted with the largest known share.
#[rustfmt::skip]
const OTHERS: &[&str] = &[
    "devstral-small-2507", "gemma-3-*", "gemma-4-31b", "gemma-4-e*", "granite-3.3-*", "lfm2-1.2b", "llama-3.2-1b", "magistral-*",
    "ministral-3-*", "mistral-small-3*", "mixtral-8x7b", "olmo-2-32b", "olmo-3*", "phi-4-mini", "qwen2-vl-2b", "qwen2-vl-7b",
    "qwen2.5-0.5b", "qwen2.5-1.5b", "qwen2.5-7b", "qwen2.5-14b", "qwen2.5-vl-*", "qwen3-0.6b", "qwen3-1.7b", "qwen3-4b", "qwen3-8b",
    "qwen3-vl-2b", "qwen3-vl-4b", "qwen3-vl-32b",
];
pub const ASSUMED_SHARE: f64 = 0.15;

pub fn known_share(preset: &str) -> Option<f64> {
    KNOWN.iter().find(|(name, _)| *name == preset).map(|(_, share)| *share)
}

pub fn has_own(preset: &str) -> bool {
    known_share(preset).is_some() || matches_any(OTHERS, preset)
}

/// Of the checkpoint that it loads for this run's model.
pub fn own_share(scenario: &Scenario) -> f64 {
    let preset = &scenario.model.name;
    let is_replaced =
        scenario.weight_dtype == Some(WeightType::Nf4) && !scenario.follows_checkpoint() && has_own(preset);
    if is_replaced { known_share(preset).unwrap_or(ASSUMED_SHARE) } else { 0.0 }
}
