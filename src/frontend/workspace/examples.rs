//! The page's examples, which are the project's fixtures.

use super::draft::Draft;
use super::what_if::{EXAMPLE_FILES, WhatIf};
use crate::api::{File, Run};
use crate::audit::record::fields::OBSERVED_AT;
use crate::common::json::Document;

macro_rules! fixture {
    ($path:literal) => {
        include_str!(concat!("../../../fixtures/", $path))
    };
}

pub struct Example {
    pub label: &'static str,
    /// A scenario or a record; or a trainer's file and its error.
    texts: &'static [&'static str],
}

const fn example(label: &'static str, texts: &'static [&'static str]) -> Example {
    Example { label, texts }
}

/// Explore opens on the first.
pub static RUNS: [Example; 11] = [
    example("LoRA of Llama 3.1 8B on one H100", &[fixture!("scenarios/opening.json")]),
    example("QLoRA of Qwen3 8B on a 16 GB card", &[fixture!("scenarios/qlora.json")]),
    example(
        "A crash, with its config (synthetic)",
        &[fixture!("trainers/axolotl.yaml"), fixture!("errors/logits.log")],
    ),
    example("Qwen3 14B in Unsloth on a Colab T4", &[fixture!("scenarios/unsloth-t4.json")]),
    example("GRPO of Qwen3 4B on one A100", &[fixture!("scenarios/grpo.json")]),
    example("Qwen2.5-VL 7B with images, in ms-swift", &[fixture!("scenarios/images.json")]),
    example("Full training at 32k on eight H100s", &[fixture!("scenarios/trainer-32k.json")]),
    example("Qwen3 8B at a million tokens", &[fixture!("scenarios/million-tokens.json")]),
    example("Serving twenty users on two RTX 4090s", &[fixture!("scenarios/serving.json")]),
    example("Serving one 256k prompt on an H200", &[fixture!("scenarios/prefill.json")]),
    example("Korthikanti et al.: 175B", &[fixture!("scenarios/korthikanti-175b.json")]),
];

pub static RECORDS: [Example; 4] = [
    example("A synthetic record that passes", &[fixture!("pass/synthetic.json")]),
    example("A synthetic contradiction", &[fixture!("review/contradiction.json")]),
    example("Llama at 4k, traced: full", &[fixture!("review/llama-4k-full.json")]),
    example("Llama 3.1 8B at 32k, measured on an H100", &[fixture!("measured/baseline-too-large.json")]),
];

impl Example {
    fn document(&self) -> Document {
        Document::read(self.texts[0].as_bytes()).expect("an example is JSON")
    }

    /// For one of `RUNS`.
    pub fn what_if(&self) -> WhatIf {
        let files: Vec<File> =
            EXAMPLE_FILES.iter().zip(self.texts).map(|(name, text)| File::new(name, *text)).collect();
        let run = Run::of_files(&files).expect("an example is one run");
        WhatIf { is_example: true, ..WhatIf::of(&format!("Example: {}", self.label), run) }
    }

    /// For one of `RECORDS`.
    pub fn draft(&self) -> Draft {
        Draft::of(&format!("Example: {}", self.label), self.document())
    }
}

pub const OPENING_RECORD: &str = "Example to type over";

/// What Audit opens on. It names no run and no basis, so figures that are typed over it are wholly the user's.
pub fn opening_record(today: &str) -> Draft {
    let mut record = example("", &[fixture!("pass/to-type-over.json")]).document().value;
    record.set(OBSERVED_AT, today.into());
    Draft::of(OPENING_RECORD, Document::of(record))
}
