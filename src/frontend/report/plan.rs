//! The planner's answer, and the alternatives side by side.

use super::{
    Block, Table, TableRow, layouts, peak_mark, percent_or_unknown, summary, time_or_unknown, tokens_per_second,
};
use crate::api::plan::{Merit, Plans, Prospect};
use crate::api::tables::Alternative;
use crate::api::{Offer, Resolved};
use crate::common::quantity::Unit;
use crate::common::quantity::print::{figure, percent, several};
use crate::estimator::plan::{Candidate, minimised};
use crate::estimator::scenario::{Loss, Minimise, Mode, Scenario, Trainer};

/// With `gpus`: the layout that the best plan is in.
pub fn layout(plans: &Plans, current: &Scenario) -> Option<String> {
    let gpus = several(current.gpus.filter(|_| !plans.stays)? as usize, "GPU");
    Some(match plans.layouts.first() {
        None => format!("No layout on {gpus} will do. What follows is for the plainest: {}.", layouts::name(current)),
        Some(winner) => format!("The best layout on {gpus}: {}.", layouts::name(&winner.plan.scenario)),
    })
}

pub fn answer(plans: &Plans, current: &Scenario, unit: Unit) -> String {
    let best = match &plans.prospect {
        Prospect::Fits { .. } if plans.stays => return summary::NO_ROOM_TO_SPEND.into(),
        Prospect::Fits { best, .. } => best,
        Prospect::NothingFits { late: Some(late), .. } => return nothing_in_time(late),
        Prospect::NothingFits { leanest, .. } => return nothing_fits(leanest, unit),
    };
    let (scenario, estimate) = (best.scenario(), best.estimate());
    let tight = peak_mark(estimate);
    let (settings, peak, usable) =
        (scenario.describe_plan(), unit.bytes(estimate.peak_bytes()), unit.bytes(estimate.usable_bytes()));
    let has_budget = scenario.price_per_gpu_hour.or(scenario.training_tokens).is_some();
    let cost = summary::cost(&best.candidate).filter(|_| has_budget).map_or(String::new(), |cost| format!(" {cost}"));
    if scenario.mode == Mode::Prefill {
        let time = first_token(estimate.seconds(), scenario.latency_budget_ms);
        return format!("Fastest that fits: {settings}. It peaks at {peak} of a usable {usable}{tight}, and {time}.");
    }
    let turns_sync_on = scenario.sync_each_batch && !current.sync_each_batch;
    let settings = settings + if turns_sync_on { "; sync_each_batch on" } else { "" };
    let merit = if minimised(scenario) == Minimise::Time { "Fastest" } else { "Cheapest" };
    let speed = best.candidate.tradeoff.time_tax_percent().map_or(String::new(), |tax| {
        format!(
            " It trains roughly {} tokens a second, for a time tax of {}.",
            tokens_per_second(&best.candidate),
            percent(tax)
        )
    });
    let host = match estimate.host_bytes() {
        0.0 => String::new(),
        bytes => format!(" Each GPU needs {} of host memory.", unit.bytes(bytes)),
    };
    format!(
        "{merit} that fits: {settings}. It peaks at {peak} of a usable {usable}{tight}, for a FLOP tax of {} of the forward \
         pass, or {} more FLOPs a step.{speed}{cost}{host}",
        percent(estimate.tax_percent()),
        percent(estimate.extra_step_flops_percent())
    )
}

/// What to do, and where the run then stands.
pub fn suggestion(offer: &Offer, unit: Unit) -> String {
    let estimate = offer.proposal.candidate.estimate();
    format!(
        "{}. It then peaks at {}{}.",
        offer.suggestion.described(unit),
        unit.bytes(estimate.peak_bytes()),
        peak_mark(estimate)
    )
}

fn nothing_in_time(fastest: &Candidate) -> String {
    let time = first_token(fastest.estimate().seconds(), fastest.scenario.latency_budget_ms);
    format!("Nothing that fits is in time. Even with {}, {time}.", fastest.scenario.describe_plan())
}

fn nothing_fits(leanest: &Candidate, unit: Unit) -> String {
    let peak = leanest.estimate().memory().peak;
    format!(
        "Nothing fits. Even {} peaks at {}, where {} are usable. The largest term is the {}, {}.",
        leanest.scenario.describe_plan(),
        unit.bytes(peak.total()),
        unit.bytes(leanest.estimate().usable_bytes()),
        peak.largest().described(),
        unit.bytes(peak[peak.largest()])
    )
}

fn first_token(seconds: Option<f64>, budget_ms: Option<f64>) -> String {
    let Some(seconds) = seconds else { return "its time is unknown".into() };
    let budget = budget_ms.map_or(String::new(), |budget| {
        let side = if 1000.0 * seconds <= budget { "within" } else { "over" };
        format!(", {side} the budget of {}", time_or_unknown(Some(budget / 1000.0)))
    });
    format!("the first token comes after roughly {}{budget}", time_or_unknown(Some(seconds)))
}

