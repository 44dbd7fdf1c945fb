//! A report's blocks on the page.

use std::sync::Arc;

use leptos::prelude::*;

use super::controls::{Button, group, heading, lazy_fold, paragraph};
use crate::frontend::report::{Block, Row, Table};
use crate::frontend::web::actions::Action;
use crate::frontend::web::state::App;

pub fn blocks(app: App, blocks: Vec<Block>) -> AnyView {
    let one = |block: Block| match block {
        Block::Heading(text) => heading(&text),
        Block::Paragraph(text) => paragraph("", &text),
        Block::List(items) => {
            view! { <ul>{items.into_iter().map(|item| view! { <li>{item}</li> }).collect::<Vec<_>>()}</ul> }.into_any()
        }
        Block::Table(table) => report_table(app, table),
        Block::Code(code) => {
            let copy = Button::new("Copy", "small").doing(app, Action::Copy(code.clone()));
            group("code", vec![view! { <pre tabindex="0">{code}</pre> }.into_any(), copy])
        }
        Block::Details(title, inner) => {
            lazy_fold(&title, Arc::new(|| false), Arc::new(move || self::blocks(app, inner.clone())))
        }
    };
    group("blocks", blocks.into_iter().map(one).collect())
}

fn report_table(app: App, Table { title, columns, figures_from, rows }: Table) -> AnyView {
    let align = |column: usize| if column < figures_from { "" } else { "number" };
    let heads =
        columns.into_iter().enumerate().map(|(column, name)| head(align(column), None, name.into_any())).collect();
    let one = |Row { cells, changes }: Row| {
        let is_current = changes.as_ref().is_some_and(Vec::is_empty);
        let cells = cells.into_iter().enumerate().map(|(column, text)| match (&changes, text.as_str()) {
            (Some(changes), _) if column == 0 => {
                let adopt =
                    Button { name: Some(format!("Adopt {text}")), current: is_current, ..Button::new(&text, "link") };
                cell("", adopt.doing(app, Action::Adopt(changes.clone())))
            }
            (_, "fits") => cell("number good", text.into_any()),
            (_, "tight" | "review") => cell("number caution", text.into_any()),
            _ if text == "does not fit" || text == "cannot run" || text.starts_with("over limit") => {
                cell("number bad", text.into_any())
            }
            _ => cell(align(column), text.into_any()),
        });
        row(
            if is_current {
                "current"
            } else if changes.is_some() {
                "adoptable"
            } else {
                ""
            },
            cells.collect(),
        )
    };
    table(title, heads, rows.into_iter().map(one).collect())
}

pub fn head(class: &'static str, sort: Option<&'static str>, content: AnyView) -> AnyView {
    view! { <th scope="col" class=class aria-sort=sort>{content}</th> }.into_any()
}

pub fn cell(class: &'static str, content: AnyView) -> AnyView {
    view! { <td class=class>{content}</td> }.into_any()
}

pub fn row(class: &'static str, cells: Vec<AnyView>) -> AnyView {
    view! { <tr class=class>{cells}</tr> }.into_any()
}

/// It may scroll sideways, so the keyboard must be able to reach it.
pub fn table(title: String, heads: Vec<AnyView>, rows: Vec<AnyView>) -> AnyView {
    view! {
        <div class="table" tabindex="0" role="group" aria-label=title.clone()>
            <table>
                <caption>{title.clone()}</caption>
                <thead>{row("", heads)}</thead>
                <tbody>{rows}</tbody>
            </table>
        </div>
    }
    .into_any()
}
