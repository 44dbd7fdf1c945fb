//! What every reader of a trainer's file does: it takes values, and notes where each came from.

use std::fmt;

use crate::common::code::Code;
use crate::common::files::{ConfigFile, Syntax};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::parse_switch;
use crate::common::words::{listed, quoted, shortened};
use crate::estimator::scenario::{Key, Scenario, Trainer};

/// One kind of file, and how it is read.
pub struct Format {
    pub title: &'static str,
    /// None for a file that goes beside a trainer's own.
    pub trainer: Option<Trainer>,
    pub(super) syntax: Syntax,
    pub(super) recognises: fn(&ConfigFile) -> bool,
    /// The lists of its keys. A command line has none.
    pub(super) schema: &'static [&'static str],
    pub read: fn(&mut Reader),
    /// The rest, which depends on the model and the layout that all the files give.
    pub finish: fn(&mut Reader, &Scenario),
}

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
    pub line: Option<usize>,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, path, line } = self;
        let line = line.map_or(String::new(), |line| format!(", line {line}"));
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
}

impl Question {
    pub fn new(key: Key, text: &str) -> Self {
        Self { key, text: text.into() }
    }
}

/// What the files of one run say. Only names and numbers that a reader has asked for get in here.
#[derive(Debug, Default)]
pub struct Findings {
    pub settings: Vec<Setting>,
    /// Settings that affect memory and that the estimate leaves out, in words.
    pub unmodelled: Vec<String>,
    /// Those of them that may take more memory than is counted.
    not_counted: Vec<String>,
    pub problems: Vec<Problem>,
    /// What no estimate can do without.
    pub missing: Vec<Question>,
    /// A Hub id or a path, and where it stands.
    pub model: Option<(String, Origin)>,
    /// A reference to DeepSpeed's configuration, in words.
    pub deepspeed_file: Option<String>,
    /// Each file's name with a path that was looked for in it.
    pub looked_at: Vec<(String, String)>,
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

pub struct Reader<'a> {
    pub file: &'a ConfigFile,
    pub found: &'a mut Findings,
}

impl<'a> Reader<'a> {
    pub(super) fn origin(&self, path: &str) -> Origin {
        Origin { file: self.file.name.clone(), path: Some(path.into()), line: self.file.line_of(path) }
    }

    pub(super) fn refuse(&mut self, code: Code, path: &str, reason: &str) {
        let problem = Problem::new(code, path, format!("{} {reason}", self.origin(path)));
        if !self.found.problems.contains(&problem) {
            self.found.problems.push(problem);
        }
    }

