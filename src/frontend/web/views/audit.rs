//! The Audit tab: the record beside its checks.

use leptos::prelude::*;

use super::blocks::blocks;
use super::controls::{Button, fixes, group, heading, live, paragraph};
use super::record_form;
use crate::audit::{Audit, Check, Outcome};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::scenario::Key;
use crate::frontend::report::{audit as report, section};
use crate::frontend::web::actions::Action;
use crate::frontend::web::state::{App, Tab};

pub fn view(app: App) -> AnyView {
    let results = live(move || {
        let (audit, draft) = (app.audit.read(), app.draft());
        let tables = report::claimed_against_derived(&audit).into_iter();
        let unit = app.choices.get().unit;
        let tables = tables
            .chain(audit.measurement.as_ref().and_then(|measured| report::measured_against_estimated(measured, unit)));
        let origin = match (draft.follows, draft.has_scenario()) {
            (true, _) => {
                "These figures are our estimate, and follow the scenario. Type over one to make them your own."
            }
            (false, true) => "The record has a scenario, which the figures are held against.",
            (false, false) => "Do not know the figures, or doubt them? Derive them from a model and a length.",
        };
        let explore = Button::new("Explore the scenario", "small").doing(app, Action::Show(Tab::Explore));
        let parts = vec![
            problems(app, &audit),
            group("advice", report::estimate_against_claim(&audit).iter().map(|words| paragraph("", words)).collect()),
            group("lead", vec![heading("Checks"), group("buttons", vec![paragraph("help", origin), explore])]),
            group("checks", audit.checks.iter().map(|check| one_check(app, check)).collect()),
            blocks(app, tables.chain(section("Notes", audit.notes())).collect()),
            measured_utilisation(app, &audit).into_any(),
        ];
        parts.into_any()
    });
    group("columns", vec![record_form::view(app), group("panel", vec![results])])
}

fn problems(app: App, audit: &Audit) -> AnyView {
    // A field's own problems have their repairs beside it.
    let one = |problem: &Problem| {
        let has_control = crate::audit::record::fields::find(&problem.field).is_some();
        let buttons = if has_control { Vec::new() } else { fixes(app, problem, Action::Fix) };
        group("error", vec![paragraph("", &problem.located()), group("buttons", buttons)])
    };
    let problems = &audit.record.problems;
    group(
        "problems",
        (!problems.is_empty()).then(|| heading("Problems")).into_iter().chain(problems.iter().map(one)).collect(),
    )
}

fn one_check(app: App, check: &Check) -> AnyView {
    let (class, word) = match check.outcome {
        Outcome::Pass => ("check good", "Pass"),
        Outcome::Review => ("check caution", "Review"),
        Outcome::Unknown => ("check unknown", "Unknown"),
    };
    let buttons = check.findings.iter().flat_map(|finding| fixes(app, finding, Action::Fix)).collect();
    let body = vec![
        paragraph("title", check.title()),
        paragraph("formula", &check.formula),
        paragraph("detail", &check.detail),
        group("buttons", buttons),
    ];
    view! { <div class=class data-check=check.code.name()>{paragraph("outcome", word)} {group("", body)}</div> }
        .into_any()
}

fn measured_utilisation(app: App, audit: &Audit) -> Option<AnyView> {
    let (scenario, utilisation) = (audit.scenario()?, Json::rounded(audit.measurement.as_ref()?.utilisation?, 3));
    let label = format!("Set the utilisation to {} from the measured time", utilisation.compact());
    let inert = utilisation.as_f64() == Some(scenario.utilisation);
    Some(
        Button { inert, ..Button::new(&label, "small") }
            .doing(app, Action::Adopt(vec![(Key::Utilisation, utilisation)])),
    )
}
