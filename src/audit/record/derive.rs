//! A record's figures from a scenario: per GPU and micro-batch, in decimal GB.

use super::fields::{self, BASIS, FORWARD, LIMIT, OBSERVED_AT, POPULATION, RECOMPUTE, SAVED, VERSION, VRAM};
use crate::common::json::Json;
use crate::common::quantity::{GB, TERA};
use crate::estimator::cost::Comparison;
use crate::estimator::plan::Candidate;
use crate::estimator::scenario::Mode;

/// Ends a population that we wrote, and so may write again.
const SIGNATURE: &str = "(estimated by Recompute Tax)";
const DELTA: &str = "activation_memory_delta_gb";
const PARTS: [&str; 2] = ["chunking_saved_gb", "eviction_freed_gb"];

/// The audit rounds what it derives in the same way, so a record agrees with its own scenario at any tolerance.
pub fn figure(value: f64) -> Json {
    Json::rounded(value, 7)
}

/// Forward, recomputed, saved and VRAM, in the record's units.
pub fn figures(comparison: &Comparison) -> [(&'static str, f64); 4] {
    let estimate = &comparison.estimate;
    [
        (FORWARD, estimate.forward.total() / TERA),
        (RECOMPUTE, estimate.recompute.total() / TERA),
        (SAVED, comparison.saved_bytes() / GB),
        (VRAM, estimate.capacity_bytes / GB),
    ]
}

/// A record with its keys in their usual order, before it has figures.
pub fn outline(today: &str, limit: Json) -> Json {
    let mut record = Json::object([(VERSION, 1u32.into()), (POPULATION, "".into()), (OBSERVED_AT, today.into())]);
    for key in [BASIS, FORWARD, RECOMPUTE, LIMIT, SAVED, VRAM] {
        record.set(key, if key == LIMIT { limit.clone() } else { Json::Null });
    }
    record
}

/// Whether the record's population is one that we wrote, or none.
fn has_our_population(record: &Json) -> bool {
    fields::get(record, POPULATION)
        .and_then(Json::as_text)
        .is_none_or(|text| text.trim().is_empty() || text.ends_with(SIGNATURE))
}

/// Whether the record is only our estimate of a scenario, which nobody has given a limit to be held against.
pub fn is_what_if(record: &Json) -> bool {
    let has = |key| fields::get(record, key).is_some();
    has(fields::SCENARIO)
        && !has(LIMIT)
        && has_our_population(record)
        && fields::get(record, BASIS) == Some(&"estimated".into())
}

/// Takes out what `write_figures` wrote. The keys keep their places.
pub fn clear_figures(record: &mut Json) {
    if has_our_population(record) {
        fields::put(record, POPULATION, "".into());
    }
    for key in [FORWARD, RECOMPUTE, SAVED, VRAM] {
        let key = fields::spelling(record, key).to_owned();
        record.set(&key, Json::Null);
    }
    [DELTA, PARTS[0], PARTS[1]].into_iter().for_each(|key| fields::put(record, key, Json::Null));
}

/// Writes the scenario's figures into `record`. A population that the user wrote stays.
pub fn write_figures(record: &mut Json, Candidate { scenario, comparison }: &Candidate) {
    if has_our_population(record) {
        let population = format!("{}; {} {SIGNATURE}", scenario.describe_run(), scenario.describe_plan());
        fields::put(record, POPULATION, population.into());
    }
    fields::put(record, BASIS, "estimated".into());
    figures(comparison).into_iter().for_each(|(key, value)| fields::put(record, key, figure(value)));
    let parts = [comparison.spared_by_chunking_bytes(), comparison.estimate.serving.freed_bytes]
        .map(|bytes| (scenario.mode == Mode::Prefill).then(|| figure(bytes.max(0.0) / GB)));
    PARTS.into_iter().zip(parts).for_each(|(key, part)| fields::put(record, key, part.into()));
    fields::put(
        record,
        DELTA,
        (comparison.difference_bytes < 0.0).then(|| figure(comparison.difference_bytes / GB)).into(),
    );
}

#[cfg(not(target_arch = "wasm32"))]
pub fn record(candidate: &Candidate, today: &str, limit: Json) -> Json {
    let mut record = outline(today, limit);
    write_figures(&mut record, candidate);
    record.set(fields::SCENARIO, candidate.scenario.to_json());
    record
}

/// "So much less memory for so many more FLOPs", as people put it.
#[derive(Clone, Copy)]
pub struct Claim {
    /// Of what the baseline holds.
    pub memory_percent: f64,
    pub flops_percent: f64,
    /// Whether the FLOPs are a share of the whole step, or of the forward pass.
    pub of_step: bool,
}

/// Writes the figures that the claim implies for the scenario. Where they come from is unknown, so `basis` goes.
pub fn write_claim(record: &mut Json, Candidate { scenario, comparison }: &Candidate, claim: Claim) {
    let estimate = &comparison.estimate;
    let (whole, name) = match claim.of_step {
        true => (estimate.forward.total() + estimate.backward_flops, "a step"),
        false => (estimate.forward.total(), "the forward pass"),
    };
    let Claim { memory_percent, flops_percent, .. } = claim;
    let population = format!(
        "Claim: {memory_percent} % less activation memory for {flops_percent} % more FLOPs of {name}. {}; {}",
        scenario.describe_run(),
        scenario.describe_plan()
    );
    fields::put(record, POPULATION, population.into());
    figures(comparison).into_iter().for_each(|(key, value)| fields::put(record, key, figure(value)));
    fields::put(record, RECOMPUTE, figure(whole * flops_percent / 100.0 / TERA));
    fields::put(record, SAVED, figure(comparison.baseline_held_bytes * memory_percent / 100.0 / GB));
    [BASIS, DELTA, PARTS[0], PARTS[1]].into_iter().for_each(|key| fields::put(record, key, Json::Null));
}
