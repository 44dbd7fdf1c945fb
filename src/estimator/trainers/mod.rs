//! One module for each trainer: its defaults, how it runs a model, what it can express, what it refuses, its text,
//! and in `reader.rs` how its files are read.
//!
//! All of it was read in the source of the version that the module names. No text holds anything that a user wrote.

// What they are made of.
mod findings;
mod reader;
mod rejection;
mod run;
pub mod schema;
mod text;

// What several of them share.
mod accelerate;
mod checkpoint;
mod deepspeed;
mod hugging_face;
pub mod launcher;
mod liger;
mod peft;
mod python;
mod scripts;
mod servers;

mod axolotl;
mod hand_written;
mod llama_factory;
mod megatron;
mod others;
mod sglang;
mod torchtitan;
mod transformers;
mod trl;
mod vllm;

// The files that they are given.
pub mod formats;

pub use checkpoint::why_unpacked;
pub use findings::{Findings, Origin, Question, Setting};
pub use liger::patches as liger_patches;
pub use reader::{Format, Reader, holder};
pub use rejection::Rejection;
pub use run::{Omission, StartedRun};
pub use text::Text;

use super::kernels::{Gathered, Kernels, Sharding};
use super::model::Quantisation;
use super::scenario::{
    Allocator, Attention, EXPANDABLE_SETTING, Given, Loss, Mode, Policy, Precision, Scenario, Stack, Trainer,
};

pub struct Framework {
    pub version: &'static str,
    pub checked: Checked,
    /// Whose code the model is.
    pub stack: Stack,
    pub modes: &'static [Mode],
    /// Its own values for keys that are absent. The scenario has ours for those so far.
    defaults: fn(&Scenario) -> Given,
    /// Where it runs the model in another way than its stack does.
    kernels: fn(&Scenario, &mut Kernels),
    /// Takes out of a run whatever its text cannot say.
    restrict: fn(&mut StartedRun),
    refusals: fn(&Scenario) -> Vec<Rejection>,
    /// The policies that a setting gives, in lists that run from the least recomputation to the most.
    pub policy_settings: fn(&Scenario) -> Vec<Vec<Vec<Policy>>>,
    /// The losses that a setting gives.
    pub loss_settings: &'static [Loss],
    /// Its text is Python, and so can give each layer any policy.
    pub takes_code: bool,
    /// For a run that `restrict` has been through.
    write: fn(&Scenario, &mut Text),
}

/// How far the text for a trainer has been put to the test.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Checked {
    Run,
    /// Files like it have run there, and the text passes the trainer's own checks.
    OnVirtualGpu,
    Validated,
    /// Only its source has been read.
    Read,
}

impl Trainer {
    pub(crate) fn framework(self) -> &'static Framework {
        match self {
            Self::Loop => &hand_written::FRAMEWORK,
            Self::Transformers => &transformers::FRAMEWORK,
            Self::Trl => &trl::FRAMEWORK,
            Self::Axolotl => &axolotl::FRAMEWORK,
            Self::LlamaFactory => &llama_factory::FRAMEWORK,
            Self::Torchtitan => &torchtitan::FRAMEWORK,
            Self::Megatron => &megatron::FRAMEWORK,
            Self::Vllm => &vllm::FRAMEWORK,
            Self::Sglang => &sglang::FRAMEWORK,
        }
    }

    /// The scenario's trainer, or without one the trainer that its stack belongs to.
    pub(crate) fn of(scenario: &Scenario) -> Self {
        match (scenario.trainer, scenario.stack) {
            (Self::Loop, Stack::Megatron) => Self::Megatron,
            (Self::Loop, Stack::Vllm) => Self::Vllm,
            (trainer, _) => trainer,
        }
    }
}

