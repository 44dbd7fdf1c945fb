//! A claim in percent, answered in its own terms: five lines for a review, with the full report folded under them.

use super::{Block, Table, estimate, section};
use crate::audit::claim::{Claim, ClaimCheck, Interpretation, MEANINGS, Meaning, MemoryBase, Trial};
use crate::common::quantity::Unit;
use crate::common::quantity::print::{percent, several};
use crate::estimator::cost::Fit;
use crate::estimator::plan::can_run;
use crate::estimator::reading::evidence;
use crate::estimator::scenario::{Mode, Policy};

/// `more` ends the report.
pub fn comment(check: &ClaimCheck, more: Vec<Block>, unit: Unit) -> Vec<Block> {
    let assumptions = estimate::assumptions(&check.scenario, unit).into_iter();
    let evidence = evidence(&check.scenario).into_iter().map(|evidence| evidence.to_string());
    let report = [
        Vec::from_iter(matches(check)),
        vec![policies(check)],
        section("Assumptions", assumptions.chain(evidence)),
        more,
    ];
    vec![Block::List(lines(check, unit).into()), Block::Details("The full report".into(), report.concat())]
}

pub fn lines(check: &ClaimCheck, unit: Unit) -> [String; 5] {
    let (Claim { memory_percent, flops_percent, .. }, scenario) = (check.claim, &check.scenario);
    // A run that recomputes nothing has nothing to show, so full recomputation gives the scale.
    let (which, shown) =
        match check.policies.last().filter(|_| check.own.policies.iter().all(|&policy| policy == Policy::None)) {
            Some(full) => ("The run names no policy. For scale,", full),
            None => ("As given,", &check.own),
        };
    let [of_step, of_pass] = [MEANINGS[0], MEANINGS[3]].map(|meaning| shown.figures(meaning));
    let estimate = &check.nearest.trial.tradeoff.estimate;
    [
        format!("Claim: {memory_percent} % less memory for {flops_percent} % more FLOPs. It is checked on a run that the reviewer chose: {}.", scenario.describe_run()),
        verdict(check),
        format!(
            "{which} {} saves {} of the activations and {} of the peak. It adds {} to the FLOPs of a step, which is \
             {} of the forward pass.",
            plan(check, shown),
            percent(of_step.memory_percent),
            percent(of_pass.memory_percent),
            percent(of_step.flops_percent),
            percent(of_pass.flops_percent)
        ),
        format!(
            "With {}, it peaks at {} of a usable {}, so it {}.",
            plan(check, &check.nearest.trial),
            unit.bytes(estimate.peak_bytes()),
            unit.bytes(estimate.usable_bytes()),
            match estimate.fit() {
                Fit::Fits => "fits",
                Fit::Tight => "fits, but is tight",
                Fit::DoesNotFit => "does not fit",
                Fit::Unknown => "may fit, though the run has more than is counted",
            }
        ),
        "These are Recompute Tax's estimates, against the same run with no recomputation and the plain loss. A match is \
         within a tenth of the FLOPs, and of the memory that is saved or that remains, whichever is less. It proves no \
         measurement."
            .into(),
    ]
}

fn verdict(check: &ClaimCheck) -> String {
    let Interpretation { trial, meaning } = &check.nearest;
    let (figures, plan) = (trial.figures(*meaning), plan(check, trial));
    let [memory, flops] = bases(*meaning);
    let gives = format!(
        "{} of {memory} for {} of the FLOPs of {flops}",
        percent(figures.memory_percent),
        percent(figures.flops_percent)
    );
    let better = check.better().map_or(String::new(), |better| {
        format!(" The claim is modest: {} saves more for less.", self::plan(check, better))
    });
    let others = match check.matches.len() {
        0 | 1 => String::new(),
        all => format!(" The report lists {} that match.", several(all, "way")),
    };
    match check.matches.first() {
        Some(_) if check.holds() => format!("Verdict: it holds. The run saves {gives}.{others}"),
        Some(_) => format!("Verdict: plausible, with {plan}. That saves {gives}.{others}"),
        None if check.scenario.mode == Mode::Prefill => {
            "Verdict: no policy gives it, since prefill has no backward pass to recompute for.".into()
        }
        None => format!(
            "Verdict: no policy gives it, nor a mix of two, under either meaning of each figure. The nearest is {plan}, which saves {gives}.{better}"
        ),
    }
}

fn bases(meaning: Meaning) -> [&'static str; 2] {
    [if meaning.memory == MemoryBase::Peak { "the peak" } else { "the activations" }, meaning.flops.described()]
}

fn plan(check: &ClaimCheck, trial: &Trial) -> String {
    let scenario = check.scenario_of(trial);
    scenario.describe_plan() + if can_run(&scenario) { "" } else { " (not available in this trainer or model)" }
}

fn matches(check: &ClaimCheck) -> Option<Block> {
    let columns = ["Recomputation", "Memory is", "FLOPs are of", "Less memory", "More FLOPs"];
    let mut table = Table::new("What would give the claim", &columns, 3);
    for Interpretation { trial, meaning } in &check.matches {
        let ([memory, flops], figures) = (bases(*meaning), trial.figures(*meaning));
        table.row(&[
            &plan(check, trial),
            memory,
            flops,
            &percent(figures.memory_percent),
            &percent(figures.flops_percent),
        ]);
    }
    (!table.rows.is_empty()).then_some(Block::Table(table))
}

fn policies(check: &ClaimCheck) -> Block {
    let columns = ["Recomputation", "Less activations", "Less peak", "More FLOPs, of a step", "Of the forward pass"];
    let mut table = Table::new("The run as given, and each policy", &columns, 1);
    let others = check.policies.iter().filter(|trial| trial.policies != check.own.policies);
    for trial in [&check.own].into_iter().chain(others) {
        let [one, other] = [MEANINGS[0], MEANINGS[3]].map(|meaning| trial.figures(meaning));
        let [activations, peak, step, pass] =
            [one.memory_percent, other.memory_percent, one.flops_percent, other.flops_percent].map(percent);
        table.row(&[&plan(check, trial), &activations, &peak, &step, &pass]);
    }
    Block::Table(table)
}
