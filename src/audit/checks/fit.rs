//! The scenario's estimated peak, with the reserve, must be within the GPU.

use super::check::{Check, Facts, Titles, gap};
use crate::audit::record::StatedScenario;
use crate::audit::record::fields::{SCENARIO, VRAM};
use crate::common::code::Code;
use crate::common::quantity::{Exact, GB, Rounding};

const TITLES: Titles = Titles {
    pass: "The run fits the GPU, by our estimate",
    review: "The run does not fit the GPU, by our estimate",
    unknown: "Whether the run fits was not estimated",
};

const TITLES_OF_A_PART: Titles = Titles { review: "The run may not fit the GPU", ..TITLES };

pub fn check(facts: &Facts) -> Check {
    let check = Check::new(Code::ScenarioDoesNotFit, &TITLES);
    let (Some(tradeoff), StatedScenario::Read { names_gpu, .. }) = (facts.tradeoff, &facts.record.run) else {
        return facts.without_scenario(check);
    };
    if !names_gpu && facts.record.figure(VRAM).is_none() {
        return check.unknown("It needs total_vram_gb, or a gpu in the scenario.");
    }
    let estimate = &tradeoff.estimate;
    let in_gb = |bytes: f64| Exact::of_estimate(bytes / GB);
    let reserve = estimate.reserve_bytes();
    let (needed, capacity) = (in_gb(estimate.peak_bytes() + reserve), in_gb(estimate.capacity_bytes));
    let digits = (4..12)
        .find(|&digits| needed.text(digits, Rounding::Nearest) != capacity.text(digits, Rounding::Nearest))
        .unwrap_or(4);
    let [peak, reserve, sum, whole] = [&in_gb(estimate.peak_bytes()), &in_gb(reserve), &needed, &capacity]
        .map(|gb| gb.text(digits, Rounding::Nearest));
    let formula = |sign| format!("peak {peak} + reserve {reserve} = {sum} GB {sign} {whole} GB");
    let margin = gap(&needed, &capacity);
    if let Some(not_counted) = estimate.not_counted.as_ref().filter(|_| estimate.has_room()) {
        let detail = format!("That is all that is counted, and the run has more: {not_counted}.");
        return Check::new(Code::ScenarioDoesNotFit, &TITLES_OF_A_PART).failed(
            SCENARIO,
            formula("≤"),
            detail,
            Vec::new(),
        );
    }
    if estimate.fits() {
        let tight = if estimate.fit() == crate::estimator::cost::Fit::Tight {
            " It is tight: that is less than our estimates have been off."
        } else {
            ""
        };
        return check.passed(formula("≤"), format!("{margin} GB to spare.{tight}"));
    }
    let memory = estimate.memory();
    let detail = format!(
        "The estimated run is {margin} GB too large. Its peak falls {}, and the largest term is the {}. Explore, or \
         `recompute-tax plan`, finds a setting that fits if there is one.",
        memory.moment.described(),
        memory.peak.largest().described()
    );
    check.failed(SCENARIO, formula(">"), detail, Vec::new())
}
