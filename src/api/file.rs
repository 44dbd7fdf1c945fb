//! A file is known by its content, whatever its name. Its secrets are masked here, before anything else reads it.

use super::report;
use super::run_file::RunFile;
use crate::audit::record::{self, DocumentKind, fields};
use crate::common::code::Code;
use crate::common::files::notebook::{self, Notebook};
use crate::common::files::{ConfigFile, pieces};
use crate::common::json::{Document, Json, decode, decode_leniently};
use crate::common::pickle::is_pickle;
use crate::common::problem::Problem;
use crate::common::words::shortened;
use crate::estimator::diagnosis::{MOST_LOG_BYTES, OutOfMemory};
use crate::estimator::launch::{FileEdit, TrainerFile};
use crate::estimator::measured::{MOST_SNAPSHOT_BYTES, Measurement, ambiguous_unit};
use crate::estimator::scenario::Key;

/// A snapshot may be this large. Every other kind of file has a lower limit of its own.
pub const MOST_FILE_BYTES: usize = MOST_SNAPSHOT_BYTES;

const NONE_OF_OURS: &str = "This is no config, command or script of a trainer that is read here, no out-of-memory error, and no log with a figure of memory.";

/// A file's bytes, with the name that answers call it by.
#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// A record is not masked here, since it must be exported exactly as it came.
    Record(Document),
    Comparison(Document),
    Scenario(Json),
    /// More than one where a config and its error came together.
    OfRun(Vec<RunFile>),
    /// JSON that has none of our keys.
    Other(Document),
}

impl Content {
    pub fn measured(name: &str, measurement: Measurement) -> Self {
        Self::OfRun(vec![RunFile::Measured { name: shortened(name, 200), measurement }])
    }
}

impl File {
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }

    pub(crate) fn content(&self) -> Result<Content, Problem> {
        let name = shortened(&self.name, 200);
        if is_pickle(&self.bytes) {
            return Measurement::of_snapshot(&self.bytes, &|_| ())
                .map(|measurement| Content::measured(&name, measurement));
        }
        match Document::read(&self.bytes) {
            Ok(document) => match Notebook::of(&document.value) {
                Some(notebook) => report::files_in_notebook(&name, &notebook, &self.bytes).map(Content::OfRun),
                None => Ok(self.content_of_json(name, document)),
            },
            Err(error) => {
                let is_like_json = error.text.as_deref().is_none_or(|text| text.trim_start().starts_with(['{', '[']));
                let is_prose =
                    error.code == Code::NotJson && error.text.as_deref().is_some_and(|text| !text.contains(['{', '[']));
                let problem = Problem::from(error);
                let unknown = || Problem { message: format!("{NONE_OF_OURS} {}", problem.message), ..problem.clone() };
                self.content_of_text(name, is_like_json)?
                    .ok_or_else(|| if is_prose { unknown() } else { problem.clone() })
            }
        }
    }

    fn content_of_json(&self, name: String, document: Document) -> Content {
        let json = &document.value;
        let keys = || json.members().iter().map(|(key, _)| key.as_str());
        let is_quantisation = json.get("quantization").is_some_and(Json::is_object)
            && keys().all(|key| ["producer", "quantization"].contains(&key));
        match record::kind_of(json) {
            DocumentKind::Config => Content::OfRun(vec![RunFile::Config { name, json: json.masked() }]),
            DocumentKind::Scenario => Content::Scenario(json.masked()),
            DocumentKind::Record if record::is_comparison(json) => Content::Comparison(document),
            DocumentKind::Record if keys().any(|key| fields::find(key).is_some()) => Content::Record(document),
            DocumentKind::Record if is_quantisation => {
                Content::OfRun(vec![RunFile::Quantisation { name, json: json.masked() }])
            }
            DocumentKind::Record => match self.content_of_text(name, true) {
                Ok(Some(content)) => content,
                _ if keys().count() > 0 && keys().all(|key| Key::named(key).is_some()) => {
                    Content::Scenario(json.masked())
                }
                _ => Content::Other(document),
            },
        }
    }

    /// None where JSON's own message says more of what is wrong.
    fn content_of_text(&self, name: String, is_like_json: bool) -> Result<Option<Content>, Problem> {
        if self.bytes.len() > MOST_LOG_BYTES {
            return OutOfMemory::read(&self.bytes).map(|_| None);
        }
        let Ok(decoded) = decode_leniently(&self.bytes) else { return Ok(None) };
        let text = pieces::unquoted(&decoded.text);
        let outcome = report::outcome(&name, &decoded.text, &text, &self.bytes);
        let as_one = || {
            let own = decode(&self.bytes).map_err(|message| Problem::new(Code::BadEncoding, "", message))?.text;
            let mut found =
                TrainerFile::recognise(&name, if own.trim_start().starts_with('>') { &text } else { &own })?;
            found.iter_mut().for_each(|found| found.file.encoding = decoded.encoding);
            Ok(found.map(|file| Content::OfRun(vec![RunFile::Trainer(file)])))
        };
        if report::is_report(&text, outcome.is_some()) {
            let files = report::files_in(&name, &text, outcome)?;
            if !files.is_empty() {
                return Ok(Some(Content::OfRun(files)));
            }
        }
        match as_one() {
            Ok(Some(content)) => Ok(Some(content)),
            _ if let Some(problem) = ambiguous_unit(&text) => Err(problem),
            _ if is_like_json => Ok(None),
            _ if text.contains("Traceback (most recent") => OutOfMemory::read(&self.bytes).map(|_| None),
            other => other,
        }
    }

    /// Its bytes after these changes, with its own encoding, line ends and secrets.
    pub(crate) fn edited(&self, read: &TrainerFile, edits: &[&FileEdit]) -> Option<Vec<u8>> {
        let decoded = decode(&self.bytes).ok()?;
        let notebook = Document::read(&self.bytes).ok().and_then(|document| Notebook::of(&document.value));
        let text = notebook.as_ref().map_or(&decoded.text, |notebook| &notebook.script);
        // A part of a longer text is no file of its own.
        ConfigFile::read(&self.name, text, read.file.syntax).ok().filter(|whole| whole.text == read.file.text)?;
        let old = ConfigFile::with_secrets(&self.name, text, read.file.syntax).ok()?;
        let new = edits.iter().try_fold(old.clone(), |file, edit| file.edited(&edit.path, edit.value.as_ref()))?;
        let text =
            if notebook.is_some() { notebook::with_cells(&decoded.text, &old, &new)? } else { new.saved_text().into() };
        Some(decoded.encoding.encode(&text))
    }
}
