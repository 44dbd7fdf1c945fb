//! The few controls that every form is made of.

use std::sync::Arc;

use leptos::prelude::*;

use crate::common::fix::Fix;
use crate::common::problem::Problem;
use crate::frontend::web::actions::Action;
use crate::frontend::web::derived::Derived;
use crate::frontend::web::state::{App, Shared};
use crate::frontend::workspace::inputs::Input;

/// A part of the page that is redrawn when a signal that it reads changes.
pub fn live(view: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    view.into_any()
}

pub fn group(class: &'static str, children: Vec<AnyView>) -> AnyView {
    view! { <div class=class>{children}</div> }.into_any()
}

pub fn paragraph(class: &'static str, text: &str) -> AnyView {
    view! { <p class=class>{text.to_owned()}</p> }.into_any()
}

pub fn heading(text: &str) -> AnyView {
    view! { <h2>{text.to_owned()}</h2> }.into_any()
}

pub fn fold(title: &str, open: bool, children: Vec<AnyView>) -> AnyView {
    view! { <details class="fold" open=open><summary>{title.to_owned()}</summary>{children}</details> }.into_any()
}

/// A fold whose content is made only while it is open.
pub fn lazy_fold(title: &str, forced: Shared<bool>, content: Shared<AnyView>) -> AnyView {
    let open = RwSignal::new(untrack(|| forced()));
    let toggled = move |event: web_sys::Event| {
        let now = event_target::<web_sys::HtmlDetailsElement>(&event).open();
        if now != open.get_untracked() {
            open.set(now);
        }
    };
    view! {
        <details class="fold" prop:open=move || forced() || open.get() on:toggle=toggled>
            <summary>{title.to_owned()}</summary>
            {live(move || if open.get() { content() } else { ().into_any() })}
        </details>
    }
    .into_any()
}

pub struct Button<'a> {
    pub label: &'a str,
    pub class: &'static str,
    /// A fuller name for screen readers, where many buttons share a label.
    pub name: Option<String>,
    /// It stays focusable, so that the keyboard does not lose its place.
    pub inert: bool,
    pub current: bool,
}

impl<'a> Button<'a> {
    pub fn new(label: &'a str, class: &'static str) -> Self {
        Self { label, class, name: None, inert: false, current: false }
    }

    pub fn doing(self, app: App, action: Action) -> AnyView {
        let Self { label, class, name, inert, current } = self;
        let (disabled, current) = (inert.then_some("true"), current.then_some("true"));
        let click = move |_| app.run(&action);
        view! {
            <button type="button" class=class aria-label=name aria-disabled=disabled aria-current=current on:click=click>
                {label.to_owned()}
            </button>
        }
        .into_any()
    }
}

pub fn button(app: App, label: &str, action: Action) -> AnyView {
    Button::new(label, "").doing(app, action)
}

pub fn fixes(app: App, problem: &Problem, action: fn(Fix) -> Action) -> Vec<AnyView> {
    problem.fixes.iter().map(|fix| Button::new(&fix.label(), "small").doing(app, action(fix.clone()))).collect()
}

/// Values with their labels, and the value that is chosen.
pub type Options = (Vec<(String, String)>, String);

pub fn menu(
    id: &str,
    name: Option<String>,
    label: Option<&'static str>,
    options: Shared<Options>,
    choose: Arc<dyn Fn(String) + Send + Sync>,
) -> AnyView {
    let options = Derived::new(move || options());
    let items = live(move || {
        let (options, chosen) = options.get();
        let item = |(value, text): (String, String)| view! { <option prop:selected=value == chosen value=value>{text}</option> };
        options.into_iter().map(item).collect::<Vec<_>>().into_any()
    });
    let changed = move |event: web_sys::Event| {
        choose(event_target_value(&event));
        // A menu of actions has no lasting choice, and goes back to its prompt.
        let _ = js_sys::Reflect::set(
            &event_target::<web_sys::Element>(&event),
            &"value".into(),
            &options.read_untracked().1.as_str().into(),
        );
    };
    view! { <select id=id.to_owned() name=name aria-label=label on:change=changed>{items}</select> }.into_any()
}

pub fn labelled(id: &str, label: &str, class: &'static str, controls: Vec<AnyView>) -> AnyView {
    view! { <div class=class><label for=id.to_owned()>{label.to_owned()}</label>{controls}</div> }.into_any()
}

