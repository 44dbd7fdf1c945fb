//! The page's examples, which are the project's fixtures.

use super::draft::Draft;
use super::what_if::WhatIf;
use crate::api::Run;
use crate::audit::record::fields::OBSERVED_AT;
use crate::common::json::Document;

macro_rules! fixture {
    ($path:literal) => {
        include_str!(concat!("../../../fixtures/", $path, ".json"))
    };
}

pub struct Example {
    pub label: &'static str,
    text: &'static str,
}

const fn example(label: &'static str, text: &'static str) -> Example {
    Example { label, text }
}

/// Explore opens on the first.
pub static SCENARIOS: [Example; 9] = [
    example("Llama 3.1 8B at 32k on eight H100s", fixture!("scenarios/trainer-32k")),
    example("Llama 3.1 8B at 8k on one H100", fixture!("scenarios/llama-8k")),
    example("Qwen3 8B with LoRA on one A100", fixture!("scenarios/lora")),
    example("Qwen3 8B at a million tokens", fixture!("scenarios/million-tokens")),
    example("Prefill: Qwen3 30B-A3B in vLLM", fixture!("scenarios/prefill")),
    example("Korthikanti et al.: 22B", fixture!("scenarios/korthikanti-22b")),
    example("Korthikanti et al.: 175B", fixture!("scenarios/korthikanti-175b")),
    example("Korthikanti et al.: 530B", fixture!("scenarios/korthikanti-530b")),
    example("Korthikanti et al.: 1T", fixture!("scenarios/korthikanti-1t")),
];

pub static RECORDS: [Example; 7] = [
    example("A synthetic record that passes", fixture!("pass/synthetic")),
    example("A synthetic contradiction", fixture!("review/contradiction")),
    example("A synthetic broken record", fixture!("invalid/broken")),
    example("Llama at 4k, traced: full", fixture!("review/llama-4k-full")),
    example("Llama at 4k, traced: keep-attention", fixture!("pass/llama-4k-keep-attention")),
    example("Llama at 4k, traced: core-attention", fixture!("review/llama-4k-core-attention")),
    example("Llama 3.1 8B at 32k, measured on an H100", fixture!("measured/baseline-too-large")),
];

impl Example {
    fn document(&self) -> Document {
        Document::read(self.text.as_bytes()).expect("an example is JSON")
    }

    /// For one of `SCENARIOS`.
    pub fn what_if(&self) -> WhatIf {
        WhatIf {
            is_example: true,
            ..WhatIf::of(&format!("Example: {}", self.label), Run::of_scenario(&self.document().value))
        }
    }

    /// For one of `RECORDS`.
    pub fn draft(&self) -> Draft {
        Draft::of(&format!("Example: {}", self.label), self.document())
    }
}

pub const OPENING_RECORD: &str = "Example to type over";

/// What Audit opens on. It names no run and no basis, so figures that are typed over it are wholly the user's.
pub fn opening_record(today: &str) -> Draft {
    let mut record = example("", fixture!("pass/to-type-over")).document().value;
    record.set(OBSERVED_AT, today.into());
    Draft::of(OPENING_RECORD, Document::of(record))
}
