//! A report's blocks on the page.

use leptos::prelude::*;

use super::{Button, Fold, Look, MemoryBar, css_percent, tone_class};
use crate::frontend::report::{Block, Table, TableRow};
use crate::frontend::web::app::use_app;
use crate::frontend::workspace::Notice;

#[component]
pub fn Blocks(#[prop(into)] blocks: Signal<Vec<Block>>) -> impl IntoView {
    // A block is known by its place, and is drawn again only when it changes.
    let at = move |index: usize| {
        let block = Memo::new(move |_| blocks.read().get(index).cloned());
        // A fold stays open while its figures change.
        let open = RwSignal::new(false);
        move || block.get().map(|block| view! { <BlockView block open /> })
    };
    view! {
        <div class="blocks">
            <For each=move || 0..blocks.read().len() key=|index| *index children=at />
        </div>
    }
}

#[component]
fn BlockView(block: Block, open: RwSignal<bool>) -> AnyView {
    match block {
        Block::Heading(text) => view! { <h2>{text}</h2> }.into_any(),
        Block::Paragraph(text) => view! { <p>{text}</p> }.into_any(),
        Block::List(items) => {
            view! { <ul>{items.into_iter().map(|item| view! { <li>{item}</li> }).collect_view()}</ul> }.into_any()
        }
        Block::Table(table) => view! { <TableView table /> }.into_any(),
        Block::Code(code) => view! { <Code code /> }.into_any(),
        Block::Bar(bar) => view! { <MemoryBar bar /> }.into_any(),
        Block::Details(title, inner) => view! {
            <Fold title open lazy=true>
                <Blocks blocks=inner.clone() />
            </Fold>
        }
        .into_any(),
    }
}

#[component]
fn Code(code: String) -> impl IntoView {
    let (app, copied) = (use_app(), code.clone());
    view! {
        <div class="code">
            <Button look=Look::Small on_press=move || app.copy(copied.clone(), Notice::new("Copied."))>
                "Copy"
            </Button>
            <pre tabindex="0">{code}</pre>
        </div>
    }
}

/// Each cell carries its column's name, which a narrow screen shows beside it.
#[component]
fn TableView(table: Table) -> impl IntoView {
    let Table { title, columns, figures_from, rows } = table;
    let heads = columns.iter().enumerate().map(|(column, name)| {
        view! {
            <th scope="col" class:number={column >= figures_from}>
                {name.clone()}
            </th>
        }
    });
    let row = |TableRow { cells, tone, share }| {
        let cell = |(column, text): (usize, String)| {
            let tone = tone.filter(|_| column + 1 == columns.len()).map(tone_class);
            view! {
                <td class=tone class:number={column >= figures_from} data-label=columns[column].clone()>
                    {text}
                </td>
            }
        };
        let bar = share.map(|share| {
            view! {
                <td class="bar-cell" aria-hidden="true">
                    <div class="mini-bar">
                        <div class="filled" style:width=css_percent(share)></div>
                    </div>
                </td>
            }
        });
        view! { <tr>{cells.into_iter().enumerate().map(cell).collect_view()} {bar}</tr> }
    };
    view! {
        <table class="table">
            <caption>{title}</caption>
            <thead>
                <tr>{heads.collect_view()}</tr>
            </thead>
            <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
}
