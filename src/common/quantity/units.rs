//! A number that is typed with its unit. A key's name says which unit it is in.

use std::sync::LazyLock;

use regex::Regex;

use super::{GB, GIB};
use crate::common::json::Json;

const MIB: f64 = GIB / 1024.0;
const BYTES: &[(&str, f64)] =
    &[("gb", GB), ("gib", GIB), ("mb", 1e6), ("mib", MIB), ("tb", 1e12), ("tib", 1024.0 * GIB)];
#[rustfmt::skip]
const SECONDS: &[(&str, f64)] = &[
    ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("sec", 1.0), ("second", 1.0), ("min", 60.0), ("minute", 60.0),
    ("h", 3600.0), ("hour", 3600.0), ("d", 86400.0), ("day", 86400.0), ("week", 604_800.0),
];
const FLOPS: &[(&str, f64)] = &[("gflop", 1e9), ("tflop", 1e12), ("pflop", 1e15)];
const FLOP_RATES: &[(&str, f64)] = &[("tflop", 1e12), ("tflop/s", 1e12), ("pflop", 1e15), ("pflop/s", 1e15)];
const BYTE_RATES: &[(&str, f64)] =
    &[("gb/s", GB), ("tb/s", 1e12), ("gib/s", GIB), ("gbit/s", GB / 8.0), ("gbps", GB / 8.0)];
const MONEY: &[(&str, f64)] = &[("", 1.0), ("/h", 1.0), ("/hr", 1.0), ("/hour", 1.0), ("usd", 1.0), ("eur", 1.0)];
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// The units that have one meaning for a key, and the size of the key's own.
fn units_of(key: &str) -> (&'static [(&'static str, f64)], f64) {
    let ends = |ending| key.ends_with(ending);
    match () {
        // A card that is sold as "80 GB" has neither 80 GB nor 80 GiB.
        () if key == "vram_gib" => (&[("gib", GIB), ("mib", MIB)], GIB),
        () if key.contains("price") => (MONEY, 1.0),
        () if ends("_gib") => (BYTES, GIB),
        () if ends("_gb") => (BYTES, GB),
        () if ends("_us") => (SECONDS, 1e-6),
        () if ends("_ms") => (SECONDS, 1e-3),
        () if ends("_days") => (SECONDS, 86400.0),
        () if ends("_flops_tflops") => (FLOPS, 1e12),
        () if ends("tflops") => (FLOP_RATES, 1e12),
        () if ends("_gb_per_s") => (BYTE_RATES, GB),
        () if ends("_percent") || key == "flop_tax" => (&[("%", 1.0)], 1.0),
        () if ["_share", "_fraction", "_utilization", "utilisation"].into_iter().any(ends) => (&[("%", 0.01)], 1.0),
        () => (&[], 1.0),
    }
}

/// `text` as a number in the key's own unit, if it has a unit. Digits that need no converting stay as they are written.
pub fn converted(key: &str, text: &str) -> Option<Json> {
    static QUANTITY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([0-9]+(?:\.[0-9]+)?)\s*([^0-9.,]*)$").expect("a valid pattern"));
    let (units, own) = units_of(key);
    // Gb is a gigabit to some.
    let text = Some(text.trim()).filter(|text| !text.contains("Gb/"))?.to_lowercase();
    let text = if units == MONEY { text.replacen(CURRENCIES, "", 1) } else { text };
    let (_, [number, unit]) = QUANTITY.captures(text.trim())?.extract();
    let unit = unit.replace(' ', "");
    let named = |wanted: &str| units.iter().find(|(name, _)| *name == wanted);
    let (_, size) = named(&unit).or_else(|| named(unit.strip_suffix('s').filter(|one| one.len() > 2)?))?;
    Some(if *size == own { Json::typed(number) } else { Json::rounded(number.parse::<f64>().ok()? * size / own, 6) })
}

/// What was typed for a key: a number where it is one, with or without a unit, and otherwise the text.
pub fn typed_for(key: &str, text: &str) -> Json {
    converted(key, text).unwrap_or_else(|| Json::typed(text))
}

#[cfg(test)]
mod tests {
    use super::typed_for;

    #[test]
    fn a_unit_with_one_meaning_is_converted_and_any_other_stays_text() {
        for (key, typed, read) in [
            ("latency_budget_ms", "10 s", Some(10_000.0)),
            ("latency_budget_ms", "250ms", Some(250.0)),
            ("latency_budget_ms", "2 minutes", Some(120_000.0)),
            ("latency_budget_ms", "2 m", None),
            ("price_per_gpu_hour", "$2.50", Some(2.5)),
            ("price_per_gpu_hour", "2.50 € / h", Some(2.5)),
            ("price_per_gpu_hour", "2,50", None),
            ("total_vram_gb", "80 GiB", Some(85.8993)),
            ("total_vram_gb", "80 GB", Some(80.0)),
            ("total_vram_gb", "80 G", None),
            ("vram_gib", "80 GB", None),
            ("deadline_days", "2 weeks", Some(14.0)),
            ("forward_flops_tflops", "1.2 PFLOPs", Some(1200.0)),
            ("forward_flops_tflops", "600 TFLOP/s", None),
            ("gpu_memory_utilization", "90 %", Some(0.9)),
            ("network_gb_per_s", "400 Gb/s", None),
            ("micro_batch", "2 s", None),
        ] {
            assert_eq!(typed_for(key, typed).as_f64(), read, "{typed} for {key}");
        }
        assert_eq!(typed_for("max_allowed_flop_tax_percent", "7.00 %").compact(), "7.00");
    }
}
