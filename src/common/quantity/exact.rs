//! Rational numbers read from decimal text. In f64, values exactly on a limit often compare as above it.

use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};
use num_rational::BigRational;
use num_traits::ToPrimitive;

const MAX_DIGITS: usize = 100;
const MAX_EXPONENT: i32 = 308;

#[derive(Debug, Clone)]
pub struct Exact {
    numerator: BigInt,
    /// Always positive.
    denominator: BigInt,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NumberError {
    Malformed,
    TooManyDigits,
    ExponentTooLarge,
}

/// Applies to the magnitude.
#[derive(Clone, Copy)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
}

/// A number in JSON's grammar: `whole.fraction × 10^exponent`.
struct Written<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
}

impl<'a> Written<'a> {
    fn read(text: &'a str) -> Result<Self, NumberError> {
        let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let well_formed = digits(whole)
            && (whole == "0" || !whole.starts_with('0'))
            && (digits(fraction) || whole == mantissa)
            && digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent));
        if !well_formed {
            return Err(NumberError::Malformed);
        }
        let exponent = exponent.parse::<i16>().map_err(|_| NumberError::ExponentTooLarge)?.into();
        Ok(Self { negative: unsigned.len() < text.len(), whole, fraction, exponent })
    }

    fn within_limits(self) -> Result<Self, NumberError> {
        match () {
            () if self.whole.len() + self.fraction.len() > MAX_DIGITS => Err(NumberError::TooManyDigits),
            () if self.exponent.abs() > MAX_EXPONENT => Err(NumberError::ExponentTooLarge),
            () => Ok(self),
        }
    }

    fn exact(&self) -> Exact {
        let magnitude: BigInt = [self.whole, self.fraction].concat().parse().expect("`read` lets only digits through");
        let numerator = if self.negative { -magnitude } else { magnitude };
        Exact { numerator, denominator: 1.into() }.shifted(self.last_place())
    }

    fn last_place(&self) -> i32 {
        self.exponent - self.fraction.len() as i32
    }
}

impl Exact {
    pub fn validate(text: &str) -> Result<(), NumberError> {
        Written::read(text)?.within_limits().map(drop)
    }

    pub fn parse(text: &str) -> Result<Self, NumberError> {
        Ok(Written::read(text)?.within_limits()?.exact())
    }

    /// Half a unit of the last written digit: 0.005 for `85.06`.
    pub fn half_unit(text: &str) -> Result<Self, NumberError> {
        Ok(Self::whole(5).shifted(Written::read(text)?.last_place() - 1))
    }

    pub fn whole(value: i32) -> Self {
        Self { numerator: value.into(), denominator: 1.into() }
    }

    /// The decimal that `value` is at twelve digits, which drops the binary noise of an estimate.
    pub fn of_estimate(value: f64) -> Self {
        Self::parse(&format!("{value:.11e}")).unwrap_or_else(|_| Self::whole(0))
    }

    /// This number times `10^places`.
    pub fn shifted(&self, places: i32) -> Self {
        let power = BigInt::from(10).pow(places.unsigned_abs());
        if places >= 0 {
            Self { numerator: &self.numerator * power, denominator: self.denominator.clone() }
        } else {
            Self { numerator: self.numerator.clone(), denominator: &self.denominator * power }
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self { numerator: &self.numerator * &other.numerator, denominator: &self.denominator * &other.denominator }
    }

    /// This number as a percentage of `whole`, which must be positive.
    pub fn percent_of(&self, whole: &Self) -> Self {
        Self { numerator: &self.numerator * &whole.denominator, denominator: &self.denominator * &whole.numerator }
            .shifted(2)
    }

    pub fn distance(&self, other: &Self) -> Self {
        let difference = &self.numerator * &other.denominator - &other.numerator * &self.denominator;
        Self { numerator: difference.into_parts().1.into(), denominator: &self.denominator * &other.denominator }
    }

    pub fn is_zero(&self) -> bool {
        self.numerator.sign() == Sign::NoSign
    }

    pub fn is_negative(&self) -> bool {
        self.numerator.sign() == Sign::Minus
    }

    pub fn to_f64(&self) -> f64 {
        BigRational::new_raw(self.numerator.clone(), self.denominator.clone()).to_f64().unwrap_or(f64::NAN)
    }

    /// A JSON number with at most `digits` significant digits; an ordinary whole part is never cut.
    pub fn text(&self, digits: i32, rounding: Rounding) -> String {
        if self.is_zero() {
            return "0".into();
        }
        let size = self.distance(&Self::whole(0));
        let mut lead = size.numerator.to_string().len() as i32 - size.denominator.to_string().len() as i32;
        if size < Self::whole(1).shifted(lead) {
            lead -= 1;
        }
        let ordinary = (-7..18).contains(&lead);
        let places = if ordinary { (digits - 1 - lead).max(0) } else { digits - 1 - lead };
        let Self { numerator, denominator } = size.shifted(places);
        let bias = match rounding {
            Rounding::Down => BigInt::ZERO,
            Rounding::Nearest => &denominator / 2u32,
            Rounding::Up => &denominator - 1u32,
        };
        let rounded = ((numerator + bias) / denominator).to_string();
        let sign = if self.is_negative() { "-" } else { "" };
        if ordinary {
            format!("{sign}{}", with_point(&rounded, places as usize))
        } else {
            format!("{sign}{}e{}", with_point(&rounded, rounded.len() - 1), rounded.len() as i32 - 1 - places)
        }
    }

    /// Like `text`, with as many more digits as it takes to stay on the true side of `other`.
    pub fn text_apart_from(&self, other: &Self, digits: i32) -> String {
        let side = self.cmp(other);
        let faithful = |text: &String| Self::parse(text).map_or(true, |shown| shown.cmp(other) == side);
        let away = if side == Ordering::Greater { Rounding::Up } else { Rounding::Down };
        (digits..90)
            .map(|digits| self.text(digits, Rounding::Nearest))
            .find(faithful)
            .unwrap_or_else(|| self.text(MAX_DIGITS as i32, away))
    }
}

fn with_point(digits: &str, places: usize) -> String {
    let padded = "0".repeat((places + 1).saturating_sub(digits.len())) + digits;
    let (whole, fraction) = padded.split_at(padded.len() - places);
    match fraction.trim_end_matches('0') {
        "" => whole.into(),
        fraction => format!("{whole}.{fraction}"),
    }
}

impl Ord for Exact {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.numerator * &other.denominator).cmp(&(&other.numerator * &self.denominator))
    }
}

impl PartialOrd for Exact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Exact {}
