//! Users' words inside our messages.

/// Characters that could move a cursor, recolour a terminal or reorder the text around them.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with unprintable characters spelt out.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => out.push_str("\\n"),
            _ if is_unprintable(character) => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out
}

pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&shortened(text, 48)))
}

/// A key without its letter case and word style: `Total VRAM GB` and `totalVramGb` fold alike.
pub fn folded(key: &str) -> String {
    letters(key).collect()
}

/// Whether two keys fold alike.
pub fn alike(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}

/// The choice that `word` most resembles, with their distance in edits.
pub fn nearest<'a>(word: &str, choices: &[&'a str]) -> Option<(&'a str, usize)> {
    let word = folded(&shortened(word, 64));
    let scored = choices.iter().map(|&choice| {
        let folded = folded(choice);
        let contained = word.len() >= 3 && (folded.contains(&word) || folded.len() >= 3 && word.contains(&folded));
        (!contained, strsim::osa_distance(&word, &folded), choice)
    });
    scored.min_by_key(|&(apart, distance, _)| (distance > 2, apart, distance)).map(|(_, edits, choice)| (choice, edits))
}

/// `a, b or c`.
pub fn listed<T: AsRef<str>>(items: &[T], conjunction: &str) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
