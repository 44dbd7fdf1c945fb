//! What comes first in Explore: the planner's answer, or why there is none.

use leptos::prelude::*;

use super::controls::{Button, fixes, group, heading, paragraph};
use crate::common::problem::Problem;
use crate::estimator::reading;
use crate::estimator::scenario::Scenario;
use crate::frontend::report;
use crate::frontend::web::actions::Action;
use crate::frontend::web::planned::Planned;
use crate::frontend::web::state::App;

pub fn refusal(app: App) -> AnyView {
    let Err(problems) = &app.scenario.read().reading else { return ().into_any() };
    let one = |problem: &Problem| {
        let buttons = group("buttons", fixes(app, problem, Action::FixScenario));
        group("error", vec![paragraph("", &problem.located()), buttons])
    };
    let mut parts = vec![heading("The scenario cannot be estimated as it stands")];
    parts.extend(problems.iter().map(one));
    group("panel problems", parts)
}

pub fn answer(app: App, planned: &Planned) -> AnyView {
    let (scenario, choices) = (planned.plan.current.scenario(), app.choices.get());
    let words = report::plan::answer(&planned.plan, planned.limit, choices.unit);
    let Some(best) = planned.plan.best() else {
        let prompt = match planned.plan.remedies().is_empty() {
            true => "No single change would do. Combine several, such as FSDP with tensor parallel.",
            false => "Any one of these would do:",
        };
        let mut buttons = vec![paragraph("", prompt)];
        for remedy in planned.plan.remedies() {
            buttons.push(
                Button::new(&remedy.label, "small").doing(app, Action::Remedy(Box::new(remedy.scenario.clone()))),
            );
        }
        return group(
            "answer failed",
            vec![group("offer", vec![paragraph("sentence", &words)]), group("buttons", buttons)],
        );
    };
    let adopt = |label: &str, class, other: &Scenario| {
        let changes = reading::changes_between(scenario, other);
        let label = if changes.is_empty() { "In use" } else { label };
        Button { inert: changes.is_empty(), ..Button::new(label, class) }.doing(app, Action::Adopt(changes))
    };
    let mut offers =
        vec![group("offer", vec![paragraph("sentence", &words), adopt("Use this plan", "primary", best.scenario())])];
    if let Some((words, simplest)) = report::plan::simpler(&planned.plan, choices.unit) {
        let mut parts = vec![paragraph("", &words)];
        parts.extend(simplest.map(|simplest| adopt("Use the simpler plan", "small", &simplest.scenario)));
        offers.push(group("offer", parts));
    }
    group("answer", offers)
}

pub fn advice(app: App, planned: &Planned) -> AnyView {
    let (current, unit) = (&planned.plan.current, app.choices.read().unit);
    let warnings = current.warnings.iter().map(ToString::to_string);
    let remarks =
        warnings.chain(current.advice.iter().map(|advice| advice.described(unit))).chain(current.notes.clone());
    group("advice", remarks.map(|remark| paragraph("", &remark)).collect())
}
