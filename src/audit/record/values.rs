//! The rule for each kind of value in a record.

use super::fields::{SIGNED_WORDS, UNITS};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::Exact;
use crate::common::quantity::date::{self, DateText};
use crate::common::spelling::folded;
use crate::common::words::quoted;

#[derive(Debug, Clone)]
pub struct StatedFigure {
    pub exact: Exact,
    /// As it was written.
    pub text: String,
}

/// `key` is how the record spells it; `shown` is how a message names it.
pub fn number(key: &str, shown: &str, value: &Json) -> Result<StatedFigure, Problem> {
    if let Json::Number(text) = value
        && let Ok(exact) = Exact::parse(text)
    {
        return Ok(StatedFigure { exact, text: text.clone() });
    }
    let mut problem = Problem { field: key.into(), ..Problem::wrong_type(shown, "a number", value) };
    let Some(text) = value.as_text() else { return Err(problem) };
    match number_in(key, text) {
        Some(number) => {
            problem.message += &format!(" Write {number}, with no quotes or unit.");
            problem = problem.or_set(Json::Number(number));
        }
        None => problem.message += " Write a number like 12.5, with no quotes, unit or comma.",
    }
    Err(problem)
}

/// The unit that a key ends in, in any word style, or nothing. `tflop` counts as `tflops`.
fn unit_of(key: &str) -> &'static str {
    let (key, plural) = (folded(key), folded(key) + "s");
    UNITS.map(|unit| &unit[1..]).into_iter().find(|unit| key.ends_with(unit) || plural.ends_with(unit)).unwrap_or("")
}

/// The number that a text has as its only reading: `80`, `80 GB` under a key in GB, `12,5`, `.5`.
fn number_in(key: &str, text: &str) -> Option<String> {
    let text = text.trim();
    let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%' || c == ' ');
    let unit = folded(&text[digits.len()..].replace('%', "percent"));
    let own = if folded(key) == "floptax" { "percent" } else { unit_of(key) };
    if !(unit.is_empty() || unit == own || unit.len() > 1 && unit + "s" == own) {
        return None;
    }
    let digits = match digits.split_once(',') {
        Some((whole, fraction)) if fraction.len() != 3 || whole == "0" => format!("{whole}.{fraction}"),
        _ => digits.into(),
    };
    let digits = digits.trim_start_matches('+').trim_end_matches('.');
    let digits = if digits.starts_with('.') { format!("0{digits}") } else { digits.into() };
    Exact::validate(&digits).is_ok().then_some(digits)
}

pub fn negative(key: &str, shown: &str, text: &str) -> Problem {
    let message = format!("{shown} is {text}. Only a delta, a drift or a gain may be negative; correct the sign.");
    Problem::new(Code::Negative, key, message)
}

/// Checks a key that is not ours.
pub fn other(key: &str, value: &Json) -> Result<(), Problem> {
    let lower = key.to_ascii_lowercase();
    match value {
        Json::Null => Ok(()),
        Json::Number(text)
            if text.starts_with('-') && !may_be_negative(key) && Exact::parse(text).is_ok_and(|n| n.is_negative()) =>
        {
            Err(negative(key, &quoted(key), text))
        }
        Json::Number(_) => Ok(()),
        _ if UNITS.iter().any(|unit| lower.ends_with(unit)) => {
            number(key, &format!("{}, which ends in a unit,", quoted(key)), value).map(drop)
        }
        _ => Ok(()),
    }
}

fn may_be_negative(key: &str) -> bool {
    let letters: Vec<char> = key.chars().collect();
    let mut words = String::new();
    for (index, &letter) in letters.iter().enumerate() {
        let follows_lower = index > 0 && letters[index - 1].is_lowercase();
        let leads_lower = letters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (follows_lower || leads_lower) {
            words.push(' ');
        }
        words.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    words.split(' ').any(|word| SIGNED_WORDS.contains(&word.strip_suffix('s').unwrap_or(word)))
}

/// The date in its standard spelling.
pub fn date(key: &str, value: &Json) -> Result<String, Problem> {
    let text =
        value.as_text().ok_or_else(|| Problem::wrong_type(key, "a date in quotes, like \"2026-10-08\"", value))?;
    let refusal = |why: &str| Problem::new(Code::BadDate, key, format!("{key} is {}, {why}.", quoted(text)));
    match date::read(text.trim()) {
        DateText::Standard => Ok(text.trim().into()),
        DateText::Interpreted(day) => Ok(day),
        DateText::Ambiguous(one, other) => {
            Err(refusal(&format!("which could be {one} or {other}. Write the one that is meant"))
                .or_set(one.into())
                .or_set(other.into()))
        }
        DateText::NoSuchDay => Err(refusal("which is no day in the calendar. Correct it")),
        DateText::Unreadable => Err(refusal("which is not a date. Write it like 2026-10-08, or 2026-10-08T14:30:00Z")),
    }
}
