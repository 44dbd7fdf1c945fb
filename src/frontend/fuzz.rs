//! Mutates good inputs to each reader. `FUZZ_SECONDS` makes a long run, and `FUZZ_SEED` another one.

use std::time::{Duration, Instant};

use serde::de::IgnoredAny;

use crate::api::{File, Run};
use crate::audit::{Audit, Status};
use crate::common::json::{Document, Json, repaired};
use crate::common::quantity::{MAX_TOKENS, Unit, parse_tokens, print};
use crate::common::words::is_unprintable;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::{Key, Policy};
use crate::frontend::report::{self, markdown, text};
use crate::frontend::{chart, link};

const RECORDS: [&str; 6] = [
    include_str!("../../fixtures/pass/synthetic.json"),
    include_str!("../../fixtures/pass/markup.json"),
    include_str!("../../fixtures/review/contradiction.json"),
    include_str!("../../fixtures/review/llama-4k-full.json"),
    include_str!("../../fixtures/invalid/broken.json"),
    r#"{"Population": "é", "observed_at": "2026-10-08T14:30:00.5+02:00", "forward_flops_tflops": 0.3, "flop_tax": 7,
    "recompute_flops_tflops": 0.021, "max_allowed_flop_tax_percent": 7, "activation_memory_saved_gb": 1,
    "total_vram_gb": 80, "tolerance_percent": 5, "lossDrift": -1, "scenario": {"model": "gpt2", "mode": "prefill",
    "sequence_length": "1k", "chunk_tokens": 256, "policy": [{"policy": "full", "layers": 2}]}}"#,
];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\"", "'", "“", "”", "{", "}", "[", "]", ",", ":", "\\", "\\u", "\\ud800", "\\u001b", "//", "/*", "*/", "```", "#",
    "\n", "\r", "\0", " ", "\u{A0}", "\u{FEFF}", "\u{202E}", "\u{9B}", "é", "😀", "−", "-", "+", ".", "_", "=", "e",
    "k", "M", "0", "000", "9", "e308", "e-308", "r1.", "r3.", "T", "Z", "(", ")", "$", "${", "`", "^", "*", "%%", "!", "> ", "\u{1b}[0m",
];

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "-0", "1", "2", "3", "7", "64", "1024", "-1", "0.5", "1e308", "9e308", "1e-308", "0e-308", "16777216",
    "134217728", "4000000000", "18446744073709551616", "0.1234567890123456789012345678901234567890123456789", "NaN",
    "-Infinity", "null", "true", "false", "[]", "[0, 1]", "{}", "\"\"", "\"80 GB\"", "\"1M\"", "\"8 Oct 2026\"",
    "\"full\"", "\"eager\"", "\"megatron\"", "\"vllm\"", "\"prefill\"", "\"gpt2\"", "\"gpt_neox\"", "\"gemma3\"",
    "\"mixtral\"", "\"deepseek_v3\"", "\"qwen3_moe\"", "\"relu2\"", "[\"sliding_attention\"]",
];

/// SplitMix64, so that a seed means the same on every machine and with every version of every crate.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    fn pick<'a>(&mut self, choices: &'a [impl AsRef<str>]) -> &'a [u8] {
        choices[self.below(choices.len())].as_ref().as_bytes()
    }

    fn mutate(&mut self, bytes: &mut Vec<u8>, seeds: &[String]) {
        let at = self.below(bytes.len() + 1);
        let next =
            |from: usize, ends: &[u8]| (from..bytes.len()).find(|&i| ends.contains(&bytes[i])).unwrap_or(bytes.len());
        let (colon, line) = (next(at, b":"), next(at, b"\n"));
        let near = (at + self.below(8)).min(bytes.len());
        // Most changes leave JSON well formed, so that they reach what lies behind the parser.
        let (span, replacement) = match self.below(12) {
            0..5 if colon < bytes.len() => (colon + 1..next(colon, b",\n}"), self.pick(VALUES).to_vec()),
            5 if line < bytes.len() => (line..next(line + 1, b"\n"), Vec::new()),
            6 => {
                let lines: Vec<&[u8]> = self.pick(seeds).split_inclusive(|&byte| byte == b'\n').collect();
                (line..line, lines.get(self.below(lines.len() + 1)).map_or(Vec::new(), |line| line.to_vec()))
            }
            7 => (at..near, Vec::new()),
            8 => (at..(at + 1).min(bytes.len()), vec![self.below(256) as u8]),
            9 if self.below(4) == 0 => (at..bytes.len(), Vec::new()),
            9 => (at..at, bytes[at..near].repeat(self.below(70))),
            10 => (at..(at + 1).min(bytes.len()), vec![b"0123456789AZaz-_"[self.below(16)]]),
            _ => (at..at, self.pick(PIECES).to_vec()),
        };
        bytes.splice(span, replacement);
    }
}

