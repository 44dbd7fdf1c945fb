//! What stands behind an estimate: a measurement, a published formula, or only our reasoning.

use std::fmt;

use crate::common::words::listed;
use crate::estimator::model::{Architecture, Body, Norm};
use crate::estimator::scenario::{Attention, Mode, Objective, Optimizer, Scenario, Stack, Trainer, WeightType};
use crate::estimator::trainers::Checked;

#[derive(Debug, Clone, PartialEq)]
pub enum Evidence {
    TracesAndGpuRuns,
    TracesOfLinearAttention,
    TracesOfMamba,
    TracesOfSparseAttention,
    KorthikantiFormulas,
    ExtendedFormulas,
    VllmLogs,
    MeasuredOnCpus(Vec<Feature>),
    OnlyReasoning(Vec<Feature>),
    /// DeepSpeed's state and buffers.
    DeepspeedOnVirtualGpu,
    /// The allocator's share. Whether runs like this one have been recorded.
    Reserve {
        is_recorded: bool,
    },
    /// How far a trainer's text, and what it adds to the figures, have been tested.
    Trainer(Trainer),
    BalancedRouting,
}

#[derive(Debug, Clone, Copy, PartialEq, derive_more::Display)]
pub enum Feature {
    #[display("data parallel")]
    DataParallel,
    #[display("FSDP")]
    Fsdp,
    #[display("ZeRO 1 and 2")]
    Zero,
    #[display("tensor parallel")]
    TensorParallel,
    #[display("sequence parallel")]
    SequenceParallel,
    #[display("context parallel")]
    ContextParallel,
    #[display("the pipeline")]
    Pipeline,
    #[display("expert parallel")]
    ExpertParallel,
    #[display("state on the host")]
    StateOffload,
    #[display("paged state")]
    PagedState,
    #[display("MLP tiles")]
    Tiles,
    #[display("DPO")]
    Dpo,
    #[display("vLLM beside the trainer")]
    ColocatedVllm,
    #[display("the time of generation")]
    GenerationTime,
    #[display("QLoRA")]
    Qlora,
    #[display("this optimizer")]
    Optimizer,
    #[display("quantised weights")]
    QuantisedWeights,
    #[display("the master copy")]
    MasterCopy,
    #[display("autocast here")]
    Autocast,
    #[display("the fp8 cache")]
    Fp8Cache,
    #[display("eviction")]
    Eviction,
    #[display("recurrent layers in this stack or layout")]
    RecurrentLayers,
    #[display("sparse attention on a fused kernel")]
    SparseAttention,
}

pub fn evidence(scenario: &Scenario) -> Vec<Evidence> {
    let of_stack = match scenario.stack {
        Stack::Transformers if scenario.layers().has_linear_attention() => Evidence::TracesOfLinearAttention,
        Stack::Transformers if scenario.layers().has_mamba() => Evidence::TracesOfMamba,
        Stack::Transformers if has_sparse_attention(scenario) => Evidence::TracesOfSparseAttention,
        Stack::Transformers => Evidence::TracesAndGpuRuns,
        Stack::Megatron if has_the_papers_layers(&scenario.model.architecture) => Evidence::KorthikantiFormulas,
        Stack::Megatron => Evidence::ExtendedFormulas,
        Stack::Vllm => Evidence::VllmLogs,
    };
    let others = [
        features(measured(scenario)).map(Evidence::MeasuredOnCpus),
        features(reasoned(scenario)).map(Evidence::OnlyReasoning),
        has_recorded_deepspeed(scenario).then_some(Evidence::DeepspeedOnVirtualGpu),
        scenario.reserve_gib.is_none().then(|| Evidence::Reserve { is_recorded: is_like_recorded_runs(scenario) }),
        (scenario.trainer != Trainer::Loop).then_some(Evidence::Trainer(scenario.trainer)),
        scenario.layers().has_experts().then_some(Evidence::BalancedRouting),
    ];
    [of_stack].into_iter().chain(others.into_iter().flatten()).collect()
}

fn has_recorded_deepspeed(scenario: &Scenario) -> bool {
    scenario.uses_deepspeed() && scenario.zero_stage >= 2
}

