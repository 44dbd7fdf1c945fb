//! Our verdicts against what real trainers needed on the virtual GPU. This also writes the results in
//! docs/virtual-gpu.md.

#[path = "support/pages.rs"]
mod pages;
#[path = "support/records.rs"]
mod records;
#[path = "support/scenarios.rs"]
mod scenarios;
#[path = "support/virtual_gpu.rs"]
mod virtual_gpu;

use std::fs;
use std::path::Path;

use pages::{assert_current, signed, table};
use records::{parsed, run};
use scenarios::{GIB, estimate, figure, peak};
use serde_json::{Value, json};
use virtual_gpu::{Case, lines, scripts, trainers};

/// What the virtual GPU keeps from the allocator.
const CONTEXT_BYTES: f64 = 0.5 * GIB;
/// One tensor of 34 MiB pins the logits' 4 GiB there, and does not in our order of requests. The page on the virtual GPU
/// counts it.
const KNOWN_FALSE_FIT: &str =
    r#""policy":"mlp","loss":"plain","lora_rank":16,"allocator":"native","attention":"sdpa","sequence_length":4315"#;

impl Case {
    /// The same GPU with another size, since trainers choose types and kernels by the GPU.
    fn fits_in(&self, gpu: &Value, bytes: f64) -> bool {
        let mut gpu = gpu.clone();
        gpu["vram_gib"] = json!(bytes / GIB);
        self.on(&gpu.to_string())["fits"].as_bool().unwrap()
    }

    fn need(&self) -> f64 {
        figure(&self.measured, "least_capacity_bytes") + CONTEXT_BYTES
    }

    fn judged(&self) -> Judged {
        let answer = self.on(&self.gpu);
        // A real context is larger than the virtual one, and NCCL has buffers beside it.
        let ample = (1.08 * self.need()).max(self.need() + GIB) + if self.gpus > 1.0 { 2.0 * GIB } else { 0.0 };
        Judged {
            peak_error: 100.0 * (peak(&answer) / figure(&self.measured, "peak_bytes") - 1.0),
            fits_falsely: self.fits_in(&answer["scenario"]["gpu"], 0.97 * self.need()),
            fails_falsely: !self.fits_in(&answer["scenario"]["gpu"], ample),
            fits_its_gpu: answer["fits"] == true,
        }
    }
}

struct Judged {
    peak_error: f64,
    fits_falsely: bool,
    fails_falsely: bool,
    fits_its_gpu: bool,
}

impl Judged {
    fn is_right(&self) -> bool {
        self.peak_error.abs() <= 5.0 && !self.fits_falsely && !self.fails_falsely
    }
}

#[test]
fn nothing_new_fits_falsely_and_nine_in_ten_are_right() {
    let mut left = trainers();
    let named = |part: &str| left.extract_if(.., |case| case.name.contains(part)).collect();
    let [images, grpo, unsloth, swift]: [Vec<Case>; 4] = ["-images", "-grpo", "unsloth-", "swift-"].map(named);
    let sets = [
        ("Axolotl, LLaMA-Factory, Trainer and TRL, from their files", left),
        ("Unsloth", unsloth),
        ("ms-swift", swift),
        ("GRPO in TRL, Unsloth, ms-swift and Axolotl", grpo),
        ("runs with images in TRL, Unsloth and ms-swift", images),
        ("loops that fill 92 to 95 % of their GPU, with the native allocator", scripts("loops.jsonl")),
        ("more loops and Trainer scripts that fill their GPU, with that allocator", scripts("near-full.jsonl")),
        ("random loops and Trainer scripts at our longest context", scripts("longest.jsonl")),
    ];
    let (mut rows, mut misses) = (Vec::new(), Vec::new());
    for (title, cases) in &sets {
        let judged: Vec<Judged> = cases.iter().map(Case::judged).collect();
        let (mut promised, mut ran) = (0, 0);
        for (case, verdict) in cases.iter().zip(&judged) {
            assert!(!verdict.fits_falsely || case.name.contains(KNOWN_FALSE_FIT), "{}", case.name);
            misses.extend((!verdict.is_right()).then(|| case.name.clone()));
            let capacity = figure(&case.on(&case.gpu), "memory/capacity_bytes");
            let runs = case.measured["completes"].as_bool().unwrap_or(case.need() <= capacity);
            promised += usize::from(verdict.fits_its_gpu);
            ran += usize::from(verdict.fits_its_gpu && runs);
        }
        let right = judged.iter().filter(|verdict| verdict.is_right()).count();
        rows.push(vec![
            title.to_string(),
            cases.len().to_string(),
            right.to_string(),
            judged.iter().filter(|verdict| verdict.fits_falsely).count().to_string(),
            format!("{ran} of {promised}"),
            range(judged.iter().map(|verdict| verdict.peak_error)),
        ]);
    }
    let all: usize = sets.iter().map(|(_, cases)| cases.len()).sum();
    assert!(10 * misses.len() <= all, "{misses:#?}");

    let header = ["runs", "cases", "right", "false fits", "\"fits\" that ran", "error in the peak, %"];
    let tables = [table(&header, rows, "--:"), printed_runs(), near_the_longest(), megatron()].join("\n");
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/virtual-gpu.md")).unwrap();
    let (start, rest) = page.split_once("| runs |").unwrap();
    assert_current("docs/virtual-gpu.md", &format!("{start}{tables}\n{}", &rest[rest.find("The replay's").unwrap()..]));
}

