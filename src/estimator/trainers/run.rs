//! The run that a trainer's text starts: a scenario less what that text cannot say.

use crate::common::json::Json;
use crate::estimator::scenario::{
    KernelLibrary, Key, LoraTargets, Loss, Objective, Optimizer, Policy, Precision, Scenario, TrainedTables, Trainer,
    describe_policies,
};

pub struct StartedRun {
    pub scenario: Scenario,
    pub missing: Vec<Omission>,
}

/// Something that was asked for, and that the text cannot say.
#[derive(Debug, Clone, derive_more::Display)]
#[display("{words}")]
pub struct Omission {
    /// Those that the started run has at other values.
    keys: Vec<Key>,
    words: String,
}

impl PartialEq for Omission {
    /// The words only say it to a reader.
    fn eq(&self, other: &Self) -> bool {
        self.keys == other.keys
    }
}

impl StartedRun {
    pub fn of(asked: &Scenario, trainer: Trainer) -> Self {
        let framework = trainer.framework();
        let mut run =
            Self { scenario: asked.with_best_allocator().changed(|s| s.trainer = trainer), missing: Vec::new() };
        run.lacks(&format!("the {} stack", asked.stack), |s| s.stack = framework.stack);
        if !framework.objectives.contains(&asked.objective) {
            run.lacks(&asked.objective.title(), |s| s.objective = Objective::Sft);
        }
        run.lacks_if(|_| !framework.takes_images, "images", |s| s.images = None);
        let of_others = Trainer::ALL.iter().flat_map(|other| other.framework().own_keys);
        of_others.filter(|key| !framework.own_keys.contains(key)).for_each(|&key| run.lacks_key(key));
        (framework.restrict)(&mut run);
        let has_none = |s: &Scenario| s.uniform_policy() == Some(Policy::None);
        run.lacks_if(
            |s| !(trainer == Trainer::Axolotl && s.lora_rank.is_some() && has_none(s)),
            "offloading all activations",
            |s| s.offload_activations = false,
        );
        let loses_kernels = asked.takes_lora_kernels() && !run.scenario.takes_lora_kernels();
        let kernels = format!("{}'s LoRA kernels", asked.trainer.title());
        run.lacks_if(|_| loses_kernels, &kernels, |s| s.lora_kernels = false);
        run
    }

    /// In the scenario's own trainer. A loop's text has few layouts, so for the others it is Trainer's.
    pub fn usual(asked: &Scenario) -> Self {
        let own = Self::of(asked, Trainer::of(asked));
        if own.scenario.trainer != Trainer::Loop || own.missing.is_empty() {
            return own;
        }
        let other = Self::of(asked, Trainer::Transformers);
        if other.missing.len() < own.missing.len() { other } else { own }
    }

    /// Makes the change, and if that changes anything, lists `what` as left out.
    pub(super) fn lacks(&mut self, what: &str, change: impl FnOnce(&mut Scenario)) {
        let changed = self.scenario.changed(change);
        let keys = changed.keys_differing_from(&self.scenario);
        if !keys.is_empty() {
            self.scenario = changed;
            self.missing.push(Omission { keys, words: what.into() });
        }
    }

    fn lacks_key(&mut self, key: Key) {
        self.lacks_if(
            |s| ![Json::Null, key.description().default].contains(&s.value(key)),
            key.name(),
            |s| {
                let mut given = s.to_given();
                given.remove(key);
                *s = given.with_defaults().expect("a scenario has the required keys");
            },
        );
    }

    pub(super) fn lacks_if(
        &mut self,
        holds: impl FnOnce(&Scenario) -> bool,
        what: &str,
        change: impl FnOnce(&mut Scenario),
    ) {
        if holds(&self.scenario) {
            self.lacks(what, change);
        }
    }

    /// Any others become full on every layer, which is the least likely to run out of memory.
    pub(super) fn has_only_policy_settings(&mut self) {
        if self.scenario.uniform_policy() == Some(Policy::Full) {
            return;
        }
        let (policies, settings) = (self.scenario.policies(), self.scenario.trainer.framework().policy_settings);
        if !settings(&self.scenario).iter().flatten().any(|setting| *setting == policies) {
            self.lacks(&describe_policies(&policies), |s| *s = s.with_policy(Policy::Full));
        }
    }