pub fn side_by_side(run: &Resolved, unit: Unit) -> Block {
    let scenario = &run.scenario;
    let sized = |name: &str| format!("{name}, {}", unit.name());
    let [saved, peak, headroom] = ["Saved", "Peak", "Headroom"].map(sized);
    let (title, columns, rows) = match scenario.mode {
        Mode::Training => (
            format!("Each policy on every layer, with the {} loss included", scenario.loss),
            [
                "Policy",
                "Fit",
                &sized("Kept"),
                &saved,
                &peak,
                &headroom,
                "Tax",
                "Extra step FLOPs",
                "Time tax",
                &sized("Written again"),
                "Step, roughly",
                "Longest context",
            ]
            .map(String::from)
            .to_vec(),
            run.with_each_policy().iter().map(|one| row(one.label.to_string(), one, scenario, unit)).collect(),
        ),
        Mode::Prefill => (
            "Each lever, with the other settings as they are".into(),
            [
                "Lever",
                "Fit",
                &sized("Cache"),
                &saved,
                &peak,
                &headroom,
                "Tax",
                "On resuming",
                &sized("Freed"),
                "First token, roughly",
                "Longest prompt",
            ]
            .map(String::from)
            .to_vec(),
            run.with_each_serving_change()
                .iter()
                .map(|one| row(one.label.described(scenario), one, scenario, unit))
                .collect(),
        ),
    };
    let title = format!("{title} (estimates; {})", scenario.attention_flops.described());
    Block::Table(Table { title, columns, figures_from: 1, rows })
}

fn row<Label>(label: String, alternative: &Alternative<Label>, current: &Scenario, unit: Unit) -> TableRow {
    let Alternative { proposal, longest, refused, .. } = alternative;
    let candidate = &proposal.candidate;
    let (estimate, size) = (candidate.estimate(), |bytes: f64| figure((100.0 * bytes / unit.size()).round() / 100.0));
    let costs = match current.mode {
        Mode::Training => vec![
            percent(estimate.extra_step_flops_percent()),
            percent_or_unknown(candidate.tradeoff.time_tax_percent()),
            size(estimate.moved_bytes()),
        ],
        Mode::Prefill => vec![time_or_unknown(estimate.serving.resume_seconds), size(estimate.serving.freed_bytes)],
    };
    let memory = vec![
        layouts::if_other(&candidate.scenario, current).map_or(label.clone(), |layout| format!("{label}. {layout}")),
        if *refused { "cannot run" } else { estimate.fit().name() }.into(),
        size(estimate.memory().held_bytes),
        size(candidate.tradeoff.saved_bytes()),
        size(estimate.peak_bytes()),
        size(estimate.headroom_bytes()),
        percent(estimate.tax_percent()),
    ];
    let reach = vec![time_or_unknown(estimate.seconds()), summary::longest(*longest)];
    let cells = [memory, costs, reach].concat();
    TableRow { cells, ..TableRow::default() }
}

/// A sentence on the simplest plan and what its simplicity costs. None if it is the best plan too.
pub fn simpler(plan: &Plans, trainer: Trainer, unit: Unit) -> Option<String> {
    let (best, name) = (plan.best()?, trainer.framework().version);
    let Some(simplest) = plan.pick(Merit::Simplest).map(|pick| &pick.proposal.candidate) else {
        let sentence = format!("No plan that {name} can do with a setting alone fits.");
        return (best.scenario().mode == Mode::Training).then_some(sentence);
    };
    let simple = simplest.estimate();
    let slower =
        simple.seconds().zip(best.estimate().seconds()).filter(|_| minimised(best.scenario()) == Minimise::Time);
    let price = match slower {
        Some((own, least)) => format!("a step takes {} longer", percent((100.0 * (own / least - 1.0)).max(0.0))),
        None => format!("{} points more", figure((simple.tax_percent() - best.estimate().tax_percent()).max(0.0))),
    };
    let sentence = format!(
        "With a setting alone in {name}, and no code: {}{}. It peaks at {}, for a tax of {}: {price}.",
        simplest.scenario.describe_plan(),
        if simplest.scenario.loss == Loss::Plain { ", and the plain loss" } else { "" },
        unit.bytes(simple.peak_bytes()),
        percent(simple.tax_percent())
    );
    (simplest.scenario != *best.scenario()).then_some(sentence)
}

/// A sentence on the plan with the most headroom. None if it has been named already.
pub fn roomier(plan: &Plans, unit: Unit) -> Option<String> {
    let roomiest = &plan.pick(Merit::MostHeadroom).filter(|pick| pick.merits.len() == 1)?.proposal.candidate;
    let (scenario, estimate) = (&roomiest.scenario, roomiest.estimate());
    let cost = match scenario.mode {
        Mode::Training => format!("for a tax of {}", percent(estimate.tax_percent())),
        Mode::Prefill => format!("and {}", first_token(estimate.seconds(), scenario.latency_budget_ms)),
    };
    let has_other_cache = scenario.kv_dtype != plan.best()?.scenario().kv_dtype;
    let caveat =
        if has_other_cache { " That cache changes the model's results, so the first plan goes without." } else { "" };
    Some(format!(
        "Most headroom: {}. It peaks at {}, {cost}.{caveat}",
        scenario.describe_plan(),
        unit.bytes(estimate.peak_bytes())
    ))
}