/// Each text's scenario is estimated again, so a change of the estimate is held to what the trainer took.
fn printed_runs() -> String {
    let row = |title: &str, runs: Vec<Value>| {
        let error = |run: &Value| {
            let promised = if run["scenario"].is_null() {
                figure(run, "promised_bytes")
            } else {
                peak(&estimate(&run["scenario"]))
            };
            let error = 100.0 * (promised / figure(run, "measured/peak_bytes") - 1.0);
            assert!(run["measured"]["completes"] == true && (-5.0..=15.0).contains(&error), "{error} % in {run}");
            error
        };
        vec![title.to_string(), runs.len().to_string(), range(runs.iter().map(error))]
    };
    let texts = ["trl", "axolotl", "llama-factory", "unsloth", "swift", "torchtitan"].map(|trainer| {
        let own = lines("texts.jsonl").into_iter().filter(|run| run["scenario"]["trainer"] == trainer);
        row(&format!("our text for `{trainer}`"), own.collect())
    });
    let rows = texts.into_iter().chain([row("our diff of a file that ran out of memory", lines("fixes.jsonl"))]);
    table(&["what was run on its stated GPU", "runs, all completed", "error in the peak, %"], rows, "--:")
}

fn near_the_longest() -> String {
    let runs = lines("longest.jsonl");
    assert!(runs.iter().all(|run| run["measured"]["completes"] == true));
    let near = runs.iter().filter(|run| run["measured"]["is_near"] == true).count();
    format!(
        "Of the {} runs at our longest context, {near} are within 10 % of the longest that completes.\n",
        runs.len()
    )
}

/// Without Transformer Engine, it takes PyTorch's AdamW, which has a temporary for each weight.
fn megatron() -> String {
    let error = |line: Value| {
        let gpus = line["gpus"].to_string();
        let arguments = ["estimate", "-", "--json", "--optimizer", "adamw-foreach", "--gpus", &gpus];
        let answer = parsed(&run(&arguments, line["flags"].as_str().unwrap()).stdout);
        let error = 100.0 * (peak(&answer) / figure(&line, "measured/peak_bytes") - 1.0);
        assert!(error.abs() <= 6.0, "{error} % in {line}");
        error
    };
    let runs = lines("megatron.jsonl");
    let (count, errors) = (runs.len(), range(runs.into_iter().map(error)));
    format!("On {count} runs of Megatron-LM with its own unfused layers, the error in the peak is {errors} %.\n")
}

fn range(errors: impl Iterator<Item = f64>) -> String {
    let (least, most) = errors.fold((f64::MAX, f64::MIN), |(least, most), error| (least.min(error), most.max(error)));
    format!("{} to {}", signed(least), signed(most))
}
