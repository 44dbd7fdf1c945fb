//! Lengths as people type them.

pub const MAX_TOKENS: u32 = 1 << 27;

/// Reads `32768`, `32,768`, `32k` or `1.5M`; k is 1,024. The caller judges range and wholeness.
pub fn parse_tokens(text: &str) -> Option<f64> {
    let text = text.trim();
    let (number, scale) = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
        (Some(number), _) => (number.trim_end(), 1024.0),
        (_, Some(number)) => (number.trim_end(), 1_048_576.0),
        _ => (text, 1.0),
    };
    let groups: Vec<&str> = number.split([',', '_']).collect();
    // In "1,500k" and "0,125", the comma could be a decimal one.
    let leads = scale == 1.0 && (1..=3).contains(&groups[0].len()) && !number.starts_with('0');
    let grouped = groups.len() == 1 || leads && groups[1..].iter().all(|group| group.len() == 3);
    // Without a suffix, "32.000" could be thirty-two thousand.
    let allowed = |byte: u8| byte.is_ascii_digit() || byte == b'.' && scale > 1.0;
    let digits = groups.concat();
    // JSON's grammar has one digit before a point, and no other leading zero.
    let bare = digits.trim_start_matches('0').trim_end_matches('.');
    let number =
        if bare.starts_with('.') || bare.is_empty() && digits.contains('0') { format!("0{bare}") } else { bare.into() };
    Some(super::nearest_f64(&number).filter(|_| grouped && digits.bytes().all(allowed))? * scale)
}
