//! The text for one framework, as it is written.

use crate::estimator::scenario::{Loss, Scenario, describe_policies};

#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Settings {
    pub code: String,
    /// For transformers, the layout: arguments for the loader or the trainer, apart from the code that runs as it is.
    pub launch: String,
    /// The parts of the plan that the framework cannot do, and that `code` leaves out.
    pub missing: Vec<String>,
    pub notes: Vec<String>,
}

impl Settings {
    pub(super) fn line(&mut self, text: &str) {
        self.code.push_str(text);
        self.code.push('\n');
    }

    /// A flag of a shell command that goes on.
    pub(super) fn flag(&mut self, text: &str) {
        if !self.code.is_empty() {
            self.code.pop();
            self.code.push_str(" \\\n");
        }
        self.line(text);
    }

    pub(super) fn size_flags(&mut self, sizes: &[(&str, f64)]) {
        sizes.iter().filter(|(_, size)| *size > 1.0).for_each(|(name, size)| self.flag(&format!("{name} {size}")));
    }

    pub(super) fn lacks(&mut self, what: &str) {
        self.missing.push(what.into());
    }

    pub(super) fn note(&mut self, note: &str) {
        self.notes.push(note.into());
    }

    /// For the frameworks that have only the plain loss, no offload of this kind, and no adapters.
    pub(super) fn lacks_extras(&mut self, scenario: &Scenario) {
        if scenario.loss != Loss::Plain {
            self.lacks(&format!("the {} loss", scenario.loss.name()));
        }
        if scenario.offload {
            self.lacks("offloading the inputs of recomputed layers");
        }
        if scenario.lora_rank.is_some() {
            self.lacks("LoRA");
        }
    }

    pub(super) fn lacks_policies(&mut self, scenario: &Scenario) {
        self.lacks(&describe_policies(&scenario.policies()));
    }
}
