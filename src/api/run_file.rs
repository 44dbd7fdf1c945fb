//! One of the files that add up to a run.

use crate::audit::record::measured::MeasuredFile;
use crate::common::files::Syntax;
use crate::common::json::Json;
use crate::estimator::diagnosis::OutOfMemory;
use crate::estimator::launch::TrainerFile;
use crate::estimator::measured::Measurement;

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
    /// A log or a memory snapshot.
    Measured {
        name: String,
        measurement: Measurement,
    },
    /// The model and the GPUs that a report's own words name, as scenario keys.
    Mentions {
        name: String,
        keys: Json,
    },
}

impl RunFile {
    pub fn name(&self) -> &str {
        match self {
            Self::Trainer(file) => &file.file.name,
            Self::Config { name, .. }
            | Self::Quantisation { name, .. }
            | Self::Error { name, .. }
            | Self::Measured { name, .. }
            | Self::Mentions { name, .. } => name,
        }
    }

    pub fn title(&self) -> &'static str {
        match self {
            Self::Trainer(file) => file.format.title,
            Self::Config { .. } => "model config",
            Self::Quantisation { .. } => "quantisation",
            Self::Error { .. } => "error",
            Self::Measured { measurement, .. } if measurement.recording.is_some() => "snapshot",
            Self::Measured { .. } => "log",
            Self::Mentions { .. } => "report",
        }
    }

    /// What such a file is often called, for one that was pasted.
    pub fn usual_name(&self) -> String {
        match self {
            Self::Trainer(file) => {
                let ending = match file.file.syntax {
                    Syntax::Python(_) if file.file.is_notebook() => ".ipynb",
                    // Saved as `trl.py`, it would import itself.
                    Syntax::Python(_) => "-script.py",
                    Syntax::Shell => ".sh",
                    _ if file.file.text.trim_start().starts_with('{') => ".json",
                    _ => ".yaml",
                };
                format!("{}{ending}", file.format.title.to_lowercase().replace(' ', "-"))
            }
            Self::Config { .. } => "config.json".into(),
            Self::Quantisation { .. } => "hf_quant_config.json".into(),
            Self::Error { .. } | Self::Measured { .. } | Self::Mentions { .. } => self.title().into(),
        }
    }

    pub fn renamed(mut self, new: String) -> Self {
        match &mut self {
            Self::Trainer(file) => file.file.name = new,
            Self::Config { name, .. }
            | Self::Quantisation { name, .. }
            | Self::Error { name, .. }
            | Self::Measured { name, .. }
            | Self::Mentions { name, .. } => *name = new,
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

    pub fn measurement(&self) -> Option<&Measurement> {
        if let Self::Measured { measurement, .. } = self { Some(measurement) } else { None }
    }

    pub fn as_measured(&self) -> Option<MeasuredFile<'_>> {
        Some(MeasuredFile { name: self.name(), measurement: self.measurement()? })
    }

    /// A run has one file of each kind, and any measurements that differ.
    pub fn is_of_kind(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Measured { measurement, .. }, _) => {
                other.measurement().is_some_and(|own| own.sha256 == measurement.sha256)
            }
            (Self::Trainer(one), Self::Trainer(another)) => one.is(another.format) && !one.goes_with(another),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// Whether one run cannot have both.
    pub fn clashes_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Trainer(one), Self::Trainer(another)) if self.is_trainers_own() && other.is_trainers_own() => {
                !one.goes_with(another)
            }
            _ => self.is_of_kind(other),
        }
    }

    /// Such as `python train.py`.
    pub fn is_bare_command(&self) -> bool {
        let is_bare = |own: &TrainerFile| own.file.value.members().iter().all(|(key, _)| key.starts_with('@'));
        matches!(self, Self::Trainer(own) if own.file.program().ends_with(".py") && is_bare(own))
    }

    pub fn to_json(&self) -> Json {
        let (kind, content) = match self {
            Self::Trainer(file) => ("trainer", file.file.saved_text().into()),
            Self::Config { json, .. } => ("config", json.clone()),
            Self::Quantisation { json, .. } => ("quantisation", json.clone()),
            Self::Error { error, .. } => ("error", Json::of(error)),
            Self::Measured { measurement, .. } => ("measured", Json::of(measurement)),
            Self::Mentions { keys, .. } => ("mentions", keys.clone()),
        };
        let mut saved = Json::object([("name", self.name().into()), (kind, content)]);
        if let Self::Trainer(own) = self {
            saved.set("encoding", Json::of(&own.file.encoding));
            saved.set("passed_over", (own.passed_over as f64).into());
        }
        saved
    }

    pub fn of_json(saved: &Json) -> Option<Self> {
        let name = saved.get("name")?.plain();
        let (kind, content) = saved.members().iter().find(|(key, _)| key != "name")?;
        match kind.as_str() {
            "trainer" => {
                let mut own = TrainerFile::recognise(&name, content.as_text()?).ok()??;
                own.file.encoding = saved.get("encoding").and_then(Json::to).unwrap_or_default();
                own.passed_over = saved.get("passed_over").and_then(Json::as_f64).unwrap_or(0.0) as usize;
                Some(Self::Trainer(own))
            }
            "mentions" => Some(Self::Mentions { name, keys: content.clone() }),
            "config" => Some(Self::Config { name, json: content.clone() }),
            "quantisation" => Some(Self::Quantisation { name, json: content.clone() }),
            "measured" => Some(Self::Measured { name, measurement: content.to().filter(Measurement::is_sound)? }),
            "error" => Some(Self::Error { name, error: content.to()? }),
            _ => None,
        }
    }
}
