//! Audit: a record beside its verdict, and the reasons for it.

mod checks;
mod claim;
mod form;
mod gauge;
mod json_editor;
mod other_keys;
mod verdict;

use leptos::context::Provider;
use leptos::prelude::*;

use super::followed_row::FollowedRow;
use super::refusal::UnlessRefused;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::FormProblems;
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::ItemKind;
use checks::Reasons;
use claim::ClaimCard;
use form::RecordForm;
use verdict::Verdict;

#[component]
pub fn AuditView() -> impl IntoView {
    let app = use_app();
    let problems = FormProblems(Memo::new(move |_| app.audit.read().record.problems.clone()));
    view! {
        <div class="split audit">
            <div class="sidebar">
                <Provider value=problems>
                    <RecordForm />
                </Provider>
            </div>
            <div class="results">
                <UnlessRefused>
                    <FollowedRow kind=ItemKind::Record />
                    <div class="verdicts" tabindex="-1" node_ref=focus_target(Focus::Answer)>
                        <ClaimCard />
                        <Verdict />
                    </div>
                    <Reasons />
                </UnlessRefused>
            </div>
        </div>
    }
}