/// `read` says whether it accepted the input, and panics if a rule is broken.
fn fuzz(name: &str, seeds: &[String], read: impl Fn(&[u8]) -> bool + std::panic::RefUnwindSafe) {
    let mutated = |random: &mut Random| {
        let mut input = random.pick(seeds).to_vec();
        (0..=random.below(2) * random.below(5)).for_each(|_| random.mutate(&mut input, seeds));
        input
    };
    fuzz_with(name, mutated, read);
}

fn fuzz_with(
    name: &str,
    mutated: impl Fn(&mut Random) -> Vec<u8>,
    read: impl Fn(&[u8]) -> bool + std::panic::RefUnwindSafe,
) {
    let setting = |name| std::env::var(name).map_or(0, |value| value.parse().expect("a whole number"));
    let end = Instant::now() + Duration::from_secs(setting("FUZZ_SECONDS"));
    let mut random = Random(setting("FUZZ_SEED"));
    let (mut cases, mut accepted) = (0u64, 0u64);
    while cases < 400 || Instant::now() < end {
        let input = mutated(&mut random);
        let outcome = std::panic::catch_unwind(|| read(&input));
        accepted +=
            u64::from(outcome.unwrap_or_else(|_| {
                panic!("on case {cases}, b\"{}\"", input[..input.len().min(20_000)].escape_ascii())
            }));
        cases += 1;
    }
    println!("{name}: {cases} cases, {accepted} accepted");
    assert!(0 < accepted && accepted < cases, "the mutations no longer reach both outcomes");
}

fn load(bytes: &[u8]) -> Option<Run> {
    crate::load(&[File::new("file", bytes)]).ok()
}

fn assert_json(text: &str) {
    assert!(serde_json::from_str::<IgnoredAny>(text).is_ok(), "not JSON: {text}");
}

#[test]
fn records() {
    fuzz("records", &RECORDS.map(String::from), |bytes| {
        let (audit, document) = (Audit::of_bytes(bytes), Document::read(bytes));
        assert_json(&crate::check(bytes).to_string());
        let blocks = report::audit::full(&audit, document.as_ref().ok());
        assert!(!(text::render(&blocks, 80) + &markdown::render(&blocks)).contains(|c| c != '\n' && is_unprintable(c)));
        match document {
            Ok(Document { text, mut value, .. }) => {
                if !value.compact().contains("__float__") {
                    assert_json(&text);
                }
                assert_eq!(Document::read(value.pretty().as_bytes()).unwrap().value, value);
                audit.findings().flat_map(|problem| &problem.repairs).for_each(|fix| fix.apply(&mut value));
                assert!(Document::read(value.compact().as_bytes()).is_ok());
            }
            Err(error) => {
                let mended = error.text.as_deref().and_then(repaired);
                assert!(mended.is_none_or(|mended| Document::read(mended.text.as_bytes()).is_ok()));
            }
        }
        audit.status() != Status::Invalid
    });
}

