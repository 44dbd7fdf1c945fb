//! A claim as a record, whose audit agrees with the claim's own check.

use super::check::{MEANINGS, TOLERANCE, Trial, meanings, smaller_side};
use super::stated::{Base, Claim};
use crate::audit::record::derive::{self, figure};
use crate::audit::record::fields::{self, BASIS, POPULATION, RECOMPUTE, SAVED, SCENARIO};
use crate::common::json::Json;
use crate::common::quantity::{GB, TERA};
use crate::estimator::cost;
use crate::estimator::scenario::Scenario;

/// The figures that the claim implies for the run. Where they come from is unknown, so it has no `basis`.
pub fn record(claim: Claim, scenario: &Scenario, today: &str, limit: Json) -> Json {
    let own = Trial::of_run(scenario, &cost::estimate(&scenario.baseline()));
    let (tradeoff, estimate) = (&own.tradeoff, &own.tradeoff.estimate);
    let mut record = derive::outline(today, limit);
    record.remove(BASIS);
    derive::figures(tradeoff).into_iter().for_each(|(key, value)| record.set(key, figure(value)));
    let (saved_bytes, recomputed) = match meanings(claim).find(|&meaning| own.miss(claim, meaning) <= 1.0) {
        // It holds, perhaps of the peak. Each figure lies as far from ours as the claim does, in that meaning.
        Some(meaning) => {
            let ours = own.figures(meaning);
            let memory = tradeoff.saved_bytes() * ratio(claim.memory_percent, ours.memory_percent);
            (memory, estimate.recompute.total() * ratio(claim.flops_percent, ours.flops_percent))
        }
        None => {
            let saved_percent = own.figures(MEANINGS[0]).memory_percent;
            if smaller_side(saved_percent) < saved_percent {
                let tolerance = 100.0 * TOLERANCE * smaller_side(saved_percent) / saved_percent;
                record.set(fields::TOLERANCE, Json::rounded(tolerance, 4));
            }
            let backward = if claim.flops_of == Some(Base::ForwardPass) { 0.0 } else { estimate.backward_flops };
            let whole = estimate.forward.total() + backward;
            (tradeoff.baseline_held_bytes * claim.memory_percent / 100.0, whole * claim.flops_percent / 100.0)
        }
    };
    record.set(SAVED, figure(saved_bytes / GB));
    record.set(RECOMPUTE, figure(recomputed / TERA));
    let population = format!(
        "Claim: {} % less memory for {} % more FLOPs. Checked on a run that the reviewer chose: {}; {}",
        claim.memory_percent,
        claim.flops_percent,
        scenario.describe_run(),
        scenario.describe_plan()
    );
    record.set(POPULATION, population.into());
    claim.put_in(&mut record);
    record.set(SCENARIO, scenario.to_json());
    record
}

/// A claim that matches only by its floor, such as 1 % for 0.7 %, is ours but for rounding.
fn ratio(claimed: f64, ours: f64) -> f64 {
    Some(claimed / ours).filter(|ratio| (ratio - 1.0).abs() < 0.999 * TOLERANCE).unwrap_or(1.0)
}
