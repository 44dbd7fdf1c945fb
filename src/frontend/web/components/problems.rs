use leptos::prelude::*;

use super::{Button, Look};
use crate::common::problem::Problem;
use crate::common::repair::Repair;
use crate::frontend::web::app::use_app;
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::form_words::repair_label;

/// A button for each repair. It goes away once it is pressed, so the focus is sent on.
#[component]
pub fn Repairs(repairs: Vec<Repair>, #[prop(optional)] of_run: bool, then: Focus) -> impl IntoView {
    let app = use_app();
    let button = |repair: Repair| {
        let (label, then) = (repair_label(&repair), then.clone());
        let apply = move || {
            match of_run {
                true => app.act(|workspace| workspace.repair_run(&repair)),
                false => app.change_record(|draft| draft.repair(&repair)),
            }
            app.focus.send(then.clone());
        };
        view! {
            <Button look=Look::Small on_press=apply>
                {label}
            </Button>
        }
    };
    view! { <div class="buttons">{repairs.into_iter().map(button).collect_view()}</div> }
}

#[component]
pub fn ProblemList(
    #[prop(into)] problems: Signal<Vec<Problem>>,
    #[prop(optional)] of_run: bool,
    /// Where the focus goes once a problem is mended. By default it goes to the answer.
    #[prop(optional)]
    then: Option<Callback<Problem, Focus>>,
) -> impl IntoView {
    let one = move |(_, problem): (usize, Problem)| {
        let then = then.map_or(Focus::Answer, |then| then.run(problem.clone()));
        view! {
            <div class="problem">
                <p>{problem.located()}</p>
                <Repairs repairs=problem.repairs of_run then />
            </div>
        }
    };
    let key = |(index, problem): &(usize, Problem)| {
        (*index, problem.located(), Vec::from_iter(problem.repairs.iter().map(Repair::label)))
    };
    view! { <For each=move || problems.get().into_iter().enumerate() key=key children=one /> }
}
