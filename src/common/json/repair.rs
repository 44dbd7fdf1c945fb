use super::parse::{MAX_BYTES, parse};
use crate::common::words::{printable, shortened};

/// Text that is JSON now.
#[derive(Debug, Clone, PartialEq)]
pub struct Repaired {
    pub text: String,
    /// Each change in words, with its line in the original.
    pub changes: Vec<String>,
}

/// The text with every obvious repair applied, if that makes it JSON.
pub fn repaired(text: &str) -> Option<Repaired> {
    let (mut text, mut changes) = (text.to_owned(), Vec::new());
    // Where a repair took line breaks out, and how many.
    let mut joined: Vec<(usize, usize)> = Vec::new();
    // Each repair parses the text again, so a long text gets few.
    for _ in 0..(MAX_BYTES / text.len().max(1)).clamp(2, 500) {
        let Err(fault) = parse(&text) else { return Some(Repaired { text, changes }) };
        let (span, replacement) = fault.repair?;
        let lost: usize = joined.iter().filter(|(at, _)| *at <= span.start).map(|(_, breaks)| breaks).sum();
        let line = text[..span.start].matches('\n').count() + lost + 1;
        changes.push(format!("Line {line}: {}.", described(&text[span.clone()], &replacement)));
        joined.push((span.start, text[span.clone()].matches('\n').count()));
        text.replace_range(span, &replacement);
    }
    None
}

fn described(before: &str, after: &str) -> String {
    let shown = |text: &str| match text {
        "," => "a comma".into(),
        "." => "a decimal point".into(),
        " " => "a space".into(),
        _ if text.chars().all(|c| c.is_whitespace() || c.is_control() || matches!(c, '\u{200B}' | '\u{FEFF}')) => {
            "an invisible character".into()
        }
        _ => printable(&shortened(text.trim(), 60)),
    };
    if after.is_empty() {
        format!("removed {}", shown(before))
    } else {
        format!("changed {} to {}", shown(before), shown(after))
    }
}
