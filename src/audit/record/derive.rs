//! A record's figures from a scenario: per GPU and micro-batch, in decimal GB.

use super::fields::{self, BASIS, FORWARD, LIMIT, OBSERVED_AT, POPULATION, RECOMPUTE, SAVED, VERSION, VRAM};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::{GB, TERA};
use crate::common::words::quoted;
use crate::estimator::cost::Tradeoff;
use crate::estimator::plan::Candidate;
use crate::estimator::scenario::Mode;

/// Ends a population that we wrote, and so may write again.
const SIGNATURE: &str = "(estimated by Recompute Tax)";
const DELTA: &str = "activation_memory_delta_gb";
const CLAIMED: [&str; 2] = ["claimed_less_memory_percent", "claimed_more_flops_percent"];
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
pub fn write_figures(record: &mut Json, Candidate { scenario, tradeoff }: &Candidate) {
    if has_our_population(record) {
        let population = format!("{}; {} {SIGNATURE}", scenario.describe_run(), scenario.describe_plan());
        fields::put(record, POPULATION, population.into());
    }
    fields::put(record, BASIS, "estimated".into());
    CLAIMED.into_iter().for_each(|key| fields::put(record, key, Json::Null));
    figures(tradeoff).into_iter().for_each(|(key, value)| fields::put(record, key, figure(value)));
    let parts = [tradeoff.spared_by_chunking_bytes(), tradeoff.estimate.serving.freed_bytes]
        .map(|bytes| (scenario.mode == Mode::Prefill).then(|| figure(bytes.max(0.0) / GB)));
    PARTS.into_iter().zip(parts).for_each(|(key, part)| fields::put(record, key, part.into()));
    fields::put(
        record,
        DELTA,
        (tradeoff.difference_bytes < 0.0).then(|| figure(tradeoff.difference_bytes / GB)).into(),
    );
}

pub fn record(candidate: &Candidate, today: &str, limit: Json) -> Json {
    let mut record = outline(today, limit);
    write_figures(&mut record, candidate);
    record.set(fields::SCENARIO, candidate.scenario.to_json());
    record
}

/// "So much less memory for so many more FLOPs", as people put it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Claim {
    pub memory_percent: f64,
    pub flops_percent: f64,
}

/// What a claim's FLOPs are a share of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Base {
    Step,
    ForwardPass,
}

impl Base {
    pub fn described(self) -> &'static str {
        match self {
            Self::Step => "a step",
            Self::ForwardPass => "the forward pass",
        }
    }
}

impl Claim {
    /// Each with or without its percent sign.
    pub fn typed(memory: &str, flops: &str) -> Result<Self, Problem> {
        let percent = |text: &str, what: &str, most: f64| {
            let number = Json::typed(text.trim().trim_end_matches('%')).as_f64();
            number.filter(|number| (0.0..=most).contains(number)).ok_or_else(|| {
                let message =
                    format!("The {what} must be a percentage from 0 to {most}, such as 12.5, but is {}.", quoted(text));
                Problem::new(Code::OutOfRange, "", message)
            })
        };
        Ok(Self {
            memory_percent: percent(memory, "memory saved", 100.0)?,
            flops_percent: percent(flops, "share of extra FLOPs", 1000.0)?,
        })
    }

    /// The one that `write_claim` left in a record.
    pub fn in_record(record: &Json) -> Option<Self> {
        Self::typed(&record.get(CLAIMED[0])?.plain(), &record.get(CLAIMED[1])?.plain()).ok()
    }
}

/// Writes the claim, and the figures that it implies for the scenario if its memory is that of the activations. Where
/// they come from is unknown, so `basis` goes.
pub fn write_claim(record: &mut Json, Candidate { scenario, tradeoff }: &Candidate, claim: Claim, base: Base) {
    let (estimate, name) = (&tradeoff.estimate, base.described());
    let whole = estimate.forward.total() + if base == Base::Step { estimate.backward_flops } else { 0.0 };
    let Claim { memory_percent, flops_percent } = claim;
    let population = format!(
        "Claim: {memory_percent} % less activation memory for {flops_percent} % more FLOPs of {name}. {}; {}",
        scenario.describe_run(),
        scenario.describe_plan()
    );
    fields::put(record, POPULATION, population.into());
    figures(tradeoff).into_iter().for_each(|(key, value)| fields::put(record, key, figure(value)));
    fields::put(record, RECOMPUTE, figure(whole * flops_percent / 100.0 / TERA));
    fields::put(record, SAVED, figure(tradeoff.baseline_held_bytes * memory_percent / 100.0 / GB));
    fields::put(record, CLAIMED[0], memory_percent.into());
    fields::put(record, CLAIMED[1], flops_percent.into());
    [BASIS, DELTA, PARTS[0], PARTS[1]].into_iter().for_each(|key| fields::put(record, key, Json::Null));
}
