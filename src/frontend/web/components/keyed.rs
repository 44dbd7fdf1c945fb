use std::hash::Hash;

use leptos::prelude::*;

/// A keyed list whose items change in place: each row keeps its elements, and so the focus, and gets its item as a
/// memo.
#[component]
pub fn Keyed<Item, Key, Row, View>(
    #[prop(into)] items: Signal<Vec<Item>>,
    key: fn(&Item) -> Key,
    children: Row,
) -> impl IntoView
where
    Item: Clone + PartialEq + Send + Sync + 'static,
    Key: Eq + Hash + Clone + Send + Sync + 'static,
    Row: Fn(Memo<Item>) -> View + Clone + Send + 'static,
    View: IntoView + 'static,
{
    let row = move |first: Item| {
        let own = key(&first);
        // A row may be asked once more after its item has gone.
        children(Memo::new(move |last| {
            items.read().iter().find(|item| key(item) == own).or(last).unwrap_or(&first).clone()
        }))
    };
    view! { <For each=move || items.get() key=key children=row /> }
}
