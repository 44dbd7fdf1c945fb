//! What every reader of a trainer's file does: it takes values, and notes where each came from.

use crate::common::quantity::print::count;
use itertools::Itertools;

use super::findings::{Findings, Origin, Question, Setting};
use crate::common::code::Code;
use crate::common::files::ConfigFile;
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
    pub(super) recognises: fn(&ConfigFile) -> bool,
    /// The lists of its keys.
    pub(super) schema: &'static [&'static str],
    pub read: fn(&mut Reader),
    /// The rest, which depends on the model and the layout that all the files give.
    pub finish: fn(&mut Reader, &Scenario),
}

pub struct Reader<'a> {
    /// A later one overrides an earlier one, as a command's flags do its config.
    pub files: &'a [&'a ConfigFile],
    pub found: &'a mut Findings,
}

/// Among files that override each other, the one whose word on a path counts. The first takes any new key.
pub fn holder(files: &[&ConfigFile], path: &str) -> usize {
    let known = files.iter().rposition(|file| file.has(path) && file.unknown(path).is_none());
    known.or_else(|| files.iter().rposition(|file| file.unknown(path).is_some())).unwrap_or(0)
}

impl<'a> Reader<'a> {
    pub(super) fn file(&self, path: &str) -> &'a ConfigFile {
        self.files[holder(self.files, path)]
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file.has(path))
    }

    /// Whether its value is `auto`, which otherwise counts as absent.
    pub(super) fn is_automatic(&self, path: &str) -> bool {
        self.file(path).all(path).iter().any(|value| value.as_text() == Some("auto"))
    }

    pub(super) fn origin(&self, path: &str) -> Origin {
        let file = self.file(path);
        Origin { file: file.name.clone(), path: Some(file.spelling(path)), line: file.position_of(path) }
    }

    /// Asks for a key if the text only refers to the value of its path. Whether it did.
    pub(super) fn asks(&mut self, key: Key, path: &str) -> bool {
        let Some(words) = self.file(path).unknown(path) else { return false };
        let text = format!("{} is {}, and nothing here is run. What is its value?", self.origin(path), quoted(words));
        if self.found.missing.iter().all(|question| question.key != key) {
            self.found.missing.push(Question::new(key, &text));
        }
        self.found.unknown.push((path.into(), true));
        true
    }

    /// For values that matter and that no key can answer. Call this last.
    pub(super) fn does_not_count_unknown_values(&mut self) {
        let unknown = std::mem::take(&mut self.found.unknown);
        for (path, _) in unknown.iter().filter(|(path, _)| !unknown.contains(&(path.clone(), true))).unique() {
            self.does_not_count(path, "a value that the text does not give");
        }
    }

    pub(super) fn refuse(&mut self, code: Code, path: &str, reason: &str) {
        let problem = Problem::new(code, path, format!("{} {reason}", self.origin(path)));
        if !self.found.problems.contains(&problem) {
            self.found.problems.push(problem);
        }
    }

    /// As it stands. An empty value and `auto` leave the choice to the trainer, and so count as absent.
    fn whole(&mut self, path: &str) -> Option<&'a Json> {
        let file = self.file(path);
        self.found.looked_at.push((file.name.clone(), path.into()));
        if file.unknown(path).is_some() {
            self.found.unknown.push((path.into(), false));
        }
        let all = file.all(path);
        // Flags with dots each give a part of one mapping.
        if all.windows(2).any(|pair| pair[0] != pair[1] && !(file.is_command() && pair[0].is_object())) {
            self.refuse(Code::DuplicateKey, path, "stands twice, with different values. Keep one.");
        }
        all.last().copied().filter(|value| !is_open(value))
    }

    /// For a flag, the first word after it.
    pub(super) fn value(&mut self, path: &str) -> Option<&'a Json> {
        let whole = self.whole(path)?;
        Some(whole.items().first().filter(|_| self.file(path).is_command()).unwrap_or(whole))
    }

    /// The first of these that the file has, or else the first. Trainers rename their keys.
    pub(super) fn either<'p>(&self, paths: &[&'p str]) -> &'p str {
        let is_given = |path: &&&str| self.file(path).all(path).iter().any(|value| **value != Json::Null);
        let is_unknown = |path: &&&str| self.file(path).unknown(path).is_some();
        paths.iter().find(is_given).or_else(|| paths.iter().find(is_unknown)).unwrap_or(&paths[0])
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

    /// For a size that the estimate can do without, where the text may only refer to it.
    pub(super) fn size_if_known(&mut self, path: &str) -> Option<f64> {
        self.file(path).unknown(path).is_none().then(|| self.size(path))?
    }

    pub(super) fn switch(&mut self, path: &str) -> Option<bool> {
        let value = self.value(path)?;
        let switch = parse_switch(&value.plain());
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

    /// The same for a switch that decides a key, which is asked for if the text does not give the switch.
    pub(super) fn decides(&mut self, key: Key, path: &str) -> bool {
        self.asks(key, path);
        self.is_on(path)
    }

    /// Whether it has any value but an empty one, zero or false.
    pub(super) fn is_set(&mut self, path: &str) -> bool {
        let is_off = |value: &Json| {
            let is_empty = matches!(&value.plain()[..], "[]" | "{}" | "none");
            is_empty || parse_switch(&value.plain()) == Some(false) || unquoted(value).as_f64() == Some(0.0)
        };
        self.whole(path).is_some_and(|value| !is_off(value))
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
        self.asks(key, path);
        let origin = self.has(path).then(|| self.origin(path));
        self.found.put(key, value.into(), origin);
    }

    pub(super) fn default(&mut self, key: Key, value: impl Into<Json>) {
        if self.found.get(key).is_none() {
            self.found.put(key, value.into(), None);
        }
    }

    /// A value that the scenario takes as it stands, and checks itself.
    pub(super) fn copy(&mut self, path: &str, key: Key) {
        self.asks(key, path);
        if let Some(value) = self.value(path) {
            self.set(key, unquoted(value), path);
        }
    }

    pub(super) fn copy_size(&mut self, path: &str, key: Key) {
        self.asks(key, path);
        if let Some(size) = self.size(path) {
            self.set(key, size, path);
        }
    }

    pub(super) fn copy_size_or(&mut self, path: &str, key: Key, default: u32) {
        self.copy_size(path, key);
        self.default(key, default);
    }

    pub(super) fn copy_switch(&mut self, path: &str, key: Key) {
        self.asks(key, path);
        if let Some(switch) = self.switch(path) {
            self.set(key, switch, path);
        }
    }

    /// The first file to name one counts.
    pub(super) fn model(&mut self, path: &str) {
        self.asks(Key::Model, path);
        let named = self.text(path).map(|name| (shortened(&name, 200), self.origin(path)));
        self.found.model = self.found.model.take().or(named);
    }

    /// Takes a value that no file gives, and says so until the question is answered.
    pub(super) fn assumes(&mut self, key: Key, value: impl Into<Json>, question: &str) {
        self.default(key, value);
        self.found.assumed.push(Question::new(key, question));
    }

    /// For a trainer that cuts no sample. Until the user gives the length, the run is never said to fit.
    pub(super) fn assumes_length(&mut self, tokens: f64, reason: &str, path: &str) {
        let tokens_text = count(tokens);
        let question =
            format!("How long is the longest sample? {reason}, so these figures are for {tokens_text} tokens.");
        self.assumes(Key::SequenceLength, tokens, &question);
        if !self.found.answered.contains(&Key::SequenceLength) {
            self.does_not_count(path, &format!("samples of more than {tokens_text} tokens"));
        }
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
            let origin = self.has(path).then(|| self.origin(path));
            self.found.put(Key::NotCounted, listed(&self.found.not_counted, "and").into(), origin);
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