fn is_like_recorded_runs(scenario: &Scenario) -> bool {
    let is_dense = !scenario.layers().has_experts() && !scenario.layers().bodies().any(Body::is_recurrent);
    let is_transformers_own = scenario.stack == Stack::Transformers && scenario.trainer != Trainer::Torchtitan;
    is_dense && is_transformers_own && scenario.gpus_per_micro_batch() == 1.0
}

fn has_sparse_attention(scenario: &Scenario) -> bool {
    scenario.layers().kinds().iter().any(|layer| layer.mask() != layer.shared_mask())
}

/// GPT's: learned positions, LayerNorm and an MLP with no gate.
fn has_the_papers_layers(architecture: &Architecture) -> bool {
    let mut branches = architecture.layers.kinds().iter().flat_map(|layer| &layer.branches);
    architecture.embedding.positions.is_some()
        && branches.all(|branch| {
            let is_plain = match branch.body {
                Body::GroupedAttention(attention) => attention.kv_heads == attention.heads,
                Body::Mlp(mlp) => mlp.gate.is_none(),
                _ => false,
            };
            is_plain && branch.norm_before == Some(Norm::Layer)
        })
}

fn features(used: Vec<(Feature, bool)>) -> Option<Vec<Feature>> {
    let used: Vec<Feature> = used.into_iter().filter(|(_, used)| *used).map(|(feature, _)| feature).collect();
    (!used.is_empty()).then_some(used)
}

fn measured(scenario: &Scenario) -> Vec<(Feature, bool)> {
    let is_run = scenario.trainer.framework().checked == Checked::Run;
    if (scenario.stack, scenario.mode, is_run) != (Stack::Transformers, Mode::Training, true) {
        return Vec::new();
    }
    let optimizers = [Optimizer::Adamw8bit, Optimizer::Adafactor, Optimizer::Muon, Optimizer::Sgd];
    vec![
        (Feature::DataParallel, scenario.data_parallel > 1.0 && scenario.zero_stage == 0),
        (Feature::Fsdp, scenario.uses_fsdp()),
        (Feature::TensorParallel, scenario.tensor_parallel > 1.0),
        (Feature::SequenceParallel, scenario.sequence_parallel),
        (Feature::Tiles, scenario.tiles_mlp()),
        (Feature::Dpo, scenario.objective == Objective::Dpo),
        (Feature::Qlora, is_qlora(scenario)),
        (Feature::Optimizer, optimizers.contains(&scenario.optimizer)),
    ]
}

fn is_qlora(scenario: &Scenario) -> bool {
    let in_4bit = scenario.uses_bitsandbytes() && scenario.weight_dtype == Some(WeightType::Nf4);
    in_4bit && scenario.lora_rank.is_some() && !scenario.quantise_experts
}

fn reasoned(scenario: &Scenario) -> Vec<(Feature, bool)> {
    let (transformers, prefill) = (scenario.stack == Stack::Transformers, scenario.mode == Mode::Prefill);
    vec![
        (Feature::Fsdp, scenario.is_fully_sharded() && !transformers),
        (
            Feature::Zero,
            matches!(scenario.zero_stage, 1 | 2) && scenario.replicas() > 1.0 && !has_recorded_deepspeed(scenario),
        ),
        (Feature::TensorParallel, scenario.tensor_parallel > 1.0 && prefill),
        (Feature::ContextParallel, scenario.context_parallel > 1.0),
        (Feature::Pipeline, scenario.stages() > 1 && scenario.stack != Stack::Megatron),
        (Feature::ExpertParallel, scenario.expert_parallel > 1.0),
        (Feature::StateOffload, scenario.optimizer_offload || scenario.parameter_offload),
        (Feature::ColocatedVllm, scenario.has_colocated_vllm()),
        (Feature::GenerationTime, scenario.generates()),
        (Feature::PagedState, scenario.optimizer.is_paged()),
        (Feature::QuantisedWeights, scenario.weight_dtype.is_some() && !is_qlora(scenario)),
        (
            Feature::MasterCopy,
            scenario.precision.has_master_copy()
                && !(transformers && scenario.uses_fsdp() || has_recorded_deepspeed(scenario)),
        ),
        (Feature::Autocast, scenario.precision.is_autocast() && (scenario.layers().has_experts() || prefill)),
        (Feature::Fp8Cache, scenario.kv_dtype.is_some() && transformers),
        (Feature::Eviction, scenario.evicted_fraction > 0.0),
        (
            Feature::RecurrentLayers,
            scenario.layers().bodies().any(Body::is_recurrent) && (!transformers || scenario.tensor_parallel > 1.0),
        ),
        (
            Feature::SparseAttention,
            has_sparse_attention(scenario) && (!transformers || scenario.attention == Attention::Flash),
        ),
    ]
}

