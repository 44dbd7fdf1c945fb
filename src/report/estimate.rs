//! An estimate with its working.

use super::{Block, Table, time_or_unknown};
use crate::cost::{HOST_LINK_GB_PER_S, KeptTensor, Share, Step};
use crate::plan::{self, Candidate};
use crate::quantity::Unit;
use crate::quantity::print::{count, figure, flops, parameters, percent, several};
use crate::scenario::{Mode, Scenario, Stack};

/// A figure, and the formula that gives it with the numbers filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct Figure {
    pub key: &'static str,
    pub label: &'static str,
    pub value: Option<f64>,
    pub text: String,
    pub formula: String,
}

fn shown(key: &'static str, label: &'static str, value: Option<f64>, text: String, formula: String) -> Figure {
    Figure { key, label, value, text, formula }
}

pub fn figures(current: &Candidate, unit: Unit) -> Vec<Figure> {
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let (memory, bytes) = (estimate.memory(), |value: f64| unit.bytes(value));
    let in_bytes = |key, label, value: f64, formula| shown(key, label, Some(value.round()), bytes(value), formula);
    let parts: Vec<String> = Share::ALL
        .iter()
        .filter(|&&share| memory.peak[share] > 0.0)
        .map(|&share| format!("{} {}", share.names().1, bytes(memory.peak[share])))
        .collect();
    let (forward, recompute) = (flops(estimate.forward.total()), flops(estimate.recompute.total()));
    let reserve = bytes(estimate.capacity - estimate.budget);
    let tax = format!(
        "100 × recomputed {recompute} / forward {forward}, with {} counting of attention",
        scenario.counting.name()
    );
    let time = estimate.time.map_or("The GPU's rate or bandwidth is unknown for this precision".into(), |time| {
        let [arithmetic, traffic] = [time.arithmetic, time.traffic].map(Some).map(time_or_unknown);
        format!(
            "arithmetic {arithmetic} at {} utilisation + moving bytes {traffic}",
            percent(100.0 * scenario.utilisation)
        )
    });
    let mut figures = vec![
        in_bytes(
            "peak_bytes",
            "Peak",
            estimate.peak(),
            format!("{}, {}", parts.join(" + "), memory.moment.described()),
        ),
        in_bytes(
            "headroom_bytes",
            "Headroom",
            estimate.headroom(),
            format!("capacity {} − reserve {reserve} − peak {}", bytes(estimate.capacity), bytes(estimate.peak())),
        ),
    ];
    let tax = shown("estimated_flop_tax", "FLOP tax", Some(estimate.tax()), percent(estimate.tax()), tax);
    if scenario.mode == Mode::Prefill {
        figures.extend(prefill_figures(current, unit, time));
        figures.push(tax);
        return figures;
    }
    let (before, difference) = (current.comparison.baseline_held, current.comparison.difference);
    let extra = format!("100 × recomputed {recompute} / (forward {forward} + backward {})", flops(estimate.backward));
    figures.extend([
        in_bytes(
            "held_bytes",
            "Held",
            memory.held,
            format!(
                "after the forward pass: layers {} + loss and shared tensors {}",
                bytes(memory.layers_held),
                bytes(memory.held - memory.layers_held)
            ),
        ),
        in_bytes(
            "saved_bytes",
            "Saved",
            current.comparison.saving(),
            format!("held with no recomputation {} − held now {}", bytes(before), bytes(before - difference)),
        ),
        tax,
        shown(
            "extra_step_flops_percent",
            "Extra step FLOPs",
            Some(estimate.extra_step_flops()),
            percent(estimate.extra_step_flops()),
            extra,
        ),
        in_bytes(
            "moved_bytes",
            "Rewritten",
            estimate.rebuilt + estimate.offloaded,
            format!(
                "made again {} + sent to the host {}, for each micro-batch",
                bytes(estimate.rebuilt),
                bytes(estimate.offloaded)
            ),
        ),
        shown("step_seconds", "Step, roughly", estimate.seconds(), time_or_unknown(estimate.seconds()), time),
    ]);
    figures
}

fn prefill_figures(current: &Candidate, unit: Unit, time: String) -> Vec<Figure> {
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let (memory, serving, bytes) = (estimate.memory(), estimate.serving, |value: f64| unit.bytes(value));
    let tokens = |length: Option<f64>| length.map_or("none".into(), |length| format!("{} tokens", count(length)));
    let (longest, at_once) =
        (plan::longest_context(scenario, estimate.headroom()), plan::prompts_at_once(scenario, estimate));
    let cache = format!(
        "what decoding needs, each layer trimmed to its window; {} holds {} after prefill",
        scenario.stack.name(),
        bytes(memory.held)
    );
    let room = format!(
        "{} + headroom {} / {} of cache for each, rounded down",
        count(scenario.batch),
        bytes(estimate.headroom()),
        bytes(memory.held / scenario.batch)
    );
    let saving = format!(
        "spared by chunking {} + freed by eviction {}",
        bytes(current.comparison.difference - serving.freed),
        bytes(serving.freed)
    );
    let mut figures = vec![
        shown("kv_cache_bytes", "KV cache", Some(memory.kv_cache.round()), bytes(memory.kv_cache), cache),
        shown(
            "first_token_seconds",
            "First token, roughly",
            estimate.seconds(),
            time_or_unknown(estimate.seconds()),
            format!("{time}, in {}", several(serving.chunks.ceil() as usize, "chunk")),
        ),
        shown(
            "per_token_seconds",
            "Each later token",
            serving.seconds_per_token,
            time_or_unknown(serving.seconds_per_token),
            "(the active weights + the cache) / the GPU's bandwidth: a lower bound".into(),
        ),
        shown(
            "longest_prompt_tokens",
            "Longest prompt",
            longest,
            tokens(longest),
            format!("the last length whose peak is within {}", bytes(estimate.budget)),
        ),
        shown("prompts_at_once", "Prompts at once", Some(at_once), count(at_once), room),
        shown(
            "saved_bytes",
            "Saved",
            Some(current.comparison.saving().round()),
            bytes(current.comparison.saving()),
            saving,
        ),
    ];
    if scenario.prefill.evicted > 0.0 {
        let formula = format!(
            "the last {} of the prompt goes through the layers again: {}",
            percent(100.0 * scenario.prefill.evicted),
            flops(estimate.recompute.total())
        );
        figures.push(shown(
            "resume_seconds",
            "Added on resuming",
            serving.resume_seconds,
            time_or_unknown(serving.resume_seconds),
            formula,
        ));
    }
    if let Some(budget) = scenario.prefill.latency_budget_ms.filter(|_| estimate.time.is_some()) {
        let longest = plan::longest_within_latency(scenario, estimate);
        let formula =
            format!("the last length whose first token comes within {}", time_or_unknown(Some(budget / 1000.0)));
        figures.push(shown("longest_within_budget_tokens", "Longest in time", longest, tokens(longest), formula));
    }
    figures
}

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
            "Kept by layer {first} ({}{window}); {} like it",
            policies[first].name(),
            several(alike - 1, "other")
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
