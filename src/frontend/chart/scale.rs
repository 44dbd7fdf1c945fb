//! Axes with round ticks.

use crate::common::quantity::print::{count, short_tokens};

pub struct Axis {
    pub label: String,
    from: f64,
    to: f64,
    logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

fn tick_text(value: f64) -> String {
    match value.abs() {
        1e7.. => format!("{value:.0e}"),
        100.0.. => count(value),
        _ => ((value * 1e4).round() / 1e4 + 0.0).to_string().replace('-', "−"),
    }
}

fn extent(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)))
}

impl Axis {
    /// Covers zero and all of `values`.
    pub fn linear(label: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        let (least, most) = (least.min(0.0), most.max(0.0));
        let rough = ((most - least) / 5.0).max(1e-3);
        let power = 10f64.powi(rough.log10().floor() as i32);
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|&factor| power * factor >= rough).unwrap_or(10.0);
        let (first, last) = ((least / step).floor() as i32, ((most / step).ceil() as i32).max(i32::from(least == 0.0)));
        let ticks =
            (first..=last).map(|index| f64::from(index) * step).map(|value| (value, tick_text(value))).collect();
        Self {
            label: label.into(),
            from: f64::from(first) * step,
            to: f64::from(last) * step,
            logarithmic: false,
            ticks,
        }
    }

    /// For positive values that span powers of ten.
    pub fn logarithmic(label: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        let (from, to) = (least / 1.15, most * 1.15);
        let factors: &[f64] = if to / from < 300.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = (from.log10().floor() as i32..=to.log10().ceil() as i32).map(|power| 10f64.powi(power));
        let values = powers.flat_map(|power| factors.iter().map(move |factor| factor * power));
        let ticks = values.filter(|value| (from..=to).contains(value)).map(|value| (value, tick_text(value))).collect();
        Self { label: format!("{label} (log scale)"), from, to, logarithmic: true, ticks }
    }

    pub fn lengths(lengths: &[f64]) -> Self {
        let (from, to) = extent(lengths);
        let to = to.max(2.0 * from);
        // A layout may have moved a length off its power of two.
        let ticks = lengths.iter().map(|&length| (length, short_tokens(length.log2().round().exp2()))).collect();
        Self { label: "Context length, tokens".into(), from, to, logarithmic: true, ticks }
    }

    pub fn named(label: &str, to: f64, ticks: &[(f64, &str)]) -> Self {
        let ticks = ticks.iter().map(|&(value, name)| (value, name.into())).collect();
        Self { label: label.into(), from: 0.0, to, logarithmic: false, ticks }
    }

    /// From 0 at the axis's start to 1 at its end.
    pub fn share(&self, value: f64) -> f64 {
        match self.logarithmic {
            true => (value / self.from).log10() / (self.to / self.from).log10(),
            false => (value - self.from) / (self.to - self.from),
        }
    }
}
