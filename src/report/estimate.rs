//! An estimate's assumptions and working.

use super::{Block, Table};
use crate::cost::{HOST_LINK_GB_PER_S, KeptTensor, Share, Step};
use crate::plan::Candidate;
use crate::quantity::Unit;
use crate::quantity::print::{count, figure, flops, parameters, several};
use crate::scenario::{Mode, Scenario, Stack};

pub fn model_line(current: &Candidate) -> String {
    let (model, weights) = (&current.scenario.model, current.estimate().weights);
    let active = model.experts.map_or(String::new(), |_| format!(", {} active", parameters(weights.active_parameters)));
    let adapters = current
        .scenario
        .training
        .lora
        .map_or(String::new(), |_| format!(", and {} in adapters", parameters(weights.adapter_parameters)));
    format!("{} parameters{active}{adapters}; {}", count(weights.parameters), several(model.layers.len(), "layer"))
}

pub fn assumptions(scenario: &Scenario, unit: Unit) -> Vec<String> {
    let Scenario { layout, training, prefill, .. } = scenario;
    let (stack, attention, precision) = (scenario.stack.name(), scenario.attention.name(), scenario.precision.name());
    let weights = scenario.weight_type.map_or(String::new(), |weights| format!(", {} weights", weights.name()));
    let specific = match scenario.mode {
        Mode::Training => format!(
            "optimizer {}, {} loss, gradient accumulation {}, {}reentrant{}",
            training.optimizer.name(),
            training.loss.name(),
            training.accumulation,
            if training.reentrant || scenario.stack == Stack::Megatron { "" } else { "not " },
            training.lora.map_or(String::new(), |lora| format!(
                ", LoRA of rank {} on {}",
                lora.rank,
                if lora.attention_only { "attention" } else { "every linear layer" }
            ))
        ),
        Mode::Prefill => {
            format!("logits for {}", if prefill.all_logits { "every position" } else { "the last position" })
        }
    };
    let mut lines = vec![
        format!("The run: {}; {}.", scenario.describe_run(), scenario.describe_plan()),
        format!("Stack {stack}, {attention} attention, precision {precision}{weights}, {specific}."),
        format!(
            "FLOPs are matrix products for one micro-batch on one GPU, with {} counting of attention. Of the GPU's {}, {} \
             are reserved. Kernel workspaces and torch.compile are left out.",
            scenario.counting.name(),
            unit.bytes(scenario.gpu.capacity()),
            unit.bytes(scenario.reserve())
        ),
    ];
    if layout.gpus() > 1.0 {
        let sequence = if layout.sequence { " with sequence parallel" } else { "" };
        lines.push(format!(
            "Layout: data {} (ZeRO {}), tensor {}{sequence}, context {}, pipeline {} × {} virtual, expert {}.",
            layout.data,
            layout.zero_stage,
            layout.tensor,
            layout.context,
            layout.pipeline,
            layout.virtual_stages,
            layout.expert
        ));
    }
    if training.offload {
        lines.push(format!("Offloading moves {HOST_LINK_GB_PER_S} GB/s, with no overlap."));
    }
    lines
}

/// Each stage of a pipeline, and vLLM's budget: what a reader needs beside the figures.
pub fn breakdowns(current: &Candidate, unit: Unit) -> Vec<Block> {
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let mut blocks = Vec::new();
    if estimate.stages.len() > 1 {
        let mut table =
            Table::new("Pipeline stages; the fullest is judged", &["Stage", "In flight", "Held", "Peak"], 1);
        for (rank, stage) in estimate.stages.iter().enumerate() {
            let name = format!("{rank}{}", if rank == estimate.fullest { " (fullest)" } else { "" });
            table.row(&[&name, &figure(stage.in_flight), &unit.bytes(stage.held), &unit.bytes(stage.peak.total())]);
        }
        blocks.push(Block::Table(table));
    }
    if scenario.stack == Stack::Vllm {
        let (peak, share) = (estimate.memory().peak, scenario.prefill.memory_share);
        let mut table = Table::new("vLLM's budget on each GPU", &["Line", "Memory"], 1);
        let lines = [
            (format!("capacity × {share}"), estimate.capacity * share),
            ("− weights".into(), peak[Share::Weights]),
            ("− activation peak".into(), peak[Share::Working] + peak[Share::Loss]),
            (
                "− the reserve (CUDA graphs, memory outside PyTorch, margin)".into(),
                estimate.capacity * share - estimate.budget,
            ),
            ("= room for the KV cache".into(), estimate.headroom() + peak[Share::Cache]),
            ("this request's pages".into(), peak[Share::Cache]),
        ];
        lines.iter().for_each(|(line, bytes)| table.row(&[line, &unit.bytes(*bytes)]));
        blocks.push(Block::Table(table));
    }
    blocks
}

/// The FLOPs by part, and in training every kept tensor.
pub fn working(current: &Candidate, unit: Unit) -> Vec<Block> {
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let (forward, again) = (estimate.forward, estimate.recompute);
    let mut table = Table::new(
        &format!("FLOPs by part, with {} counting of attention", scenario.counting.name()),
        &["Part", "Forward", "Recomputed"],
        1,
    );
    let parts = [
        ("attention's projections", forward.projections, again.projections),
        ("attention's core", forward.core, again.core),
        ("MLP or experts", forward.mlp, again.mlp),
        ("head", forward.head, again.head),
    ];
    parts.iter().for_each(|&(name, forward, again)| table.row(&[name, &flops(forward), &flops(again)]));
    let mut blocks = vec![Block::Table(table)];
    if scenario.mode == Mode::Prefill {
        return blocks;
    }
    let (step, policies) = (Step::new(scenario), &scenario.training.policies);
    let class =
        |index: usize| (scenario.model.layers[index], policies[index], index == 0 && scenario.training.lora.is_some());
    for first in (0..policies.len()).filter(|&index| (0..index).all(|earlier| class(earlier) != class(index))) {
        let alike = (first..policies.len()).filter(|&index| class(index) == class(first)).count();
        let window = class(first).0.window.map_or(String::new(), |window| format!(", window {}", count(window)));
        let title = format!(
            "Kept by layer {first} ({}{window}); {} of this kind",
            policies[first].name(),
            several(alike, "layer")
        );
        blocks.push(tensors(&title, &step.kept_by_layer(first, policies[first]), unit));
    }
    blocks.push(tensors("Kept by the embedding, the head and the loss", &step.kept_by_ends(), unit));
    blocks
}

fn tensors(title: &str, kept: &[KeptTensor], unit: Unit) -> Block {
    let mut table = Table::new(title, &["Tensor", "Shape", "Type", "Bytes", "Size"], 3);
    for KeptTensor { name, shape, dtype, bytes } in kept {
        table.row(&[name, &shape.map(count).join(" × "), dtype, &count(*bytes), &unit.bytes(*bytes)]);
    }
    let total: f64 = kept.iter().map(|tensor| tensor.bytes).sum();
    table.row(&["total", "", "", &count(total), &unit.bytes(total)]);
    Block::Table(table)
}
