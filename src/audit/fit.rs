//! The scenario's estimated peak, with the reserve, must be within the GPU.

use super::{Audit, Check, gap};
use crate::quantity::{Exact, GB, Rounding};
use crate::record::Run;
use crate::record::fields::{SCENARIO, VRAM};

pub fn check(audit: &Audit) -> Check {
    let check = Check::new("scenario-does-not-fit", "The run fits the GPU, by our estimate");
    let (Some(comparison), Run::Read { names_gpu, .. }) = (&audit.comparison, &audit.record.run) else {
        return audit.without_scenario(check);
    };
    if !names_gpu && audit.record.figure(VRAM).is_none() {
        return check.unknown("It needs total_vram_gb, or a gpu in the scenario.");
    }
    let estimate = &comparison.estimate;
    let in_gb = |bytes: f64| Exact::of_estimate(bytes / GB);
    let reserve = estimate.capacity - estimate.budget;
    let (needed, capacity) = (in_gb(estimate.peak() + reserve), in_gb(estimate.capacity));
    let digits = (4..12)
        .find(|&digits| needed.text(digits, Rounding::Nearest) != capacity.text(digits, Rounding::Nearest))
        .unwrap_or(4);
    let [peak, reserve, sum, whole] =
        [&in_gb(estimate.peak()), &in_gb(reserve), &needed, &capacity].map(|gb| gb.text(digits, Rounding::Nearest));
    let formula = |sign| format!("peak {peak} + reserve {reserve} = {sum} GB {sign} {whole} GB");
    let margin = gap(&needed, &capacity);
    if estimate.fits() {
        let tight = if estimate.fit() == crate::cost::Fit::Tight {
            " It is tight: the peak is above 80 % of the capacity."
        } else {
            ""
        };
        return check.passed(formula("≤"), format!("{margin} GB to spare.{tight}"));
    }
    let memory = estimate.memory();
    let detail = format!(
        "The estimated run is {margin} GB too large. Its peak falls {}, and the largest term is the {}. The planner \
         finds a setting that fits, if there is one.",
        memory.moment.described(),
        memory.peak.largest().names().1
    );
    check.failed(SCENARIO, formula(">"), detail, Vec::new())
}