/// A text box that is read when a button is pressed.
pub fn plain_input(id: &'static str, label: &str) -> AnyView {
    labelled(id, label, "field", vec![view! { <input type="text" id=id autocomplete="off" /> }.into_any()])
}

/// A labelled control for one value of the record, with its help and its problems.
pub struct Control {
    pub input: Input,
    pub label: String,
    pub help: &'static str,
    pub class: &'static str,
    pub numeric: bool,
    /// With these it is a menu.
    pub choices: Vec<&'static str>,
    pub extra: Option<AnyView>,
}

impl Control {
    pub fn new(input: Input, label: &str, help: &'static str) -> Self {
        Self { input, label: label.into(), help, class: "field", numeric: false, choices: Vec::new(), extra: None }
    }

    pub fn view(self, app: App) -> AnyView {
        let Self { input, label, help, class, numeric, choices, extra } = self;
        let name = input.name();
        let kind = if matches!(input, Input::Other(_)) { "other" } else { "own" };
        let id = format!(
            "{kind}-{}",
            name.bytes()
                .map(|byte| if byte.is_ascii_graphic() { char::from(byte).to_string() } else { format!("%{byte:x}") })
                .collect::<String>()
        );
        let problems = problems_of(app, &input);
        let notes_id = format!("{id}-notes");
        let action: fn(Fix) -> Action =
            if matches!(input, Input::Field(_) | Input::Other(_)) { Action::Fix } else { Action::FixScenario };
        let control = if choices.is_empty() {
            text_box(app, input, &id, numeric, problems)
        } else {
            choice_box(app, input, &id, choices)
        };
        let notes = live(move || {
            let problem = |problem: &Problem| {
                group("error", vec![paragraph("", &problem.message), group("buttons", fixes(app, problem, action))])
            };
            let problems: Vec<AnyView> = problems.read().iter().map(problem).collect();
            if problems.is_empty() { paragraph("help", help) } else { problems.into_any() }
        });
        let notes = view! { <div id=notes_id>{notes}</div> }.into_any();
        labelled(&id, &label, class, vec![group("control", [control].into_iter().chain(extra).collect()), notes])
    }
}

fn problems_of(app: App, input: &Input) -> Derived<Vec<Problem>> {
    let (name, in_record) = (input.name(), matches!(input, Input::Field(_) | Input::Other(_)));
    let own = move |all: &[Problem]| all.iter().filter(|problem| problem.field == name).cloned().collect();
    Derived::new(move || match in_record {
        true => own(&app.audit.read().record.problems),
        false => app.scenario.read().reading.as_ref().err().map(|all| own(all)).unwrap_or_default(),
    })
}

/// `type="number"` would read `0,5` as 05 and `1e` as nothing.
fn text_box(app: App, input: Input, id: &str, numeric: bool, problems: Derived<Vec<Problem>>) -> AnyView {
    let (name, shown) = (input.name(), input.clone());
    view! {
        <input
            type="text"
            id=id.to_owned()
            name=name
            inputmode=numeric.then_some("decimal")
            autocomplete="off"
            spellcheck="false"
            aria-describedby=format!("{id}-notes")
            aria-invalid=move || (!problems.read().is_empty()).then_some("true")
            prop:value=move || app.text_of(&shown)
            on:input=move |event| app.type_into(&input, &event_target_value(&event))
            on:blur=move |_| app.stop_typing()
        />
    }
    .into_any()
}

fn choice_box(app: App, input: Input, id: &str, choices: Vec<&'static str>) -> AnyView {
    let (name, shown) = (input.name(), input.clone());
    let chosen = Derived::new(move || app.value_of(&shown));
    let options = move || {
        let chosen = chosen.get();
        let foreign = (!choices.contains(&chosen.as_str())).then_some(chosen.as_str());
        let option = |value: &str| {
            (value.to_owned(), if value.is_empty() { "–".into() } else { crate::common::words::shortened(value, 40) })
        };
        (choices.iter().copied().chain(foreign).map(option).collect(), chosen.clone())
    };
    menu(
        id,
        Some(name),
        None,
        Arc::new(options),
        Arc::new(move |text| app.change(None, |draft| input.write(draft, &text))),
    )
}
