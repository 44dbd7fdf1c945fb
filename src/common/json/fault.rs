//! A place where text is not JSON, with its repair where one is obvious.

use std::ops::Range;

use crate::common::code::Code;
use crate::common::words::quoted;

pub(super) struct SyntaxFault {
    pub code: Code,
    pub at: usize,
    pub message: String,
    pub repair: Option<(Range<usize>, String)>,
}

impl SyntaxFault {
    pub fn new(at: usize, message: &str) -> Self {
        Self { code: Code::NotJson, at, message: message.into(), repair: None }
    }

    pub fn mended(span: Range<usize>, replacement: &str, message: &str) -> Self {
        Self { repair: Some((span.clone(), replacement.into())), ..Self::new(span.start, message) }
    }

    pub fn bad_number(text: &str, at: usize) -> Self {
        let advice = match text.ends_with(['y', 'N']) {
            true => "Write a finite number, or null if it is unknown",
            false => "Write it like 0.5 or 12, with no leading zero",
        };
        Self::new(at, &format!("{} is not a JSON number. {advice}.", quoted(text)))
    }

    /// The parser lets through raw control characters in text and Unicode spaces between values; JSON does not.
    pub fn stray_character(text: &str) -> Option<Self> {
        let (mut in_text, mut escaped) = (false, false);
        for (at, character) in text.char_indices() {
            let span = at..at + character.len_utf8();
            let code = u32::from(character);
            match character {
                _ if std::mem::take(&mut escaped) => {}
                '"' => in_text = !in_text,
                '\\' => escaped = true,
                ..' ' if in_text => {
                    let message = format!("Text holds a raw line break or control character. Write \\u{code:04x}.");
                    return Some(Self::mended(span, &format!("\\u{code:04x}"), &message));
                }
                ' '..='~' | '\t' | '\n' | '\r' => {}
                _ if !in_text => return Some(Self::invisible(span, character)),
                _ => {}
            }
        }
        None
    }

    pub fn invisible(span: Range<usize>, character: char) -> Self {
        let code = u32::from(character);
        Self::mended(span, " ", &format!("An invisible character (U+{code:04X}) is not JSON. Use a plain space."))
    }
}
