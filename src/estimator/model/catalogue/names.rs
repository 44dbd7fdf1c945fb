//! A model's name as people write it: a mirror's, a folder's, a quantised checkpoint's or a fine-tune's.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::presets::{PRESETS, Preset};
use crate::common::json::{Document, Json};
use crate::common::spelling::{folded, words};

/// These say how a model was trained or saved, and not which it is.
#[rustfmt::skip]
const NEUTRAL: &[&str] = &[
    "base", "chat", "deduped", "dpo", "hf", "instruct", "instruction", "it", "meta", "nvidia", "pretrained", "pt", "sft", "source", "thinking",
];
/// Beside a known name, these mark a model of other dimensions, or weights in a form that is not counted.
#[rustfmt::skip]
const OF_ANOTHER_MODEL: &[&str] = &[
    "air", "aqlm", "audio", "draft", "eagle", "embedding", "exl", "flash", "gguf", "large", "lite", "llava", "medium", "mini", "minitron",
    "mlx", "moe", "multimodal", "nano", "nemotron", "next", "omni", "pro", "pruned", "random", "reap", "sheared", "slm", "tiny",
    "vision", "vl",
];
const BITSANDBYTES: &str =
    r#"{"quant_method": "bitsandbytes", "load_in_4bit": true, "bnb_4bit_use_double_quant": true}"#;
