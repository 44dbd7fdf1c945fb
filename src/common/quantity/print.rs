//! Estimates as people read them. Exact figures print themselves.

use super::{GB, GIB, TERA};

#[derive(Debug, Clone, Copy, PartialEq, Default, serde::Serialize, serde::Deserialize)]
pub enum Unit {
    #[default]
    Gib,
    Gb,
}

impl Unit {
    pub fn size(self) -> f64 {
        if self == Self::Gib { GIB } else { GB }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Gib { "GiB" } else { "GB" }
    }

    /// Always in this unit, however small, so that figures can be compared at a glance.
    pub fn bytes(self, bytes: f64) -> String {
        format!("{} {}", self.number(bytes), self.name())
    }

    pub fn number(self, bytes: f64) -> String {
        figure(bytes / self.size())
    }

    /// Two sizes, with as many digits as it takes to tell them apart.
    pub fn numbers_apart(self, sizes: [f64; 2]) -> [String; 2] {
        let longer = (2..=6).map(|places| sizes.map(|bytes| format!("{:.places$}", bytes / self.size())));
        let usual = sizes.map(|bytes| self.number(bytes));
        [usual.clone()].into_iter().chain(longer).find(|[one, other]| one != other).unwrap_or(usual)
    }
}

/// A whole number with thousands separators.
pub fn count(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let mut text = String::from(if value <= -0.5 { "−" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let size = value.abs();
    let sign = if value < 0.0 { "−" } else { "" };
    let places = match size {
        // What is left of a difference between equal sums.
        _ if size < 5e-10 => return "0".into(),
        _ if size >= 999.95 => return count(value),
        10.0.. => 1,
        0.1.. => 2,
        _ => (1.0 - size.log10().floor()).min(9.0) as usize,
    };
    format!("{sign}{size:.places$}")
}

/// As it was given, with at least its cents.
pub fn price(value: f64) -> String {
    if (100.0 * value - (100.0 * value).round()).abs() < 1e-6 { format!("{value:.2}") } else { value.to_string() }
}

pub fn percent(value: f64) -> String {
    format!("{} %", figure(value))
}

pub fn flops(value: f64) -> String {
    format!("{} TFLOP", figure(value / TERA))
}

pub fn parameters(value: f64) -> String {
    if value >= 1e9 { format!("{} B", figure(value / 1e9)) } else { format!("{} M", figure(value / 1e6)) }
}

pub fn duration(seconds: f64) -> String {
    let (scale, name) = match seconds {
        ..1.0 => (0.001, "ms"),
        ..120.0 => (1.0, "s"),
        ..7200.0 => (60.0, "min"),
        ..172_800.0 => (3600.0, "h"),
        _ => (86400.0, "days"),
    };
    format!("{} {name}", figure(seconds / scale))
}

/// A length as it may be typed: `32k`, `1M`.
pub fn short_tokens(tokens: f64) -> String {
    match [(1_048_576.0, "M"), (1024.0, "k")].into_iter().find(|(size, _)| tokens >= *size && tokens % size == 0.0) {
        Some((size, suffix)) => format!("{}{suffix}", tokens / size),
        None => count(tokens),
    }
}

/// The tokens of a whole job, as they may be typed: `500M`, `2B`.
pub fn job_tokens(tokens: f64) -> String {
    let scales = [(1e12, "T"), (1e9, "B"), (1e6, "M")];
    let scale = scales.into_iter().find(|(size, _)| tokens >= *size && tokens % (size / 100.0) == 0.0);
    scale.map_or_else(|| count(tokens), |(size, suffix)| format!("{}{suffix}", tokens / size))
}

/// A rough count, to two significant digits.
pub fn roughly(value: f64) -> String {
    let step = 10f64.powi(value.log10().floor() as i32 - 1);
    if value < 10.0 { figure(value) } else { count((value / step).round() * step) }
}

/// `1 layer`, `2 layers`.
pub fn several(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as f64), if number == 1 { "" } else { "s" })
}
