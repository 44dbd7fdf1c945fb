//! A searchable list of the presets. The arrow keys only move through it; Enter or a click chooses.

use leptos::html;
use leptos::prelude::*;
use web_sys::{HtmlInputElement, KeyboardEvent, MouseEvent, ScrollIntoViewOptions, ScrollLogicalPosition};

use crate::common::quantity::print::parameters;
use crate::estimator::model::catalogue;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{FieldIds, aria};
use crate::frontend::web::focus::{Focus, focus_target};
use crate::frontend::workspace::options::{self, SelectOption};

/// A line of the list.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Entry {
    Preset(SelectOption),
    OpenConfig,
}

impl Entry {
    fn label(&self) -> &str {
        match self {
            Self::Preset(preset) => &preset.label,
            Self::OpenConfig => "Not listed? Open its config.json…",
        }
    }
}

#[component]
pub fn ModelPicker() -> impl IntoView {
    let (app, FieldIds { input, control, notes, is_invalid }) = (use_app(), expect_context());
    let (current, node) = (app.text_of(input.clone()), focus_target(Focus::Input(input.clone())));
    let (name, input, list_id) = (input.name(), StoredValue::new(input), StoredValue::new(format!("{control}-list")));
    // The search text, while there is any.
    let query = RwSignal::new(None::<String>);
    let (open, active) = (RwSignal::new(false), RwSignal::new(0));
    let items = Memo::new(move |_| {
        let found = options::models(&query.get().unwrap_or_default());
        found.into_iter().map(Entry::Preset).chain([Entry::OpenConfig]).collect::<Vec<_>>()
    });
    let show = move || {
        active
            .set(items.read_untracked().iter().position(|item| item.label() == *current.read_untracked()).unwrap_or(0));
        open.set(true);
    };
    let close = move || {
        open.try_set(false);
        query.try_set(None);
    };
    let choose = Callback::new(move |item| {
        close();
        match item {
            Entry::Preset(preset) => app.choose(&input.get_value(), &preset.value),
            Entry::OpenConfig => app.choose_files(),
        }
    });
    let search = move |event| {
        let text = event_target_value(&event);
        // A whole name or Hub id, typed or pasted, needs no confirming.
        if catalogue::find(&text).is_some() {
            app.choose(&input.get_value(), &text);
        }
        query.set(Some(text));
        show();
    };
    let key = move |event: KeyboardEvent| {
        let count = items.read_untracked().len();
        match (event.key().as_str(), open.get_untracked()) {
            ("ArrowDown" | "ArrowUp", false) => show(),
            ("ArrowDown", true) => active.update(|index| *index = (*index + 1) % count),
            ("ArrowUp", true) => active.update(|index| *index = (*index + count - 1) % count),
            ("Enter", true) => choose.run(items.get_untracked()[active.get_untracked()].clone()),
            ("Escape", true) => close(),
            _ => return,
        }
        event.prevent_default();
    };
    let line = move |(index, item)| {
        let (id, is_active) = (format!("{}-{index}", list_id.get_value()), Memo::new(move |_| active.get() == index));
        view! { <Line item id is_active choose /> }
    };
    // The input closes the list when it loses the focus.
    let keep_focus = |event: MouseEvent| event.prevent_default();
    let size = move || {
        app.explored.read().candidate().filter(|_| !open.get()).map(|run| parameters(run.estimate().weights.parameters))
    };
    view! {
        <span class="text-input picker">
            <input
                type="text"
                id=control
                name=name
                role="combobox"
                autocomplete="off"
                spellcheck="false"
                placeholder="Search by name or Hub id"
                data-undo=move || query.read().is_none()
                aria-autocomplete="list"
                aria-expanded=move || aria(open.get())
                aria-controls=list_id.get_value()
                aria-activedescendant=move || open.get().then(|| format!("{}-{}", list_id.get_value(), active.get()))
                aria-describedby=notes
                aria-invalid=move || is_invalid.get().then_some("true")
                node_ref=node
                prop:value=move || query.get().unwrap_or_else(|| current.get())
                on:click=move |event| {
                    if !open.get_untracked() {
                        event_target::<HtmlInputElement>(&event).select();
                        show();
                    }
                }
                on:input=search
                on:keydown=key
                on:blur=move |_| close()
            />
            <span class="hint">{size}</span>
            <Show when=move || open.get()>
                <div
                    class="popup"
                    role="listbox"
                    aria-label="Models"
                    tabindex="-1"
                    id=list_id.get_value()
                    on:mousedown=keep_focus
                >
                    <For each=move || items.get().into_iter().enumerate() key=|entry| entry.clone() children=line />
                </div>
            </Show>
        </span>
    }
}

#[component]
fn Line(item: Entry, id: String, is_active: Memo<bool>, choose: Callback<Entry>) -> impl IntoView {
    let node = NodeRef::<html::Div>::new();
    Effect::new(move || {
        if let Some(line) = node.get().filter(|_| is_active.get()) {
            let options = ScrollIntoViewOptions::new();
            options.set_block(ScrollLogicalPosition::Nearest);
            line.scroll_into_view_with_scroll_into_view_options(&options);
        }
    });
    let (label, is_last_resort) = (item.label().to_owned(), item == Entry::OpenConfig);
    view! {
        <div
            role="option"
            id=id
            class:last-resort=is_last_resort
            aria-selected=move || aria(is_active.get())
            node_ref=node
            on:click=move |_| choose.run(item.clone())
        >
            {label}
        </div>
    }
}
