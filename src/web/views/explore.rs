//! The Explore tab: a scenario, the planner's answer, and the alternatives.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use leptos::prelude::*;

use super::blocks::blocks;
use super::controls::{
    Button, button, fixes, fold, group, heading, labelled, lazy_fold, live, menu, paragraph, plain_input,
};
use super::{chart, record_form, scenario_form};
use crate::plan::settings::Framework;
use crate::plan::{self, Candidate, Remedy};
use crate::quantity::Unit;
use crate::record::fields::{self, LIMIT};
use crate::report::estimate::Figure;
use crate::report::{self, Block, section};
use crate::scenario::Reading;
use crate::web::actions::Action;
use crate::web::derived::Derived;
use crate::web::state::{App, Choices};

/// A deeper model's plan waits for a pause in typing.
const QUICK_LAYERS: usize = 48;
const PAUSE: Duration = Duration::from_millis(200);

/// The last valid scenario, and the planner's work on it.
struct Planned {
    reading: Reading,
    current: Candidate,
    best: Option<Candidate>,
    remedies: Vec<Remedy>,
}

type Results = Derived<Option<Arc<Planned>>>;

pub fn view(app: App) -> AnyView {
    let planned = planned(app);
    let part = move |view: fn(App, &Planned) -> AnyView| {
        live(move || planned.get().map(|planned| view(app, &planned)).into_any())
    };
    let is_stale =
        move || planned.get().is_some_and(|planned| app.scenario.read().reading.as_ref() != Ok(&planned.reading));
    let charts = Derived::always(move || {
        let draw = |planned: Arc<Planned>| {
            crate::chart::charts(&planned.current, planned.best.as_ref(), limit(app), app.choices.read().unit)
        };
        planned.get().map(draw).unwrap_or_default()
    });
    let working =
        move || part(|app, planned| blocks(app, report::estimate::working(&planned.current, app.choices.read().unit)));
    let results = vec![
        part(answer),
        part(|app, planned| {
            blocks(
                app,
                vec![report::plan::side_by_side(&planned.current.scenario, limit(app), app.choices.read().unit)],
            )
        }),
        part(present),
        chart::charts(app, charts),
        group("lead", vec![heading("What to type"), group("buttons", typing_menus(app, planned))]),
        part(what_to_type),
        part(grounds),
        lazy_fold(
            "Where the numbers come from: FLOPs by part, and every kept tensor",
            Arc::new(|| false),
            Arc::new(working),
        ),
    ];
    let results =
        view! { <div class="results" aria-busy=move || is_stale().then_some("true")>{results}</div> }.into_any();
    let inputs = group("stack", vec![scenario_form::view(app), record_panel(app)]);
    group("columns exploring", vec![inputs, group("panel", vec![live(move || refusal(app)), results])])
}

fn limit(app: App) -> Option<f64> {
    app.scenario.read_untracked().limit
}

fn planned(app: App) -> Results {
    // Each change takes the next number, and a pause is announced with the number of the change before it.
    let (changes, pause) = (Arc::new(AtomicU32::new(1)), RwSignal::new(0u32));
    Derived::keeping(move |earlier: Option<Arc<Option<Arc<Planned>>>>| {
        let (explored, earlier) = (app.scenario.read(), earlier.unwrap_or_default());
        let change = changes.fetch_add(1, Relaxed) + 1;
        let paused = pause.get() + 1 == change;
        let Ok(reading) = explored.reading.clone() else { return earlier };
        if reading.scenario.model.layers.len() > QUICK_LAYERS && earlier.is_some() && !paused {
            let changes = changes.clone();
            let announce = move || {
                if changes.load(Relaxed) == change {
                    pause.try_set(change);
                }
            };
            set_timeout(announce, PAUSE);
            return earlier;
        }
        let best = plan::best(&reading.scenario);
        let remedies = if best.is_none() { plan::remedies(&reading.scenario) } else { Vec::new() };
        Arc::new(Some(Arc::new(Planned { current: Candidate::of(reading.scenario.clone()), best, remedies, reading })))
    })
}

fn refusal(app: App) -> AnyView {
    let Err(problems) = &app.scenario.read().reading else { return ().into_any() };
    let one = |problem| {
        group(
            "error",
            vec![
                paragraph("", &crate::problem::Problem::located(problem)),
                group("buttons", fixes(app, problem, Action::FixScenario)),
            ],
        )
    };
    let title = heading("The scenario cannot be estimated as it stands");
    group("problems", [title].into_iter().chain(problems.iter().map(one)).collect())
}

fn framework(choices: Choices, planned: &Planned) -> Framework {
    let scenario = &planned.current.scenario;
    let chosen = choices.framework.map(|index| Framework::ALL[index]);
    chosen.filter(|framework| framework.works_in(scenario.mode)).unwrap_or(Framework::of(scenario.stack))
}

