//! The page's examples, which are the project's fixtures.

use super::draft::Draft;
use super::what_if::{EXAMPLE_FILES, WhatIf};
use crate::api::{File, Run};
use crate::audit::record::fields::OBSERVED_AT;
use crate::common::json::Document;
use crate::common::pickle::is_pickle;

macro_rules! fixture {
    ($path:literal) => {
        include_bytes!(concat!("../../../fixtures/", $path))
    };
}

pub struct Example {
    pub label: &'static str,
    /// A scenario or a record; or a run's file, and then its error or its snapshot.
    contents: &'static [&'static [u8]],
}

const fn example(label: &'static str, contents: &'static [&'static [u8]]) -> Example {
    Example { label, contents }
}

/// Explore opens on the first.
pub static RUNS: [Example; 12] = [
    example("LoRA of Llama 3.1 8B on one H100", &[fixture!("scenarios/opening.json")]),
    example("QLoRA of Qwen3 8B on a 16 GB card", &[fixture!("scenarios/qlora.json")]),
    example(
        "A crash, with its config (synthetic)",
        &[fixture!("trainers/axolotl.yaml"), fixture!("errors/logits.log")],
    ),
    example(
        "A memory snapshot, explained (synthetic)",
        &[fixture!("snapshots/scenario.json"), fixture!("snapshots/checkpointing-off.pickle")],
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
        Document::read(self.contents[0]).expect("an example is JSON")
    }

    /// For one of `RUNS`.
    pub fn what_if(&self) -> WhatIf {
        let [config, log, snapshot] = EXAMPLE_FILES;
        let file = |(name, bytes): (&str, &&[u8])| File::new(if is_pickle(bytes) { snapshot } else { name }, *bytes);
        let files: Vec<File> = [config, log].into_iter().zip(self.contents).map(file).collect();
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