#[test]
fn configs() {
    let flat = catalogue::names().into_iter().map(|name| catalogue::find(name).unwrap().config().pretty());
    let nested =
        |config: &String| format!("{{\n\"model_type\": \"x\",\n\"limit\": Infinity,\n\"text_config\": {config}}}");
    let seeds: Vec<String> = flat.flat_map(|config| [nested(&config), config]).collect();
    fuzz("configs", &seeds, |bytes| {
        let Some(run) = load(bytes) else { return false };
        let run = run
            .with(Key::SequenceLength, 300u32.into())
            .with(Key::Mode, ["training", "prefill"][bytes.len() % 2].into());
        let answer = crate::Answer::from(run.estimate());
        assert_json(&answer.to_string());
        let json = Json::of(&answer);
        let Some(saved) = json.get("scenario") else { return false };
        let again = Json::of(&crate::estimate(saved.compact().as_bytes()));
        for key in ["parameters", "memory", "flops", "scenario"] {
            assert_eq!(again.get(key), json.get(key), "the saved scenario means something else: {}", saved.compact());
        }
        true
    });
}

#[test]
fn trainers_files() {
    macro_rules! seeds {
        ($($name:literal),+) => { [$(include_str!(concat!("../../fixtures/trainers/", $name)).to_owned()),+] };
    }
    let mut seeds = seeds![
        "axolotl.yaml",
        "llama-factory.yaml",
        "trl.yaml",
        "accelerate.yaml",
        "deepspeed.json",
        "adapter_config.json",
        "vllm.txt",
        "megatron.txt",
        "trl.txt",
        "unsloth.py",
        "swift.sh",
        "sglang.txt",
        "compose.yaml",
        "script.py",
        "notebook.ipynb"
    ];
    seeds[0] += "x: &x {use_reentrant: no}\ngradient_checkpointing_kwargs:\n  <<: *x\nplugins:\n  - a.LigerPlugin\n";
    fuzz("trainers' files", &seeds, |bytes| {
        let Some(mut run) = load(bytes).filter(Run::has_trainers_file) else { return false };
        if bytes.len() % 2 == 0 {
            run = run.with(Key::Model, "qwen3-4b".into()).with(Key::SequenceLength, 512u32.into());
        }
        assert_eq!(Run::of_json(&run.to_json()).as_ref(), Some(&run), "storage or a worker would get another run");
        let Ok(run) = run.with(Key::Gpus, 16u32.into()).resolve() else { return false };
        let target = run.scenario.with_policy(Policy::None).changed(|s| s.micro_batch = 1.0);
        let diff = report::launch::rewrite(&run.rewrite(&target).unwrap_or_default());
        let shown = text::render(&[report::launch::blocks(&run), diff].concat(), 80);
        assert!(!shown.contains(|c: char| !c.is_ascii_whitespace() && is_unprintable(c)));
        true
    });
}

#[test]
fn errors() {
    let logs = [
        include_str!("../../fixtures/errors/logits.log"),
        include_str!("../../fixtures/errors/vllm-cache.log"),
        include_str!("../../fixtures/errors/report.md"),
    ];
    let seeds = logs.map(|log| log.replace(". ", ".\nx: "));
    fuzz("errors", &seeds, |bytes| {
        let Some(run) = load(bytes).filter(|run| run.error().is_some()) else { return false };
        let run = match bytes.len() % 8 {
            0 => run.with(Key::Model, "gpt2".into()).with(Key::SequenceLength, 1024u32.into()),
            1 => run.with(Key::Model, "gpt2".into()),
            _ => run,
        };
        assert_json(&crate::Answer::from(run.diagnose()).to_string());
        let Ok(diagnosed) = run.diagnosed() else { return false };
        assert!(!text::render(&report::diagnosis::blocks(&diagnosed, Unit::Gib), 80).contains("NaN"));
        true
    });
}

/// Whether the file is a measurement. One in `every` is also held against a run, through its form in a link.
fn read_measurement(bytes: &[u8], every: usize) -> bool {
    let Some(run) = load(bytes).filter(|run| run.measurements().count() > 0) else { return false };
    let keys = Document::read(include_bytes!("../../fixtures/snapshots/scenario.json")).unwrap().value;
    let run = Run::of_json(&Run { keys, ..run }.to_json()).expect("what was read can be stored");
    if bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>() % every == 0 {
        let Ok(resolved) = run.resolve() else { return true };
        let shown = text::render(&report::measured::blocks(&resolved, Unit::Gib), 80);
        assert!(!shown.contains("NaN") && !shown.contains(|c: char| !c.is_ascii_whitespace() && is_unprintable(c)));
        let chart =
            chart::measured::timeline(&resolved.gap().unwrap(), Unit::Gib, chart::Size { width: 600.0, height: 300.0 });
        assert!(!format!("{chart:?}").contains("NaN"));
    }
    true
}

