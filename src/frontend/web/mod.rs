//! The page. It shows the workspace, and connects it to the browser. Each part uses only those listed before it.

mod browser;
mod focus;

mod app;

mod persistence;
mod sharing;
mod window;
mod workers;

mod components;
mod views;

use leptos::prelude::*;

pub use browser::Host;
pub use workers::work;

pub fn mount(host: Host, root: web_sys::HtmlElement) {
    root.set_text_content(None);
    let page = move || {
        let app = persistence::start(host);
        provide_context(app);
        provide_context(app.focus);
        window::listen(app);
        workers::complete_runs();
        view! { <views::Page /> }
    };
    leptos::mount::mount_to(root, page).forget();
}
