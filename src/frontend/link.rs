//! A record in a link's fragment: `r1.CHECKSUM.DATA`.
//!
//! `DATA` is the record's UTF-8 text, raw-deflated, in unpadded base64url. `CHECKSUM` is the first eight hex digits of
//! the text's SHA-256. Links that were made with version 1 must open for ever.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_with_limit};
use sha2::{Digest, Sha256};

use crate::common::code::Code;
use crate::common::json::MAX_BYTES;
use crate::common::problem::Problem;

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn fragment(text: &str) -> String {
    let packed = miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6);
    format!("r1.{}.{}", &sha256(text.as_bytes())[..8], URL_SAFE_NO_PAD.encode(packed))
}

/// The record's bytes, from a whole link or its fragment.
pub fn open(link: &str) -> Result<Vec<u8>, Problem> {
    let refusal = |code, message: &str| Problem::new(code, "", message.into());
    let damaged = || {
        refusal(Code::DamagedLink, "The link is damaged or cut short. Ask the sender for it again, or for the file.")
    };
    let too_large = || refusal(Code::TooLarge, "The link unpacks to more than the limit of 4 MiB.");
    let fragment = link.rsplit('#').next().unwrap_or(link);
    if fragment.len() > 2 * MAX_BYTES {
        return Err(too_large());
    }
    // Mail wraps long lines, and a sentence's punctuation sticks to a link's end.
    let fragment: String = fragment.split_whitespace().collect();
    let mut parts = fragment.trim_end_matches(['.', ',', ')', '>', '=']).splitn(3, '.');
    match parts.next().and_then(|tag| tag.strip_prefix('r')).and_then(|version| version.parse::<u32>().ok()) {
        Some(1) => {}
        Some(2..) => {
            return Err(refusal(
                Code::UnsupportedVersion,
                "The link is in a newer format. Open it with a newer Recompute Tax.",
            ));
        }
        _ => {
            return Err(refusal(
                Code::DamagedLink,
                "The link holds no record, or its start is damaged: it should have #r1. in it.",
            ));
        }
    }
    let (checksum, data) = parts.next().zip(parts.next()).ok_or_else(damaged)?;
    let packed = URL_SAFE_NO_PAD.decode(data).map_err(|_| damaged())?;
    match decompress_to_vec_with_limit(&packed, MAX_BYTES) {
        Ok(bytes) if sha256(&bytes)[..8] == *checksum => Ok(bytes),
        Err(error) if error.status == TINFLStatus::HasMoreOutput => Err(too_large()),
        _ => Err(damaged()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_survives_a_link(characters in proptest::collection::vec(any::<char>(), 0..400)) {
            let text = String::from_iter(characters);
            prop_assert_eq!(super::open(&super::fragment(&text)), Ok(text.into_bytes()));
        }
    }
}
