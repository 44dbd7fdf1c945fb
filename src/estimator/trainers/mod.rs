//! One folder for each trainer in `scenario/trainer.rs`: its defaults, how it runs a model, what it can express, what it refuses, its text,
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

mod others;

macro_rules! declare_folders {
    ($($folder:ident: $variant:ident = $($name:literal)|+, $title:literal;)+) => {
        $(mod $folder;)+

        impl Trainer {
            pub(crate) fn framework(self) -> &'static Framework {
                match self {
                    $(Self::$variant => &$folder::FRAMEWORK,)+
                }
            }
        }
    };
}

with_trainers!(declare_folders);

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
    Allocator, Attention, EXPANDABLE_SETTING, Given, Key, Loss, Mode, Objective, Policy, Precision, Scenario, Stack,
    Trainer, with_trainers,
};
use crate::common::files::KnownCall;
use crate::common::quantity::print::{count, several};
use crate::common::words::listed;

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
    objectives: &'static [Objective],
    takes_images: bool,
    /// The keys that stand for a feature of its own, which the trainers that do not list them lack.
    own_keys: &'static [Key],
    /// Whether it turns expandable segments on by itself.
    sets_allocator: fn(&Scenario) -> bool,
    /// Whether it has LoRA kernels that are described for this run.
    takes_lora_kernels: fn(&Scenario) -> bool,
    /// How its files are read, if they are.
    format: Option<&'static Format>,
    /// Its own calls that hold a script's settings.
    calls: &'static [KnownCall],
    /// The files whose differences make its diffs, its own first. By default they are its text.
    settings: fn(&StartedRun) -> Option<Vec<NamedFile>>,
}

/// A file's name and its text.
type NamedFile = (&'static str, String);

impl Framework {
    /// What a trainer is unless it says otherwise.
    const PLAIN: Self = Self {
        version: "",
        checked: Checked::Read,
        stack: Stack::Transformers,
        modes: &[Mode::Training],
        defaults: |_| Given::default(),
        kernels: |_, _| {},
        restrict: |_| {},
        refusals: |_| Vec::new(),
        policy_settings: |scenario| uniform(scenario, &[Policy::None, Policy::Full]),
        loss_settings: &[Loss::Plain],
        takes_code: false,
        write: |_, _| {},
        objectives: &[Objective::Sft],
        takes_images: false,
        own_keys: &[],
        sets_allocator: |_| false,
        takes_lora_kernels: |_| false,
        format: None,
        calls: &[],
        settings: |run| {
            let text = text(run);
            Some([("config.yaml", text.code)].into_iter().chain(text.files).collect())
        },
    };
}

impl Scenario {
    pub fn launcher_sets_allocator(&self) -> bool {
        (self.trainer.framework().sets_allocator)(self)
    }

    pub fn takes_lora_kernels(&self) -> bool {
        self.lora_rank.is_some() && (self.trainer.framework().takes_lora_kernels)(self)
    }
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
    #[cfg(test)]
    pub(crate) fn reads_files(self) -> bool {
        self.framework().format.is_some()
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
    text.notes.extend(checkpoint::needed(scenario).into_iter().chain(on_the_data(scenario)));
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

/// What the estimate takes the data to be, where no setting holds it to that.
fn on_the_data(scenario: &Scenario) -> Option<String> {
    let is_given = scenario.completion_length.is_some();
    let limits = [
        (scenario.generates() && is_given).then(|| format!("a prompt of {} tokens", count(scenario.prompt_tokens()))),
        (!scenario.generates() && is_given)
            .then(|| format!("an answer of {} tokens", count(scenario.completion_tokens()))),
        scenario.images.map(|images| several(images as usize, "image")),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    (!limits.is_empty()).then(|| format!("The estimate is for samples that have at most {}.", listed(&limits, "and")))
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
