//! What any answer says of a trainer's files, and the result of `load`.

use serde::Serialize;

use crate::api::Resolved;
use crate::common::json::Json;

/// A scenario, or changes to one. `to_string` gives its text, and it serialises with serde.
#[derive(Debug, Clone, Serialize, derive_more::Display)]
#[display("{}", _0.compact())]
#[cfg_attr(test, derive(ts_rs::TS), ts(type = "Record<string, unknown>"))]
pub struct JsonObject(pub(crate) Json);

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Loaded {
    /// With every value spelt out.
    pub scenario: JsonObject,
    /// What was assumed, is left out, or has no effect.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub files: Option<FilesRead>,
}

/// What a trainer's files gave.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct FilesRead {
    pub read: Vec<FileRead>,
    pub settings: Vec<SettingRead>,
    /// Settings that affect memory and that the figures leave out.
    pub unmodelled: Vec<String>,
    /// What the figures assume until it is answered.
    pub questions: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct FileRead {
    pub name: String,
    pub format: &'static str,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct SettingRead {
    pub key: &'static str,
    #[cfg_attr(test, ts(type = "unknown"))]
    pub value: JsonObject,
    /// The file's own key, its name and the line. Null for the trainer's default.
    pub from: Option<String>,
}

impl Loaded {
    pub(crate) fn of(run: &Resolved) -> Self {
        Self { scenario: JsonObject(run.scenario.to_json()), notes: run.notes(), files: FilesRead::of(run) }
    }
}

impl FilesRead {
    /// None for a run without a trainer's file.
    pub(crate) fn of(Resolved { run, gathered, .. }: &Resolved) -> Option<Self> {
        let read = run.launch().files.into_iter().map(|one| FileRead { name: one.file.name, format: one.format.title });
        let settings = gathered.settings.iter().map(|setting| SettingRead {
            key: setting.key.name(),
            value: JsonObject(setting.value.clone()),
            from: setting.origin.as_ref().map(ToString::to_string),
        });
        run.has_trainers_file().then(|| Self {
            read: read.collect(),
            settings: settings.collect(),
            unmodelled: gathered.unmodelled.clone(),
            questions: gathered.questions.iter().map(ToString::to_string).collect(),
        })
    }
}
