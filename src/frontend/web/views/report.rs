//! The run or the audit as a page to read, copy or print.

use leptos::prelude::*;

use crate::frontend::explore::report::ReportRequest;
use crate::frontend::report::Block;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Look, aria};
use crate::frontend::web::workers;
use crate::frontend::workspace::Form;

#[component]
pub fn Report() -> impl IntoView {
    let app = use_app();
    let request = Memo::new(move |_| {
        let query = app.query().filter(|_| app.showing.read().form == Form::Run)?;
        Some(ReportRequest { query, caveats: app.what_if.read().caveats.clone() })
    });
    let latest = workers::latest_report(request);
    let of_run = move || {
        latest
            .read()
            .as_ref()
            .filter(|last| request.read().as_ref() == Some(&last.request))
            .map(|last| last.answer.clone())
    };
    let report = Memo::new(move |_| app.workspace.read().report().or_else(of_run));
    let is_missing = Signal::derive(move || report.read().is_none());
    let is_coming =
        move || is_missing.get() && app.explored.with(|explored| explored.estimated.is_ok() || explored.awaits_search);
    let blocks = move || {
        let words =
            if is_coming() { "Working it out…" } else { "The run has no estimate yet. Explore says what it lacks." };
        report.get().unwrap_or(vec![Block::Paragraph(words.into())])
    };
    view! {
        <section class="card report" aria-busy=move || aria(is_coming())>
            <div class="buttons">
                <Button
                    look=Look::Primary
                    disabled=is_missing
                    on_press=move || app.copy_report(&report.get_untracked().unwrap_or_default())
                >
                    "Copy Markdown"
                </Button>
                <Button disabled=is_missing on_press=|| drop(window().print())>
                    "Print"
                </Button>
                <Button look=Look::Link on_press=move || app.show(app.showing.get_untracked().form.tab())>
                    {move || format!("Back to {}", app.showing.read().form.tab())}
                </Button>
            </div>
            <Blocks blocks=Signal::derive(blocks) />
        </section>
    }
}
