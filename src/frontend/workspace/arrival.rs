//! A file as it reaches the workspace: with its content, or the reason that it has none.

use crate::api::{Content, File, RunFile};
use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::estimator::measured::Measurement;

pub struct Arrival {
    pub(super) name: String,
    pub(super) content: Result<Content, Problem>,
    /// Those of a file that is refused, which may be JSON to repair.
    pub(super) refused_bytes: Vec<u8>,
}

impl From<File> for Arrival {
    fn from(file: File) -> Self {
        let content = file.content();
        Self { name: file.name, refused_bytes: if content.is_err() { file.bytes } else { Vec::new() }, content }
    }
}

impl Arrival {
    /// For one that a worker has read.
    pub fn of_snapshot(name: &str, read: Result<Measurement, Problem>) -> Self {
        Self {
            name: name.into(),
            content: read.map(|measurement| Content::measured(name, measurement)),
            refused_bytes: Vec::new(),
        }
    }

    pub fn unreadable(name: &str) -> Self {
        let problem = Problem::new(Code::Unreadable, "", "The browser could not read it. Is it a folder?".into());
        Self { name: name.into(), content: Err(problem), refused_bytes: Vec::new() }
    }

    /// Its measurement, if it is a log or a snapshot.
    pub(super) fn measured(&self) -> Option<&RunFile> {
        let Ok(Content::OfRun(files)) = &self.content else { return None };
        files.iter().find(|file| file.measurement().is_some())
    }
}
