//! Blocks for a terminal. No control character of a user's reaches it.

use super::{Block, Table};
use crate::words::printable;

const WIDTH: usize = 110;

pub fn render(blocks: &[Block]) -> String {
    let mut out = String::new();
    for block in blocks {
        match block {
            Block::Heading(text) => out += &format!("{}\n", printable(text)),
            Block::Paragraph(text) => out += &(wrapped(text, "", "") + "\n"),
            Block::List(items) => {
                out += &(items.iter().map(|item| wrapped(item, "  - ", "    ")).collect::<String>() + "\n")
            }
            Block::Table(table) => out += &(aligned(table) + "\n"),
            Block::Code(code) => out += &format!("{code}\n"),
            Block::Details(title, inner) => out += &format!("{}\n{}", printable(title), render(inner)),
        }
    }
    out
}

fn wrapped(text: &str, first: &str, later: &str) -> String {
    let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(later).break_words(false);
    textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}

fn aligned(table: &Table) -> String {
    let rows = std::iter::once(&table.columns).chain(table.rows.iter().map(|row| &row.cells));
    let rows: Vec<Vec<String>> = rows.map(|cells| cells.iter().map(|cell| printable(cell)).collect()).collect();
    let widest = |column: usize| rows.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0).min(WIDTH);
    let widths: Vec<usize> = (0..table.columns.len()).map(widest).collect();
    let line = |cells: &Vec<String>| {
        let padded =
            cells.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column < table.figures_from {
                true => format!("  {cell:width$}"),
                false => format!("  {cell:>width$}"),
            });
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };
    format!("{}\n{}", printable(&table.title), rows.iter().map(line).collect::<String>())
}
