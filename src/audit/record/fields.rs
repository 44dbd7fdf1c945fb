//! The one table of record fields. It drives validation, the form, the schema and the reference page.

use crate::common::choice::choices;
use crate::common::json::Json;
use crate::common::spelling::alike;

#[derive(Debug, PartialEq)]
pub struct Field {
    pub key: &'static str,
    pub label: &'static str,
    pub unit: &'static str,
    pub kind: FieldKind,
    pub required: bool,
    pub help: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FieldKind {
    Text,
    Date,
    Positive,
    NotNegative,
    Basis,
    Scenario,
    Version,
}

pub const POPULATION: &str = "population";
pub const OBSERVED_AT: &str = "observedAt";
pub const FORWARD: &str = "forward_flops_tflops";
pub const RECOMPUTE: &str = "recompute_flops_tflops";
pub const LIMIT: &str = "max_allowed_flop_tax_percent";
pub const SAVED: &str = "activation_memory_saved_gb";
pub const VRAM: &str = "total_vram_gb";
pub const STATED_TAX: &str = "flop_tax";
pub const BASIS: &str = "basis";
pub const SCENARIO: &str = "scenario";
pub const TOLERANCE: &str = "tolerance_percent";
pub const VERSION: &str = "schema_version";

choices! {
    /// Where a record's figures come from.
    pub enum Basis {
        Measured = "measured",
        /// Run on fake tensors.
        Traced = "traced",
        Estimated = "estimated",
        Synthetic = "synthetic",
    }
}

/// Any other key that ends in one of these must be a number.
pub const UNITS: [&str; 6] = ["_gb", "_gib", "_ms", "_percent", "_tflops", "_tokens"];
/// A key with one of these words may be negative.
pub const SIGNED_WORDS: [&str; 3] = ["delta", "drift", "gain"];

const fn field(
    key: &'static str,
    label: &'static str,
    unit: &'static str,
    kind: FieldKind,
    required: bool,
    help: &'static str,
) -> Field {
    Field { key, label, unit, kind, required, help }
}

#[rustfmt::skip]
pub static FIELDS: [Field; 12] = [
    field(FORWARD, "Forward pass", "TFLOP", FieldKind::Positive, true,
        "The arithmetic in one forward pass, in 10^12 FLOPs. It is an amount, not a rate."),
    field(RECOMPUTE, "Recomputed", "TFLOP", FieldKind::NotNegative, true,
        "The part of the forward pass that runs a second time. Its share of the forward pass is the FLOP tax."),
    field(LIMIT, "Tax limit", "%", FieldKind::NotNegative, true,
        "The highest FLOP tax that you accept. A tax exactly at the limit passes."),
    field(SAVED, "Memory saved", "GB", FieldKind::NotNegative, true,
        "How much less activation memory one GPU needs than with no recomputation."),
    field(VRAM, "GPU memory", "GB", FieldKind::Positive, true,
        "The memory of one GPU. An H100 that is sold as \"80 GB\" has 85.0 GB."),
    field(OBSERVED_AT, "Observed on", "", FieldKind::Date, true,
        "When the figures were obtained: a date like 2026-10-08, or a timestamp."),
    field(POPULATION, "Population", "", FieldKind::Text, true,
        "Say what the figures describe: the model, the length and the hardware. Write \"synthetic\" if they are made up."),
    field(STATED_TAX, "Stated tax", "%", FieldKind::NotNegative, false,
        "The tax as the record's author states it. It is checked against the figures, and does not follow your edits."),
    field(BASIS, "Basis", "", FieldKind::Basis, false,
        "This says whether the figures were measured, traced on fake tensors, estimated or made up."),
    field(TOLERANCE, "Tolerance", "%", FieldKind::NotNegative, false,
        "The figures may lie this far from what the scenario gives. Left blank, it is 10 %."),
    field(VERSION, "Format version", "", FieldKind::Version, false,
        "The version of the record format is 1. It may be left blank."),
    field(SCENARIO, "Scenario", "", FieldKind::Scenario, false,
        "The run that the figures describe."),
];

/// The field that `key` names, in any letter case or word style.
pub fn find(key: &str) -> Option<&'static Field> {
    FIELDS.iter().find(|field| key.len() <= 64 && alike(field.key, key))
}

/// The key under which `record` holds a field, so that an edit keeps the author's spelling.
pub fn spelling<'a>(record: &'a Json, key: &'a str) -> &'a str {
    let names_it = |name: &&str| find(name).is_some_and(|field| field.key == key);
    record.members().iter().map(|(name, _)| name.as_str()).find(names_it).unwrap_or(key)
}

pub fn get<'a>(record: &'a Json, key: &str) -> Option<&'a Json> {
    record.get(spelling(record, key))
}

/// Null removes the field.
pub fn put(record: &mut Json, key: &str, value: Json) {
    let key = spelling(record, key).to_owned();
    if value == Json::Null { record.remove(&key) } else { record.set(&key, value) }
}

#[cfg(test)]
mod tests {
    use super::{FORWARD, VRAM, put};
    use crate::common::json::{Document, Json};

    const WRITTEN: &str = r#"{
  "zeta": 1.50,
  "Total VRAM GB": 8E+1,
  "forward_flops_tflops": "1e",
  "twice": null,
  "twice": true
}
"#;

    #[test]
    fn an_edit_changes_only_its_own_value() {
        let edited = |field, value| {
            let mut record = Document::read(WRITTEN.as_bytes()).unwrap().value;
            put(&mut record, field, value);
            record.pretty()
        };
        for (typed, saved) in [(" 40.0 ", "40.0"), ("4e", "\"4e\""), ("12,5", "\"12,5\""), ("1e309", "\"1e309\"")] {
            assert_eq!(edited(VRAM, Json::typed(typed)), WRITTEN.replace("8E+1", saved));
        }
        assert_eq!(edited(FORWARD, Json::Null), WRITTEN.replace("  \"forward_flops_tflops\": \"1e\",\n", ""));
    }
}
