//! A record's figures from a scenario: per GPU and micro-batch, in decimal GB.

use super::fields::{self, BASIS, FORWARD, LIMIT, OBSERVED_AT, POPULATION, RECOMPUTE, SAVED, VERSION, VRAM};
use crate::common::json::Json;
use crate::common::quantity::{GB, TERA};
use crate::estimator::cost::Tradeoff;
use crate::estimator::plan::Candidate;
use crate::estimator::scenario::Mode;

/// Ends a population that we wrote.
const SIGNATURE: &str = "(estimated by Recompute Tax)";
pub(super) const DELTA: &str = "activation_memory_delta_gb";
const PARTS: [&str; 2] = ["chunking_saved_gb", "eviction_freed_gb"];

/// The audit rounds what it derives in the same way, so a record agrees with its own scenario at any tolerance.
pub fn figure(value: f64) -> Json {
    Json::rounded(value, 7)
}

/// Forward, recomputed, saved and VRAM, in the record's units.
pub fn figures(tradeoff: &Tradeoff) -> [(&'static str, f64); 4] {
    let estimate = &tradeoff.estimate;
    [
        (FORWARD, estimate.forward.total() / TERA),
        (RECOMPUTE, estimate.recompute.total() / TERA),
        (SAVED, tradeoff.saved_bytes() / GB),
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

/// Whether the record's population is absent, or is text that we wrote.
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

/// The record of our own estimate.
pub fn record(Candidate { scenario, tradeoff }: &Candidate, today: &str, limit: Json) -> Json {
    let mut record = outline(today, limit);
    record.set(POPULATION, format!("{}; {} {SIGNATURE}", scenario.describe_run(), scenario.describe_plan()).into());
    record.set(BASIS, "estimated".into());
    figures(tradeoff).into_iter().for_each(|(key, value)| record.set(key, figure(value)));
    if scenario.mode == Mode::Prefill {
        let parts = [tradeoff.spared_by_chunking_bytes(), tradeoff.estimate.serving.freed_bytes];
        PARTS.into_iter().zip(parts).for_each(|(key, bytes)| record.set(key, figure(bytes.max(0.0) / GB)));
    }
    if tradeoff.difference_bytes < 0.0 {
        record.set(DELTA, figure(tradeoff.difference_bytes / GB));
    }
    record.set(fields::SCENARIO, scenario.to_json());
    record
}

/// Whether the record has no key and no words but those that `record` writes.
pub fn has_only_our_keys(record: &Json) -> bool {
    let ours = outline("", Json::Null);
    let is_ours =
        |key: &str| ours.member(key).is_some() || [fields::SCENARIO, DELTA, PARTS[0], PARTS[1]].contains(&key);
    has_our_population(record) && record.members().iter().all(|(key, _)| is_ours(key))
}

pub fn has_our_figures(record: &Json, candidate: &Candidate) -> bool {
    figures(&candidate.tradeoff).into_iter().all(|(key, value)| fields::get(record, key) == Some(&figure(value)))
}

/// Takes our name off a record whose figures someone has typed over. It says whether the record bore it.
pub fn disown(record: &mut Json) -> bool {
    let population = fields::get(record, POPULATION).and_then(Json::as_text);
    let Some(run) = population.and_then(|text| text.strip_suffix(SIGNATURE)).map(|run| run.trim_end().to_owned())
    else {
        return false;
    };
    fields::put(record, POPULATION, run.into());
    fields::put(record, BASIS, Json::Null);
    true
}