fn answer(app: App, planned: &Planned) -> AnyView {
    let (scenario, choices) = (&planned.current.scenario, app.choices.get());
    let adopt = |label: &str, class, other: &crate::scenario::Scenario| {
        let changes = other.changes_from(scenario);
        Button { inert: changes.is_empty(), ..Button::new(if changes.is_empty() { "In use" } else { label }, class) }
            .doing(app, Action::Adopt(changes))
    };
    let sentence =
        paragraph("sentence", &report::plan::answer(scenario, planned.best.as_ref(), limit(app), choices.unit));
    let Some(best) = &planned.best else {
        let prompt = if planned.remedies.is_empty() {
            "No single change would do. Combine several, such as FSDP with tensor parallel."
        } else {
            "Any one of these would do:"
        };
        let remedies = planned.remedies.iter().map(|remedy| adopt(&remedy.label, "small", &remedy.scenario));
        return group(
            "answer failed",
            vec![
                group("offer", vec![sentence]),
                group("buttons", [paragraph("", prompt)].into_iter().chain(remedies).collect()),
            ],
        );
    };
    let simpler =
        report::plan::simpler(scenario, best, framework(choices, planned), choices.unit).map(|(words, simplest)| {
            group(
                "offer",
                [paragraph("", &words)]
                    .into_iter()
                    .chain(simplest.map(|simplest| adopt("Use the simpler plan", "small", &simplest.scenario)))
                    .collect(),
            )
        });
    group(
        "answer",
        [group("offer", vec![sentence, adopt("Use this plan", "primary", &best.scenario)])]
            .into_iter()
            .chain(simpler)
            .collect(),
    )
}

/// The scenario as it stands, whatever the planner would do.
fn present(app: App, planned: &Planned) -> AnyView {
    let (current, unit) = (&planned.current, app.choices.read().unit);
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
    let remarks =
        [planned.reading.warnings.clone(), plan::advice(current, unit), planned.reading.notes.clone()].concat();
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
        group("figures", report::estimate::figures(current, unit).into_iter().map(figure).collect()),
        paragraph("help", &report::evidence(&current.scenario).join(" ")),
        group("advice", remarks.iter().map(|remark| paragraph("", remark)).collect()),
        blocks(app, report::estimate::breakdowns(current, unit)),
    ];
    group("present", parts)
}

fn typing_menus(app: App, planned: Results) -> Vec<AnyView> {
    let frameworks = move || {
        let Some(planned) = planned.get() else { return Default::default() };
        let usable = Framework::ALL.into_iter().filter(|framework| framework.works_in(planned.current.scenario.mode));
        let option = |framework: Framework| (framework.name().to_owned(), framework.version().to_owned());
        (usable.map(option).collect(), framework(app.choices.get(), &planned).name().to_owned())
    };
    let choose = move |name: String| {
        app.choices.write().framework = Framework::ALL.iter().position(|framework| framework.name() == name)
    };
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
    let choices = app.choices.get();
    let subject = planned.best.as_ref().filter(|_| !choices.type_current).unwrap_or(&planned.current);
    let warning = (!subject.estimate().fits()).then(|| Block::Paragraph("By our estimate, this does not fit.".into()));
    blocks(
        app,
        warning.into_iter().chain(report::plan::what_to_type(&subject.scenario, framework(choices, planned))).collect(),
    )
}

fn grounds(app: App, planned: &Planned) -> AnyView {
    let scenario = &planned.current.scenario;
    let policies = crate::scenario::Policy::ALL
        .iter()
        .map(|policy| format!("{} recomputes {}.", policy.name(), policy.runs_again()));
    let policies = if scenario.mode == crate::scenario::Mode::Training { policies.collect() } else { Vec::new() };
    blocks(
        app,
        [
            section("Assumptions", report::estimate::assumptions(scenario, app.choices.read().unit)),
            section("The policies", policies),
        ]
        .concat(),
    )
}

/// Where exploring meets the record: its limit, its figures, and a claim in percent.
fn record_panel(app: App) -> AnyView {
    let units = move || {
        (
            ["GiB", "GB"].map(|name| (name.to_owned(), name.to_owned())).to_vec(),
            app.choices.read().unit.name().to_owned(),
        )
    };
    let choose = move |name: String| app.choices.write().unit = if name == "GB" { Unit::Gb } else { Unit::Gib };
    let unit =
        labelled("unit", "Show memory in", "field", vec![menu("unit", None, None, Arc::new(units), Arc::new(choose))]);
    let limit = fields::find(LIMIT).map(|field| record_form::field_control(app, field));
    let following = live(move || {
        let draft = app.draft();
        let state = match (draft.follows, draft.has_scenario()) {
            (true, _) => "The record's figures follow this scenario, so the verdict moves with it.",
            (false, true) => {
                "The record's figures were typed or imported. They stay as they are, and are audited against this scenario."
            }
            (false, false) => {
                "The record has no scenario. Changing an input gives it one, and leaves its figures as they are."
            }
        };
        let write = Button { inert: draft.follows, ..Button::new("Write these figures into the record", "") };
        vec![paragraph("help", state), write.doing(app, Action::Follow)].into_any()
    });
    let base = view! {
        <select id="claim-base">
            <option value="step">"a whole step"</option>
            <option value="forward">"the forward pass"</option>
        </select>
    };
    let claim = vec![
        paragraph("help", "Set the scenario to the run and policy that the claim is about, then enter it."),
        group(
            "fields",
            vec![
                plain_input("claim-memory", "Less activation memory, %"),
                plain_input("claim-flops", "More FLOPs, %"),
                labelled("claim-base", "Those FLOPs are a share of", "field wide", vec![base.into_any()]),
            ],
        ),
        button(app, "Audit the claim", Action::AuditClaim),
    ];
    group(
        "panel",
        vec![
            group("fields", limit.into_iter().chain([unit]).collect()),
            following,
            fold("Audit a claim made in percent", false, claim),
        ],
    )
}
