//! Other programs' settings, in YAML, JSON, a command line or Python: what they hold, where, and the same text with
//! one change. Nothing in them is ever run.

mod compose;
mod diff;
mod edit;
pub mod notebook;
pub mod pieces;
mod script;
mod shell;
#[cfg(test)]
mod tests;
mod tidy;
mod yaml;

use std::ops::Range;

pub use script::{CallKind, KnownCall, Scaffold, literal as python_literal};
pub use shell::{ARGUMENTS, LAUNCHER, PROGRAM};

use super::code::Code;
use super::json::{Encoding, Json};
use super::problem::Problem;
use super::python;
use super::secrets::{masked, masked_within};

/// The longest real ones have some 10 kB, and scripts some 100 kB.
pub const MOST_BYTES: usize = 256 << 10;

/// The variables that a command or a script sets. Like every path with `@`, it is no key of the program's.
pub const ENVIRONMENT: &str = "@environment";
/// It stands for settings that the text takes from elsewhere.
pub const MORE_SETTINGS: &str = "@more";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    /// JSON is YAML too.
    Yaml,
    /// YAML whose keys are flags, with dashes or underscores.
    YamlOfFlags,
    /// With the calls that hold settings.
    Python(&'static [KnownCall]),
    /// The command of a container, in YAML.
    Compose,
    Shell,
}

#[derive(Debug, Clone)]
pub struct ConfigFile {
    pub name: String,
    pub syntax: Syntax,
    /// As the user has it.
    saved: String,
    pub encoding: Encoding,
    /// The same lines, with `\n` for each one's end, and without what copying adds to them.
    pub text: String,
    /// An object of settings. A flag's name has underscores and no dashes. A value that is unknown is null.
    pub value: Json,
    places: Vec<Place>,
    /// Where a script has room for further keys.
    openings: Vec<script::Opening>,
}

/// Where a key and its value stand in the text. A whole YAML document has the empty path.
#[derive(Debug, Clone)]
struct Place {
    path: String,
    key: Range<usize>,
    value: Range<usize>,
    /// The text only refers to its value.
    is_unknown: bool,
}

#[derive(Default)]
struct Parsed {
    value: Json,
    places: Vec<Place>,
    openings: Vec<script::Opening>,
}

impl Place {
    fn new(path: &str, key: Range<usize>, value: Range<usize>) -> Self {
        Self { path: path.into(), key, value, is_unknown: false }
    }
}

pub fn check_size(bytes: usize) -> Result<(), Problem> {
    let message = format!("It is larger than the limit of {} KiB for a trainer's file.", MOST_BYTES >> 10);
    if bytes > MOST_BYTES { Err(Problem::new(Code::TooLarge, "", message)) } else { Ok(()) }
}

impl ConfigFile {
    /// With its secrets masked.
    pub fn read(name: &str, original: &str, syntax: Syntax) -> Result<Self, Problem> {
        let Syntax::Python(_) = syntax else { return Self::with_secrets(name, &masked(original), syntax) };
        // In code, `token=name` gives nothing away, and a mask there would not be Python.
        let file = Self::with_secrets(name, original, syntax)?;
        file.with_text(&masked_within(&file.text, &python::texts_and_comments(&file.text)))
    }

    /// Only to be written back to where it came from.
    pub fn with_secrets(name: &str, original: &str, syntax: Syntax) -> Result<Self, Problem> {
        let text = tidy::tidied(original, syntax);
        let Parsed { value, places, openings } = match syntax {
            Syntax::Yaml => yaml::parse(&text, false)?,
            Syntax::YamlOfFlags => yaml::parse(&text, true)?,
            Syntax::Python(calls) => script::parse(&text, calls)?,
            Syntax::Compose => compose::parse(&text)?,
            Syntax::Shell => shell::parse(&text)?,
        };
        let (name, saved, encoding) = (name.into(), original.into(), Encoding::default());
        Ok(Self { name, syntax, saved, encoding, text, value, places, openings })
    }

    /// With this in place of `text`. The lines that stay keep their saved form.
    fn with_text(&self, text: &str) -> Result<Self, Problem> {
        let file = Self::with_secrets(&self.name, &diff::saved_after(self, text), self.syntax)?;
        Ok(Self { encoding: self.encoding, ..file })
    }

    pub fn is_yaml(&self) -> bool {
        self.syntax == Syntax::Yaml
    }

    pub fn is_command(&self) -> bool {
        matches!(self.syntax, Syntax::Shell | Syntax::Compose)
    }

    pub fn is_script(&self) -> bool {
        matches!(self.syntax, Syntax::Python(_))
    }

    /// What a command starts, such as `trl sft` or `train.py`. Empty for any other file.
    pub fn program(&self) -> &str {
        self.value.get(PROGRAM).and_then(Json::as_text).unwrap_or_default()
    }

    /// Each value that the file gives for a path with dots between its keys.
    pub fn all(&self, path: &str) -> Vec<&Json> {
        path.split('.').fold(vec![&self.value], |found, key| {
            let members = found.into_iter().flat_map(Json::members);
            members.filter(|(name, _)| name == key).map(|(_, value)| value).collect()
        })
    }

    pub fn has(&self, path: &str) -> bool {
        !self.all(path).is_empty()
    }

    pub fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    /// What the text has in place of a value that it does not give, such as a variable's name.
    pub fn unknown(&self, path: &str) -> Option<&str> {
        let whole = || self.place(path.split_once('.')?.0);
        self.place(path)
            .or_else(whole)
            .filter(|place| place.is_unknown)
            .map(|place| self.text[place.value.clone()].trim())
    }

    /// Every path whose value is no mapping.
    pub fn leaves(&self) -> Vec<(String, &Json)> {
        fn under<'a>(prefix: &str, value: &'a Json) -> Vec<(String, &'a Json)> {
            let of_member = |(key, value): &'a (String, Json)| match value {
                Json::Object(_) => under(&format!("{prefix}{key}."), value),
                _ => vec![(format!("{prefix}{key}"), value)],
            };
            value.members().iter().flat_map(of_member).collect()
        }
        under("", &self.value)
    }

    /// The key as this file writes it, or would.
    pub fn spelling(&self, path: &str) -> String {
        let own = self.place(path).map(|place| self.text[place.key.clone()].trim_matches(['"', '\'']));
        match own
            .filter(|own| !own.is_empty() && (self.syntax != Syntax::Yaml && !path.contains('.') || self.is_command()))
        {
            Some(own) => own.into(),
            None if self.is_command() && !path.starts_with('@') => shell::spelt_flag(self, path),
            None => path.trim_start_matches('@').into(),
        }
    }

    /// Such as `line 3`. None for a value that comes through an alias.
    pub fn position_of(&self, path: &str) -> Option<String> {
        let line = self.text[..self.place(path)?.key.start].matches('\n').count() + 1;
        Some(notebook::position(self, line).unwrap_or(format!("line {line}")))
    }

    fn place(&self, path: &str) -> Option<&Place> {
        self.places.iter().rfind(|place| place.path == path)
    }

    /// As the user has it, but for a byte-order mark.
    pub fn saved_text(&self) -> &str {
        &self.saved
    }
}

/// `value` under the keys of a path.
fn nested(path: &str, value: Json) -> (String, Json) {
    let (first, inner) = path.split_once('.').map_or((path, None), |(first, inner)| (first, Some(inner)));
    let keys = inner.into_iter().flat_map(|inner| inner.rsplit('.').take(8));
    (first.into(), keys.fold(value, |value, key| Json::object([(key, value)])))
}
