//! Dates and timestamps, and the other spellings that have only one meaning.

use time::format_description::well_known::Rfc3339;
use time::{Date, Month, OffsetDateTime};

#[derive(Debug, PartialEq)]
pub enum DateText {
    /// An ISO date or an RFC 3339 timestamp.
    Standard,
    Interpreted(String),
    /// Day first, then month first.
    Ambiguous(String, String),
    NoSuchDay,
    Unreadable,
}

const ISO_DATE_LENGTH: usize = 10;

pub fn read(text: &str) -> DateText {
    let Some((day, time)) = text.split_at_checked(ISO_DATE_LENGTH) else { return read_day(text) };
    let has_time = time.starts_with(['T', 't', ' ']);
    match read_day(day) {
        DateText::Interpreted(iso) if iso == day && (time.is_empty() || has_time && is_timestamp(text)) => {
            DateText::Standard
        }
        // With no zone the instant is unknown, but the day has one meaning.
        DateText::Interpreted(iso)
            if iso == day && has_time && [":00Z", "Z"].iter().any(|end| is_timestamp(&format!("{text}{end}"))) =>
        {
            DateText::Interpreted(iso)
        }
        DateText::NoSuchDay if has_time => DateText::NoSuchDay,
        _ => read_day(text),
    }
}

/// A leap second is taken on any day, since which days have one is not known in advance.
fn is_timestamp(text: &str) -> bool {
    let ordinary = match text.split_at_checked("2026-10-08T14:30".len()) {
        Some((minute, rest)) if rest.starts_with(":60") => format!("{minute}:59{}", &rest[3..]),
        _ => text.into(),
    };
    OffsetDateTime::parse(&ordinary, &Rfc3339).is_ok()
}

fn read_day(text: &str) -> DateText {
    let parts: Vec<&str> = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let [first, second, third] = parts[..] else { return DateText::Unreadable };
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let year = |part: &str| part.parse::<i32>().ok().filter(|_| part.len() == 4 && is_digits(part));
    let day = |part: &str| part.parse::<u8>().ok().filter(|_| part.len() <= 2 && is_digits(part));
    let month = |part: &str| day(part).or_else(|| month_named(part));
    let orders = match (year(first), year(third)) {
        (Some(year), _) => vec![(year, month(second), day(third))],
        (_, Some(year)) => vec![(year, month(second), day(first)), (year, month(first), day(second))],
        _ => return DateText::Unreadable,
    };
    let orders: Vec<_> = orders.into_iter().filter_map(|(year, month, day)| Some((year, month?, day?))).collect();
    let date = |&(year, month, day): &(i32, u8, u8)| {
        Date::from_calendar_date(year, month.try_into().ok()?, day).ok().filter(|_| year > 0)
    };
    match orders.iter().filter_map(date).collect::<Vec<_>>()[..] {
        [one, other] if one != other => DateText::Ambiguous(one.to_string(), other.to_string()),
        [date, ..] => DateText::Interpreted(date.to_string()),
        [] if orders.is_empty() => DateText::Unreadable,
        [] => DateText::NoSuchDay,
    }
}

/// By its English name, or at least three letters of it.
fn month_named(name: &str) -> Option<u8> {
    let is_named = |month: Month| month.to_string().to_lowercase().starts_with(&name.to_lowercase());
    (1..=12).find(|&number| name.len() >= 3 && Month::try_from(number).is_ok_and(is_named))
}
