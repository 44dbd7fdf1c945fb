//! What to type. Every flag and key was read in the source of the version named; none holds a user's text.

mod axolotl;
mod megatron;
mod text;
mod torchtitan;
mod transformers;
mod vllm;

pub use text::Settings;

use crate::common::choice::choices;
use crate::estimator::scenario::{Loss, Mode, Policy, Scenario, Stack};

choices! {
    pub enum Framework {
        Transformers = "transformers",
        Megatron = "megatron",
        Torchtitan = "torchtitan",
        Axolotl = "axolotl",
        Vllm = "vllm",
    }
}

impl Framework {
    pub fn version(self) -> &'static str {
        match self {
            Self::Transformers => "transformers 5.27.1",
            Self::Megatron => "Megatron-LM (core 0.21.0)",
            Self::Torchtitan => "torchtitan 0.2.2",
            Self::Axolotl => "Axolotl 0.21.0",
            Self::Vllm => "vLLM 0.35.0",
        }
    }

    pub fn of(stack: Stack) -> Self {
        match stack {
            Stack::Transformers => Self::Transformers,
            Stack::Megatron => Self::Megatron,
            Stack::Vllm => Self::Vllm,
        }
    }

    pub fn works_in(self, mode: Mode) -> bool {
        self == Self::Transformers || (self == Self::Vllm) == (mode == Mode::Prefill)
    }

    pub fn settings(self, scenario: &Scenario) -> Settings {
        let write = match self {
            Self::Transformers => transformers::write,
            Self::Megatron => megatron::write,
            Self::Torchtitan => torchtitan::write,
            Self::Axolotl => axolotl::write,
            Self::Vllm => vllm::write,
        };
        let mut settings = Settings::default();
        write(scenario, &mut settings);
        if self != Self::of(scenario.stack) {
            let stack = scenario.stack.name();
            settings.notes.push(format!(
                "The estimate is for the {stack} stack, so the fit is unverified for {}.",
                self.version()
            ));
        }
        settings
    }

    pub fn has_setting_for(self, scenario: &Scenario) -> bool {
        let offloads = matches!(self, Self::Transformers | Self::Axolotl);
        let fuses = self == Self::Transformers || self == Self::Axolotl && scenario.tensor_parallel == 1.0;
        (offloads || !scenario.offload) && (scenario.loss == Loss::Plain || fuses && scenario.loss == Loss::Fused)
    }

    /// The policies that a setting alone gives, in lists that run from the least recomputation to the most.
    pub fn policy_settings(self, scenario: &Scenario) -> Vec<Vec<Vec<Policy>>> {
        let layers = scenario.layers().len();
        let chunk = scenario.layers_per_chunk();
        let (uniform, partial): (&[Policy], Vec<Vec<Policy>>) = match self {
            Self::Transformers => {
                (&[], (1..=layers).rev().map(|every| full_where(layers, |i| i % every == 0)).collect())
            }
            Self::Megatron => (
                &[Policy::CoreAttention, Policy::Mlp],
                (1..=chunk).map(|n| full_where(layers, |i| i % chunk < n)).collect(),
            ),
            Self::Axolotl => (&[Policy::KeepAttention, Policy::Full], Vec::new()),
            Self::Torchtitan | Self::Vllm => (&[Policy::Full], Vec::new()),
        };
        [Policy::None].iter().chain(uniform).map(|&policy| vec![vec![policy; layers]]).chain([partial]).collect()
    }
}

fn full_where(layers: usize, chosen: impl Fn(usize) -> bool) -> Vec<Policy> {
    (0..layers).map(|layer| if chosen(layer) { Policy::Full } else { Policy::None }).collect()
}
