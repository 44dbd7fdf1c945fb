//! Other programs' settings, in YAML, JSON or a command line: what they hold, where, and the same text with one change.
//! Nothing in them is ever run.

mod edit;
mod shell;
#[cfg(test)]
mod tests;
mod yaml;

use std::ops::Range;

pub use shell::UNKNOWN_FLAGS;

use super::code::Code;
use super::json::{Json, decode};
use super::problem::Problem;
use super::secrets::masked;

/// The longest real ones have some 10 kB.
pub const MOST_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    /// JSON is YAML too.
    Yaml,
    Shell,
}

#[derive(Debug, Clone)]
pub struct ConfigFile {
    pub name: String,
    pub syntax: Syntax,
    /// With `\n` for every line's end.
    pub text: String,
    has_crlf: bool,
    /// A command line is an object of its flags, each with the list of the words after it.
    pub value: Json,
    places: Vec<Place>,
}

/// Where a key and its value stand in the text. The whole document has the empty path.
#[derive(Debug, Clone)]
struct Place {
    path: String,
    key: usize,
    value: Range<usize>,
}

/// A file's text with its secrets masked, within the limit on its size.
pub fn text_of(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MOST_BYTES {
        let message = format!("It is larger than the limit of {} KiB for a trainer's file.", MOST_BYTES >> 10);
        return Err(Problem::new(Code::TooLarge, "", message));
    }
    let decoded = decode(bytes).map_err(|message| Problem::new(Code::BadEncoding, "", message))?;
    Ok(masked(&decoded.text).into())
}

impl ConfigFile {
    pub fn parse(name: &str, original: &str, syntax: Syntax) -> Result<Self, Problem> {
        let text = original.replace("\r\n", "\n").replace('\r', "\n");
        let (value, places) = match syntax {
            Syntax::Yaml => yaml::parse(&text)?,
            Syntax::Shell => shell::parse(&text)?,
        };
        Ok(Self { name: name.into(), syntax, text, has_crlf: original.contains("\r\n"), value, places })
    }

    /// Each value that the file gives for a flag, or for a path with dots between its keys.
    pub fn all(&self, path: &str) -> Vec<&Json> {
        let keys: Vec<&str> = if self.syntax == Syntax::Shell { vec![path] } else { path.split('.').collect() };
        keys.into_iter().fold(vec![&self.value], |found, key| {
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

    /// None for a value that comes through an alias.
    pub fn line_of(&self, path: &str) -> Option<usize> {
        self.place(path).map(|place| self.text[..place.key].matches('\n').count() + 1)
    }

    fn place(&self, path: &str) -> Option<&Place> {
        self.places.iter().rfind(|place| place.path == path)
    }

    /// The text with its original line endings.
    pub fn saved_text(&self) -> String {
        if self.has_crlf { self.text.replace('\n', "\r\n") } else { self.text.clone() }
    }

    /// A unified diff that `patch` takes. It has no lines of context, since a masked one would not apply.
    pub fn diff_from(&self, earlier: Option<&Self>) -> String {
        let (before, after) = (earlier.map(Self::saved_text).unwrap_or_default(), self.saved_text());
        let diff = similar::TextDiff::from_lines(&before, &after);
        let old_name = earlier.map_or("/dev/null", |file| &file.name);
        diff.unified_diff().context_radius(0).header(old_name, &self.name).to_string()
    }
}
