//! A scenario in words.

use super::choices::{Allocator, KernelLibrary, Loss, Mode, Objective, Policy, WeightType};
use super::keys::Scenario;
use super::trainer::Trainer;
use crate::common::quantity::print::{count, several, short_tokens};
use crate::common::words::{capitalised, listed};
use crate::estimator::gpu;

impl Scenario {
    /// The model, length and hardware, by the names in files.
    pub fn describe_run(&self) -> String {
        let (batch, gpus, method) = (times(self.micro_batch), times(self.world_size()), self.method());
        let trainer = if self.trainer == Trainer::Loop { String::new() } else { format!(", in {}", self.trainer) };
        let (model, mode, length) = (self.model.described(), self.mode, count(self.sequence_length));
        format!("{model} {mode}{method} at {batch}{length} tokens on {gpus}{}{trainer}", self.gpu.name)
    }

    /// The same for people.
    pub fn title(&self) -> String {
        let (model, length) = (self.model.title(), short_tokens(self.sequence_length));
        let trainer =
            if self.trainer == Trainer::Loop { String::new() } else { format!(", in {}", self.trainer.title()) };
        let task = match self.mode {
            Mode::Training => format!("Training {model}{} at {}{length}", self.method(), times(self.micro_batch)),
            Mode::Prefill => format!("Serving {model} at {length}"),
        };
        format!("{task} tokens on {}{trainer}", self.describe_gpus())
    }

    pub fn describe_gpus(&self) -> String {
        format!("{} × {}", count(self.world_size()), gpu::title(&self.gpu.name))
    }

    fn method(&self) -> String {
        let adapters =
            self.lora_rank.map(|_| if self.weight_dtype == Some(WeightType::Nf4) { "QLoRA" } else { "LoRA" });
        let objective = (self.objective != Objective::Sft).then(|| self.objective.title());
        let images = self.images.map(|images| format!("{} a sample", several(images as usize, "image")));
        let methods: Vec<String> = objective.into_iter().chain(adapters.map(String::from)).chain(images).collect();
        if methods.is_empty() { String::new() } else { format!(" with {}", listed(&methods, "and")) }
    }

    /// The parallel sizes that are not 1, and the sharding.
    pub fn describe_layout(&self) -> String {
        let size = |name: &str, size: f64| (size > 1.0).then(|| format!("{name} {}", count(size)));
        let sharding = match self.zero_stage {
            _ if self.replicas() == 1.0 => None,
            0 => None,
            _ if self.uses_fsdp() => Some("FSDP".into()),
            stage => Some(format!("ZeRO {stage}")),
        };
        let scattered = if self.sequence_parallel { " with sequence parallel" } else { "" };
        let interleaved =
            if self.virtual_stages > 1.0 { format!(" × {} virtual", self.virtual_stages) } else { String::new() };
        let parts = [
            size("data", self.data_parallel),
            size("tensor", self.tensor_parallel).map(|words| words + scattered),
            size("context", self.context_parallel),
            size("pipeline", self.pipeline_parallel).map(|words| words + &interleaved),
            size("expert", self.expert_parallel),
            sharding,
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "one GPU".into() } else { parts.join(", ") }
    }

    /// The settings that a plan chooses.
    pub fn describe_plan(&self) -> String {
        self.plan_with(describe_policies)
    }

    /// The plan in words for someone who does not know the policies' names.
    pub fn explain_plan(&self) -> String {
        capitalised(&self.plan_with(explain_policies))
    }

    fn plan_with(&self, policies_in_words: fn(&[Policy]) -> String) -> String {
        if self.mode == Mode::Prefill {
            let chunks = match self.chunk_tokens.filter(|&chunk| chunk < self.sequence_length * self.micro_batch) {
                Some(chunk) => format!("chunks of {}", several(chunk as usize, "token")),
                None => "the whole prompt at once".into(),
            };
            return chunks + if self.kv_dtype.is_some() { " and an fp8 cache" } else { "" };
        }
        let loss = (self.loss != Loss::Plain).then(|| format!("the {} loss", self.loss));
        let others = [
            self.offload_activations.then(|| "all activations offloaded".into()),
            (self.kernels == KernelLibrary::Liger).then(|| "Liger's kernels".into()),
            self.tiles_mlp().then(|| format!("{} MLP tiles", count(self.mlp_tiles))),
            self.offloads().then(|| "offload".into()),
            (self.allocator == Allocator::Expandable && !self.launcher_sets_allocator())
                .then(|| "expandable segments".into()),
        ];
        let extras: Vec<String> = loss.into_iter().chain(others.into_iter().flatten()).collect();
        let policies = policies_in_words(&self.policies());
        if extras.is_empty() { policies } else { format!("{policies}, with {}", listed(&extras, "and")) }
    }
}

fn times(number: f64) -> String {
    if number > 1.0 { format!("{} × ", count(number)) } else { String::new() }
}

/// The policies in use, the leanest first, each with its number of layers.
fn tally(policies: &[Policy]) -> Vec<(Policy, usize)> {
    let counts =
        Policy::ALL.iter().rev().map(|policy| (*policy, policies.iter().filter(|other| *other == policy).count()));
    counts.filter(|&(policy, layers)| layers > 0 && policy != Policy::None).collect()
}

pub fn explain_policies(policies: &[Policy]) -> String {
    let parts: Vec<String> = match tally(policies)[..] {
        [] => vec![Policy::None.object().into()],
        [(Policy::Full, layers)] if layers == policies.len() => vec!["every layer".into()],
        [(Policy::Full, layers)] => vec![format!("{layers} of {} layers", policies.len())],
        [(policy, layers)] if layers == policies.len() => vec![policy.object().into()],
        ref used => used
            .iter()
            .map(|(policy, layers)| format!("{} in {}", policy.object(), several(*layers, "layer")))
            .collect(),
    };
    format!("recompute {}", listed(&parts, "and"))
}

pub fn describe_policies(policies: &[Policy]) -> String {
    let used = tally(policies);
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
