//! A run, a record or a comparison in a link's fragment: `r1.CHECKSUM.DATA`, and likewise `r2.` and `r3.`.
//!
//! `DATA` is UTF-8 text, raw-deflated, in unpadded base64url. `CHECKSUM` is the first eight hex digits of the text's
//! SHA-256. In version 1 the text is the document. From version 2 a JSON header and U+001E come before it. In
//! version 3 a run is its keys, where earlier ones have its record. Links of each
//! version must open for ever.

use crate::common::digest::sha256;
use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_with_limit};

use crate::common::code::Code;
use crate::common::json::{Document, Json, MAX_BYTES};
use crate::common::problem::Problem;

/// JSON cannot hold it raw.
pub const SEPARATOR: char = '\u{1E}';
/// What follows a link may run on into its last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));

#[derive(Debug, PartialEq)]
pub struct Opened {
    pub version: u32,
    /// None in version 1.
    pub header: Option<Json>,
    pub document: Vec<u8>,
}

/// A header that would take the text past the limit is left out.
pub fn fragment(header: Option<&Json>, document: &str) -> String {
    let headed = header.map(|header| format!("{}{SEPARATOR}{document}", header.compact()));
    let (version, text) =
        headed.as_deref().filter(|text| text.len() <= MAX_BYTES).map_or((1, document), |text| (3, text));
    let packed = miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6);
    format!("r{version}.{}.{}", &sha256(text.as_bytes())[..8], BASE64.encode(packed))
}

/// Takes a whole link or its fragment.
pub fn open(link: &str) -> Result<Opened, Problem> {
    let refusal = |code, message: &str| Problem::new(code, "", message.into());
    let damaged = || {
        refusal(Code::DamagedLink, "The link is damaged or cut short. Ask the sender for it again, or for the file.")
    };
    let too_large = || refusal(Code::TooLarge, "The link unpacks to more than the limit of 4 MiB.");
    let fragment = link.rsplit('#').next().unwrap_or(link);
    if fragment.len() > 2 * MAX_BYTES {
        return Err(too_large());
    }
    // Mail wraps long lines.
    let fragment: String = fragment.split_whitespace().collect();
    let mut parts = fragment.splitn(3, '.');
    let version = parts.next().and_then(|tag| tag.strip_prefix('r')).and_then(|version| version.parse::<u32>().ok());
    let version = match version {
        Some(known @ 1..=3) => known,
        Some(4..) => {
            return Err(refusal(
                Code::UnsupportedVersion,
                "The link is in a newer format. Open it with a newer Recompute Tax.",
            ));
        }
        _ => {
            return Err(refusal(
                Code::DamagedLink,
                "The link holds no record, or its start is damaged: it should have #r1., #r2. or #r3. in it.",
            ));
        }
    };
    let (checksum, data) = parts.next().zip(parts.next()).ok_or_else(damaged)?;
    // Quotes, brackets and words stick to a link's end. A deflated stream marks its own end, and the checksum is of that.
    let data = data.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').next().unwrap_or_default();
    let whole = data.len() - usize::from(data.len() % 4 == 1);
    let packed = BASE64.decode(&data[..whole]).map_err(|_| damaged())?;
    let text = match decompress_to_vec_with_limit(&packed, MAX_BYTES) {
        Ok(bytes) if sha256(&bytes)[..8] == *checksum => bytes,
        Err(error) if error.status == TINFLStatus::HasMoreOutput => return Err(too_large()),
        _ => return Err(damaged()),
    };
    if version == 1 {
        return Ok(Opened { version, header: None, document: text });
    }
    let end = text.iter().position(|&byte| byte == SEPARATOR as u8).ok_or_else(damaged)?;
    Ok(Opened {
        version,
        header: Some(Document::read(&text[..end]).map_err(|_| damaged())?.value),
        document: text[end + 1..].into(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_survives_a_link_whatever_follows_it(
            characters in proptest::collection::vec(any::<char>(), 0..400),
            has_header: bool,
            after in proptest::sample::select(vec!["", "\"", "]", "%29", ").", "_", "__", "**", " is it", "=="]),
        ) {
            let (text, header) = (String::from_iter(characters), has_header.then(|| super::Json::object([])));
            let link = super::fragment(header.as_ref(), &text) + after;
            prop_assert_eq!(super::open(&link), Ok(super::Opened { version: if has_header { 3 } else { 1 }, header, document: text.into_bytes() }));
        }
    }
}
