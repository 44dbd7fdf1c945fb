//! A file or a link that could not be opened.

use leptos::html;
use leptos::prelude::*;

use crate::common::words::shortened;
use crate::frontend::report::section;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, Look};
use crate::frontend::web::focus::Focus;
use crate::frontend::workspace::inputs::RecordInput;
use crate::frontend::workspace::{Draft, Item, Refused};

/// Shows the refusal in place of its children, whose verdict would be taken for that file's.
#[component]
pub fn UnlessRefused(children: ChildrenFn) -> impl IntoView {
    let app = use_app();
    let refused = Memo::new(move |_| app.workspace.read().refused.clone());
    move || match refused.get() {
        Some(refused) => view! { <Refusal refused /> }.into_any(),
        None => children(),
    }
}

#[component]
fn Refusal(refused: Refused) -> impl IntoView {
    let (app, Refused { name, problem, text, repaired, is_link }) = (use_app(), refused);
    let (heading, name) = (NodeRef::<html::H2>::new(), StoredValue::new(name));
    heading.on_load(|heading| drop(heading.focus()));
    let changes = section("A repair would make these changes", repaired.iter().flat_map(|repaired| &repaired.changes));
    let repair = repaired.map(|repaired| {
        let open = move || {
            app.act(|workspace| workspace.open_repaired(&name.get_value(), repaired.clone()));
            app.focus.send(Focus::Answer);
        };
        view! {
            <Button look=Look::Primary on_press=open>
                "Repair and open"
            </Button>
        }
    });
    let edit = text.map(|text| {
        let open = move || {
            app.open(Item::Record(Draft::of_text(&name.get_value(), &text).into()));
            app.focus.send(Focus::Input(RecordInput::Text.into()));
        };
        view! { <Button on_press=open>"Edit it as text"</Button> }
    });
    let dismiss = move || {
        app.workspace.write().refused = None;
        app.focus.send(Focus::Answer);
    };
    view! {
        <section class="card refusal" class:of-link=is_link role="alert">
            <h2 class="answer bad" tabindex="-1" data-status="invalid" node_ref=heading>
                {format!("{} was not opened", shortened(&name.get_value(), 60))}
            </h2>
            <p>{problem.located()}</p>
            <Blocks blocks=changes />
            <div class="buttons">{repair} {edit} <Button on_press=dismiss>"Back to my work"</Button></div>
            <p class="help">
                {is_link.then_some("This is no verdict on what was sent. ")} "What you had open is unchanged."
            </p>
        </section>
    }
}
