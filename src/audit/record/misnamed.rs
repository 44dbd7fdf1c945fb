//! Whether a key that is not ours is a field under a wrong name.
//!
//! Renaming a key that means something else would turn a missing fact into a pass. So every word of the key must be a
//! word of the field, give or take a slip of the keyboard, and the word that says what the field is must be there.

use super::fields::{FORWARD, Field, LIMIT, OBSERVED_AT, RECOMPUTE, SAVED, TOLERANCE, VRAM};
use crate::common::spelling::{is_typo, words};

/// Words that name a unit. One letter tells them apart, so none is a slip for another.
const UNITS: [&str; 16] = [
    "flops", "mflops", "gflops", "tflops", "pflops", "eflops", "bytes", "kb", "mb", "gb", "tb", "kib", "mib", "gib",
    "tib", "fraction",
];

/// The words without which a key could mean something else.
fn essential_words(field: &Field) -> Vec<String> {
    match field.key {
        FORWARD => words("forward tflops"),
        RECOMPUTE => words("recompute tflops"),
        LIMIT => words("max tax"),
        SAVED => words("saved"),
        VRAM => words("vram"),
        OBSERVED_AT => words("observed"),
        TOLERANCE => words("tolerance"),
        other => words(other),
    }
}

fn unit(word: &str) -> Option<&'static str> {
    UNITS.into_iter().find(|unit| *unit == word || unit.strip_suffix('s') == Some(word))
}

fn is_word(typed: &str, meant: &str) -> bool {
    match unit(typed) {
        Some(typed) => Some(typed) == unit(meant),
        // A first letter is seldom mistyped, and `precompute` is no slip for `recompute`.
        None => typed == meant || typed.chars().next() == meant.chars().next() && is_typo(typed, meant),
    }
}

fn says_the_same(typed: &[String], meant: &[String], essential: &[String]) -> bool {
    typed.iter().all(|typed| meant.iter().any(|meant| is_word(typed, meant)))
        && essential.iter().all(|needed| typed.iter().any(|typed| is_word(typed, needed)))
}

pub fn is_slip_for(key: &str, field: &Field) -> bool {
    says_the_same(&words(key), &words(field.key), &essential_words(field))
}

/// Whether the key names the field's quantity in another unit, so that renaming it would be wrong.
pub fn is_other_unit_of(key: &str, field: &Field) -> bool {
    let unitless = |words: Vec<String>| Vec::from_iter(words.into_iter().filter(|word| unit(word).is_none()));
    let typed = unitless(words(&key.replace("iB", "ib")));
    !field.unit.is_empty() && says_the_same(&typed, &words(field.key), &unitless(essential_words(field)))
}