    /// Any other becomes the first.
    pub(super) fn has_only_losses(&mut self, losses: &[Loss]) {
        if !losses.contains(&self.scenario.loss) {
            self.lacks(&format!("the {} loss", self.scenario.loss), |s| *s = s.with_loss(losses[0]));
        }
    }

    /// Any other becomes AdamW. `setting` says where, if the trainer has more elsewhere.
    pub(super) fn has_only_optimizers(&mut self, optimizers: &[Optimizer], setting: &str) {
        if !optimizers.contains(&self.scenario.optimizer) {
            self.lacks(&format!("the optimizer {}{setting}", self.scenario.optimizer), |s| {
                s.optimizer = Optimizer::Adamw
            });
        }
    }

    pub(super) fn has_precision(&mut self, precision: Precision) {
        self.lacks(&format!("the precision {} (it takes {precision})", self.scenario.precision), |s| {
            s.precision = precision
        });
    }

    pub(super) fn lacks_pipeline(&mut self) {
        self.lacks("a pipeline", |s| (s.pipeline_parallel, s.virtual_stages) = (1.0, 1.0));
    }

    pub(super) fn lacks_sequence_parallel(&mut self) {
        self.lacks_if(|s| s.tensor_parallel > 1.0, "sequence parallel", |s| s.sequence_parallel = false);
    }

    pub(super) fn lacks_tensor_parallel(&mut self, what: &str) {
        self.lacks_if(|s| s.tensor_parallel > 1.0, what, |s| (s.tensor_parallel, s.sequence_parallel) = (1.0, false));
    }

    pub(super) fn lacks_activation_offload(&mut self, what: &str) {
        self.lacks_if(Scenario::offloads, what, |s| s.offload = false);
    }

    pub(super) fn lacks_state_offload(&mut self, what: &str) {
        self.lacks(what, |s| (s.optimizer_offload, s.parameter_offload) = (false, false));
    }

    pub(super) fn lacks_tiles(&mut self) {
        self.lacks_if(Scenario::tiles_mlp, "MLP tiles", |s| s.mlp_tiles = 1.0);
    }

    pub(super) fn lacks_quantised_experts(&mut self) {
        self.lacks_if(Scenario::uses_bitsandbytes, "quantised experts", |s| s.quantise_experts = false);
    }

    pub(super) fn lacks_adapters_on_experts(&mut self) {
        self.lacks_if(
            |s| s.lora_rank.is_some() && s.lora_targets.reach_mlps() && s.layers().has_experts(),
            "adapters on experts",
            |s| s.lora_targets = LoraTargets::Attention,
        );
        self.lacks_if(
            |s| s.lora_rank.is_some() && s.lora_targets == LoraTargets::AllLinear && s.layers().has_mamba(),
            "adapters on Mamba's layers",
            |s| s.lora_targets = LoraTargets::Attention,
        );
    }

    /// Tensor, context and expert parallel.
    pub(super) fn lacks_split_layers(&mut self) {
        self.lacks_tensor_parallel("tensor parallel");
        self.lacks("context parallel", |s| s.context_parallel = 1.0);
        self.lacks("expert parallel", |s| s.expert_parallel = 1.0);
    }

    pub(super) fn lacks_evaluation(&mut self) {
        self.lacks("evaluation", |s| s.evaluation_batch = None);
    }

    pub(super) fn lacks_partial_fsdp(&mut self) {
        self.lacks_if(Scenario::uses_fsdp, "FSDP that keeps layers gathered", |s| {
            (s.reshard_after_forward, s.wrap_layers) = (true, true)
        });
    }

    pub(super) fn lacks_unsharded_4bit(&mut self) {
        self.lacks_if(Scenario::has_4bit_under_fsdp, "4-bit weights that are not sharded", |s| {
            s.shard_quantised = true
        });
    }

    /// For a trainer that is made for pretraining.
    pub(super) fn lacks_fine_tuning(&mut self) {
        self.has_only_losses(&[Loss::Plain]);
        self.lacks_activation_offload("offloading the inputs of recomputed layers");
        self.lacks_tiles();
        self.lacks_evaluation();
        self.lacks("Liger's kernels", |s| s.kernels = KernelLibrary::Torch);
        self.lacks("quantised weights", |s| (s.weight_dtype, s.kbit_upcast) = (None, false));
        self.lacks("LoRA", |s| (s.lora_rank, s.trained_tables) = (None, TrainedTables::None));
    }
}
