//! The memory and the step times that trainers, vLLM and nvidia-smi print. docs/measurements.md says what each counts.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::measurement::{Measurement, Quantity, Source, median};
use crate::common::quantity::GIB;

const MIB: f64 = GIB / 1024.0;
/// A GPU with less in use is idle, or only drives a display.
const LEAST_PROCESS_BYTES: f64 = GIB;
/// A peak that rises in each of a log's last so many lines is growth. Batches of random lengths do that in one log of 720.
const RISING_LINES: usize = 6;

/// A space stands for any white space, `IS` for what parts a key from its value, and `NUMBER` for a figure.
fn pattern(words: &str) -> Regex {
    let words = words.replace(' ', r"\s*").replace("IS", r#"\\?['"]?\s*[:=]\s*\\?['"]?"#);
    Regex::new(&words.replace("NUMBER", r"(-?[0-9][0-9,]{0,20}(?:\.[0-9]{1,20})?(?:e[+-][0-9]{1,2})?)"))
        .expect("a valid pattern")
}

/// Each pattern's figure is in its own unit, unless the pattern also captures one. Every GB here is a GiB.
#[rustfmt::skip]
const MEMORY_LINES: [(Source, Quantity, &str, f64); 14] = [
    (Source::Axolotl, Quantity::Allocated, r"memory/max_(?:mem_)?allocated \((?:GiB|gib)\)ISNUMBER", GIB),
    (Source::Axolotl, Quantity::Reserved, r"memory/device_(?:mem_)?reserved \((?:GiB|gib)\)ISNUMBER", GIB),
    (Source::Torchtitan, Quantity::Reserved, r"memory: NUMBERGiB\([0-9.]+%\) [tw]ps:", GIB),
    (Source::Megatron, Quantity::Allocated, r"memory \(MB\) \| allocated: [0-9.]+ \| max allocated: NUMBER", MIB),
    (Source::Megatron, Quantity::Reserved, r"\| reserved: [0-9.]+ \| max reserved: NUMBER", MIB),
    (Source::Unsloth, Quantity::Reserved, r"Peak reserved memory = NUMBER GB", GIB),
    (Source::Swift, Quantity::Reserved, r"memory\(GiB\)ISNUMBER", GIB),
    (Source::MemorySummary, Quantity::Allocated, r"\| Allocated memory \| [0-9]+ \w+ \| NUMBER (\w+) \|", 1.0),
    (Source::MemorySummary, Quantity::Reserved, r"\| GPU reserved memory \| [0-9]+ \w+ \| NUMBER (\w+) \|", 1.0),
    (Source::Vllm, Quantity::Weights, r"(?:Model loading took|model weights (?:took|take)) NUMBER Gi?B", GIB),
    (Source::Vllm, Quantity::ActivationPeak, r"activation peak memory takes NUMBER GiB", GIB),
    (Source::Vllm, Quantity::ActivationPeak, r"NUMBER GiB for peak activation", GIB),
    (Source::Vllm, Quantity::Cache, r"(?:Available KV cache memory:|reserved for KV Cache is) NUMBER GiB", GIB),
    (Source::NvidiaSmi, Quantity::Process, r"\| NUMBERMiB / [0-9]+MiB \|", MIB),
];

struct Patterns {
    memory: Vec<Regex>,
    /// With `skip_memory_metrics=False`, the four terms of Trainer's peak.
    trainers_terms: [Regex; 4],
    megatrons_time: Regex,
    swifts_time: Regex,
    swifts_rate: Regex,
    torchtitans_rate: Regex,
    /// A progress bar with no name but "Train": its total, its pace, and that pace's unit.
    progress: Regex,
    trainers_rate: Regex,
    unsloths_time: Regex,
    unsloths_steps: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    memory: MEMORY_LINES.iter().map(|(_, _, words, _)| pattern(words)).collect(),
    trainers_terms: [
        "before_init_mem_gpu",
        "init_mem_gpu_alloc_delta",
        "train_mem_gpu_alloc_delta",
        "train_mem_gpu_peaked_delta",
    ]
    .map(|key| pattern(&format!("{key}ISNUMBER(MB)?"))),
    megatrons_time: pattern(r"elapsed time per iteration \(ms\): NUMBER"),
    swifts_time: pattern(r"train_speed\(s/it\)ISNUMBER"),
    swifts_rate: pattern(r"train_speed\(iter/s\)ISNUMBER"),
    torchtitans_rate: pattern(r"%\) [tw]ps: NUMBER (?:tflops|mfu)"),
    progress: pattern(r"(?mR)(?:^|Train:) [0-9]+%\|[^|\n]*\| [0-9]+/([0-9]+) \[[0-9:]+<[0-9:]+, NUMBER(s/it|it/s)"),
    trainers_rate: pattern("train_steps_per_secondISNUMBER"),
    unsloths_time: pattern("NUMBER seconds used for training"),
    unsloths_steps: pattern("Total steps = NUMBER"),
});

