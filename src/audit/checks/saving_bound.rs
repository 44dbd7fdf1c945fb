//! A saving larger than the GPU cannot have been measured on it.

use super::check::{Check, Facts, Titles, gap};
use super::slips;
use crate::audit::record::fields::{SAVED, VRAM};
use crate::common::code::Code;
use crate::common::repair::Repair;

const TITLES: Titles = Titles {
    pass: "The saving is within the GPU's memory",
    review: "The saving is more than the GPU's memory",
    unknown: "The saving was not held against the GPU's memory",
};

pub fn check(facts: &Facts) -> Check {
    let check = Check::new(Code::SavingExceedsVram, &TITLES);
    let [saved, vram] = match facts.inputs(&check, [SAVED, VRAM]) {
        Ok(figures) => figures,
        Err(unknown) => return unknown,
    };
    let formula = |sign| format!("{} GB {sign} {} GB", saved.text, vram.text);
    let margin = gap(&saved.exact, &vram.exact);
    if saved.exact <= vram.exact {
        return check.passed(formula("≤"), format!("{margin} GB to spare."));
    }
    // A scenario tells an honest saving from a slip, and its own check names that.
    let slip = facts.derived.is_empty().then(|| slips::above_bound(saved, vram));
    let repairs = Vec::from_iter(slip.is_some().then(|| Repair::Swap(SAVED.into(), VRAM.into())));
    let slip = slip.map_or(String::new(), |slip| format!(" {slip}"));
    let detail = format!(
        "The saving is {margin} GB more than the GPU has. At long context that can be honest, because the baseline \
         would not fit: such a saving can be estimated, but cannot have been measured on this device. Whether the run \
         fits is a separate question.{slip} To pass, the saving must be at most {} GB.",
        vram.text
    );
    check.failed(SAVED, formula(">"), detail, repairs)
}
