use leptos::prelude::*;
use web_sys::MouseEvent;

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Look {
    #[default]
    Plain,
    Primary,
    Small,
    Link,
}

impl Look {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "button",
            Self::Primary => "button primary",
            Self::Small => "button small",
            Self::Link => "link",
        }
    }
}

#[component]
pub fn Button(
    #[prop(into)] on_press: Callback<()>,
    #[prop(optional, into)] look: Signal<Look>,
    /// A fuller name for screen readers, where many buttons share a label.
    #[prop(optional, into)]
    name: MaybeProp<String>,
    /// It stays focusable, so that the keyboard does not lose its place.
    #[prop(optional, into)]
    disabled: Signal<bool>,
    /// A double click is two presses. Otherwise it is one, since the first may have moved another button under the
    /// pointer.
    #[prop(optional)]
    repeats: bool,
    children: Children,
) -> impl IntoView {
    let press = move |event: MouseEvent| {
        if (repeats || event.detail() <= 1) && !disabled.get_untracked() {
            on_press.run(());
        }
    };
    view! {
        <button
            type="button"
            class=move || look.get().class()
            aria-label=move || name.get()
            aria-disabled=move || disabled.get().then_some("true")
            on:click=press
        >
            {children()}
        </button>
    }
}
