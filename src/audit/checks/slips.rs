//! Known mistakes that would turn the derived figure into the claimed one.

use crate::audit::record::StatedFigure;
use crate::audit::record::fields::{FORWARD, RECOMPUTE, SAVED};
use crate::common::quantity::print::{figure, percent};
use crate::common::quantity::{GB, GIB, Rounding, TERA};
use crate::estimator::cost::{self, Estimate, Tradeoff};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Attention, Counting, Mode, Policy, Scenario};

/// A slip must give the claim this nearly: well inside the 7.4 % between GB and GiB.
const NEAR: f64 = 0.03;

/// A figure that passes is only remarked on if it is this near, as 80 is to the 79.2 GiB of an "80 GB" GPU.
const VERY_NEAR: f64 = 0.015;

/// What each slip multiplies the right figure by.
const MEMORY_UNITS: [(f64, &str); 4] = [
    (GB / GIB, "It matches the figure in GiB; a record is in decimal GB."),
    (GIB / GB, "It matches the figure in GB, converted as if it were GiB."),
    (GB / GIB * 1024.0, "It matches the figure in MiB; a record is in decimal GB."),
    (GB, "It matches the figure in bytes; a record is in decimal GB."),
];
const FLOP_UNITS: [(f64, &str); 2] = [
    (TERA, "It matches the figure in FLOPs; a record counts in 10^12 FLOPs."),
    (0.5, "It matches a count of multiply-adds; a record counts each as two FLOPs."),
];

fn is_memory(key: &str) -> bool {
    key != FORWARD && key != RECOMPUTE
}

/// GiB for GB is a smaller slip than the usual tolerance, so it is named for a figure that passes too.
pub fn within_tolerance(key: &str, claimed: f64, derived: f64) -> Option<String> {
    let (factor, words) = MEMORY_UNITS[0];
    (is_memory(key) && (claimed / (derived * factor) - 1.0).abs() <= VERY_NEAR).then(|| words.into())
}

/// For a figure that is above its bound, with no scenario to tell which of the two is wrong.
pub fn above_bound(figure: &StatedFigure, bound: &StatedFigure) -> String {
    let tenth = figure.exact.shifted(-1);
    match tenth <= bound.exact {
        true => format!(
            "The two figures may be swapped, or one may be off by a factor of ten, as {} for {}.",
            figure.text,
            tenth.text(12, Rounding::Nearest)
        ),
        false => "The two figures may be swapped, or in different units.".into(),
    }
}

pub fn explain(key: &str, claimed: f64, reading: &Reading, tradeoff: &Tradeoff) -> Option<String> {
    let scenario = &reading.scenario;
    let (derived, mut slips) = match key {
        FORWARD => flop_slips(scenario, &tradeoff.estimate, |estimate| estimate.forward.total(), true),
        RECOMPUTE => flop_slips(scenario, &tradeoff.estimate, |estimate| estimate.recompute.total(), false),
        SAVED => (tradeoff.saved_bytes() / GB, saving_slips(scenario)),
        _ => (tradeoff.estimate.capacity_bytes / GB, Vec::new()),
    };
    let units: &[(f64, &str)] = if is_memory(key) { &MEMORY_UNITS } else { &FLOP_UNITS };
    slips.extend(units.iter().map(|&(factor, words)| (derived * factor, words.into())));
    for gpus in [scenario.gpus_per_micro_batch(), scenario.data_parallel, scenario.world_size()] {
        slips.push((derived * gpus, format!("It matches the total over {gpus} GPUs; a record is for one GPU.")));
    }
    for factor in [1000.0, 0.001] {
        slips.push((derived * factor, "It is off by a factor of 1,000; check the unit's prefix.".into()));
    }
    for factor in [10.0, 0.1] {
        slips.push((derived * factor, "It is off by a factor of ten; check its digits and its decimal point.".into()));
    }
    let partner = match key {
        FORWARD => (tradeoff.estimate.recompute.total() / TERA, "the recomputed work"),
        RECOMPUTE => (tradeoff.estimate.forward.total() / TERA, "the forward pass"),
        SAVED => (tradeoff.estimate.capacity_bytes / GB, "the GPU's memory"),
        _ => (tradeoff.saved_bytes() / GB, "the saving"),
    };
    slips.push((partner.0, format!("It matches {}, so the two figures may be swapped.", partner.1)));
    let miss = |slip: &(f64, String)| (claimed / slip.0 - 1.0).abs();
    // Under a narrow tolerance, a slip that hardly moves the figure is near the claim too, and explains nothing.
    let near = NEAR.min((claimed / derived - 1.0).abs() / 2.0);
    let closest = slips.into_iter().filter(|slip| miss(slip) <= near).min_by(|a, b| miss(a).total_cmp(&miss(b)));
    let general = general(key, claimed, derived, reading);
    // Checkpointing in prefill has one explanation, whatever its figures happen to match.
    let is_of_prefill =
        key == SAVED && reading.has_policy_in_prefill() || key == RECOMPUTE && scenario.mode == Mode::Prefill;
    if is_of_prefill { general } else { closest.map(|(_, words)| words).or(general) }
}

