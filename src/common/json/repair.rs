use super::parse::{MAX_BYTES, parse};

/// The text with every obvious repair applied, if that makes it JSON.
pub fn repaired(text: &str) -> Option<String> {
    let mut text = text.to_owned();
    // Each repair parses the text again, so a long text gets few.
    for _ in 0..(MAX_BYTES / text.len().max(1)).clamp(2, 500) {
        match parse(&text) {
            Ok(_) => return Some(text),
            Err(fault) => {
                let (span, replacement) = fault.repair?;
                text.replace_range(span, &replacement);
            }
        }
    }
    None
}
