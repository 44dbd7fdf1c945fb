//! What follows from the objective: its reference model, and the batches of GRPO.

use super::choices::{Attention, Generator, Mode, Objective, Stack};
use super::declare::Scope;
use super::keys::{Given, Scenario};
use super::trainer::Trainer;

/// TRL's `max_num_batched_tokens` for the vLLM that it starts.
const VLLM_CHUNK_TOKENS: f64 = 4096.0;

impl Given {
    pub fn meets(&self, scope: Scope) -> bool {
        scope.is_met_by(self.lora_rank.flatten(), self.objective.unwrap_or(Objective::Sft), self.images.flatten())
    }
}

impl Scenario {
    pub fn generates(&self) -> bool {
        self.objective == Objective::Grpo
    }

    pub fn has_colocated_vllm(&self) -> bool {
        self.generates() && self.generator.is_colocated()
    }

    pub fn has_reference(&self) -> bool {
        self.objective.compares_each_batch() || self.generates() && self.reference_model
    }

    /// The most tokens of a sequence that are its answer.
    pub fn completion_tokens(&self) -> f64 {
        self.completion_length.map_or(self.sequence_length, |tokens| tokens.min(self.sequence_length))
    }

    /// The most that are its prompt.
    pub fn prompt_tokens(&self) -> f64 {
        (self.sequence_length - self.completion_length.unwrap_or(0.0)).max(1.0)
    }

    pub fn micro_batches_generated(&self) -> f64 {
        self.generation_steps.unwrap_or(self.gradient_accumulation)
    }

    /// The completions that one GPU has generated at once.
    pub fn generation_batch(&self) -> f64 {
        self.micro_batch * self.micro_batches_generated()
    }

    /// Over all the GPUs.
    pub fn completions_at_once(&self) -> f64 {
        self.generation_batch() * self.replicas() / self.context_parallel
    }

    /// Whether all the GPUs' completions are whole groups, one for each prompt.
    pub fn generates_whole_groups(&self) -> bool {
        self.completions_at_once() % self.generations == 0.0
    }

    /// Whether completions outlive an update, so that the policy that wrote them must score them first.
    pub fn scores_old_policy(&self) -> bool {
        self.generates() && self.gradient_accumulation % self.micro_batches_generated() != 0.0
    }

    /// Whether it also generates between two micro-batches of a step, when gradients exist.
    pub fn generates_within_step(&self) -> bool {
        self.generates() && self.micro_batches_generated() % self.gradient_accumulation != 0.0
    }

    /// GRPO's generator on its own, as it reads so many prompts of this length.
    pub fn as_served(&self, prompts: f64, length: f64) -> Self {
        let uses_vllm = self.generator != Generator::Transformers;
        let mut given = Given {
            mode: Some(Mode::Prefill),
            model: Some(self.model.clone()),
            gpu: Some(self.gpu.clone()),
            sequence_length: Some(length),
            micro_batch: Some(prompts),
            precision: Some(self.precision.plain()),
            weight_dtype: Some(self.weight_dtype),
            attention: Some(if uses_vllm { Attention::Flash } else { self.attention }),
            ..Given::default()
        };
        if uses_vllm {
            (given.trainer, given.stack) = (Some(Trainer::Vllm), Some(Stack::Vllm));
            given.tensor_parallel = Some(self.vllm_tensor_parallel);
            given.chunk_tokens = Some(Some(VLLM_CHUNK_TOKENS));
            given.max_num_seqs = Some(Some(self.generation_batch() * self.vllm_tensor_parallel));
        }
        given.with_defaults().expect("it has the required keys")
    }
}
