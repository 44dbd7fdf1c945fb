//! Blocks for a terminal. No control character of a user's reaches it.

use super::{Block, Table};
use crate::common::words::printable;

/// Longer lines of prose are hard to read, however wide the terminal.
const PROSE_WIDTH: usize = 110;
const GAP: &str = "  ";
/// A column of text is not wrapped below this, unless two such would not fit.
const LEAST_TEXT_WIDTH: usize = 22;

/// Only code is ever wider than `width`, since a line break would change it.
pub fn render(blocks: &[Block], width: usize) -> String {
    let prose = |text: &str, first: &str, later: &str| {
        wrapped(text, textwrap::Options::new(width.min(PROSE_WIDTH)).initial_indent(first).subsequent_indent(later))
            .join("\n")
            + "\n"
    };
    let block = |block: &Block| match block {
        Block::Heading(text) => prose(text, "", ""),
        Block::Paragraph(text) => prose(text, "", "") + "\n",
        Block::List(items) => items.iter().map(|item| prose(item, "  - ", "    ")).collect::<String>() + "\n",
        Block::Table(table) => prose(&table.title, "", "") + &Grid::of(table).render(width),
        Block::Bar(bar) => prose(&bar.in_words(), "", "") + "\n",
        Block::Code(code) => format!("{code}\n"),
        Block::Details(title, inner) => prose(title, "", "") + &render(inner, width),
    };
    blocks.iter().map(block).collect()
}

fn wrapped(text: &str, options: textwrap::Options) -> Vec<String> {
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).into_iter().map(String::from).collect()
}

struct Grid<'a> {
    table: &'a Table,
    widths: Vec<usize>,
}

impl<'a> Grid<'a> {
    fn of(table: &'a Table) -> Self {
        let natural = |column: usize| Self::widest_cell(table, column).max(text_width(&table.columns[column]));
        Self { table, widths: (0..table.columns.len()).map(natural).collect() }
    }

    fn widest_cell(table: &Table, column: usize) -> usize {
        table.rows.iter().map(|row| text_width(&row.cells[column])).max().unwrap_or(0)
    }

    fn width_of(&self, columns: impl IntoIterator<Item = usize>) -> usize {
        columns.into_iter().map(|column| GAP.len() + self.widths[column]).sum()
    }

    /// A table that is too wide first has its headings wrapped, then its text, and last is cut into parts.
    fn render(mut self, width: usize) -> String {
        let (table, all) = (self.table, 0..self.table.columns.len());
        if self.width_of(all.clone()) > width {
            for column in all.clone() {
                let longest_word = table.columns[column].split(' ').map(text_width).max().unwrap_or(0);
                self.widths[column] = Self::widest_cell(table, column).max(longest_word).min(width).max(1);
            }
        }
        let least = LEAST_TEXT_WIDTH.min(width / 2 - 2 * GAP.len());
        while self.width_of(all.clone()) > width {
            let texts = self.widths.iter_mut().take(table.figures_from);
            let Some(widest) = texts.filter(|width| **width > least).max() else { break };
            *widest -= 1;
        }
        self.parts(width).iter().map(|columns| self.part(columns) + "\n").collect()
    }

    /// The columns of each part. The first names the rows, and so is in all of them.
    fn parts(&self, width: usize) -> Vec<Vec<usize>> {
        let mut parts = vec![vec![0]];
        for column in 1..self.widths.len() {
            match parts.last_mut() {
                Some(part) if part.len() == 1 || self.width_of(part.iter().copied().chain([column])) <= width => {
                    part.push(column)
                }
                _ => parts.push(vec![0, column]),
            }
        }
        parts
    }

    fn part(&self, columns: &[usize]) -> String {
        let rows = std::iter::once(&self.table.columns).chain(self.table.rows.iter().map(|row| &row.cells));
        rows.map(|cells| self.row(cells, columns)).collect()
    }

    fn row(&self, cells: &[String], columns: &[usize]) -> String {
        let lines: Vec<Vec<String>> =
            columns.iter().map(|&column| wrapped(&cells[column], self.widths[column].into())).collect();
        let line = |index: usize| {
            let padded = columns.iter().zip(&lines).map(|(&column, lines)| {
                let text = lines.get(index).map_or("", String::as_str);
                let padding = " ".repeat(self.widths[column].saturating_sub(text_width(text)));
                if column < self.table.figures_from {
                    format!("{GAP}{text}{padding}")
                } else {
                    format!("{GAP}{padding}{text}")
                }
            });
            padded.collect::<String>().trim_end().to_owned() + "\n"
        };
        (0..lines.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
    }
}

fn text_width(text: &str) -> usize {
    textwrap::core::display_width(&printable(text))
}
