//! The tax that the author states must be the recomputed one, as far as its written digits go.

use super::check::{Check, Facts, Titles, gap};
use crate::audit::record::fields::{FORWARD, RECOMPUTE, STATED_TAX};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::quantity::{Exact, Rounding};
use crate::common::repair::Repair;

const TITLES: Titles = Titles {
    pass: "The stated tax matches the figures",
    review: "The stated tax does not match the figures",
    unknown: "No stated tax was checked",
};

pub fn check(facts: &Facts) -> Check {
    let check = Check::new(Code::FlopTaxMismatch, &TITLES);
    let [stated, recompute, forward] = match facts.inputs(&check, [STATED_TAX, RECOMPUTE, FORWARD]) {
        Ok(figures) => figures,
        Err(unknown) => return unknown,
    };
    let tax = recompute.exact.percent_of(&forward.exact);
    let half_unit = Exact::half_unit(&stated.text).unwrap_or(Exact::whole(0));
    let allowed = half_unit.max(stated.exact.shifted(-9));
    let difference = stated.exact.distance(&tax);
    let formula = |sign| {
        let (shown, apart) = (tax.text_apart_from(&stated.exact, 6), difference.text_apart_from(&allowed, 3));
        format!("|{} − {shown}| = {apart} {sign} {} points", stated.text, allowed.text(12, Rounding::Nearest))
    };
    if difference <= allowed {
        return check.passed(formula("≤"), "It agrees to its last written digit.".into());
    }
    let right = tax.text(4, Rounding::Nearest);
    let is_shifted = |places| stated.exact.shifted(places).distance(&tax) <= allowed.shifted(places.max(0));
    let hint = match () {
        () if stated.exact.is_zero() => "",
        () if is_shifted(2) => " It looks like a fraction, where a percentage is meant.",
        () if is_shifted(1) || is_shifted(-1) => " It is off by a factor of ten, or one of the figures is.",
        () if !recompute.exact.is_zero()
            && stated.exact.distance(&forward.exact.percent_of(&recompute.exact)) <= allowed =>
        {
            " It matches the two figures the other way round, so they may be swapped."
        }
        () => "",
    };
    let detail = format!(
        "The stated tax is {} points from the recomputed one.{hint} To pass, state {right}, or remove {STATED_TAX}.",
        gap(&stated.exact, &tax)
    );
    let repairs = vec![Repair::Set(STATED_TAX.into(), Json::typed(&right)), Repair::Remove(STATED_TAX.into())];
    check.failed(STATED_TAX, formula(">"), detail, repairs)
}
