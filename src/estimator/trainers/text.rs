//! The text for one trainer, as it is written.

use crate::common::json::Json;
use std::collections::BTreeMap;

use crate::common::words::listed;

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Text {
    /// The configuration or the flags. In Python, the lines that act on a loaded `model`.
    pub code: String,
    /// In Python, what comes before `code`: the imports, the trainer's arguments and the loader.
    pub launch: String,
    /// In Python, what comes after it, and trains.
    pub train: String,
    /// Further files, by name.
    pub files: BTreeMap<&'static str, String>,
    /// What starts it, where that is not `code` itself.
    pub command: String,
    pub notes: Vec<String>,
}

impl Text {
    pub(super) fn line(&mut self, text: &str) {
        self.code.push_str(text);
        self.code.push('\n');
    }

    pub(super) fn line_if(&mut self, holds: bool, text: &str) {
        if holds {
            self.line(text);
        }
    }

    /// A key with dots stands for one within a mapping.
    pub(super) fn yaml(&mut self, settings: &[(impl AsRef<str>, Json)]) {
        let mut open = "";
        for (path, value) in settings {
            let (mapping, key) = path.as_ref().split_once('.').unwrap_or(("", path.as_ref()));
            self.line_if(mapping != open && !mapping.is_empty(), &format!("{mapping}:"));
            self.line(&format!("{}{key}: {}", if mapping.is_empty() { "" } else { "  " }, value.plain()));
            open = mapping;
        }
    }

    /// A flag of a shell command that goes on.
    pub(super) fn flag(&mut self, text: &str) {
        if !self.code.is_empty() {
            self.code.pop();
            self.code.push_str(" \\\n");
        }
        self.line(text);
    }

    pub(super) fn flag_if(&mut self, holds: bool, text: &str) {
        if holds {
            self.flag(text);
        }
    }

    pub(super) fn size_flags(&mut self, sizes: &[(&str, f64)]) {
        for (name, size) in sizes {
            self.flag_if(*size > 1.0, &format!("{name} {size}"));
        }
    }

    pub(super) fn note(&mut self, note: &str) {
        self.notes.push(note.into());
    }

    pub(super) fn note_if(&mut self, holds: bool, note: &str) {
        if holds {
            self.note(note);
        }
    }

    /// Sets an environment variable for the command, or without a command says to.
    pub(super) fn needs_variable(&mut self, setting: &str, reason: &str) {
        match self.command.is_empty() {
            true => self.note(&format!("Start it with {setting}. {reason}")),
            false => self.command.insert_str(0, &format!("{setting} ")),
        }
    }

    /// Installs packages before the command, or without a command says to. `options` are pip's.
    pub(super) fn needs_packages(&mut self, packages: &[&str], options: &[&str], reason: &str) {
        if !self.command.is_empty() {
            self.command.insert_str(0, &format!("pip install {}\n", [options, packages].concat().join(" ")));
        }
        let noun = if packages.len() == 1 { "package" } else { "packages" };
        self.note(&format!("It needs the {noun} {}. {reason}", listed(packages, "and")));
    }

    /// For a command that starts one process for each GPU of one machine.
    pub(super) fn note_on_nodes(&mut self, gpus: f64) {
        self.note_if(
            gpus > 8.0,
            &format!("It needs {gpus} processes in all. Give the launcher your nodes' addresses."),
        );
    }
}

/// torchrun, for so many GPUs in nodes of up to eight.
pub(super) fn torchrun(gpus: f64) -> String {
    let per_node = (1..=8).rev().map(f64::from).find(|size| gpus % size == 0.0).unwrap_or(1.0);
    let nodes = if gpus > per_node { format!(" --nnodes {}", gpus / per_node) } else { String::new() };
    format!("torchrun{nodes} --nproc-per-node {per_node}")
}
