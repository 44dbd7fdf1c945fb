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
    let repaired = audit.findings().flat_map(|problem| &problem.repairs).map(|repair| {
        let mut record = document.value.clone();
        repair.apply(&mut record);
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
    for key in ["total_vram", "vram_gb", "totalVram", "toatl_vram_gb"] {
        assert_repairs("total_vram_gb", key, &["total_vram_gb"]);
    }
    assert_repairs("tax_percent", "tax_precent", &["tax_percent"]);
    assert_repairs("max_allowed_flop_tax_percent", "max_flop_tax", &["max_allowed_flop_tax_percent"]);
    assert_repairs("recompute_flops_tflops", "recomputed_tflops", &["recompute_flops_tflops"]);
    assert_repairs("forward_flops_tflops", "forward_flops_tflop", &["forward_flops_tflops"]);
}

#[test]
fn a_key_in_another_unit_is_not_renamed() {
    for key in ["total_vram_gib", "totalVramGiB", "total_vram_mib", "total_vram_tb"] {
        assert_repairs("total_vram_gb", key, &[]);
        let audit = Audit::of_bytes(RECORD.replace("total_vram_gb", key).as_bytes());
        assert!(audit.record.problems[0].message.ends_with(&format!("has \"{key}\". Add the figure in GB.")));
    }
    assert_repairs("forward_flops_tflops", "forward_flops_pflops", &[]);
}

#[test]
fn a_key_that_means_something_else_is_not_renamed() {
    for (field, others) in [
        ("forward_flops_tflops", &["backward_flops_tflops", "forward_flops", "total_flops_tflops", "flops_tflops"][..]),
        ("recompute_flops_tflops", &["precompute_flops_tflops", "compute_flops_tflops"]),
        (
            "activation_memory_saved_gb",
            &["activation_memory_peak_gb", "activation_memory_used_gb", "activation_memory_gb"],
        ),
        (
            "max_allowed_flop_tax_percent",
            &["min_allowed_flop_tax_percent", "flop_tax_percent", "max_allowed_time_tax_percent"],
        ),
        ("total_vram_gb", &["total_ram_gb", "total_sram_gb", "used_vram_gb"]),
    ] {
        others.iter().for_each(|other| assert_repairs(field, other, &[]));
    }
}

#[test]
fn either_value_of_a_key_that_stands_twice_can_be_kept() {
    for key in ["total_vram_gb", "totalVramGb"] {
        let second = format!(r#""{key}": 200"#);
        assert_repairs(VRAM, &format!("{VRAM}, {second}"), &[VRAM, &second]);
    }
    assert_repairs(VRAM, &format!("{VRAM}, {VRAM}"), &[VRAM]);
    let nested = |members: &str| format!(r#"{VRAM}, "a": 1, "runs": [{{"a": 1}}, {{{members}}}]"#);
    assert_repairs(VRAM, &nested(r#""a": 1, "a": 2"#), &[&nested(r#""a": 1"#), &nested(r#""a": 2"#)]);
}

#[test]
fn a_mistake_inside_the_scenario_has_its_place_and_its_fix() {
    let with = |keys: &str| format!("{{\"population\": \"x\",\n\"Scenario\": {{\"model\": \"gpt2\",\n{keys}}}}}");
    for (keys, position, label) in [
        ("\"seq_len\": 64", (3, 12), "Rename to sequence_length"),
        ("\"sequence_length\": 64,\n \"policy\": \"ful\"", (4, 12), "Use full"),
        ("\"sequence_length\": 64,\n\"sequence_length\": 32", (4, 20), "Keep 64"),
    ] {
        let mut document = Document::read(with(keys).as_bytes()).unwrap();
        let problem = Audit::of(&document).record.problems.swap_remove(0);
        assert_eq!((problem.position, problem.repairs[0].label()), (Some(position), label.into()));
        problem.repairs[0].apply(&mut document.value);
        assert!(Audit::of(&Document::of(document.value)).scenario().is_some(), "{keys}");
    }
}

#[test]
fn a_check_is_headed_by_what_it_found() {
    let titles =
        |record: &str| Vec::from_iter(Audit::of_bytes(record.as_bytes()).checks.iter().map(|check| check.title()));
    let failed = titles(include_str!("../../fixtures/review/contradiction.json"));
    assert_eq!(titles(RECORD)[..1], ["The tax is within the limit"]);
    assert_eq!(failed[..2], ["The tax is over the limit", "The recomputation is more than one forward pass"]);
    assert_eq!(failed[5], "Whether the run fits was not estimated");
}

#[test]
fn a_stale_tax_is_updated_or_removed_in_the_authors_spelling() {
    for key in ["flop_tax", "flopTax"] {
        assert_repairs(VRAM, &format!(r#""{key}": 35, {VRAM}"#), &[&format!(r#""{key}": 20, {VRAM}"#), VRAM]);
    }
}