    /// As it stands. An empty value and `auto` leave the choice to the trainer, and so count as absent.
    fn whole(&mut self, path: &str) -> Option<&'a Json> {
        self.found.looked_at.push((self.file.name.clone(), path.into()));
        let all = self.file.all(path);
        let first_word =
            |value: &'a Json| if self.file.syntax == Syntax::Shell { value.items().first() } else { Some(value) };
        if all.windows(2).any(|pair| first_word(pair[0]) != first_word(pair[1])) {
            self.refuse(Code::DuplicateKey, path, "stands twice, with different values. Keep one.");
        }
        all.last().copied().filter(|value| !is_open(value))
    }

    /// For a flag, the word after it.
    pub(super) fn value(&mut self, path: &str) -> Option<&'a Json> {
        let whole = self.whole(path)?;
        if self.file.syntax == Syntax::Yaml {
            return Some(whole);
        }
        match whole.items().first() {
            None => self.refuse(Code::Blank, path, "has no value."),
            Some(Json::Text(word)) if word.contains(['$', '`']) => self.refuse(
                Code::Blank,
                path,
                &format!("is {}, and nothing here is run. What is its value?", quoted(word)),
            ),
            Some(word) => return Some(word).filter(|word| !is_open(word)),
        }
        None
    }

    /// The first of these that the file has, or else the first. Trainers rename their keys.
    pub(super) fn either<'p>(&self, paths: &[&'p str]) -> &'p str {
        paths.iter().find(|path| self.file.all(path).iter().any(|value| **value != Json::Null)).unwrap_or(&paths[0])
    }

    pub(super) fn text(&mut self, path: &str) -> Option<String> {
        self.value(path).map(|value| value.plain().trim().to_owned())
    }

    /// A list, or names with commas between them.
    pub(super) fn names(&mut self, path: &str) -> Vec<String> {
        match self.whole(path) {
            Some(Json::Array(items)) => items.iter().map(Json::plain).collect(),
            other => other
                .iter()
                .flat_map(|text| text.plain().split(',').map(|name| name.trim().into()).collect::<Vec<_>>())
                .collect(),
        }
    }

    /// A whole number from 1, with or without quotes.
    pub(super) fn size(&mut self, path: &str) -> Option<f64> {
        let value = unquoted(self.value(path)?);
        let size = value.as_f64().filter(|size| (1.0..=1e12).contains(size) && size.fract() == 0.0);
        if let Some(problem) = Problem::ambiguous_count("It", &value, 1e12) {
            self.refuse(Code::WrongType, path, &format!("cannot be read. {}", problem.message));
        } else if size.is_none() {
            self.refuse(
                Code::WrongType,
                path,
                &format!("must be a whole number from 1, but is {}.", value.described()),
            );
        }
        size
    }

    pub(super) fn switch(&mut self, path: &str) -> Option<bool> {
        let value = self.whole(path)?;
        let switch = if self.file.syntax == Syntax::Shell { Some(true) } else { parse_switch(&value.plain()) };
        if switch.is_none() {
            self.refuse(Code::WrongType, path, &format!("must be true or false, but is {}.", value.described()));
        }
        switch
    }

    /// Whether it is a number above `most`.
    pub(super) fn exceeds(&mut self, path: &str, most: f64) -> bool {
        self.value(path).and_then(|value| unquoted(value).as_f64()) > Some(most)
    }

    pub(super) fn is_on(&mut self, path: &str) -> bool {
        self.switch(path) == Some(true)
    }

    /// Whether it has any value but an empty one, zero or false.
    pub(super) fn is_set(&mut self, path: &str) -> bool {
        let is_off = |value: &Json| {
            let is_empty = matches!(&value.plain()[..], "[]" | "{}" | "none");
            is_empty || parse_switch(&value.plain()) == Some(false) || unquoted(value).as_f64() == Some(0.0)
        };
        match self.file.syntax {
            Syntax::Shell => self.file.has(path),
            Syntax::Yaml => self.whole(path).is_some_and(|value| !is_off(value)),
        }
    }

    /// Two files may not disagree.
    pub(super) fn set(&mut self, key: Key, value: impl Into<Json>, path: &str) {
        let value = value.into();
        let is_same = |other: &Json| *other == value || other.as_f64().is_some() && other.as_f64() == value.as_f64();
        match self.found.get(key).cloned() {
            Some(Setting { value: other, origin: Some(origin), .. }) if !is_same(&other) => {
                let reason = format!(
                    "gives {} {}, and {origin} gives {}. Which is right?",
                    key.name(),
                    value.plain(),
                    other.plain()
                );
                self.refuse(Code::DuplicateKey, path, &reason);
            }
            _ => self.overrule(key, value, path),
        }
    }

    pub(super) fn overrule(&mut self, key: Key, value: impl Into<Json>, path: &str) {
        let origin = self.file.has(path).then(|| self.origin(path));
        self.found.put(key, value.into(), origin);
    }

    pub(super) fn default(&mut self, key: Key, value: impl Into<Json>) {
        if self.found.get(key).is_none() {
            self.found.put(key, value.into(), None);
        }
    }

    /// A value that the scenario takes as it stands, and checks itself.
    pub(super) fn copy(&mut self, path: &str, key: Key) {
        if let Some(value) = self.value(path) {
            self.set(key, unquoted(value), path);
        }
    }

    pub(super) fn copy_size(&mut self, path: &str, key: Key) {
        if let Some(size) = self.size(path) {
            self.set(key, size, path);
        }
    }

    pub(super) fn copy_size_or(&mut self, path: &str, key: Key, default: u32) {
        self.copy_size(path, key);
        self.default(key, default);
    }

    pub(super) fn copy_switch(&mut self, path: &str, key: Key) {
        if let Some(switch) = self.switch(path) {
            self.set(key, switch, path);
        }
    }

    /// The first file to name one counts.
    pub(super) fn model(&mut self, path: &str) {
        let named = self.text(path).map(|name| (shortened(&name, 200), self.origin(path)));
        self.found.model = self.found.model.take().or(named);
    }

    /// For a setting under which the run takes no more than is counted.
    pub(super) fn leaves_out(&mut self, path: &str, words: &str) {
        self.found.unmodelled.push(format!("{}: {words}.", self.origin(path)));
    }

    /// For a setting under which it may take more. The run is then never said to fit.
    pub(super) fn does_not_count(&mut self, path: &str, words: &str) {
        self.leaves_out(path, words);
        if !self.found.not_counted.iter().any(|other| other == words) {
            self.found.not_counted.push(words.into());
            self.overrule(Key::NotCounted, listed(&self.found.not_counted, "and"), path);
        }
    }

    /// Each entry has the paths of a feature, and what it is.
    pub(super) fn leaves_out_any(&mut self, features: &[(&[&str], &str)]) {
        for (paths, words) in features {
            if let Some(path) = paths.iter().find(|path| self.is_set(path)) {
                self.leaves_out(path, words);
            }
        }
    }

    pub(super) fn does_not_count_any(&mut self, features: &[(&[&str], &str)]) {
        for (paths, words) in features {
            if let Some(path) = paths.iter().find(|path| self.is_set(path)) {
                self.does_not_count(path, words);
            }
        }
    }
}

fn is_open(value: &Json) -> bool {
    *value == Json::Null || value.as_text().is_some_and(|text| ["", "auto"].contains(&text.trim()))
}

fn unquoted(value: &Json) -> Json {
    value.as_text().map_or(value.clone(), Json::typed)
}
