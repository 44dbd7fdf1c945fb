//! Blocks as GitHub's Markdown. A user's text can make no link, mention, tag, table or heading in it.

use super::{Block, Table};
use crate::common::words::printable;

pub fn render(blocks: &[Block]) -> String {
    let part = |(index, block): (usize, &Block)| match block {
        Block::Heading(text) => format!("{} {}\n", if index == 0 { "###" } else { "####" }, escaped(text)),
        Block::Paragraph(text) => escaped(text) + "\n",
        Block::List(items) => items.iter().map(|item| format!("- {}\n", escaped(item))).collect(),
        Block::Table(table) => table_of(table),
        Block::Bar(bar) => escaped(&bar.in_words()) + "\n",
        Block::Code(code) => format!("```\n{code}```\n"),
        Block::Details(title, inner) => {
            format!("<details><summary>{}</summary>\n\n{}\n</details>\n", escaped(title), render(inner))
        }
    };
    blocks.iter().enumerate().map(part).collect::<Vec<_>>().join("\n")
}

fn table_of(table: &Table) -> String {
    let line = |cells: &[String]| cells.iter().map(|cell| format!("| {} ", escaped(cell))).collect::<String>() + "|\n";
    let rule: String =
        (0..table.columns.len()).map(|column| if column < table.figures_from { "|---" } else { "|--:" }).collect();
    let rows: String = table.rows.iter().map(|row| line(&row.cells)).collect();
    format!("**{}**\n\n{}{rule}|\n{rows}", escaped(&table.title), line(&table.columns))
}

fn escaped(text: &str) -> String {
    let text = printable(text.trim());
    let mut out = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let joined = after.starts_with(|next: char| !next.is_whitespace());
        let starts_list = || before.len() < 10 && before.bytes().all(|byte| byte.is_ascii_digit()) && !joined;
        match character {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            // GitHub finds mentions and references after it has undone any backslash.
            '@' | '#' => out.extend(['\\', character, '\u{200B}']),
            '_' if before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric) => out.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => out.extend(['\\', character]),
            ':' if joined && !after.starts_with(|next: char| next.is_ascii_digit()) => out.push_str("\\:"),
            '.' if before.ends_with("www") || before.ends_with("WWW") => out.push_str("\\."),
            '.' | ')' if starts_list() => out.extend(['\\', character]),
            '-' | '+' | '=' if at == 0 => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    out
}
