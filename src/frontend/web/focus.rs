//! Sends the keyboard's focus on when the control that had it goes away.

use leptos::html::ElementType;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use crate::frontend::workspace::inputs::Input;

#[derive(Debug, Clone, PartialEq)]
pub enum Focus {
    Input(Input),
    /// Explore's headline, or Audit's verdict.
    Answer,
    NewKey,
    PasteBox,
    Recent,
}

/// Where the focus is being sent, if anywhere.
#[derive(Clone, Copy, Default)]
pub struct FocusSender(RwSignal<Option<Focus>>);

impl FocusSender {
    pub fn send(self, target: Focus) {
        self.0.set(Some(target));
        // If its element is not on the page by then, it must not take the focus when it comes later.
        request_animation_frame(move || self.0.set(None));
    }
}

/// For the element that takes the focus when it is sent to `target`, even if that was before the element was drawn.
pub fn focus_target<E: ElementType + 'static>(target: Focus) -> NodeRef<E>
where
    E::Output: JsCast + Clone + 'static,
{
    let (FocusSender(sent), node) = (expect_context(), NodeRef::<E>::new());
    Effect::new(move || {
        if sent.read().as_ref() == Some(&target)
            && let Some(element) = node.get()
        {
            let _ = element.unchecked_into::<HtmlElement>().focus();
        }
    });
    node
}