fn figure(digits: &str) -> Option<f64> {
    digits.replace(',', "").parse().ok().filter(|value: &f64| value.abs() < 1e15)
}

/// Each figure that the pattern finds, times `scale` or the size of its own unit.
fn figures(pattern: &Regex, text: &str, scale: f64) -> Vec<f64> {
    let scaled = |found: Captures| {
        let power = |unit: &str| "BKMGT".find(unit.chars().next()?);
        let scale = found.get(2).map_or(Some(scale), |unit| Some(1024f64.powi(power(unit.as_str())? as i32)))?;
        Some(figure(&found[1])? * scale)
    };
    pattern.captures_iter(text).filter_map(scaled).collect()
}

fn last(pattern: &Regex, text: &str) -> Option<f64> {
    figures(pattern, text, 1.0).pop()
}

impl Measurement {
    /// `text` is that of `file`, without colours. None if it has no figure of memory or of a step's time.
    pub fn in_log(text: &str, file: &[u8]) -> Option<Self> {
        let mut found = Self::default();
        for ((source, quantity, _, scale), pattern) in MEMORY_LINES.iter().zip(&PATTERNS.memory) {
            found.add(*source, *quantity, &figures(pattern, text, *scale));
        }
        let trainers_peak = PATTERNS.trainers_terms.iter().map(|term| last(term, text)).sum::<Option<f64>>();
        found.add(Source::Trainer, Quantity::Allocated, trainers_peak.as_slice());
        found.tokens_per_gpu_second =
            median(figures(&PATTERNS.torchtitans_rate, text, 1.0).into_iter()).filter(|&rate| rate > 0.0);
        // A progress bar may be of anything, so alone it is no measurement.
        let (source, seconds) = stated_step_seconds(text).unzip();
        found.sources = found.sources.into_iter().chain(source).sorted().dedup().collect();
        found.step_seconds =
            seconds.or_else(|| progress_seconds(text)).filter(|seconds| seconds.is_normal() && *seconds > 0.0);
        (!found.sources.is_empty()).then(|| Self { sha256: Self::of_file(file).sha256, ..found })
    }

    /// The highest counts, of all steps and all ranks.
    fn add(&mut self, source: Source, quantity: Quantity, series: &[f64]) {
        let least = if quantity == Quantity::Process { LEAST_PROCESS_BYTES } else { MIB };
        let Some(bytes) = series.iter().copied().filter(|&bytes| bytes >= least).reduce(f64::max) else { return };
        self.sources.push(source);
        self.bytes.entry(quantity).and_modify(|known| *known = known.max(bytes.round())).or_insert(bytes.round());
        // The others give a peak since the start, or a line for each GPU.
        if (source, quantity) == (Source::Axolotl, Quantity::Allocated) {
            self.growth_bytes = growth(series);
        }
    }
}

fn growth(peaks: &[f64]) -> Option<f64> {
    let rises = peaks.last_chunk::<RISING_LINES>()?.iter().tuple_windows().map(|(one, next)| next - one);
    median(rises.clone()).filter(|_| rises.clone().all(|rise| rise > 0.0)).map(f64::round)
}

fn stated_step_seconds(text: &str) -> Option<(Source, f64)> {
    let patterns = &*PATTERNS;
    let of_swift = || last(&patterns.swifts_time, text).or_else(|| last(&patterns.swifts_rate, text).map(f64::recip));
    let of_unsloth = || Some(last(&patterns.unsloths_time, text)? / last(&patterns.unsloths_steps, text)?);
    // Trainer rounds its rate to three places, which is coarse for slow steps.
    let of_trainer = || last(&patterns.trainers_rate, text).map(|rate| progress_seconds(text).unwrap_or(rate.recip()));
    let found = [
        (Source::Megatron, median(figures(&patterns.megatrons_time, text, 1e-3).into_iter())),
        (Source::Swift, of_swift()),
        (Source::Unsloth, of_unsloth()),
        (Source::Trainer, of_trainer()),
    ];
    found.into_iter().find_map(|(source, seconds)| Some((source, seconds?)))
}

/// The first bar is training's, and those with another total are evaluations'.
fn progress_seconds(text: &str) -> Option<f64> {
    let mut bars = PATTERNS.progress.captures_iter(text).peekable();
    let total = bars.peek()?[1].to_owned();
    let seconds = |bar: Captures| figure(&bar[2]).map(|pace| if &bar[3] == "s/it" { pace } else { pace.recip() });
    median(bars.filter(|bar| bar[1] == total).filter_map(seconds))
}