impl fmt::Display for Evidence {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let all = |features: &[Feature]| listed(&features.iter().map(Feature::to_string).collect::<Vec<_>>(), "and");
        match self {
            Self::TracesAndGpuRuns => {
                write!(
                    out,
                    "Measured: one GPU's figures are held against PyTorch traces, and for some families against runs on an H100."
                )
            }
            Self::TracesOfLinearAttention => write!(
                out,
                "Traced: one GPU's bytes are held against PyTorch traces, and against no run on a GPU. Linear attention \
                 runs on flash-linear-attention's kernels. Without that package, transformers takes far more memory."
            ),
            Self::TracesOfMamba => write!(
                out,
                "Traced: one GPU's bytes are held against PyTorch traces, and against no run on a GPU. Mamba runs on the \
                 kernels of mamba-ssm and causal-conv1d. Without those packages, transformers takes far more memory."
            ),
            Self::TracesOfSparseAttention => write!(
                out,
                "Traced: one GPU's figures are held against PyTorch traces, and against no run on a GPU. transformers \
                 builds sparse attention's scores and masks in full, so its memory grows with the square of the length."
            ),
            Self::KorthikantiFormulas => write!(
                out,
                "Published formula: the layers' memory under tensor, sequence and pipeline parallel is that of \
                 Korthikanti et al. The peak is our reasoning."
            ),
            Self::ExtendedFormulas => write!(
                out,
                "Our reasoning: the formulas of Korthikanti et al., extended to this layer from Megatron-LM's source."
            ),
            Self::VllmLogs => write!(
                out,
                "Published figures: the weights, the cache and the sampler's peak are held against vLLM's logs. A \
                 layer's working memory and the cache's padding are our reasoning, from its source."
            ),
            Self::MeasuredOnCpus(features) => {
                write!(out, "Measured on a small dense model, on one or two CPU processes: {}.", all(features))
            }
            Self::OnlyReasoning(features) => {
                write!(out, "Only our reasoning, with no trace or measurement behind it: {}.", all(features))
            }
            Self::DeepspeedOnVirtualGpu => {
                write!(out, "Run on a virtual GPU, and on no real one: DeepSpeed's state and buffers.")
            }
            Self::Reserve { is_recorded: true } => {
                write!(out, "Run on a virtual GPU, and on no real one: what the allocator loses in runs like this.")
            }
            Self::Reserve { is_recorded: false } => {
                write!(out, "Our reasoning: what the allocator loses. No run like this one has been recorded.")
            }
            Self::Trainer(trainer) => {
                let framework = trainer.framework();
                match framework.checked {
                    Checked::OnVirtualGpu => write!(
                        out,
                        "Run on a virtual GPU, and on no real one: text like this trains in {}, in the estimated bytes.",
                        framework.version
                    ),
                    Checked::Run => write!(
                        out,
                        "Run: the text for {} trains small models on the CPU, in the estimated bytes.",
                        framework.version
                    ),
                    Checked::Read => write!(
                        out,
                        "The text for {} and its budget follow its source, and have not been run. Its layers are counted as vLLM's.",
                        framework.version
                    ),
                    Checked::Validated => write!(
                        out,
                        "Read, not run: what {} does is from its source. Text like this passes its own checks of its settings.",
                        framework.version
                    ),
                }
            }
            Self::BalancedRouting => write!(out, "Routing is taken to be balanced, and to drop no token."),
        }
    }
}
