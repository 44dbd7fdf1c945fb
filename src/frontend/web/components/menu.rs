//! A button that opens a list of things to do. The arrow keys only move through it.

use leptos::html;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, FocusEvent, HtmlElement, KeyboardEvent, Node};

use super::aria;

/// Closes the menu that an item is in.
#[derive(Clone, Copy)]
struct Close(Callback<()>);

/// Moves the focus to the first item from `start` on.
fn focus_item(start: Option<Element>, next: fn(&Element) -> Option<Element>) -> bool {
    let item = std::iter::successors(start, next).find(|element| element.tag_name() == "BUTTON");
    item.is_some_and(|item| item.unchecked_into::<HtmlElement>().focus().is_ok())
}

#[component]
pub fn Menu(
    label: &'static str,
    #[prop(optional)] name: Option<&'static str>,
    #[prop(optional)] primary: bool,
    children: ChildrenFn,
) -> impl IntoView {
    let (open, button, list) = (RwSignal::new(false), NodeRef::<html::Button>::new(), NodeRef::<html::Div>::new());
    let close = Callback::new(move |()| {
        button.get_untracked().map(|button| button.focus());
        open.set(false);
    });
    let first =
        move || focus_item(list.get().and_then(|list| list.first_element_child()), Element::next_element_sibling);
    let last =
        move || focus_item(list.get().and_then(|list| list.last_element_child()), Element::previous_element_sibling);
    Effect::new(move || {
        if open.get() {
            first();
        }
    });
    let key = move |event: KeyboardEvent| {
        let item = event_target::<Element>(&event);
        match (event.key().as_str(), open.get_untracked()) {
            ("ArrowDown" | "ArrowUp", false) => open.set(true),
            ("ArrowDown", true) => {
                _ = focus_item(item.next_element_sibling(), Element::next_element_sibling) || first()
            }
            ("ArrowUp", true) => {
                _ = focus_item(item.previous_element_sibling(), Element::previous_element_sibling) || last()
            }
            ("Home", true) => _ = first(),
            ("End", true) => _ = last(),
            ("Escape", true) => close.run(()),
            _ => return,
        }
        event.prevent_default();
    };
    let left = move |event: FocusEvent| {
        let menu = event.current_target().map(JsCast::unchecked_into::<Node>);
        let next = event.related_target().and_then(|target| target.dyn_into::<Node>().ok());
        if !menu.is_some_and(|menu| menu.contains(next.as_ref())) {
            open.try_set(false);
        }
    };
    let items = move || {
        provide_context(Close(close));
        view! {
            <div class="popup" role="menu" aria-label=name.unwrap_or(label) node_ref=list>
                {children()}
            </div>
        }
    };
    // Safari gives a clicked button no focus, so a click inside would otherwise count as leaving.
    view! {
        <div class="menu" on:keydown=key on:focusout=left on:mousedown=|event| event.prevent_default()>
            <button
                type="button"
                class="button"
                class:primary=primary
                aria-label=name
                aria-haspopup="menu"
                aria-expanded=move || aria(open.get())
                node_ref=button
                on:click=move |_| if open.get_untracked() { close.run(()) } else { open.set(true) }
            >
                {label}
            </button>
            {move || open.get().then(&items)}
        </div>
    }
}

#[component]
pub fn MenuItem(#[prop(into)] label: String, #[prop(into)] on_press: Callback<()>) -> impl IntoView {
    let Close(close) = expect_context();
    let press = move |_| {
        close.run(());
        on_press.run(());
    };
    view! {
        <button type="button" role="menuitem" tabindex="-1" on:click=press>
            {label}
        </button>
    }
}

#[component]
pub fn MenuHeading(text: &'static str) -> impl IntoView {
    view! {
        <div class="popup-heading" role="presentation">
            {text}
        </div>
    }
}
