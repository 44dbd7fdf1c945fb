//! Running the forward pass once more cannot cost more than the forward pass.

use super::{Audit, Check, gap};
use crate::record::fields::{FORWARD, RECOMPUTE};

pub fn check(audit: &Audit) -> Check {
    let check = Check::new("recompute-exceeds-forward", "The recomputation is within one forward pass");
    let [recompute, forward] = match audit.inputs(&check, [RECOMPUTE, FORWARD]) {
        Ok(figures) => figures,
        Err(unknown) => return unknown,
    };
    let formula = |sign| format!("{} TFLOP {sign} {} TFLOP", recompute.text, forward.text);
    let margin = gap(&recompute.exact, &forward.exact);
    if recompute.exact <= forward.exact {
        return check.passed(formula("≤"), format!("{margin} TFLOP to spare."));
    }
    let detail = format!(
        "The recomputation is {margin} TFLOP more than the whole forward pass. To pass, recompute at most {} TFLOP; \
         check that both figures are for the same batch and unit.",
        forward.text
    );
    check.failed(RECOMPUTE, formula(">"), detail, Vec::new())
}
