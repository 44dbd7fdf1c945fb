//! Dates and timestamps, and the other spellings that have only one reading.

#[derive(Debug, PartialEq)]
pub enum Reading {
    /// An ISO date or an RFC 3339 timestamp.
    Standard,
    Interpreted(String),
    /// Day first, then month first.
    Ambiguous(String, String),
    NoSuchDay,
    Unreadable,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn read(text: &str) -> Reading {
    if let Some((day, time)) = text.split_at_checked(10).filter(|(day, _)| fits(day, "0000-00-00")) {
        let real = read_day(day) != Reading::NoSuchDay;
        match time.strip_prefix(['T', 't', ' ']) {
            _ if !real => return Reading::NoSuchDay,
            _ if time.is_empty() => return Reading::Standard,
            Some(time) if is_time(time) => return Reading::Standard,
            // With no zone the instant is unknown, but the day has one reading.
            Some(time) if [":00Z", "Z"].iter().any(|end| is_time(&format!("{time}{end}"))) => {
                return Reading::Interpreted(day.into());
            }
            _ => {}
        }
    }
    read_day(text)
}

fn read_day(text: &str) -> Reading {
    let parts: Vec<&str> = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let [first, second, third] = parts[..] else { return Reading::Unreadable };
    let year = |part: &str| fits(part, "0000").then(|| part.parse::<u32>().ok()).flatten();
    let small = |part: &str| (fits(part, "0") || fits(part, "00")).then(|| part.parse::<u32>().ok()).flatten();
    let orders = match (year(first), year(third)) {
        (Some(year), _) => vec![(year, small(second).or(month(second)), small(third))],
        (_, Some(year)) => vec![
            (year, small(second).or(month(second)), small(first)),
            (year, small(first).or(month(first)), small(second)),
        ],
        _ => return Reading::Unreadable,
    };
    let orders: Vec<_> = orders.into_iter().filter_map(|(year, month, day)| Some((year, month?, day?))).collect();
    let days: Vec<String> = orders.iter().filter_map(|&(year, month, day)| iso(year, month, day)).collect();
    match &days[..] {
        [one, other] if one != other => Reading::Ambiguous(one.clone(), other.clone()),
        [day, ..] => Reading::Interpreted(day.clone()),
        [] if orders.is_empty() => Reading::Unreadable,
        [] => Reading::NoSuchDay,
    }
}

fn month(name: &str) -> Option<u32> {
    let name = name.to_ascii_lowercase();
    (1..).zip(MONTHS).find(|(_, month)| name.len() >= 3 && month.starts_with(&name)).map(|(number, _)| number)
}

fn iso(year: u32, month: u32, day: u32) -> Option<String> {
    let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let last = match month {
        2 => 28 + u32::from(leap),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    (year > 0 && (1..=last).contains(&day)).then(|| format!("{year:04}-{month:02}-{day:02}"))
}

fn is_time(text: &str) -> bool {
    let clock = |text: &str| fits(text, "00:00") && &text[..2] < "24" && &text[3..] < "60";
    let Some((time, rest)) = text.split_at_checked(8).filter(|(time, _)| fits(time, "00:00:00")) else { return false };
    let zone = match rest.strip_prefix('.') {
        Some(fraction) if fraction.starts_with(|c: char| c.is_ascii_digit()) => {
            fraction.trim_start_matches(|c: char| c.is_ascii_digit())
        }
        _ => rest,
    };
    clock(&time[..5])
        && &time[6..] <= "60"
        && (matches!(zone, "Z" | "z") || zone.strip_prefix(['+', '-']).is_some_and(clock))
}

/// Whether `text` has a digit wherever `pattern` has a 0, and the pattern's other characters.
fn fits(text: &str, pattern: &str) -> bool {
    text.len() == pattern.len()
        && text.bytes().zip(pattern.bytes()).all(|(t, p)| if p == b'0' { t.is_ascii_digit() } else { t == p })
}
