//! The reasons for the verdict: the problems, then the checks that failed, then the rest.

use crate::common::code::Code;
use leptos::prelude::*;

use crate::audit::record::fields;
use crate::audit::{Check, Outcome};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::Unit;
use crate::common::quantity::print::several;
use crate::estimator::scenario::Key;
use crate::frontend::report::{Block, audit as report, section};
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Fold, Keyed, Look, ProblemList, Repairs, tone_class};
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::form_words::{for_form, in_form_words};
use crate::frontend::workspace::inputs::RecordInput;

#[component]
pub fn Reasons() -> impl IntoView {
    let app = use_app();
    let problems = Memo::new(move |_| {
        let is_mistake = |problem: &&Problem| !app.draft.with(|draft| draft.awaits(problem));
        // Until it is edited, a record's problems are about its file.
        let reworded =
            |problem: &Problem| if app.draft.read().is_changed() { for_form(problem.clone()) } else { problem.clone() };
        app.audit.get().record.problems.iter().filter(is_mistake).map(reworded).collect::<Vec<_>>()
    });
    let those = move |is_meant: fn(&Check) -> bool| {
        Memo::new(move |_| Vec::from_iter(app.audit.read().checks.iter().filter(|check| is_meant(check)).cloned()))
    };
    let (failed, passed) =
        (those(|check| check.outcome == Outcome::Review), those(|check| check.outcome == Outcome::Pass));
    // A reviewer can make this one run, so it is not folded away with the others.
    let unconfirmed = those(|check| check.outcome == Outcome::Unknown && check.code == Code::MeasurementMismatch);
    let unknown = those(|check| check.outcome == Outcome::Unknown && check.code != Code::MeasurementMismatch);
    let has_run = move || !failed.read().is_empty() || !passed.read().is_empty();
    let is_blank = move || !has_run() && problems.read().is_empty();
    let against_claim = Memo::new(move |_| report::estimate_against_claim(&app.audit.read()));
    let not_run = Signal::derive(move || format!("{} could not run", several(unknown.read().len(), "check")));
    view! {
        <Show when=is_blank>
            <HowItWorks />
        </Show>
        <Show when=move || !problems.read().is_empty()>
            <section class="card problems">
                <h2>"Problems"</h2>
                <ProblemList problems then=Callback::new(its_field) />
            </section>
        </Show>
        <Show when=has_run>
            <section class="card checks" aria-label="Checks">
                <p class="advice">{against_claim}</p>
                <CheckList checks=failed />
                <CheckList checks=unconfirmed />
                <CheckList checks=passed />
                <Show when=move || !unknown.read().is_empty()>
                    <Fold title=not_run>
                        <CheckList checks=unknown />
                    </Fold>
                </Show>
            </section>
        </Show>
        <Evidence />
    }
}

fn its_field(problem: Problem) -> Focus {
    let field = fields::find(&problem.field).filter(|field| field.key != fields::SCENARIO);
    field.map_or(Focus::Answer, |field| Focus::Input(RecordInput::Field(field).into()))
}

#[component]
fn HowItWorks() -> impl IntoView {
    let steps = [
        "Enter the FLOPs of a forward pass, and the part of them that runs again. Their ratio is the FLOP tax.",
        "Enter the highest tax that you accept, the memory that recomputing saves, and the GPU's memory.",
        "Say what the figures describe, and when they were obtained. The verdict follows as you type.",
        "If you have a record already, drop or paste it anywhere on this page.",
    ];
    view! {
        <section class="card">
            <Blocks blocks=section("A record holds one claim about recomputation", steps) />
        </section>
    }
}

#[component]
fn CheckList(checks: Memo<Vec<Check>>) -> impl IntoView {
    view! {
        <Keyed items=checks key=|check: &Check| check.code.name() let:check>
            <CheckView check />
        </Keyed>
    }
}

#[component]
fn CheckView(check: Memo<Check>) -> impl IntoView {
    let (code, outcome, title) = check.with_untracked(|check| (check.code, check.outcome, check.title()));
    let word = match outcome {
        Outcome::Pass => "Pass",
        Outcome::Review => "Review",
        Outcome::Unknown => "Unknown",
    };
    let repairs =
        Memo::new(move |_| Vec::from_iter(check.read().findings.iter().flat_map(|finding| finding.repairs.clone())));
    view! {
        <div class="check" data-check=code.name()>
            <p class=format!("outcome {}", tone_class(outcome.into()))>{word}</p>
            <div>
                <h3>{title}</h3>
                <p class="formula">{move || check.read().formula.clone()}</p>
                <p class:help=outcome != Outcome::Review>{move || in_form_words(&check.read().detail, "")}</p>
                {move || view! { <Repairs repairs=repairs.get() then=Focus::Answer /> }}
            </div>
        </div>
    }
}

/// The record's figures beside our estimate, and what was interpreted in reading it.
#[component]
fn Evidence() -> impl IntoView {
    let app = use_app();
    let blocks = Memo::new(move |_| {
        let audit = app.audit.read();
        let measured =
            audit.measurement.as_ref().and_then(|measured| report::measured_against_estimated(measured, Unit::Gb));
        report::measured_files(&audit)
            .into_iter()
            .chain(report::claimed_against_derived(&audit))
            .chain(measured)
            .chain(section("Notes", audit.notes()))
            .collect::<Vec<Block>>()
    });
    let utilisation = Memo::new(move |_| Some(Json::rounded(app.audit.read().measurement.as_ref()?.utilisation?, 3)));
    let explore = move || {
        let share = utilisation.get_untracked().unwrap_or_default().compact();
        app.act(|workspace| {
            workspace.explore_record();
            workspace.choose(&Key::Utilisation.into(), &share);
        });
        app.focus.send(Focus::Answer);
    };
    view! {
        <Show when=move || !blocks.read().is_empty()>
            <section class="card evidence" aria-label="Evidence">
                <Blocks blocks />
                <Show when=move || utilisation.read().is_some()>
                    <div class="buttons">
                        <Button look=Look::Small on_press=explore>
                            "Explore with the measured utilisation of "
                            {move || utilisation.get().map(|share| share.compact())}
                        </Button>
                    </div>
                </Show>
            </section>
        </Show>
    }
}