fn flop_slips(
    scenario: &Scenario,
    estimate: &Estimate,
    part: impl Fn(&Estimate) -> f64,
    forward: bool,
) -> (f64, Vec<(f64, String)>) {
    let other = if scenario.attention_flops == Counting::Causal { Counting::Dense } else { Counting::Causal };
    let recounted = cost::estimate(&scenario.changed(|s| s.attention_flops = other));
    let (ours, theirs) = (scenario.attention_flops.name(), other.name());
    let convention =
        format!("It matches {theirs} counting of attention, where the scenario's attention_flops is {ours}.");
    let mut slips = vec![(part(&recounted), convention)];
    if forward && scenario.mode == Mode::Training {
        for (estimate, counted) in [(estimate, String::new()), (&recounted, format!(", with {theirs} counting"))] {
            let (forward, step) = (estimate.forward.total(), estimate.forward.total() + estimate.backward_flops);
            let words =
                format!("It matches a whole step, forward and backward{counted}; the field is the forward pass alone.");
            slips.extend([step, 3.0 * forward, step + estimate.recompute.total()].map(|flops| (flops, words.clone())));
        }
    }
    if let Some(rate) = scenario.gpu.tflops.filter(|_| forward) {
        slips.push((
            rate * TERA,
            "It matches the GPU's rate in TFLOP/s; the field is an amount of work, not a rate.".into(),
        ));
    }
    (part(estimate) / TERA, slips.into_iter().map(|(flops, words)| (flops / TERA, words)).collect())
}

fn eager(scenario: &Scenario) -> Tradeoff {
    Tradeoff::of(&scenario.changed(|s| s.attention = Attention::Eager))
}

fn saving_slips(scenario: &Scenario) -> Vec<(f64, String)> {
    let words = "It matches the saving under eager attention. The scenario's fused kernel never stores the scores.";
    (scenario.attention != Attention::Eager)
        .then(|| (eager(scenario).saved_bytes() / GB, words.into()))
        .into_iter()
        .collect()
}

/// Explanations that hold without an exact match.
fn general(key: &str, claimed: f64, derived: f64, reading: &Reading) -> Option<String> {
    let scenario = &reading.scenario;
    let selective = scenario.attention != Attention::Eager && scenario.policies().contains(&Policy::CoreAttention);
    let plausible_rate = scenario.gpu.tflops.is_some_and(|rate| (0.2 * rate..=rate).contains(&claimed));
    let no_lever = scenario.mode == Mode::Prefill && derived == 0.0;
    match key {
        SAVED | RECOMPUTE if (reading.has_policy_in_prefill() || no_lever) && claimed > derived => Some(
            "Prefill has no backward pass, so gradient checkpointing saves nothing and recomputes nothing there. Its \
             levers are chunk_tokens, kv_dtype and evicted_fraction."
                .into(),
        ),
        SAVED if selective && claimed > derived => {
            let eager = eager(scenario);
            Some(format!(
                "Such savings belong to eager attention, where this policy would save {} of what is held ({} GB). A \
                 fused kernel never stores the scores.",
                percent(eager.saved_percent()),
                figure(eager.saved_bytes() / GB)
            ))
        }
        FORWARD if plausible_rate && !(0.5..2.0).contains(&(claimed / derived)) => {
            Some("It could be a rate in TFLOP/s that this GPU reaches; the field is an amount of work.".into())
        }
        _ => None,
    }
}