/// The first whose parts are all in a name gives its `quantization_config`.
#[rustfmt::skip]
const QUANTISATIONS: [(&[&str], &str, &str); 13] = [
    (&["bnb", "8bit"], "in bitsandbytes' 8 bits", r#"{"quant_method": "bitsandbytes", "load_in_8bit": true}"#),
    (&["unsloth", "bnb"], "in bitsandbytes' 4 bits. Unsloth keeps some of its matrices in 16 bits, and unquantised_share says how many", BITSANDBYTES),
    (&["bnb"], "in bitsandbytes' 4 bits", BITSANDBYTES),
    (&["awq"], "in AWQ's 4 bits", r#"{"quant_method": "awq", "bits": 4}"#),
    (&["gptq", "int8"], "in GPTQ's 8 bits", r#"{"quant_method": "gptq", "bits": 8}"#),
    (&["gptq"], "in GPTQ's 4 bits", r#"{"quant_method": "gptq", "bits": 4}"#),
    (&["w4a16"], "in 4 bits", r#"{"quant_method": "gptq", "bits": 4}"#),
    (&["int4"], "in 4 bits", r#"{"quant_method": "gptq", "bits": 4}"#),
    (&["w8a8"], "in 8 bits", r#"{"quant_method": "gptq", "bits": 8}"#),
    (&["nvfp4"], "in NVFP4", r#"{"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["lm_head"]}"#),
    (&["fp8"], "in fp8", r#"{"quant_method": "fp8", "weight_block_size": [128, 128]}"#),
    (&["bf16"], "unquantised", "null"),
    (&["dequantized"], "unquantised", "null"),
];
/// Words that the quantisations' names are made of.
#[rustfmt::skip]
const OF_STORAGE: &[&str] = &["a", "awq", "bf", "bit", "bnb", "dequantized", "dynamic", "fp", "gptq", "int", "nf", "nvfp", "quantized", "unsloth", "w"];

type Index = HashMap<String, (&'static Preset, &'static str)>;

/// A preset's own name wins over another's Hub id.
fn index(key: fn(&str) -> String) -> Index {
    let all = PRESETS.iter().flat_map(|preset| preset.names().map(move |name| (preset, name)));
    let own = PRESETS.iter().map(|preset| (preset, preset.name));
    let in_order: Vec<_> = own.chain(all).collect();
    in_order.into_iter().rev().map(|(preset, name)| (key(name), (preset, name))).collect()
}

static EXACT: LazyLock<Index> = LazyLock::new(|| index(folded));
static BY_WORDS: LazyLock<Index> = LazyLock::new(|| index(|name| joined(&telling_words(name))));

pub struct Match<'a> {
    pub preset: &'static Preset,
    /// The part of the text that names it, without the folders around it.
    pub written: &'a str,
    /// The preset's name for that checkpoint.
    known: &'static str,
    is_exact: bool,
}

pub(super) fn telling_words(name: &str) -> Vec<String> {
    words(&name.to_lowercase()).into_iter().filter(|word| !NEUTRAL.contains(&&word[..])).collect()
}

/// With a dot between two numbers, so that `3.1-8` is not `31-8`.
pub(super) fn joined(words: &[String]) -> String {
    words.iter().fold(String::new(), |all, word| {
        let needs_dot = all.ends_with(|c: char| c.is_ascii_digit()) && is_number(word);
        all + if needs_dot { "." } else { "" } + word
    })
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

/// Such as the 8B of a name, or the 8x of 8x7B.
fn has_size(words: &[String]) -> bool {
    words.windows(2).any(|pair| is_number(&pair[0]) && ["b", "m", "x"].contains(&&pair[1][..]))
}

/// The last part of a path that names a model. The Hub's cache has `--` for `/`.
pub fn find(text: &str) -> Option<Match<'_>> {
    let parts = text.trim().rsplit(['/', '\\']).take(8).map(|part| part.rsplit("--").next().unwrap_or(part));
    // A folder that names some other model ends the search.
    let mut parts = parts.filter(|part| !part.is_empty() && part.len() <= 100);
    parts.find_map(|part| in_name(part).map(Some).or(has_size(&telling_words(part)).then_some(None)))?
}

fn in_name(written: &str) -> Option<Match<'_>> {
    if let Some(&(preset, known)) = EXACT.get(&folded(written)) {
        return Some(Match { preset, written, known, is_exact: true });
    }
    let all = telling_words(written);
    let mut spans =
        (1..=all.len()).rev().flat_map(|length| (0..=all.len() - length).map(move |start| start..start + length));
    let (span, &(preset, known)) = spans.find_map(|span| Some((span.clone(), BY_WORDS.get(&joined(&all[span]))?)))?;
    let (before, own, after) = (&all[..span.start], &all[span.clone()], &all[span.end..]);
    let mut others = before.iter().chain(after);
    let is_date = |word: &String| is_number(word) && word.len() >= 4;
    let has_other_version =
        is_number(&own[own.len() - 1]) && after.first().is_some_and(|next| is_number(next) && !is_date(next));
    let is_same = match has_size(own) {
        true => !others.any(|word| OF_ANOTHER_MODEL.contains(&&word[..])) && !has_size(before) && !has_size(after),
        // Without a size, almost any further word may name another one.
        false => others.all(|word| is_number(word) || OF_STORAGE.contains(&&word[..])),
    };
    let is_series =
        |word: &String| *word != own[0] && PRESETS.iter().any(|preset| preset.name.split('-').next() == Some(word));
    (is_same && !has_other_version && !before.iter().any(is_series)).then_some(Match {
        preset,
        written,
        known,
        is_exact: false,
    })
}

impl<'a> Match<'a> {
    /// With a note on what its name was taken to mean.
    pub fn config(&self) -> Json {
        let mut config = self.preset.config(self.known);
        if self.is_exact {
            return config;
        }
        let (written, known) = (folded(self.written), folded(self.known));
        let is_named = |parts: &[&str]| {
            parts.iter().all(|part| written.contains(part)) && !parts.iter().all(|part| known.contains(part))
        };
        let quantisation = QUANTISATIONS.iter().find(|(parts, ..)| is_named(parts));
        if let Some((_, _, about)) = quantisation {
            config.set("quantization_config", Document::read(about.as_bytes()).expect("it is JSON").value);
        }
        let stored = quantisation.map_or(String::new(), |(_, words, _)| format!(", {words}"));
        let note = format!(
            "By its name, {} is taken to be {}{stored}. Its config.json would make sure.",
            self.written, self.preset.title
        );
        config.set(crate::estimator::model::read::NOTES, Json::array([note]));
        config
    }

    /// `text` is what it was found in. A Hub id that the catalogue has stays whole.
    pub fn without_folders(&self, text: &'a str) -> &'a str {
        if self.preset.hub_ids().any(|id| id == text) { text } else { self.written }
    }

    /// Whether the text has no words beside the model's name.
    pub(super) fn is_whole(&self) -> bool {
        self.is_exact || telling_words(self.written) == telling_words(self.known)
    }
}
