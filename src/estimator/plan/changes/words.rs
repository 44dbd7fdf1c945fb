//! Changes and suggestions as something to do.

use super::change::{Change, LORA_RANK, MLP_TILES};
use super::search::Suggestion;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, percent, several, short_tokens};
use crate::common::words::{capitalised, listed};
use crate::estimator::cost;
use crate::estimator::scenario::{Mode, Policy, Scenario, explain_policies};

impl Change {
    /// `changed` is the run after it.
    pub fn described(&self, changed: &Scenario) -> String {
        let gpus = several(changed.world_size() as usize, "GPU");
        match self {
            Self::OffloadInputs => "offload layer inputs to the host".into(),
            Self::FusedLoss => "use the fused loss".into(),
            Self::LossChunks(tokens) => format!("use loss chunks of {} tokens", count(*tokens)),
            Self::FlashAttention => "use the flash attention kernel".into(),
            Self::LigerKernels => "use Liger's kernels".into(),
            Self::MlpTiles => format!("run the MLP in {MLP_TILES} tiles"),
            Self::NoKbitUpcast => "leave out the k-bit upcast".into(),
            Self::PlainBf16 => "use plain bf16, with no fp32 copies".into(),
            Self::FusedAdamw => "use the fused AdamW".into(),
            Self::Adamw8bit => "use 8-bit AdamW".into(),
            Self::OffloadOptimizer => "offload the optimizer to the host".into(),
            Self::OffloadState => "offload the weights and the optimizer to the host".into(),
            Self::Lora => format!("train LoRA adapters of rank {LORA_RANK}"),
            Self::Weights(weight_type) if changed.mode == Mode::Prefill => format!("serve {weight_type} weights"),
            Self::Weights(weight_type) => format!("quantise the frozen weights to {weight_type}"),
            Self::QuantiseExperts => "quantise the experts too".into(),
            Self::EvaluationBatch(size) => format!("evaluate {} at a time", several(*size as usize, "sequence")),
            Self::NoEvaluation => "turn evaluation off".into(),
            Self::ShardFully => "let FSDP shard every weight, layer by layer".into(),
            Self::FrozenTables => "leave the embedding and the head frozen".into(),
            Self::GenerationSteps(_) => format!("generate {} completions at a time", count(changed.generation_batch())),
            Self::VllmSleeps => "let vLLM sleep during the update".into(),
            Self::VllmShare(share) => format!("give vLLM {share} of the GPU"),
            Self::OffloadWhileGenerating => "offload the trainer's state while vLLM generates".into(),
            Self::FrozenTower => "leave the vision tower frozen".into(),
            Self::ImagePixels(pixels) => format!("limit an image to {} pixels (max_pixels)", count(*pixels)),
            Self::NotReentrant => "use checkpoints that are not reentrant".into(),
            Self::FreeCache => "let the cache take what is left of the GPU".into(),
            Self::GpuShare(share) => format!("give the server {share} of the GPU"),
            Self::LastLogits => "keep the logits of the last position only".into(),
            Self::PromptChunks(None) => "all at once".into(),
            Self::PromptChunks(Some(tokens)) => format!("chunks of {}", count(*tokens)),
            Self::Cache(None) => "full-width cache".into(),
            Self::Cache(Some(cache_type)) => format!("{cache_type} cache"),
            Self::Eviction(share) => format!("evict {}", percent(100.0 * share)),
            Self::MicroBatch { .. } if changed.mode == Mode::Prefill => {
                format!("serve {} at once", several(changed.users() as usize, "user"))
            }
            Self::MicroBatch { size, accumulation: 1.0 } => format!("use a micro-batch of {}", count(*size)),
            Self::MicroBatch { size, accumulation } => {
                format!("use a micro-batch of {} with accumulation {}", count(*size), count(*accumulation))
            }
            Self::Length(tokens) => format!("use a length of {} tokens", short_tokens(*tokens)),
            Self::Gpu(_) => format!("move to {}", changed.describe_gpus()),
            Self::Sharding(_) if changed.uses_fsdp() => format!("use FSDP (ZeRO 3) on {gpus}"),
            Self::Sharding(_) => format!("use ZeRO 3 on {gpus}"),
            Self::ContextParallel(size) => format!("use context parallel {size} with FSDP on {gpus}"),
            Self::TensorParallel(size) => format!("use tensor parallel {size} on {gpus}"),
            Self::FewestGpus(_) => format!("use {gpus} with {}", changed.describe_layout()),
        }
    }
}

impl Suggestion {
    /// Names the changes, and the recomputation that they need.
    pub fn described(&self, unit: Unit) -> String {
        self.sentence([self.steps(), steps_between(&self.changed, &self.plan)].concat(), unit)
    }

    fn steps(&self) -> Vec<String> {
        self.changes.iter().map(|change| change.described(&self.plan)).collect()
    }

    fn sentence(&self, steps: Vec<String>, unit: Unit) -> String {
        let mut sentence = capitalised(&listed(&steps, "and"));
        if self.has_fewest_gpus {
            sentence += " (the fewest GPUs that will do)";
        }
        if self.changes.iter().any(|change| matches!(change, Change::OffloadOptimizer | Change::OffloadState)) {
            sentence +=
                &format!(" ({} of host memory for each GPU)", unit.bytes(cost::estimate(&self.plan).host_bytes()));
        }
        sentence
    }
}

/// What `plan` has that `run` has not, as things to do.
pub fn steps_between(run: &Scenario, plan: &Scenario) -> Vec<String> {
    if plan.mode == Mode::Prefill {
        let is_other = plan.describe_plan() != run.describe_plan();
        return Vec::from_iter(is_other.then(|| format!("use {}", plan.describe_plan())));
    }
    let policies = match plan.uniform_policy() {
        Some(Policy::None) => "turn gradient checkpointing off".into(),
        Some(Policy::Full) if run.uniform_policy() == Some(Policy::None) => "turn gradient checkpointing on".into(),
        _ => explain_policies(&plan.policies()),
    };
    let steps = [
        (plan.policies() != run.policies(), policies),
        (plan.loss != run.loss, format!("use the {} loss", plan.loss)),
        (plan.kernels != run.kernels, Change::LigerKernels.described(plan)),
        (plan.mlp_tiles != run.mlp_tiles, format!("run the MLP in {} tiles", plan.mlp_tiles)),
        (plan.offload && !run.offload, Change::OffloadInputs.described(plan)),
        (
            !plan.offload && run.offloads() || !plan.offload_activations && run.offload_activations,
            "stop offloading activations".into(),
        ),
        (
            plan.reentrant != run.reentrant && plan.policies() == run.policies(),
            format!("set reentrant to {}", plan.reentrant),
        ),
        (plan.sync_each_batch && !run.sync_each_batch, "sync each batch".into()),
        (plan.allocator != run.allocator, "turn on expandable segments".into()),
    ];
    steps.into_iter().filter(|(is_new, _)| *is_new).map(|(_, step)| step).collect()
}
