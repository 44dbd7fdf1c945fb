//! The recomputed tax must not be above the record's own limit. The stated tax plays no part.

use super::check::{Check, Facts, Titles, gap};
use crate::audit::record::fields::{FORWARD, LIMIT, RECOMPUTE};
use crate::common::code::Code;
use crate::common::quantity::Rounding;

const TITLES: Titles = Titles {
    pass: "The tax is within the limit",
    review: "The tax is over the limit",
    unknown: "The tax was not held against a limit",
};

pub fn check(facts: &Facts) -> Check {
    let check = Check::new(Code::FlopTaxOverLimit, &TITLES);
    let [recompute, forward, limit] = match facts.inputs(&check, [RECOMPUTE, FORWARD, LIMIT]) {
        Ok(figures) => figures,
        Err(unknown) => return unknown,
    };
    let tax = recompute.exact.percent_of(&forward.exact);
    let over = tax > limit.exact;
    let (shown, sign) = (tax.text_apart_from(&limit.exact, 4), if over { ">" } else { "≤" });
    let formula = format!("100 × {} / {} TFLOP = {shown} % {sign} {} %", recompute.text, forward.text, limit.text);
    let margin = gap(&tax, &limit.exact);
    if !over {
        return check.passed(formula, format!("{margin} points to spare."));
    }
    let allowed = limit.exact.times(&forward.exact).shifted(-2).text(6, Rounding::Down);
    let enough = tax.text(4, Rounding::Up);
    let as_percent = limit.exact.shifted(2);
    let is_fraction = limit.exact.to_f64() < 1.0 && tax <= as_percent;
    let hint = if is_fraction { " The limit looks like a fraction, where a percentage is meant." } else { "" };
    let detail = format!(
        "The tax is {margin} points over the limit.{hint} To pass, recompute at most {allowed} TFLOP, or allow {enough} %."
    );
    check.failed(RECOMPUTE, formula, detail, Vec::new())
}
