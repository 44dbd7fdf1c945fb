//! PyTorch's out-of-memory message, alone or in a log. Its wording is that of c10/cuda/CUDACachingAllocator.cpp.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::common::code::Code;
use crate::common::json::decode;
use crate::common::problem::Problem;
use crate::common::quantity::GIB;

pub const MOST_LOG_BYTES: usize = 64 << 20;
const START: &str = "Tried to allocate";
/// No message is longer, even with a line for each process on the GPU.
const LONGEST: usize = 4000;
/// A traceback and its message lie within so many bytes of where the message starts.
const AROUND: usize = 64 << 10;
/// `START`, however its line was wrapped.
static STARTS: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"(?:[ \t\r\n\u{A0}│|]|\[rank[0-9]+\]:)+";
    Regex::new(&START.replace(' ', gap)).expect("a valid pattern")
});
const SIZE: &str = r"([0-9]{1,12}(?:\.[0-9]{1,4})?) ?(bytes|KiB|MiB|GiB)";

/// A size as it was printed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PrintedSize {
    pub bytes: f64,
    /// Half of its last digit.
    pub doubt: f64,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutOfMemory {
    pub requested: PrintedSize,
    pub capacity: Option<f64>,
    pub free: Option<f64>,
    /// The bytes that tensors held, and the bytes that PyTorch's allocator held in all.
    pub allocated: Option<f64>,
    pub reserved: Option<f64>,
    /// The bytes that this process used, its CUDA context included.
    pub in_use: Option<f64>,
    /// Whether the traceback passes through Trainer's evaluation.
    pub in_evaluation: bool,
    /// How many such messages the log has. This is the first.
    pub count: usize,
}

impl OutOfMemory {
    pub fn read(bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > MOST_LOG_BYTES {
            let message = "The log is larger than the limit of 64 MiB. Give its end.";
            return Err(Problem::new(Code::TooLarge, "", message.into()));
        }
        let log = decode(bytes).map_err(|message| Problem::new(Code::BadEncoding, "", message))?.text;
        let first = STARTS.find(&log).map_or(0, |found| found.start());
        let around =
            &log[log.floor_char_boundary(first.saturating_sub(AROUND))..log.floor_char_boundary(first + AROUND)];
        // A terminal or a box may have wrapped its lines, and a launcher puts each line's rank before it.
        let is_prefix = |word: &&str| word.starts_with("[rank") && word.ends_with(':') || matches!(*word, "│" | "|");
        let words =
            around.split_whitespace().filter(|word| !is_prefix(word)).fold(String::new(), |all, word| all + word + " ");
        let message: String = words.split(START).nth(1).unwrap_or_default().chars().take(LONGEST).collect();
        let size = |pattern: &str| {
            let found = Regex::new(&pattern.replace("SIZE", SIZE)).expect("a valid pattern").captures(&message)?;
            PrintedSize::of(&found[1], &found[2])
        };
        let bytes = |patterns: &[&str]| patterns.iter().find_map(|pattern| size(pattern)).map(|size| size.bytes);
        let allocated = bytes(&["SIZE is allocated by PyTorch", "SIZE already allocated"]);
        let unallocated = bytes(&["SIZE is reserved by PyTorch but unallocated", "SIZE cached"]);
        let reserved =
            bytes(&["SIZE reserved in total"]).or(allocated.zip(unallocated).map(|(used, unused)| used + unused));
        // In a container PyTorch does not know its own process among those that it lists.
        let processes = Regex::new(&format!(r"Process [0-9]+ has {SIZE}")).expect("a valid pattern");
        let listed = processes.captures_iter(&message).filter_map(|found| PrintedSize::of(&found[1], &found[2]));
        let own = listed
            .map(|size| size.bytes)
            .filter(|&bytes| reserved.is_some_and(|least| bytes >= least))
            .reduce(f64::min);
        let traceback =
            words.split(START).next().and_then(|before| before.rsplit("Traceback").next()).unwrap_or_default();
        Ok(Self {
            requested: size("^ ?SIZE").ok_or_else(|| no_message(&log))?,
            capacity: bytes(&["total capaci?ty of SIZE", "SIZE total capacity"]).filter(|&bytes| bytes >= 0.01 * GIB),
            free: bytes(&["of which SIZE is free", "SIZE free"]),
            allocated,
            reserved,
            in_use: bytes(&["this process has SIZE memory in use"]).or(own),
            in_evaluation: ["in evaluation_loop", "in prediction_step"].iter().any(|frame| traceback.contains(frame)),
            count: STARTS.find_iter(&log).count(),
        })
    }

    /// Whether a text that has no such message tells of running out of memory all the same.
    pub fn is_hinted_at(bytes: &[u8]) -> bool {
        decode(bytes).is_ok_and(|log| {
            ["Traceback (most recent", "OutOfMemoryError", "CUDA out of memory"]
                .iter()
                .any(|sign| log.text.contains(sign))
        })
    }
}

fn no_message(log: &str) -> Problem {
    let cause = match () {
        () if log.contains("DefaultCPUAllocator") || log.contains("SIGKILL") => {
            "It was the host's memory that ran out, or may have been."
        }
        () if log.contains("KV cache") => "vLLM found too little room for its cache, which plan can answer.",
        () if log.contains("out of memory") => {
            "Its error names no size, so it came from outside PyTorch's allocator or is cut short."
        }
        () => "Give the error first, and then the run's files.",
    };
    Problem::new(Code::MissingKey, "", format!("The log has no \"{START}\" with a size. {cause}"))
}

impl PrintedSize {
    fn of(digits: &str, unit: &str) -> Option<Self> {
        let scale = 1024f64.powi(["bytes", "KiB", "MiB", "GiB"].iter().position(|name| *name == unit)? as i32);
        let places = digits.split_once('.').map_or(0, |(_, places)| places.len());
        Some(Self {
            bytes: digits.parse::<f64>().ok()? * scale,
            doubt: 0.5 * scale / 10f64.powi(places as i32),
            text: format!("{digits} {unit}"),
        })
    }
}
