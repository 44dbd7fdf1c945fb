//! What to type. Every flag and key was read in the source of the version named; none holds a user's text.

mod axolotl;
mod megatron;
mod torchtitan;
mod transformers;
mod vllm;

use crate::scenario::{Loss, Mode, Policy, Scenario, Stack, Training};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Framework {
    Transformers,
    Megatron,
    Torchtitan,
    Axolotl,
    Vllm,
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub code: String,
    /// For transformers, the layout: arguments for the loader or the trainer, apart from the code that runs as it is.
    pub launch: String,
    /// The parts of the plan that the framework cannot do, and that `code` leaves out.
    pub missing: Vec<String>,
    pub notes: Vec<String>,
}

impl Framework {
    pub const ALL: [Self; 5] = [Self::Transformers, Self::Megatron, Self::Torchtitan, Self::Axolotl, Self::Vllm];

    pub fn name(self) -> &'static str {
        ["transformers", "megatron", "torchtitan", "axolotl", "vllm"][self as usize]
    }

    pub fn version(self) -> &'static str {
        ["transformers 5.27.1", "Megatron-LM (core 0.21.0)", "torchtitan 0.2.2", "Axolotl 0.21.0", "vLLM 0.35.0"]
            [self as usize]
    }

    pub fn of(stack: Stack) -> Self {
        [Self::Transformers, Self::Megatron, Self::Vllm][stack as usize]
    }

    pub fn works_in(self, mode: Mode) -> bool {
        self == Self::Transformers || (self == Self::Vllm) == (mode == Mode::Prefill)
    }

    pub fn settings(self, scenario: &Scenario) -> Settings {
        let write =
            [transformers::write, megatron::write, torchtitan::write, axolotl::write, vllm::write][self as usize];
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

    pub(super) fn has_setting_for(self, scenario: &Scenario) -> bool {
        let Scenario { training, layout, .. } = scenario;
        let offloads = matches!(self, Self::Transformers | Self::Axolotl);
        let fuses = self == Self::Transformers || self == Self::Axolotl && layout.tensor == 1.0;
        (offloads || !training.offload) && (training.loss == Loss::Plain || fuses && training.loss == Loss::Fused)
    }

    /// The policies that a setting alone gives, in lists that run from the least recomputation to the most.
    pub(super) fn policy_settings(self, scenario: &Scenario) -> Vec<Vec<Vec<Policy>>> {
        let layers = scenario.model.layers.len();
        let full_where = |chosen: &dyn Fn(usize) -> bool| {
            (0..layers).map(|i| if chosen(i) { Policy::Full } else { Policy::None }).collect()
        };
        let chunk = megatron::layers_per_chunk(scenario);
        let (uniform, partial): (&[Policy], Vec<Vec<Policy>>) = match self {
            Self::Transformers => (&[], (1..=layers).rev().map(|every| full_where(&|i| i % every == 0)).collect()),
            Self::Megatron => {
                (&[Policy::CoreAttention, Policy::Mlp], (1..=chunk).map(|n| full_where(&|i| i % chunk < n)).collect())
            }
            Self::Axolotl => (&[Policy::KeepAttention, Policy::Full], Vec::new()),
            Self::Torchtitan | Self::Vllm => (&[Policy::Full], Vec::new()),
        };
        [Policy::None].iter().chain(uniform).map(|&policy| vec![vec![policy; layers]]).chain([partial]).collect()
    }
}

impl Settings {
    fn line(&mut self, text: &str) {
        self.code.push_str(text);
        self.code.push('\n');
    }

    /// A flag of a shell command that goes on.
    fn flag(&mut self, text: &str) {
        if !self.code.is_empty() {
            self.code.pop();
            self.code.push_str(" \\\n");
        }
        self.line(text);
    }

    fn size_flags(&mut self, sizes: &[(&str, f64)]) {
        sizes.iter().filter(|(_, size)| *size > 1.0).for_each(|(name, size)| self.flag(&format!("{name} {size}")));
    }

    fn lacks(&mut self, what: &str) {
        self.missing.push(what.into());
    }

    fn note(&mut self, note: &str) {
        self.notes.push(note.into());
    }

    /// For the frameworks that have only the plain loss, no offload of this kind, and no adapters.
    fn lacks_extras(&mut self, training: &Training) {
        if training.loss != Loss::Plain {
            self.lacks(&format!("the {} loss", training.loss.name()));
        }
        if training.offload {
            self.lacks("offloading the inputs of recomputed layers");
        }
        if training.lora.is_some() {
            self.lacks("LoRA");
        }
    }

    fn lacks_policies(&mut self, scenario: &Scenario) {
        self.lacks(&crate::scenario::describe_policies(&scenario.training.policies));
    }
}
