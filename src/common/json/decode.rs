//! A file's bytes as text.

pub struct Decoded {
    pub text: String,
    /// What was interpreted on the way.
    pub note: Option<&'static str>,
}

pub fn decode(bytes: &[u8]) -> Result<Decoded, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks::<2>();
        let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
        match text {
            Ok(text) if rest.is_empty() => {
                Ok(Decoded { text, note: Some("The file is UTF-16, and was read as such.") })
            }
            _ => Err("The file looks like UTF-16 but is damaged or cut short. Save it again as UTF-8.".to_owned()),
        }
    };
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] | [1..=255, 0, 0, 0, ..] | [0, 0, 0, 1..=255, ..] => {
            Err("The file is UTF-32 or binary. Save it as UTF-8 JSON.".into())
        }
        [0x1F, 0x8B, ..] | [b'P', b'K', 3, 4, ..] => {
            Err("The file is compressed (gzip or zip). Unpack it first.".into())
        }
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

fn utf8(bytes: &[u8]) -> Result<Decoded, String> {
    match std::str::from_utf8(bytes) {
        Ok(text) => {
            let bare = text.trim_start_matches('\u{FEFF}');
            Ok(Decoded {
                text: bare.into(),
                note: (bare.len() < text.len()).then_some("A byte-order mark was skipped."),
            })
        }
        Err(error) => {
            let before = &bytes[..error.valid_up_to()];
            let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
            let byte = bytes[before.len()];
            Err(format!(
                "The file is not UTF-8: line {line} has the byte {byte:#04X}, perhaps from an older encoding such as \
                 Windows-1252. Save it as UTF-8."
            ))
        }
    }
}