/// Values for the keys that `given` leaves out, where they are not the plain defaults.
pub fn defaults(given: &Given) -> Given {
    let framework = given.trainer.unwrap_or(Trainer::Loop).framework();
    let zero_stage = match (given.parameter_offload, given.optimizer_offload) {
        (Some(true), _) => Some(3),
        (_, Some(true)) => Some(given.stack.unwrap_or(framework.stack).offloading_stage()),
        _ => None,
    };
    let general = Given {
        mode: Some(framework.modes[0]),
        stack: Some(framework.stack),
        zero_stage,
        loss_chunk_tokens: (given.loss == Some(Loss::Fused)).then_some(None),
        ..Given::default()
    };
    // A default may follow from another, as the precision does from the ZeRO stage, and attention from the precision.
    (0..3).fold(general.clone(), |so_far, _| match given.clone().or(so_far).with_defaults() {
        Some(scenario) => {
            let lacks_flash = !scenario.gpu.runs_flash_attention() && scenario.stack == Stack::Transformers;
            let unfused = if scenario.layers().alter_scores() { Attention::Eager } else { Attention::Sdpa };
            let loaded = Given {
                weight_dtype: checkpoint::loaded_type(&scenario).map(Some),
                precision: (!scenario.gpu.bf16).then_some(Precision::Fp16),
                allocator: scenario.launcher_sets_allocator().then_some(Allocator::Expandable),
                attention: lacks_flash.then_some(unfused),
                ..general.clone()
            };
            (Trainer::of(&scenario).framework().defaults)(&scenario).or(loaded)
        }
        None => general.clone(),
    })
}

pub fn kernels(scenario: &Scenario) -> Kernels {
    let (mut kernels, framework) = (Kernels::of_stack(scenario), scenario.trainer.framework());
    if scenario.mode == Mode::Training && scenario.stack == framework.stack {
        (framework.kernels)(scenario, &mut kernels);
        liger::kernels(scenario, &mut kernels);
    }
    if let Sharding::Fsdp(fsdp) = &mut kernels.sharding {
        fsdp.gathered = match fsdp.gathered {
            _ if !scenario.wrap_layers => Gathered::AsOneUnit,
            Gathered::WhileWorking if !scenario.reshard_after_forward => Gathered::UntilBackward,
            own => own,
        };
    }
    kernels
}

pub fn refusals(scenario: &Scenario) -> Vec<Rejection> {
    (Trainer::of(scenario).framework().refusals)(scenario)
}

pub fn text(run: &StartedRun) -> Text {
    let mut text = Text::default();
    (run.scenario.trainer.framework().write)(&run.scenario, &mut text);
    let scenario = &run.scenario;
    text.notes.extend(checkpoint::needed(scenario));
    // vLLM has its own copy of all these kernels.
    if scenario.stack == Stack::Vllm {
        return text;
    }
    if scenario.mode == Mode::Training && !scenario.launcher_sets_allocator() {
        text.needs_variable(EXPANDABLE_SETTING, "The estimate is for that allocator.");
    }
    if scenario.layers().has_linear_attention() {
        text.needs_packages(&["flash-linear-attention"], &[], "The estimate is for its linear-attention kernels.");
    }
    if scenario.layers().has_mamba() {
        text.needs_packages(
            &["mamba-ssm", "causal-conv1d"],
            &["--no-build-isolation"],
            "The estimate is for their Mamba kernels.",
        );
    }
    match scenario.model.checkpoint.quantisation.filter(|_| scenario.follows_checkpoint()) {
        Some(Quantisation::Fp8 | Quantisation::Mxfp4) => {
            text.needs_packages(&["kernels"], &[], "The weights stay quantised only with it.")
        }
        Some(Quantisation::Awq | Quantisation::Gptq) => {
            text.needs_packages(&["gptqmodel", "optimum"], &[], "They run the quantised layers.")
        }
        _ => {}
    }
    text
}

/// Each policy on every layer, as a list of its own.
fn uniform(scenario: &Scenario, policies: &[Policy]) -> Vec<Vec<Vec<Policy>>> {
    policies.iter().map(|&policy| vec![vec![policy; scenario.layers().len()]]).collect()
}

fn full_where(scenario: &Scenario, chosen: impl Fn(usize) -> bool) -> Vec<Policy> {
    (0..scenario.layers().len()).map(|layer| if chosen(layer) { Policy::Full } else { Policy::None }).collect()
}

/// The lengths that the layout splits evenly and the trainer accepts are the multiples of this.
pub fn length_step(scenario: &Scenario) -> f64 {
    let of_layout = (scenario.context_parallel * scenario.sequence_split()) as u64;
    let at_one_token = refusals(&scenario.changed(|s| s.sequence_length = 1.0));
    let with = |step: u64, rejection: &Rejection| match rejection {
        Rejection::LengthNotDivided { multiple, .. } => num_integer::lcm(step, *multiple as u64),
        _ => step,
    };
    at_one_token.iter().fold(of_layout, with) as f64
}
