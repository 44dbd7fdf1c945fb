//! Running the forward pass once more cannot cost more than the forward pass.

use super::check::{Check, Facts, Titles, gap};
use super::slips;
use crate::audit::record::fields::{FORWARD, RECOMPUTE};
use crate::common::code::Code;
use crate::common::repair::Repair;

const TITLES: Titles = Titles {
    pass: "The recomputation is within one forward pass",
    review: "The recomputation is more than one forward pass",
    unknown: "The recomputation was not held against the forward pass",
};

pub fn check(facts: &Facts) -> Check {
    let check = Check::new(Code::RecomputeExceedsForward, &TITLES);
    let [recompute, forward] = match facts.inputs(&check, [RECOMPUTE, FORWARD]) {
        Ok(figures) => figures,
        Err(unknown) => return unknown,
    };
    let formula = |sign| format!("{} TFLOP {sign} {} TFLOP", recompute.text, forward.text);
    let margin = gap(&recompute.exact, &forward.exact);
    if recompute.exact <= forward.exact {
        return check.passed(formula("≤"), format!("{margin} TFLOP to spare."));
    }
    let slip = slips::above_bound(recompute, forward);
    let detail = format!(
        "The recomputation is {margin} TFLOP more than the whole forward pass. {slip} To pass, recompute at most {} \
         TFLOP; check that both figures are for the same batch.",
        forward.text
    );
    check.failed(RECOMPUTE, formula(">"), detail, vec![Repair::Swap(FORWARD.into(), RECOMPUTE.into())])
}
