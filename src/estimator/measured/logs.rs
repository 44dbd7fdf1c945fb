//! The memory and the step times that trainers, vLLM and nvidia-smi print. docs/measurements.md says what each counts.

use crate::common::code::Code;
use crate::common::problem::Problem;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::measurement::{Measurement, Quantity, Source, is_figure, median};
use crate::common::quantity::GIB;

const MIB: f64 = GIB / 1024.0;
/// A GPU with less in use is idle, or only drives a display.
const LEAST_PROCESS_BYTES: f64 = GIB;
/// Growth is a peak that has risen so often, and by this share in all, since it last fell. Batches of random lengths do
/// that in one log of 720.
const LEAST_RISES: usize = 5;
const LEAST_GROWTH: f64 = 0.02;

/// A space stands for any white space, `IS` for what parts a key from its value, and `NUMBER` for a figure.
fn pattern(words: &str) -> Regex {
    let words = words.replace(' ', r"\s*").replace("IS", r#"\\?['"]?\s*[:=]\s*\\?['"]?"#);
    Regex::new(&words.replace("NUMBER", r"(-?[0-9][0-9,]{0,20}(?:\.[0-9]{1,20})?(?:e[+-][0-9]{1,2})?)"))
        .expect("a valid pattern")
}

/// Each pattern's figure is in its own unit, unless the pattern also captures one. Every GB here is a GiB.
#[rustfmt::skip]
const MEMORY_LINES: [(Source, Quantity, &str, f64); 16] = [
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
    (Source::Printed, Quantity::Allocated, r"(?m)max_memory_allocated(?:\(\))?ISNUMBER(?: ([KMG]iB)| bytes|\r?$)", 1.0),
    (Source::Printed, Quantity::Reserved, r"(?m)max_memory_reserved(?:\(\))?ISNUMBER(?: ([KMG]iB)| bytes|\r?$)", 1.0),
    (Source::NvidiaSmi, Quantity::Process, r"\| NUMBERMiB / [0-9]+MiB \|", MIB),
];

struct Patterns {
    memory: Vec<Regex>,
    /// With `skip_memory_metrics=False`, the four terms of Trainer's peak.
    trainers_terms: [Regex; 4],
    /// Up to 0.11, Axolotl logs what its tensors take between steps, and its cache.
    older_axolotls_terms: Regex,
    printed_ambiguously: Regex,
    vllms_capacity: Regex,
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
    older_axolotls_terms: pattern(r"memory usage while training: NUMBERGB \(\+NUMBERGB cache"),
    printed_ambiguously: pattern(r"max_memory_(?:allocated|reserved)(?:\(\))?ISNUMBER ([MG]B)"),
    vllms_capacity: pattern(r"(?:total_gpu_memory \(|on device \([0-9.]+/)NUMBER GiB"),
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
        let sum = |terms: Captures| Some(GIB * (figure(&terms[1])? + figure(&terms[2])?));
        found.add(
            Source::Axolotl,
            Quantity::Reserved,
            &PATTERNS.older_axolotls_terms.captures_iter(text).filter_map(sum).collect_vec(),
        );
        found.add(Source::NvidiaSmi, Quantity::Process, &in_csv(text));
        found.capacity_bytes = last(&PATTERNS.vllms_capacity, text).filter(|&gib| gib >= 1.0).map(|gib| gib * GIB);
        found.tokens_per_gpu_second = median_rate(figures(&PATTERNS.torchtitans_rate, text, 1.0));
        // A progress bar may be of anything, so alone it is no measurement.
        let (source, seconds) = stated_step_seconds(text).unzip();
        found.sources = found.sources.into_iter().chain(source).sorted().dedup().collect();
        found.step_seconds = seconds.or_else(|| progress_seconds(text).filter(is_duration));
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

/// That of the median time.
fn median_rate(rates: Vec<f64>) -> Option<f64> {
    median(rates.into_iter().filter(|&rate| rate > 0.0).map(f64::recip)).map(f64::recip)
}

fn growth(peaks: &[f64]) -> Option<f64> {
    let rises = peaks.iter().rev().tuple_windows().map(|(next, one)| next - one).take_while(|&rise| rise >= 0.0);
    let rises = rises.filter(|&rise| rise > 0.0).collect_vec();
    let is_growth = rises.len() >= LEAST_RISES && rises.iter().sum::<f64>() >= LEAST_GROWTH * peaks.last()?;
    median(rises.into_iter()).filter(|_| is_growth).map(f64::round)
}

/// Each figure under `memory.used` in the output of `nvidia-smi --format=csv`.
fn in_csv(text: &str) -> Vec<f64> {
    const HEADING: &str = "memory.used [MiB]";
    let mut lines = text.lines().skip_while(|line| !line.contains(HEADING));
    let column = lines.next().and_then(|line| line.split(',').position(|name| name.trim() == HEADING));
    let used = |line: &str| figure(line.split(',').nth(column?)?.trim().trim_end_matches(" MiB"));
    lines.filter(|line| !line.contains(HEADING)).map_while(used).map(|mib| mib * MIB).collect()
}

/// A script's own figure in GB or MB may have been divided by powers of 1,000 or of 1,024.
pub fn ambiguous_unit(text: &str) -> Option<Problem> {
    let unit = &PATTERNS.printed_ambiguously.captures(text)?[2];
    let binary = unit.replace('B', "iB");
    let message = format!(
        "The peak is in {unit}, which may be decimal or binary. If it is binary, write {binary}. Else give it in bytes."
    );
    Some(Problem::new(Code::WrongType, "", message))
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
    found.into_iter().find_map(|(source, seconds)| Some((source, seconds.filter(is_duration)?)))
}

/// A rate that is rounded to 0 gives none.
fn is_duration(seconds: &f64) -> bool {
    *seconds > 0.0 && is_figure(*seconds)
}

/// The first bar is training's, and those with another total are evaluations'.
fn progress_seconds(text: &str) -> Option<f64> {
    let mut bars = PATTERNS.progress.captures_iter(text).peekable();
    let total = bars.peek()?[1].to_owned();
    let seconds = |bar: Captures| figure(&bar[2]).map(|pace| if &bar[3] == "s/it" { pace } else { pace.recip() });
    median(bars.filter(|bar| bar[1] == total).filter_map(seconds))
}
