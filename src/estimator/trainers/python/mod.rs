//! The Python that the loop, Trainer and TRL share. `./dev validate` runs it, and holds it against the estimate.

pub mod loader;
pub mod loss;
pub mod policies;
pub mod prefill;

use super::text::{Text, torchrun};
use crate::common::files::python_literal;
use crate::common::json::Json;
use crate::estimator::scenario::Scenario;

pub fn boolean(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

pub fn keyword((name, value): &(&str, Json)) -> String {
    format!("{name}={}", python_literal(value))
}

/// A call with an argument to a line.
pub fn call(function: &str, arguments: &[String]) -> String {
    format!("{function}(\n{})\n", arguments.iter().map(|argument| format!("    {argument},\n")).collect::<String>())
}

/// Puts a comment and the imports before the script, and says how to start it.
pub fn finish(scenario: &Scenario, provided: &str, out: &mut Text) {
    out.code = out.code.trim_start().into();
    let script = [&out.launch[..], &out.code, &out.train].concat();
    let is_used = |module: &str| {
        let starts_name =
            |(at, _): (usize, _)| !script[..at].ends_with(|c: char| c.is_alphanumeric() || "._".contains(c));
        script.match_indices(&format!("{module}.")).any(starts_name)
    };
    let modules = ["accelerate", "bitsandbytes", "peft", "torch", "transformers", "trl"];
    let imports: String =
        modules.iter().filter(|module| is_used(module)).map(|module| format!("import {module}\n")).collect();
    let held_out = if scenario.evaluation_batch.is_some() { " held_out has more such rows." } else { "" };
    out.launch =
        format!("# You provide MODEL, a Hub id or a folder, and {provided}.{held_out}\n{imports}\n{}", out.launch);
    let is_distributed = scenario.world_size() > 1.0 || scenario.uses_zero();
    out.command =
        format!("{} script.py", if is_distributed { torchrun(scenario.world_size()) } else { "python".into() });
    out.note_on_nodes(scenario.world_size());
}
