//! An estimate's headline figures, each with its formula.

use super::time_or_unknown;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, flops, percent, several};
use crate::estimator::cost::MemoryPart;
use crate::estimator::plan::{Assessment, Candidate, Reach};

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

pub fn figures(assessment: &Assessment, unit: Unit) -> Vec<Figure> {
    let current = &assessment.candidate;
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let (memory, bytes) = (estimate.memory(), |value: f64| unit.bytes(value));
    let in_bytes = |key, label, value: f64, formula| shown(key, label, Some(value.round()), bytes(value), formula);
    let parts: Vec<String> = MemoryPart::ALL
        .iter()
        .filter(|&&share| memory.peak[share] > 0.0)
        .map(|&share| format!("{} {}", share.described(), bytes(memory.peak[share])))
        .collect();
    let (forward, recompute) = (flops(estimate.forward.total()), flops(estimate.recompute.total()));
    let reserve = bytes(estimate.reserve_bytes());
    let tax = format!(
        "100 × recomputed {recompute} / forward {forward}, with {} counting of attention",
        scenario.attention_flops.name()
    );
    let time = estimate.time.map_or("The GPU's rate or bandwidth is unknown for this precision".into(), |time| {
        let [arithmetic, traffic] = [time.arithmetic_seconds, time.traffic_seconds].map(Some).map(time_or_unknown);
        format!(
            "arithmetic {arithmetic} at {} utilisation + moving bytes {traffic}",
            percent(100.0 * scenario.utilisation)
        )
    });
    let mut figures = vec![
        in_bytes(
            "peak_bytes",
            "Peak",
            estimate.peak_bytes(),
            format!("{}, {}", parts.join(" + "), memory.moment.described()),
        ),
        in_bytes(
            "headroom_bytes",
            "Headroom",
            estimate.headroom_bytes(),
            format!(
                "capacity {} − reserve {reserve} − peak {}",
                bytes(estimate.capacity_bytes),
                bytes(estimate.peak_bytes())
            ),
        ),
    ];
    let tax =
        shown("estimated_flop_tax", "FLOP tax", Some(estimate.tax_percent()), percent(estimate.tax_percent()), tax);
    if let Some(reach) = assessment.reach {
        figures.extend(prefill_figures(current, reach, unit, time));
        figures.push(tax);
        return figures;
    }
    let (before, difference) = (current.comparison.baseline_held_bytes, current.comparison.difference_bytes);
    let extra =
        format!("100 × recomputed {recompute} / (forward {forward} + backward {})", flops(estimate.backward_flops));
    figures.extend([
        in_bytes(
            "held_bytes",
            "Held",
            memory.held_bytes,
            format!(
                "after the forward pass: layers {} + loss and shared tensors {}",
                bytes(memory.layer_bytes),
                bytes(memory.held_bytes - memory.layer_bytes)
            ),
        ),
        in_bytes(
            "saved_bytes",
            "Saved",
            current.comparison.saved_bytes(),
            format!("held with no recomputation {} − held now {}", bytes(before), bytes(before - difference)),
        ),
        tax,
        shown(
            "extra_step_flops_percent",
            "Extra step FLOPs",
            Some(estimate.extra_step_flops_percent()),
            percent(estimate.extra_step_flops_percent()),
            extra,
        ),
        in_bytes(
            "moved_bytes",
            "Rewritten",
            estimate.moved_bytes(),
            format!(
                "made again {} + sent to the host {}, for each micro-batch",
                bytes(estimate.rebuilt_bytes),
                bytes(estimate.offloaded_bytes)
            ),
        ),
        shown("step_seconds", "Step, roughly", estimate.seconds(), time_or_unknown(estimate.seconds()), time),
    ]);
    if estimate.host_bytes() > 0.0 {
        let [state, inputs] = [estimate.host_state_bytes(), estimate.host_activation_bytes()].map(bytes);
        let formula = format!("weights, gradients and optimizer state {state} + layer inputs {inputs}, for each GPU");
        figures.push(in_bytes("host_bytes", "Host memory", estimate.host_bytes(), formula));
    }
    figures
}

fn prefill_figures(current: &Candidate, reach: Reach, unit: Unit, time: String) -> Vec<Figure> {
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let (memory, serving, bytes) = (estimate.memory(), estimate.serving, |value: f64| unit.bytes(value));
    let tokens = |length: Option<f64>| length.map_or("none".into(), |length| format!("{} tokens", count(length)));
    let (longest, at_once) = (reach.longest_prompt_tokens, reach.prompts_at_once);
    let cache = format!(
        "what decoding needs, each layer trimmed to its window; {} holds {} after prefill",
        scenario.stack.name(),
        bytes(memory.held_bytes)
    );
    let room = format!(
        "{} + headroom {} / {} of cache for each, rounded down",
        count(scenario.micro_batch),
        bytes(estimate.headroom_bytes()),
        bytes(memory.held_bytes / scenario.micro_batch)
    );
    let saving = format!(
        "spared by chunking {} + freed by eviction {}",
        bytes(current.comparison.spared_by_chunking_bytes()),
        bytes(serving.freed_bytes)
    );
    let mut figures = vec![
        shown("kv_cache_bytes", "KV cache", Some(memory.kv_cache_bytes.round()), bytes(memory.kv_cache_bytes), cache),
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
            format!("the last length whose peak is within {}", bytes(estimate.usable_bytes)),
        ),
        shown("prompts_at_once", "Prompts at once", Some(at_once), count(at_once), room),
        shown(
            "saved_bytes",
            "Saved",
            Some(current.comparison.saved_bytes().round()),
            bytes(current.comparison.saved_bytes()),
            saving,
        ),
    ];
    if scenario.evicted_fraction > 0.0 {
        let formula = format!(
            "the last {} of the prompt goes through the layers again: {}",
            percent(100.0 * scenario.evicted_fraction),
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
    if let Some(budget) = scenario.latency_budget_ms.filter(|_| estimate.time.is_some()) {
        let longest = reach.longest_in_time_tokens;
        let formula =
            format!("the last length whose first token comes within {}", time_or_unknown(Some(budget / 1000.0)));
        figures.push(shown("longest_within_budget_tokens", "Longest in time", longest, tokens(longest), formula));
    }
    figures
}
