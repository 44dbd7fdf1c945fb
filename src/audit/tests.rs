//! The one-click repairs, which only the page offers.

use super::{Audit, Status};
use crate::common::json::Document;

const RECORD: &str = include_str!("../../fixtures/pass/synthetic.json");
const VRAM: &str = r#""total_vram_gb": 80"#;

/// Replaces `part` of a passing record with `faulty`. Each repair on offer must give one of `mended`, in order.
#[track_caller]
fn assert_repairs(part: &str, faulty: &str, mended: &[&str]) {
    let with = |text| Document::read(RECORD.replace(part, text).as_bytes()).unwrap();
    let document = with(faulty);
    let audit = Audit::of(&document);
    assert_ne!(audit.status(), Status::Pass);
    let repaired = audit.findings().flat_map(|problem| &problem.fixes).map(|fix| {
        let mut record = document.value.clone();
        fix.apply(&mut record);
        assert_eq!(Audit::of(&Document::of(record.clone())).status(), Status::Pass);
        record.compact()
    });
    assert_eq!(repaired.collect::<Vec<_>>(), mended.iter().map(|text| with(text).value.compact()).collect::<Vec<_>>());
}

#[test]
fn a_quoted_number_with_one_reading_loses_its_quotes() {
    for (key, typed, number) in
        [("total_vram_gb", "80", "80"), ("Total VRAM GB", " 80 gb", "80"), ("total_vram_gb", "79,50", "79.50")]
    {
        assert_repairs(VRAM, &format!(r#""{key}": "{typed}""#), &[&format!(r#""{key}": {number}"#)]);
    }
    assert_repairs("480", r#""480 TFLOP""#, &["480"]);
    assert_repairs("25", r#""25 %""#, &["25"]);
    assert_repairs("38.5", r#"".5""#, &["0.5"]);
    assert_repairs(VRAM, &format!(r#"{VRAM}, "flop_tax": "20%""#), &[&format!(r#"{VRAM}, "flop_tax": 20"#)]);
}

#[test]
fn a_quoted_number_in_another_unit_or_with_two_readings_has_no_repair() {
    for typed in ["480 FLOPs", "480 GFLOPs", "480 TFLOP/s", "480 %", "480k", "1,500", "1e"] {
        assert_repairs("480", &format!("\"{typed}\""), &[]);
    }
    assert_repairs("38.5", r#""38.5 GiB""#, &[]);
}

#[test]
fn an_ambiguous_date_offers_both_readings() {
    assert_repairs("2026-10-08", "08/10/2026", &["2026-10-08", "2026-08-10"]);
}

#[test]
fn an_unknown_basis_offers_the_nearest() {
    assert_repairs(r#""synthetic","#, r#""Traced","#, &[r#""traced","#]);
}

#[test]
fn a_misspelt_key_is_renamed_in_its_place() {
    assert_repairs("population", "popluation", &["population"]);
    assert_repairs("total_vram_gb", "total_ram_gb", &["total_vram_gb"]);
    assert_repairs("forward_flops_tflops", "forward_flops_tflop", &["forward_flops_tflops"]);
}

#[test]
fn a_key_in_another_unit_is_not_renamed() {
    for key in ["total_vram_gib", "totalVramGiB", "total_vram_mib", "total_vram_tb", "total_vram"] {
        assert_repairs("total_vram_gb", key, &[]);
    }
    assert_repairs("forward_flops_tflops", "forward_flops_pflops", &[]);
}

#[test]
fn the_second_of_two_keys_is_removed() {
    for key in ["total_vram_gb", "totalVramGb"] {
        assert_repairs(VRAM, &format!(r#"{VRAM}, "{key}": 8"#), &[VRAM]);
    }
}

#[test]
fn a_stale_tax_is_updated_or_removed_in_the_authors_spelling() {
    for key in ["flop_tax", "flopTax"] {
        assert_repairs(VRAM, &format!(r#""{key}": 35, {VRAM}"#), &[&format!(r#""{key}": 20, {VRAM}"#), VRAM]);
    }
}
