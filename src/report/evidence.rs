//! What stands behind an estimate: a measurement, a published formula, or only our reasoning.

use crate::scenario::{Loss, Mode, Scenario, Stack};
use crate::words::listed;

pub fn evidence(scenario: &Scenario) -> Vec<String> {
    let Scenario { model, layout, training, prefill, stack, .. } = scenario;
    let (transformers, in_training) = (*stack == Stack::Transformers, scenario.mode == Mode::Training);
    let paper_layer = model.family.name == "gpt2";
    let mut lines = vec![String::from(match stack {
        Stack::Transformers => {
            "Measured: one GPU's figures are held against PyTorch traces, and against runs on an H100."
        }
        Stack::Megatron if paper_layer => {
            "Published formula: the layers' memory under tensor, sequence and pipeline parallel is that of Korthikanti et \
             al. The peak is our reasoning."
        }
        Stack::Megatron => {
            "Our reasoning: the formulas of Korthikanti et al., extended to this layer from Megatron-LM's source."
        }
        Stack::Vllm => {
            "Published figures: the cache and one memory budget match vLLM's logs. The working memory is our reasoning."
        }
    })];
    let named =
        |parts: &[(bool, &'static str)]| parts.iter().filter(|part| part.0).map(|part| part.1).collect::<Vec<_>>();
    let two_processes = transformers && in_training;
    let (ddp, fsdp) = (layout.data > 1.0 && layout.zero_stage == 0 && in_training, layout.is_fully_sharded());
    let measured = named(&[
        (ddp, "data parallel"),
        (fsdp, "FSDP"),
        (layout.tensor > 1.0, "tensor parallel"),
        (layout.sequence, "sequence parallel"),
    ]);
    if two_processes && !measured.is_empty() {
        lines.push(format!("Measured on a small dense model, on two CPU processes: {}.", listed(&measured, "and")));
    }
    let reasoned = named(&[
        (fsdp && !transformers, "FSDP"),
        (matches!(layout.zero_stage, 1 | 2) && layout.replicas() > 1.0, "ZeRO 1 and 2"),
        (layout.tensor > 1.0 && !in_training, "tensor parallel"),
        (layout.context > 1.0, "context parallel"),
        (layout.pipeline > 1.0 && *stack != Stack::Megatron, "the pipeline"),
        (layout.expert > 1.0, "expert parallel"),
        (training.loss == Loss::Fused, "the fused loss"),
        (scenario.weight_type.is_some(), "quantised weights"),
        (scenario.precision.has_master_copy(), "the master copy"),
        (scenario.precision.is_autocast() && (model.experts.is_some() || !in_training), "autocast here"),
        (prefill.fp8_cache && transformers, "the fp8 cache"),
        (prefill.evicted > 0.0, "eviction"),
    ]);
    if !reasoned.is_empty() {
        lines
            .push(format!("Only our reasoning, with no trace or measurement behind it: {}.", listed(&reasoned, "and")));
    }
    if layout.gpus() > 1.0 {
        lines.push("Communication time is not modelled.".into());
    }
    if model.experts.is_some() {
        lines.push("Routing is taken to be balanced, and to drop no token.".into());
    }
    lines
}
