//! Well-known models, one data file each, written from their published dimensions.
//!
//! A file has the model's `title`, its `config`, and its `hub_ids`, each with the keys in which that checkpoint's
//! config differs.

use std::sync::LazyLock;

use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::spelling::{alike, folded, mistyped};
use crate::common::words::{listed, quoted};

macro_rules! presets {
    ($($name:literal,)+) => {
        pub const NAMES: &[&str] = &[$($name),+];
        const FILES: &[&str] = &[$(include_str!(concat!($name, ".json"))),+];
    };
}

presets! {
    "llama-2-7b",
    "llama-3.1-8b",
    "llama-3.1-70b",
    "llama-3.1-405b",
    "llama-3.2-1b",
    "llama-3.2-3b",
    "llama-4-scout",
    "mistral-7b-v0.1",
    "mixtral-8x7b",
    "devstral-small-2507",
    "devstral-small-2-24b",
    "qwen2.5-0.5b",
    "qwen2.5-7b",
    "qwen3-4b",
    "qwen3-8b",
    "qwen3-32b",
    "qwen3-30b-a3b",
    "qwen3-235b-a22b",
    "qwen3-coder-480b-a35b",
    "qwen3-vl-8b",
    "qwen3-next-80b-a3b",
    "qwen3.5-0.8b",
    "qwen3.5-27b",
    "qwen3.5-35b-a3b",
    "qwen3.5-122b-a10b",
    "qwen3.5-397b-a17b",
    "gemma-7b",
    "gemma-2-9b",
    "gemma-3-4b-it",
    "gemma-3-27b-it",
    "gemma-4-e2b",
    "gemma-4-26b-a4b",
    "gemma-4-31b",
    "gpt-oss-20b",
    "gpt-oss-120b",
    "deepseek-v2-lite",
    "deepseek-v3",
    "deepseek-v3.2",
    "deepseek-v4-flash",
    "glm-4.7",
    "glm-4.7-flash",
    "glm-5.1",
    "glm-5.2",
    "kimi-k2",
    "kimi-k2.5",
    "minimax-m2.5",
    "minimax-m3",
    "mimo-v2-flash",
    "nemotron-h-56b",
    "nemotron-3-nano-30b-a3b",
    "nemotron-3-super-120b-a12b",
    "olmo-2-7b",
    "olmo-3.1-32b",
    "smollm3-3b",
    "command-r7b",
    "lfm2-1.2b",
    "granite-3.3-8b",
    "phi-3-mini-128k",
    "phi-4",
    "pythia-1.4b",
    "gpt2",
    "gpt-22b",
    "gpt-175b",
    "gpt-530b",
    "gpt-1t",
}

static PRESETS: LazyLock<Vec<(&str, Json)>> = LazyLock::new(|| {
    let parsed = FILES.iter().map(|file| Document::read(file.as_bytes()).expect("a preset is JSON").value);
    NAMES.iter().copied().zip(parsed).collect()
});

/// Whether this is a preset's own name, as against a Hub id, which may also be a folder's.
pub fn is_name(text: &str) -> bool {
    NAMES.iter().any(|name| alike(name, text))
}

/// The name for people of the preset with just this name.
pub fn title(name: &str) -> Option<&'static str> {
    PRESETS.iter().find(|(own, _)| *own == name)?.1.get("title")?.as_text()
}

/// The presets that have every word of `query` in their name or in a Hub id.
pub fn search(query: &str) -> Vec<&'static str> {
    let matches = |(name, preset): &&(&str, Json)| {
        let hub_ids = preset.get("hub_ids").map(Json::members).unwrap_or_default().iter().map(|(id, _)| id.as_str());
        let mut names = [*name].into_iter().chain(hub_ids).map(folded);
        names.any(|name| repository(query).split_whitespace().all(|word| name.contains(&folded(word))))
    };
    PRESETS.iter().filter(matches).map(|(name, _)| *name).collect()
}

/// The config of the preset with this name or Hub id. Mirrors keep a repository's name, so its owner is not compared.
pub fn config(text: &str) -> Option<Json> {
    let wanted = repository(text.trim());
    PRESETS.iter().find_map(|(name, preset)| {
        let hub_ids = preset.get("hub_ids").map(Json::members).unwrap_or_default();
        let checkpoint = hub_ids.iter().find(|(id, _)| alike(repository(id), wanted));
        if checkpoint.is_none() && !alike(name, wanted) {
            return None;
        }
        let mut config = preset.get("config")?.clone();
        config.set("name", (*name).into());
        for (key, value) in checkpoint.iter().flat_map(|(_, differences)| differences.members()) {
            config.set(key, value.clone());
        }
        Some(config)
    })
}

/// The part of `owner/repository` after the slash. A path such as `./llama-3.1-8b` is no Hub id, and stays whole.
fn repository(id: &str) -> &str {
    let is_owner = |owner: &str| owner.starts_with(|c: char| c.is_ascii_alphanumeric());
    id.split_once('/').filter(|(owner, _)| is_owner(owner)).map_or(id, |(_, repository)| repository)
}

pub fn unknown(text: &str) -> Problem {
    let refused = format!("model {} is not a preset.", quoted(text));
    match mistyped(repository(text), NAMES) {
        Some(meant) => {
            let message = format!("{refused} The nearest choice is {meant}. For another model, give its config.json.");
            Problem::new(Code::UnknownValue, "model", message).or_set(meant.into())
        }
        None => {
            let presets = listed(NAMES, "and");
            Problem::new(
                Code::UnknownValue,
                "model",
                format!("{refused} Give its config.json. The presets are {presets}."),
            )
        }
    }
}
