//! The page's examples, which are the project's fixtures.

use super::Draft;
use crate::audit::record::{Kind, kind_of};
use crate::common::json::Document;

macro_rules! fixture {
    ($path:literal) => {
        include_str!(concat!("../../../fixtures/", $path, ".json"))
    };
}

/// A label and a file. The page opens on the first.
pub const EXAMPLES: [(&str, &str); 16] = [
    ("Llama-3.1-8B at 8k, estimated", fixture!("scenarios/llama-8k")),
    ("A synthetic record that passes", fixture!("pass/synthetic")),
    ("A synthetic contradiction", fixture!("review/contradiction")),
    ("A synthetic broken record", fixture!("invalid/broken")),
    ("Llama at 4k, traced: full", fixture!("review/llama-4k-full")),
    ("Llama at 4k, traced: keep-attention", fixture!("pass/llama-4k-keep-attention")),
    ("Llama at 4k, traced: core-attention", fixture!("review/llama-4k-core-attention")),
    ("Llama-3.1-8B at 32k, measured on an H100", fixture!("measured/baseline-too-large")),
    ("Llama-3.1-8B at 32k with FSDP", fixture!("scenarios/fsdp-32k")),
    ("Qwen3-8B with LoRA on one A100", fixture!("scenarios/lora")),
    ("Qwen3-8B at a million tokens", fixture!("scenarios/million-tokens")),
    ("Prefill: Qwen3-30B-A3B in vLLM", fixture!("scenarios/prefill")),
    ("Korthikanti et al.: 22B", fixture!("scenarios/korthikanti-22b")),
    ("Korthikanti et al.: 175B", fixture!("scenarios/korthikanti-175b")),
    ("Korthikanti et al.: 530B", fixture!("scenarios/korthikanti-530b")),
    ("Korthikanti et al.: 1T", fixture!("scenarios/korthikanti-1t")),
];

/// The tax limit that the examples made from a scenario are given.
const LIMIT: u32 = 70;

/// The example at `index`, or past the last a blank record.
pub fn open(index: usize, today: &str) -> (Draft, Kind) {
    let read = EXAMPLES
        .get(index)
        .and_then(|(label, text)| Some((format!("Example: {label}"), Document::read(text.as_bytes()).ok()?)));
    match read {
        Some((name, document)) if kind_of(&document.value) == Kind::Scenario => {
            (Draft::of_scenario(&name, document.value, today, LIMIT.into()), Kind::Scenario)
        }
        Some((name, document)) => (Draft::of_record(&name, document), Kind::Record),
        None => (Draft::blank(), Kind::Record),
    }
}
