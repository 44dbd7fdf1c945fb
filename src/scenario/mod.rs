//! The run that figures describe: its keys, how it is read and checked, and how it is saved.

mod choices;
mod describe;
mod edit;
pub mod keys;
mod layout;
mod read;
mod remarks;
mod runs;
mod values;
mod write;

pub use choices::{Attention, Counting, Loss, Mode, Optimizer, Policy, Precision, Stack, WeightType};
pub use describe::describe_policies;
pub use edit::{edited, spelt_out};
pub use layout::Layout;
pub use read::{Reading, read};

use crate::model::{Model, gpu::Gpu};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq)]
pub struct Scenario {
    pub model: Arc<Model>,
    pub treat_as: Option<&'static str>,
    pub length: f64,
    pub batch: f64,
    pub gpu: Gpu,
    pub reserve_gib: f64,
    pub mode: Mode,
    pub stack: Stack,
    pub attention: Attention,
    pub counting: Counting,
    pub precision: Precision,
    pub weight_type: Option<WeightType>,
    pub layout: Layout,
    pub utilisation: f64,
    /// No key sets this: see `cost::peak_with_workspace`.
    pub counts_workspace: bool,
    pub training: Training,
    pub prefill: Prefill,
}

/// In prefill these hold their defaults.
#[derive(Debug, Clone, PartialEq)]
pub struct Training {
    pub accumulation: f64,
    pub optimizer: Optimizer,
    pub loss: Loss,
    pub loss_chunk: f64,
    pub lora: Option<Lora>,
    /// One for each layer.
    pub policies: Vec<Policy>,
    pub reentrant: bool,
    pub offload: bool,
    pub allow_offload: bool,
    pub allow_fused_loss: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lora {
    pub rank: f64,
    pub attention_only: bool,
    pub dropout: f64,
}

/// In training these hold their defaults.
#[derive(Debug, Clone, PartialEq)]
pub struct Prefill {
    pub chunk: Option<f64>,
    pub fp8_cache: bool,
    pub all_logits: bool,
    pub evicted: f64,
    pub latency_budget_ms: Option<f64>,
    /// vLLM's `gpu_memory_utilization`.
    pub memory_share: f64,
    /// A checkpointing policy was given, though prefill has no backward pass for it to act on.
    pub idle_policy: bool,
}

impl Scenario {
    /// What no tensor may use: the reserve, and any share of the GPU that vLLM is told to leave alone.
    pub fn reserve(&self) -> f64 {
        self.reserve_gib * crate::quantity::GIB + (1.0 - self.prefill.memory_share) * self.gpu.capacity()
    }

    /// The largest peak that fits.
    pub fn budget(&self) -> f64 {
        self.gpu.capacity() - self.reserve()
    }

    /// The same run with no recomputation at all.
    pub fn baseline(&self) -> Self {
        let mut baseline = self.with_policy(Policy::None);
        baseline.training.loss = Loss::Plain;
        baseline.training.offload = false;
        baseline.prefill.evicted = 0.0;
        baseline.unchunked()
    }

    pub fn unchunked(mut self) -> Self {
        // vLLM always chunks, so there "all at once" is a chunk as large as the request.
        self.prefill.chunk = (self.stack == Stack::Vllm).then_some(self.length * self.batch);
        self
    }

    /// Takes another GPU, and with it that GPU's default reserve if the present one has its own.
    pub fn move_to(&mut self, gpu: Gpu) {
        if self.reserve_gib == read::default_reserve_gib(&self.gpu) {
            self.reserve_gib = read::default_reserve_gib(&gpu);
        }
        self.gpu = gpu;
    }

    pub fn with_policy(&self, policy: Policy) -> Self {
        self.changed(&|scenario| scenario.training.policies.fill(policy))
    }

    pub fn changed(&self, change: &dyn Fn(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// The policy that every layer shares, if there is one.
    pub fn uniform_policy(&self) -> Option<Policy> {
        let policies = &self.training.policies;
        policies.first().copied().filter(|first| policies.iter().all(|policy| policy == first))
    }
}
