//! A scenario in words.

use super::{Loss, Mode, Policy, Scenario};
use crate::quantity::print::{count, several};
use crate::words::listed;

impl Scenario {
    /// The model, length and hardware.
    pub fn describe_run(&self) -> String {
        let batch = if self.batch > 1.0 { format!("{} × ", count(self.batch)) } else { String::new() };
        let gpus = if self.layout.gpus() > 1.0 { format!("{} × ", count(self.layout.gpus())) } else { String::new() };
        let lora = if self.training.lora.is_some() { " with LoRA" } else { "" };
        let (model, mode, length) = (&self.model.name, self.mode.name(), count(self.length));
        format!("{model} {mode}{lora} at {batch}{length} tokens on {gpus}{}", self.gpu.name)
    }

    /// The settings that a plan chooses.
    pub fn describe_plan(&self) -> String {
        if self.mode == Mode::Prefill {
            let chunk = self.prefill.chunk.filter(|&chunk| chunk < self.length * self.batch);
            let chunks =
                chunk.map_or("the whole prompt at once".into(), |chunk| format!("chunks of {} tokens", count(chunk)));
            return chunks + if self.prefill.fp8_cache { " and an fp8 cache" } else { "" };
        }
        let offloads = self.training.offload && self.training.policies.iter().any(|policy| policy.spans_layer());
        let loss = (self.training.loss != Loss::Plain).then(|| format!("the {} loss", self.training.loss.name()));
        let extras: Vec<String> = loss.into_iter().chain(offloads.then(|| "offload".into())).collect();
        let policies = describe_policies(&self.training.policies);
        if extras.is_empty() { policies } else { format!("{policies}, with {}", listed(&extras, "and")) }
    }
}

pub fn describe_policies(policies: &[Policy]) -> String {
    let counts =
        Policy::ALL.iter().rev().map(|policy| (*policy, policies.iter().filter(|other| *other == policy).count()));
    let used: Vec<_> = counts.filter(|&(policy, layers)| layers > 0 && policy != Policy::None).collect();
    match used[..] {
        [] => "no layer recomputed".into(),
        [(policy, layers)] if layers == policies.len() => format!("{} on every layer", policy.name()),
        _ => {
            let parts =
                used.iter().map(|(policy, layers)| format!("{} on {}", policy.name(), several(*layers, "layer")));
            listed(&parts.collect::<Vec<_>>(), "and")
        }
    }
}
