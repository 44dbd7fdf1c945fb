use super::Json;
use crate::common::words::is_unprintable;

impl Json {
    pub fn compact(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, None);
        text
    }

    /// Indented by two spaces, with a final line break.
    pub fn pretty(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, Some(0));
        text + "\n"
    }

    /// Text without its quotes, and anything else as JSON.
    pub fn plain(&self) -> String {
        self.as_text().map_or_else(|| self.compact(), str::to_owned)
    }

    fn write(&self, out: &mut String, depth: Option<usize>) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(text) => out.push_str(text),
            Self::Text(text) => write_text(out, text),
            Self::Array(items) => write_list(out, depth, ['[', ']'], items.iter().map(|item| (None, item))),
            Self::Object(members) => {
                write_list(out, depth, ['{', '}'], members.iter().map(|(key, value)| (Some(key), value)));
            }
        }
    }
}

fn write_list<'a>(
    out: &mut String,
    depth: Option<usize>,
    [open, close]: [char; 2],
    entries: impl Iterator<Item = (Option<&'a String>, &'a Json)>,
) {
    let new_line = |out: &mut String, depth: Option<usize>| {
        if let Some(depth) = depth {
            out.push('\n');
            out.push_str(&"  ".repeat(depth));
        }
    };
    let inner = depth.map(|depth| depth + 1);
    out.push(open);
    let mut empty = true;
    for (key, value) in entries {
        if !std::mem::take(&mut empty) {
            out.push(',');
        }
        new_line(out, inner);
        if let Some(key) = key {
            write_text(out, key);
            out.push_str(if depth.is_some() { ": " } else { ":" });
        }
        value.write(out, inner);
    }
    new_line(out, depth.filter(|_| !empty));
    out.push(close);
}

fn write_text(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if is_unprintable(character) => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out.push('"');
}
