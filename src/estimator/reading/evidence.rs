//! What stands behind an estimate: a measurement, a published formula, or only our reasoning.

use std::fmt;

use crate::common::words::listed;
use crate::estimator::model::{Architecture, Body, Norm};
use crate::estimator::scenario::{Loss, Mode, Scenario, Stack};

#[derive(Debug, Clone, PartialEq)]
pub enum Evidence {
    TracesAndGpuRuns,
    KorthikantiFormulas,
    ExtendedFormulas,
    VllmLogs,
    MeasuredOnTwoProcesses(Vec<Feature>),
    OnlyReasoning(Vec<Feature>),
    NoCommunicationTime,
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
    #[display("the fused loss")]
    FusedLoss,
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
}

pub fn evidence(scenario: &Scenario) -> Vec<Evidence> {
    let of_stack = match scenario.stack {
        Stack::Transformers => Evidence::TracesAndGpuRuns,
        Stack::Megatron if has_the_papers_layers(&scenario.model.architecture) => Evidence::KorthikantiFormulas,
        Stack::Megatron => Evidence::ExtendedFormulas,
        Stack::Vllm => Evidence::VllmLogs,
    };
    let others = [
        features(measured(scenario)).map(Evidence::MeasuredOnTwoProcesses),
        features(reasoned(scenario)).map(Evidence::OnlyReasoning),
        (scenario.gpus() > 1.0).then_some(Evidence::NoCommunicationTime),
        scenario.layers().has_experts().then_some(Evidence::BalancedRouting),
    ];
    [of_stack].into_iter().chain(others.into_iter().flatten()).collect()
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
    if (scenario.stack, scenario.mode) != (Stack::Transformers, Mode::Training) {
        return Vec::new();
    }
    vec![
        (Feature::DataParallel, scenario.data_parallel > 1.0 && scenario.zero_stage == 0),
        (Feature::Fsdp, scenario.is_fully_sharded()),
        (Feature::TensorParallel, scenario.tensor_parallel > 1.0),
        (Feature::SequenceParallel, scenario.sequence_parallel),
    ]
}

fn reasoned(scenario: &Scenario) -> Vec<(Feature, bool)> {
    let (transformers, prefill) = (scenario.stack == Stack::Transformers, scenario.mode == Mode::Prefill);
    vec![
        (Feature::Fsdp, scenario.is_fully_sharded() && !transformers),
        (Feature::Zero, matches!(scenario.zero_stage, 1 | 2) && scenario.replicas() > 1.0),
        (Feature::TensorParallel, scenario.tensor_parallel > 1.0 && prefill),
        (Feature::ContextParallel, scenario.context_parallel > 1.0),
        (Feature::Pipeline, scenario.stages() > 1 && scenario.stack != Stack::Megatron),
        (Feature::ExpertParallel, scenario.expert_parallel > 1.0),
        (Feature::FusedLoss, scenario.loss == Loss::Fused),
        (Feature::QuantisedWeights, scenario.weight_dtype.is_some()),
        (Feature::MasterCopy, scenario.precision.has_master_copy()),
        (Feature::Autocast, scenario.precision.is_autocast() && (scenario.layers().has_experts() || prefill)),
        (Feature::Fp8Cache, scenario.kv_dtype.is_some() && transformers),
        (Feature::Eviction, scenario.evicted_fraction > 0.0),
    ]
}

impl fmt::Display for Evidence {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let all = |features: &[Feature]| listed(&features.iter().map(Feature::to_string).collect::<Vec<_>>(), "and");
        match self {
            Self::TracesAndGpuRuns => {
                write!(out, "Measured: one GPU's figures are held against PyTorch traces, and against runs on an H100.")
            }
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
                "Published figures: the cache and one memory budget match vLLM's logs. The working memory is our \
                 reasoning."
            ),
            Self::MeasuredOnTwoProcesses(features) => {
                write!(out, "Measured on a small dense model, on two CPU processes: {}.", all(features))
            }
            Self::OnlyReasoning(features) => {
                write!(out, "Only our reasoning, with no trace or measurement behind it: {}.", all(features))
            }
            Self::NoCommunicationTime => write!(out, "Communication time is not modelled."),
            Self::BalancedRouting => write!(out, "Routing is taken to be balanced, and to drop no token."),
        }
    }
}