#[test]
fn snapshots() {
    const SEEDS: [&[u8]; 2] = [
        include_bytes!("../../fixtures/snapshots/mid-run.pickle"),
        include_bytes!("../../fixtures/snapshots/growing.pickle"),
    ];
    const OPCODES: &[u8] = b"(.]})aestuhjqrKMJNXR\x85\x86\x8a\x8c\x94";
    let mutated = |random: &mut Random| {
        let mut bytes = SEEDS[random.below(SEEDS.len())].to_vec();
        let at = random.below(bytes.len() - 300);
        match random.below(8) {
            0 => bytes.truncate(at),
            1 => _ = bytes.splice(at..at, vec![OPCODES[random.below(OPCODES.len())]; random.below(100)]),
            2 => bytes.copy_within(at..at + 200, at + random.below(100)),
            3 => bytes[at] = random.below(256) as u8,
            // Sizes, addresses and times change, and the pickle mostly stays whole, so that its replay is reached.
            _ => {
                let is_number = |window: &[u8]| matches!(window, [b'h' | b'j', .., b'J', _] | [.., 0x8A, 5..=8]);
                let numbers: Vec<usize> =
                    (at..bytes.len() - 12).filter(|&at| is_number(&bytes[at..at + 4])).take(3000).collect();
                for _ in 0..random.below(40).min(numbers.len()) {
                    bytes[numbers[random.below(numbers.len())] + 4 + random.below(3)] = random.below(256) as u8;
                }
            }
        }
        bytes
    };
    fuzz_with("snapshots", mutated, |bytes| read_measurement(bytes, 16));
}

#[test]
fn logs() {
    let seeds = [
        "{'memory/max_allocated (GiB)': 19.67,\n'memory/device_reserved (GiB)': 22.15,\n'train_steps_per_second': 2.3}\n",
        "step: 4\nmemory: 66.91GiB(37.51%)  tps: 10,050  tflops: 314.71\n 20%|██ | 2/10 [00:11<00:16,  2.00s/it]\n",
        "{'memory(GiB)': 26.6,\n'train_speed(iter/s)': 0.449}\n| 23552MiB /  81559MiB |\n",
    ];
    fuzz("logs", &seeds.map(String::from), |bytes| read_measurement(bytes, 4));
}

#[test]
fn links() {
    let seeds = [None, Some(Json::object([]))]
        .map(|header| {
            RECORDS.map(|record| format!("https://example.org/app/#{}", link::fragment(header.as_ref(), record)))
        })
        .concat();
    fuzz("links", &seeds, |bytes| {
        let Ok(opened) = link::open(&String::from_utf8_lossy(bytes)) else { return false };
        assert!(
            RECORDS.iter().any(|record| opened.document.ends_with(record.as_bytes())),
            "a damaged link opened as something else"
        );
        true
    });
}

#[test]
fn lengths() {
    let seeds = ["32768", "32,768", "1_048_576", "32k", "1.5 K", "128M", "0.5m"].map(String::from);
    fuzz("lengths", &seeds, |bytes| {
        let typed = String::from_utf8_lossy(bytes);
        let tokens = parse_tokens(&typed).filter(|n| n.fract() == 0.0 && (1.0..=MAX_TOKENS.into()).contains(n));
        let scenario = Json::object([("model", "gpt2".into()), ("sequence_length", typed.as_ref().into())]);
        assert_eq!(
            crate::estimator::reading::read(&scenario).ok().map(|reading| reading.scenario.sequence_length),
            tokens
        );
        let Some(tokens) = tokens else { return false };
        assert_eq!([print::count(tokens), print::short_tokens(tokens)].map(|s| parse_tokens(&s)), [Some(tokens); 2]);
        true
    });
}
