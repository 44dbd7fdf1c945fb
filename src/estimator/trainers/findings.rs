//! What a run's files say, where they say it, and what they leave open.

use std::fmt;

use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::scenario::Key;

#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub key: Key,
    pub value: Json,
    /// None for the trainer's default.
    pub origin: Option<Origin>,
}

/// Where a value stands in the user's files.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    pub file: String,
    /// The file's own key. None where the whole file gives the value.
    pub path: Option<String>,
    /// Such as `line 3`.
    pub line: Option<String>,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, path, line } = self;
        let line = line.as_ref().map_or(String::new(), |line| format!(", {line}"));
        match path {
            Some(path) => write!(out, "{path} ({file}{line})"),
            None => write!(out, "{file}{line}"),
        }
    }
}

/// Something that the files do not say, with the key that answers it.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
#[display("{text} Give {}.", key.name())]
pub struct Question {
    pub key: Key,
    pub text: String,
    /// Likely answers.
    pub choices: Vec<String>,
}

impl Question {
    pub fn new(key: Key, text: &str) -> Self {
        Self { key, text: text.into(), choices: Vec::new() }
    }
}

/// What the files of one run say. Only names and numbers that a reader has asked for get in here.
#[derive(Debug, Default)]
pub struct Findings {
    pub settings: Vec<Setting>,
    /// Settings that affect memory and that the estimate leaves out, in words.
    pub unmodelled: Vec<String>,
    /// Those of them that may take more memory than is counted.
    pub(super) not_counted: Vec<String>,
    pub problems: Vec<Problem>,
    /// What no estimate can do without.
    pub missing: Vec<Question>,
    /// A Hub id or a path, and where it stands.
    pub model: Option<(String, Origin)>,
    /// A reference to DeepSpeed's configuration, in words.
    pub deepspeed_file: Option<String>,
    /// What the figures assume of the files until it is answered.
    pub assumed: Vec<Question>,
    /// The keys that the user has given beside the files.
    pub answered: Vec<Key>,
    /// Each file's name with a path that was looked for in it.
    pub looked_at: Vec<(String, String)>,
    /// The paths whose value the text does not give, each with whether that has been asked.
    pub(super) unknown: Vec<(String, bool)>,
}

impl Findings {
    pub fn get(&self, key: Key) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key)
    }

    /// Takes the place of an earlier one.
    pub fn put(&mut self, key: Key, value: Json, origin: Option<Origin>) {
        self.settings.retain(|setting| setting.key != key);
        self.settings.push(Setting { key, value, origin });
    }
}
