//! The audit as a page to read, copy or print.

use leptos::prelude::*;

use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Look};
use crate::frontend::workspace::{Form, Tab};

#[component]
pub fn Report() -> impl IntoView {
    let app = use_app();
    let blocks = Memo::new(move |_| app.workspace.read().report());
    let lacks_limit = move || app.showing.read().form == Form::Run && app.what_if.read().limit().is_none();
    view! {
        <Show when=lacks_limit>
            <div class="origin">
                <p>"This reports the audit of your run's record, which is incomplete without a tax limit."</p>
                <Button look=Look::Small on_press=move || app.audit_run()>
                    "Set a limit"
                </Button>
            </div>
        </Show>
        <Show when=move || !app.comparison.read().rows.is_empty()>
            <div class="origin">
                <p>
                    "This reports the one run or record that you last had in view. The rows in Compare have a report of their own."
                </p>
                <Button look=Look::Small on_press=move || app.show(Tab::Compare)>
                    "Go to Compare"
                </Button>
            </div>
        </Show>
        <section class="card report">
            <Ways />
            <Blocks blocks />
        </section>
    }
}

/// The ways out of a report.
#[component]
pub fn Ways() -> impl IntoView {
    let app = use_app();
    view! {
        <div class="buttons">
            <Button look=Look::Primary on_press=move || app.copy_report()>
                "Copy Markdown"
            </Button>
            <Button on_press=|| drop(window().print())>"Print"</Button>
            <Button on_press=move || app.save_page()>"Save as one HTML file"</Button>
            <p class="help">"The Markdown suits a pull request. The HTML file is this app with the data inside."</p>
        </div>
    }
}
