//! The Explore tab: a scenario, the planner's answer, and the alternatives.

use std::sync::Arc;

use leptos::prelude::*;

use super::blocks::blocks;
use super::controls::{group, heading, lazy_fold, live, menu, paragraph};
use super::{answer, chart, record_panel, scenario_form};
use crate::common::choice::Choice;
use crate::estimator::scenario::{Mode, Trainer};
use crate::estimator::settings::Settings;
use crate::frontend::report::figures::Figure;
use crate::frontend::report::{self, section};
use crate::frontend::web::planned::{self, Planned, Results};
use crate::frontend::web::state::App;

pub fn view(app: App) -> AnyView {
    let planned = planned::results(app);
    let part = move |view: fn(App, &Planned) -> AnyView| {
        live(move || planned.get().map(|planned| view(app, &planned)).into_any())
    };
    let greyed_when_stale = move |class: &'static str, parts: Vec<AnyView>| {
        let differs = move |planned: Arc<Planned>| app.scenario.read().reading.as_ref() != Ok(&planned.reading);
        let (stale, absent) =
            (move || planned.get().is_some_and(differs).then_some("true"), move || planned.get().is_none());
        view! { <div class=class aria-busy=stale hidden=absent>{parts}</div> }.into_any()
    };
    let title = "Where the numbers come from: FLOPs by part, and every kept tensor";
    let results = vec![
        part(answer::advice),
        part(side_by_side),
        part(present),
        chart::charts(app, planned),
        group("lead", vec![heading("What to type"), group("buttons", typing_menus(app, planned))]),
        part(what_to_type),
        part(grounds),
        lazy_fold(title, Arc::new(|| false), Arc::new(move || part(working))),
    ];
    let first =
        group("stack", vec![live(move || answer::refusal(app)), greyed_when_stale("", vec![part(answer::answer)])]);
    let inputs = group("stack inputs", vec![scenario_form::view(app), record_panel::view(app)]);
    group("columns exploring", vec![first, inputs, greyed_when_stale("panel", results)])
}

fn side_by_side(app: App, planned: &Planned) -> AnyView {
    blocks(app, vec![report::plan::side_by_side(&planned.plan, planned.limit, app.choices.read().unit)])
}

fn working(app: App, planned: &Planned) -> AnyView {
    let current = &planned.plan.current;
    blocks(app, report::estimate::working(&current.candidate, &current.kept_tensors(), app.choices.read().unit))
}

/// The scenario as it stands, whatever the planner would do.
fn present(app: App, planned: &Planned) -> AnyView {
    let (current, unit) = (&planned.plan.current.candidate, app.choices.read().unit);
    let figure = |Figure { key, label, value, text, formula }| {
        view! {
            <details class="figure">
                <summary><span>{label}</span> <strong data-figure=key data-value=value.map(|value| value.to_string())>{text}</strong></summary>
                {paragraph("formula", &format!("= {formula}"))}
            </details>
        }
        .into_any()
    };
    let title = format!("As set: {}. Estimate: {}", current.scenario.describe_plan(), current.estimate().fit().name());
    let parts = vec![
        heading(&title),
        paragraph(
            "help",
            &format!(
                "{}. {}. Open a figure for its formula.",
                current.scenario.describe_run(),
                report::estimate::model_line(current)
            ),
        ),
        group("figures", report::figures::figures(&planned.plan.current, unit).into_iter().map(figure).collect()),
        paragraph("help", &planned.plan.current.evidence.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")),
        blocks(app, report::estimate::breakdowns(current, unit)),
    ];
    group("present", parts)
}

fn typing_menus(app: App, planned: Results) -> Vec<AnyView> {
    let frameworks = move || {
        let Some(planned) = planned.get() else { return Default::default() };
        let mode = planned.reading.scenario.mode;
        let usable = Trainer::ALL.iter().filter(|trainer| trainer.framework().modes.contains(&mode));
        let others = usable.map(|trainer| (trainer.name().to_owned(), trainer.framework().version.to_owned()));
        let own = (String::new(), "the scenario's trainer".to_owned());
        ([own].into_iter().chain(others).collect(), planned.chosen.map_or("", Trainer::name).to_owned())
    };
    let choose = move |name: String| app.choices.write().framework = Trainer::spelt(&name);
    let subjects = move || {
        let options = [("plan", "for the planner's answer"), ("current", "for the scenario as set")];
        (
            options.map(|(value, label)| (value.to_owned(), label.to_owned())).to_vec(),
            options[usize::from(app.choices.read().type_current)].0.to_owned(),
        )
    };
    vec![
        menu("framework", None, Some("Framework"), Arc::new(frameworks), Arc::new(choose)),
        menu(
            "subject",
            None,
            Some("Settings for"),
            Arc::new(subjects),
            Arc::new(move |value| app.choices.write().type_current = value == "current"),
        ),
    ]
}

fn what_to_type(app: App, planned: &Planned) -> AnyView {
    let scenario = planned.reading.for_trainer(planned.subject(app).scenario(), planned.chosen);
    let settings = Settings::of(&scenario, planned.chosen);
    blocks(app, report::settings::what_to_type(&settings, scenario.trainer, app.choices.read().unit))
}

fn grounds(app: App, planned: &Planned) -> AnyView {
    let scenario = &planned.reading.scenario;
    let policies = scenario
        .named_policies()
        .into_iter()
        .map(|policy| format!("{} recomputes {}.", policy.name(), policy.runs_again()));
    let policies = if scenario.mode == Mode::Training { policies.collect::<Vec<_>>() } else { Vec::new() };
    blocks(
        app,
        [report::estimate::grounds(planned.subject(app), app.choices.read().unit), section("The policies", policies)]
            .concat(),
    )
}
