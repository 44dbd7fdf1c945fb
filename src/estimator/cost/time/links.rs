//! Collectives. Ranks are laid out with tensor parallel innermost, then context and data parallel, then the pipeline.

use super::parts::TimePart;
use crate::estimator::scenario::Scenario;

/// The GPUs that take part.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProcessGroup {
    Tensor,
    Context,
    Expert,
    /// Those that have the same weights, and those that have the same experts.
    Replicas,
    ExpertReplicas,
    Pipeline,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Collective {
    /// Its bytes are the whole tensor's. A reduce-scatter takes as long.
    AllGather,
    AllReduce,
    /// Its bytes are all that one GPU has to hand out.
    AllToAll,
    /// Each GPU's bytes pass round to every other.
    Ring,
    /// To the next GPU.
    Send,
}

#[derive(Debug, Clone, Copy)]
pub struct Exchange {
    pub group: ProcessGroup,
    pub collective: Collective,
    pub bytes: f64,
    /// It runs beside its operator.
    pub overlaps: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Topology {
    tensor: f64,
    context: f64,
    expert: f64,
    replicas: f64,
    stages: f64,
    per_node: f64,
}

impl Topology {
    pub(super) fn of(scenario: &Scenario) -> Self {
        Self {
            tensor: scenario.tensor_parallel,
            context: scenario.context_parallel,
            expert: scenario.expert_parallel,
            replicas: scenario.replicas(),
            stages: scenario.pipeline_parallel,
            per_node: scenario.gpus_per_node,
        }
    }

    /// A group's GPUs, and those of them that share a node.
    pub(super) fn members(&self, group: ProcessGroup) -> (f64, f64) {
        let (size, stride) = match group {
            ProcessGroup::Tensor => (self.tensor, 1.0),
            ProcessGroup::Context => (self.context, self.tensor),
            ProcessGroup::Expert => (self.expert, self.tensor),
            ProcessGroup::Replicas => (self.replicas, self.tensor),
            ProcessGroup::ExpertReplicas => (self.replicas / self.expert, self.tensor * self.expert),
            ProcessGroup::Pipeline => (self.stages, self.tensor * self.replicas),
        };
        (size, (self.per_node / stride).floor().clamp(1.0, size))
    }
}

impl ProcessGroup {
    pub fn part(self) -> TimePart {
        match self {
            Self::Tensor => TimePart::TensorParallel,
            Self::Context => TimePart::ContextParallel,
            Self::Expert => TimePart::ExpertParallel,
            Self::Replicas | Self::ExpertReplicas => TimePart::DataParallel,
            Self::Pipeline => TimePart::Pipeline,
        }
    }
}
