//! A file is known by its content, whatever its name. Its secrets are masked here, before anything else reads it.

use std::sync::LazyLock;

use regex::Regex;

use crate::audit::record::{self, DocumentKind, fields};
use crate::common::code::Code;
use crate::common::json::{Document, Json, MAX_BYTES, decode};
use crate::common::problem::Problem;
use crate::common::words::shortened;
use crate::estimator::diagnosis::{MOST_LOG_BYTES, OutOfMemory};
use crate::estimator::launch::TrainerFile;
use crate::estimator::scenario::Key;

/// A log may be this large. Every other kind of file has a lower limit of its own.
pub const MOST_FILE_BYTES: usize = MOST_LOG_BYTES;

const NONE_OF_OURS: &str = "This is no config or command of a trainer that is read here, and no out-of-memory error.";

/// Whole lines of a config among those of a log: keys at the margin, and under them comments, blank lines, list items
/// and indented keys. No line of a traceback or a progress bar is one of those.
static YAML_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let (key, comment) = (r"[a-z_][A-Za-z0-9_-]*:(?:[ \t].*)?", r"[ \t]*#.*");
    let inner = r#"[ \t]*|[ \t]*-[ \t].*|[ \t]+(?:[A-Za-z_"'<][^ \t:]*:(?:[ \t].*)?|[\[\]{}].*)"#;
    Regex::new(&format!(r"(?mR)^(?:{key}|{comment})$(?:\r?\n(?:{key}|{comment}|{inner})$)*")).expect("a valid pattern")
});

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

/// One of the files that add up to a run.
#[derive(Debug, Clone, PartialEq)]
pub enum RunFile {
    Trainer(TrainerFile),
    Config {
        name: String,
        json: Json,
    },
    /// ModelOpt's hf_quant_config.json, which vLLM reads beside the config.
    Quantisation {
        name: String,
        json: Json,
    },
    /// Only its figures are kept, and none of its text.
    Error {
        name: String,
        error: OutOfMemory,
    },
}

impl File {
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }

    pub(crate) fn content(&self) -> Result<Content, Problem> {
        let name = shortened(&self.name, 200);
        match Document::read(&self.bytes) {
            Ok(document) => Ok(self.content_of_json(name, document)),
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
        let failure = match OutOfMemory::read(&self.bytes) {
            Ok(error) => {
                let beside = self.trainer_file_beside_error(&name).map(RunFile::Trainer);
                return Ok(Some(Content::OfRun(beside.into_iter().chain([RunFile::Error { name, error }]).collect())));
            }
            Err(problem) => problem,
        };
        match TrainerFile::recognise(&name, &self.bytes) {
            Ok(Some(file)) => Ok(Some(Content::OfRun(vec![RunFile::Trainer(file)]))),
            _ if is_like_json && failure.code != Code::TooLarge => Ok(None),
            _ if failure.code == Code::TooLarge || OutOfMemory::is_hinted_at(&self.bytes) => Err(failure),
            Ok(None) => Ok(None),
            Err(problem) => Err(problem),
        }
    }

    /// A YAML config that was pasted above or below its error.
    fn trainer_file_beside_error(&self, name: &str) -> Option<TrainerFile> {
        let text = decode(self.bytes.get(..MAX_BYTES).unwrap_or(&self.bytes)).ok()?.text;
        let block = YAML_BLOCK.find_iter(&text).max_by_key(|block| block.len())?;
        // Blank lines stand in for what is above it, so that its lines keep their numbers.
        let config = "\n".repeat(text[..block.start()].matches('\n').count()) + block.as_str().trim_end() + "\n";
        TrainerFile::recognise(name, config.as_bytes()).ok()?.filter(TrainerFile::is_yaml)
    }
}

impl RunFile {
    pub fn name(&self) -> &str {
        match self {
            Self::Trainer(file) => &file.file.name,
            Self::Config { name, .. } | Self::Quantisation { name, .. } | Self::Error { name, .. } => name,
        }
    }

    pub fn title(&self) -> &'static str {
        match self {
            Self::Trainer(file) => file.format.title,
            Self::Config { .. } => "model config",
            Self::Quantisation { .. } => "quantisation",
            Self::Error { .. } => "error",
        }
    }

    /// What such a file is often called, for one that was pasted.
    pub fn usual_name(&self) -> String {
        match self {
            Self::Trainer(file) => {
                let is_json = file.file.text.trim_start().starts_with('{');
                let extension = if is_json {
                    "json"
                } else if file.is_yaml() {
                    "yaml"
                } else {
                    "sh"
                };
                format!("{}.{extension}", file.format.title.to_lowercase().replace(' ', "-"))
            }
            Self::Config { .. } => "config.json".into(),
            Self::Quantisation { .. } => "hf_quant_config.json".into(),
            Self::Error { .. } => "error".into(),
        }
    }

    pub fn renamed(mut self, new: String) -> Self {
        match &mut self {
            Self::Trainer(file) => file.file.name = new,
            Self::Config { name, .. } | Self::Quantisation { name, .. } | Self::Error { name, .. } => *name = new,
        }
        self
    }

    /// Whether it is the file that a trainer is started with, and not one that goes beside that.
    pub fn is_trainers_own(&self) -> bool {
        matches!(self, Self::Trainer(file) if file.format.trainer.is_some())
    }

    /// What a trainer's own file has under `deepspeed`: the name of that file, or its content.
    pub fn deepspeed_setting(&self) -> Option<&Json> {
        let Self::Trainer(own) = self else { return None };
        own.file.all("deepspeed").last().copied()
    }

    /// A run has one file of each kind.
    pub fn is_of_kind(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Trainer(one), Self::Trainer(another)) => one.is(another.format),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub fn to_json(&self) -> Json {
        let (kind, content) = match self {
            Self::Trainer(file) => ("trainer", file.file.saved_text().into()),
            Self::Config { json, .. } => ("config", json.clone()),
            Self::Quantisation { json, .. } => ("quantisation", json.clone()),
            Self::Error { error, .. } => ("error", Json::of(error)),
        };
        Json::object([("name", self.name().into()), (kind, content)])
    }

    pub fn of_json(saved: &Json) -> Option<Self> {
        let name = saved.get("name")?.plain();
        let (kind, content) = saved.members().iter().find(|(key, _)| key != "name")?;
        match kind.as_str() {
            "trainer" => TrainerFile::recognise(&name, content.as_text()?.as_bytes()).ok()?.map(Self::Trainer),
            "config" => Some(Self::Config { name, json: content.clone() }),
            "quantisation" => Some(Self::Quantisation { name, json: content.clone() }),
            "error" => Some(Self::Error { name, error: content.to()? }),
            _ => None,
        }
    }
}
