//! Lengths, counts and switches as people type them.

pub const MAX_TOKENS: u32 = 1 << 27;

/// Reads `32768`, `32,768`, `32k`, `1.5M` or `128k tokens`; k is 1,024. The caller judges range and wholeness.
pub fn parse_tokens(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let text = without_unit(&text);
    let (number, scale) = match (text.strip_suffix('k'), text.strip_suffix('m')) {
        (Some(number), _) => (number.trim_end(), 1024.0),
        (_, Some(number)) => (number.trim_end(), 1_048_576.0),
        // One point may be a decimal one, so it takes two to part thousands.
        _ if text.matches('.').count() == 1 => return None,
        _ if !text.bytes().all(|byte| byte.is_ascii_digit()) => return in_groups(text, &[',', '_', ' ', '.']),
        _ => (text, 1.0),
    };
    // No comma is read here: in "1,500k" it could be a decimal one.
    let is_decimal = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    Some(number.parse::<f64>().ok().filter(|_| is_decimal)? * scale)
}

/// Reads `2000000000`, `2,000,000,000`, `2B`, `1.5 trillion` or `500M tokens`. Here k is 1,000.
pub fn parse_job_tokens(text: &str) -> Option<f64> {
    const SCALES: [(&[&str], f64); 4] = [
        (&["k", "thousand"], 1e3),
        (&["m", "million"], 1e6),
        (&["b", "bn", "g", "billion"], 1e9),
        (&["t", "trillion"], 1e12),
    ];
    let lower = text.to_ascii_lowercase();
    let text = without_unit(&lower);
    let number = text.trim_end_matches(char::is_alphabetic);
    let Some((_, scale)) = SCALES.iter().find(|(words, _)| words.contains(&&text[number.len()..])) else {
        return parse_tokens(text);
    };
    let is_decimal = number.trim_end().bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    Some((number.trim_end().parse::<f64>().ok().filter(|_| is_decimal)? * scale).round())
}

fn without_unit(text: &str) -> &str {
    let text = text.trim();
    text.strip_suffix("tokens").or(text.strip_suffix("token")).unwrap_or(text).trim_end()
}

/// A whole number whose thousands are parted by one of `separators`.
fn in_groups(text: &str, separators: &[char]) -> Option<f64> {
    let separator = text.chars().find(|character| separators.contains(character))?;
    let groups: Vec<&str> = text.split(separator).collect();
    let leads = (1..=3).contains(&groups[0].len()) && !text.starts_with('0');
    let digits = groups.concat();
    let well_formed = groups[1..].iter().all(|group| group.len() == 3) && digits.bytes().all(|b| b.is_ascii_digit());
    digits.parse().ok().filter(|_| leads && well_formed)
}

/// Both readings of a count like `32.000`: with a decimal point, and with a point that parts thousands.
pub fn two_readings(text: &str) -> Option<(f64, f64)> {
    let text = without_unit(text);
    text.parse().ok().zip(in_groups(text, &['.']))
}

/// `true` or `false` as JSON, Python, YAML or a shell script spells it.
pub fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
