//! Names the cause of a syntax error.

use jsonc_parser::errors::{ParseError, ParseErrorKind as Kind};

use super::Json;
use super::fault::SyntaxFault;
use crate::common::words::quoted;

const CURLY: [char; 3] = ['“', '”', '„'];

pub(super) fn diagnose(text: &str, error: &ParseError) -> SyntaxFault {
    let at = text.floor_char_boundary(error.range().start);
    let (before, rest) = text.split_at(at);
    let before = before.trim_end();
    let next = rest.chars().next().unwrap_or(' ');
    let word = &rest[..rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())];
    let until = |end: &str| rest.find(end).map_or(text.len(), |index| at + index);
    match error.kind() {
        _ if rest.starts_with("/*") => {
            let end = (until("*/") + 2).min(text.len());
            SyntaxFault::mended(at..end, "", "JSON has no comments. Remove the comment, or move it into a key.")
        }
        _ if rest.starts_with("//") || next == '#' && !before.is_empty() => {
            SyntaxFault::mended(at..until("\n"), "", "JSON has no comments. Remove the comment, or move it into a key.")
        }
        _ if rest.starts_with("```") => {
            SyntaxFault::mended(at..until("\n"), "", "A Markdown code fence is not JSON. Remove the line.")
        }
        Kind::TrailingCommasNotAllowed if next == ',' => {
            SyntaxFault::mended(at..at + 1, "", "JSON allows no trailing comma. Remove it.")
        }
        _ if CURLY.contains(&next) || matches!(next, '\'' | '‘' | '’') => straightened(rest, at),
        _ if next.is_whitespace() && !next.is_ascii() || matches!(next, '\u{200B}' | '\u{FEFF}' | '\0' | '\u{1A}') => {
            SyntaxFault::invisible(at..at + next.len_utf8(), next)
        }
        _ if next == '−' => {
            SyntaxFault::mended(at..at + next.len_utf8(), "-", "A typographic minus is not JSON. Write -.")
        }
        _ if next.is_ascii_digit() && before.len() == at && before.strip_suffix(',').is_some_and(ends_in_digit) => {
            comma_in_number(word, at)
        }
        Kind::MultipleRootJsonValues => SyntaxFault::new(
            at,
            "More follows the first JSON value. Keep one object in each file, and nothing after it.",
        ),
        Kind::UnterminatedArray | Kind::UnterminatedObject => {
            SyntaxFault::new(at, "The JSON ends before this bracket is closed. The file may be cut short.")
        }
        _ if rest.trim().is_empty() => SyntaxFault::new(at, "The JSON ends too early. The file may be cut short."),
        _ if matches!(word, "True" | "False" | "None") => {
            let json = if word == "None" { "null".into() } else { word.to_ascii_lowercase() };
            SyntaxFault::mended(at..at + word.len(), &json, &format!("{word} is Python's spelling. Write {json}."))
        }
        _ if before.is_empty() && !matches!(next, '{' | '[' | '"') => {
            let start = quoted(rest.lines().next().unwrap_or(rest));
            SyntaxFault::new(at, &format!("This is not JSON: it starts with {start}. It must be one object, in {{ }}."))
        }
        _ if next == '\\' => SyntaxFault::new(at, "This backslash starts no valid escape. Write a backslash as \\\\."),
        Kind::String(_) if next == '"' => {
            SyntaxFault::new(at, "Text has no straight closing quote. It may be cut short.")
        }
        Kind::ExpectedComma => bare_value(text, at)
            .unwrap_or_else(|| SyntaxFault::new(at, "A comma is missing, or a quote inside text lacks its backslash.")),
        Kind::ExpectedStringObjectProperty if !word.is_empty() => {
            SyntaxFault::mended(at..at + word.len(), &format!("\"{word}\""), "A key needs double quotes. Add them.")
        }
        kind => curly_closer(&text[..at]).or_else(|| bare_value(text, at)).unwrap_or_else(|| {
            let found = quoted(rest.lines().next().unwrap_or(rest));
            SyntaxFault::new(at, &format!("{kind}, at {found}. Correct it to standard JSON."))
        }),
    }
}

/// Text that is closed by a curly quote runs on to the next straight one, and the parser stops only after that.
fn curly_closer(before: &str) -> Option<SyntaxFault> {
    let (at, quote) = before.strip_suffix('"')?.rmatch_indices(['"', '“', '”']).next()?;
    let message = "Curly quotes are not JSON. Write straight double quotes (\").";
    (quote != "\"").then(|| SyntaxFault::mended(at..at + quote.len(), "\"", message))
}

/// A member's value that has no quotes and is no number: `80 GB`, `007`, `1 000`, `nan`, `2026-10-08`.
fn bare_value(text: &str, at: usize) -> Option<SyntaxFault> {
    let rest = text[text[..at].rfind("\":")? + 2..].trim_start();
    let (start, value) = (text.len() - rest.len(), rest.split([',', '}', '\n']).next()?.trim_end());
    let advice =
        "Write a number like 0.5 or 1200, with no unit or separator; null if it is unknown; or text in double quotes";
    let is_at_fault =
        at <= start + value.len() && !value.contains(['"', '[', '{']) && Json::typed(value) == value.into();
    (is_at_fault && !matches!(value, "" | "true" | "false" | "null"))
        .then(|| SyntaxFault::new(start, &format!("{} is not a JSON value. {advice}.", quoted(value))))
}

fn ends_in_digit(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit())
}

/// `12,5` has one reading; `1,500` has two.
fn comma_in_number(digits: &str, at: usize) -> SyntaxFault {
    match digits.bytes().take_while(u8::is_ascii_digit).count() {
        3 => SyntaxFault::new(
            at - 1,
            "A number holds a comma. Remove a thousands separator; write a decimal comma as a point.",
        ),
        _ => SyntaxFault::mended(at - 1..at, ".", "A number holds a decimal comma. Write a point, as in 12.5."),
    }
}

fn straightened(rest: &str, at: usize) -> SyntaxFault {
    let curly = !rest.starts_with('\'');
    let message =
        format!("{} quotes are not JSON. Write straight double quotes (\").", if curly { "Curly" } else { "Single" });
    let closers: &[char] = if rest.starts_with(CURLY) { &['“', '”', '"'] } else { &['\'', '’'] };
    let mut characters = rest.char_indices().skip(1);
    let start = characters.clone().next().map_or(rest.len(), |(index, _)| index);
    match characters.find(|(_, character)| closers.contains(character)) {
        Some((end, closer)) => {
            SyntaxFault::mended(at..at + end + closer.len_utf8(), &format!("\"{}\"", &rest[start..end]), &message)
        }
        None => SyntaxFault::new(at, &message),
    }
}
