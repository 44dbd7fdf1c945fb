//! Where exploring meets the record: its limit, its figures, and a claim in percent.

use std::sync::Arc;

use leptos::prelude::*;

use super::controls::{Button, button, fold, group, labelled, live, menu, paragraph, plain_input};
use super::record_form;
use crate::audit::record::fields::{self, LIMIT};
use crate::common::quantity::Unit;
use crate::frontend::web::actions::Action;
use crate::frontend::web::state::App;

pub fn view(app: App) -> AnyView {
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
