//! What stands in the headline's place: what is wrong, what is missing, and what an error tells by itself.

use leptos::prelude::*;

use crate::common::code::Code;
use crate::common::repair::Repair;
use crate::estimator::diagnosis::Diagnosis;
use crate::estimator::trainers::Question;
use crate::frontend::report::Tone;
use crate::frontend::report::diagnosis::findings;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Look, ProblemList, Repairs, tone_class};
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::form_words::{for_form, in_form_words};

#[component]
pub fn NoEstimate() -> impl IntoView {
    let app = use_app();
    let problems = Memo::new(move |_| {
        // Until it is edited, a scenario's problems are about its file.
        let is_as_filed = !app.what_if.read().is_changed();
        Vec::from_iter(
            app.explored.read().problems().into_iter().map(|one| if is_as_filed { one } else { for_form(one) }),
        )
    });
    let error = Memo::new(move |_| app.explored.read().run.error().cloned());
    let missing = Memo::new(move |_| {
        app.explored
            .with(|explored| if explored.awaits_search { Vec::new() } else { explored.gathered.missing.clone() })
    });
    let heading = Memo::new(move |_| match (&problems.read()[..], error.get()) {
        ([], Some(error)) => (error.title(), Tone::Bad),
        ([], None) if missing.read().len() == 1 => ("One thing is missing".into(), Tone::Neutral),
        ([], None) => ("A few things are missing".into(), Tone::Neutral),
        (problems, _) if problems.iter().any(|problem| problem.code == Code::UnsupportedModel) => {
            ("This model cannot be estimated".into(), Tone::Bad)
        }
        _ => ("No estimate yet".to_owned(), Tone::Bad),
    });
    let of_error = Memo::new(move |_| {
        error.get().map(|error| findings(&Diagnosis::of_error(error), app.unit.get())).unwrap_or_default()
    });
    let ask = move |Question { key, text, choices }| {
        let repairs = choices.into_iter().map(|choice| Repair::Set(key.name().into(), choice.into())).collect();
        view! {
            <li>
                {in_form_words(&text, "")} " " <Button look=Look::Link on_press=move || app.focus.send(Focus::Input(key.into()))>
                    {format!("Answer under {}", key.description().label)}
                </Button> <Repairs repairs of_run=true then=Focus::Answer />
            </li>
        }
    };
    view! {
        <h2 class=move || format!("answer {}", tone_class(heading.read().1))>{move || heading.read().0.clone()}</h2>
        <div class="problems">
            <ProblemList problems of_run=true />
        </div>
        <Blocks blocks=of_error />
        <ul class="missing">{move || missing.get().into_iter().map(ask).collect_view()}</ul>
    }
}
