//! Each rule of the audit, on its boundary and on both sides of it.

#[path = "support/records.rs"]
mod records;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use records::*;

const OVER: &str = "flop-tax-over-limit";
const MISMATCH: &str = "flop-tax-mismatch";

#[track_caller]
fn assert_findings(changes: &[(&str, &str)], expected: &[&str]) {
    let report = check_with(changes);
    assert_eq!(codes(&report), expected, "{changes:?}");
    assert_eq!(report["status"], if expected.is_empty() { "pass" } else { "review" });
}

#[test]
fn a_pass_reports_the_tax_the_population_and_the_date() {
    let report = check_with(&[(FORWARD, "480"), (RECOMPUTE, "96")]);
    assert_eq!([&report["status"], &report["population"], &report["observedAt"]], ["pass", "synthetic", "2026-10-08"]);
    assert_eq!(report["flop_tax"], 20);
    assert!(report["basis"].is_null());
    assert!(!["compliant", "certified", "approved"].iter().any(|word| report.to_string().contains(word)));
}

#[test]
fn a_tax_equal_to_the_limit_passes() {
    assert_findings(&[(RECOMPUTE, "24.999999999999999999999")], &[]);
    assert_findings(&[(RECOMPUTE, "25")], &[]);
    assert_findings(&[(RECOMPUTE, "25.000000000000000000001")], &[OVER]);
    assert_findings(&[(RECOMPUTE, "0"), (LIMIT, "0")], &[]);
    assert_findings(&[(RECOMPUTE, "1e-300"), (LIMIT, "0")], &[OVER]);
    // In binary floating point this is 7.000000000000001.
    assert_findings(&[(FORWARD, "1"), (RECOMPUTE, "0.07"), (LIMIT, "7")], &[]);
}

#[test]
fn a_tax_just_over_the_limit_is_not_shown_as_equal_to_it() {
    let report = check_with(&[(RECOMPUTE, "25.000001")]);
    assert_eq!(report["issues"][0]["field"], RECOMPUTE);
    assert_says(&report["issues"][0]["message"], &["= 25.000001 % > 25 %", "at most 25 TFLOP", "allow 25.01 %"]);
}

#[test]
fn the_limit_is_tested_against_the_recomputed_tax_and_not_the_stated_one() {
    assert_findings(&[(RECOMPUTE, "25.4"), ("flop_tax", "25")], &[OVER]);
    assert_findings(&[("flop_tax", "90")], &[MISMATCH]);
}

#[test]
fn recomputation_may_equal_the_forward_pass() {
    assert_findings(&[(LIMIT, "200"), (RECOMPUTE, "99.999999999999999999")], &[]);
    assert_findings(&[(LIMIT, "200"), (RECOMPUTE, "1e2")], &[]);
    assert_findings(&[(LIMIT, "200"), (RECOMPUTE, "100.000000000000000001")], &["recompute-exceeds-forward"]);
}

#[test]
fn a_saving_may_equal_the_vram() {
    assert_findings(&[(SAVED, "79.999999999999999999")], &[]);
    assert_findings(&[(SAVED, "80.0")], &[]);
    assert_findings(&[(SAVED, "80.000000000000000001")], &["saving-exceeds-vram"]);
    let report = check_with(&[(SAVED, "500")]);
    assert_says(&report["issues"][0]["message"], &["can be estimated", "cannot have been measured"]);
}

#[test]
fn a_stated_tax_may_be_off_by_half_a_unit_of_its_last_digit() {
    for (stated, inside, outside) in [
        ("20", ["19.5", "20.5"], ["19.4999", "20.5001"]),
        ("20.0", ["19.95", "20.05"], ["19.9499", "20.0501"]),
        ("2e1", ["15", "25"], ["14.999", "25.001"]),
        ("0", ["0", "0.5"], ["0.5001", "1"]),
    ] {
        let with = |recompute| [("flop_tax", stated), (RECOMPUTE, recompute), (LIMIT, "100")];
        inside.into_iter().for_each(|recompute| assert_findings(&with(recompute), &[]));
        outside.into_iter().for_each(|recompute| assert_findings(&with(recompute), &[MISMATCH]));
    }
}

#[test]
fn a_stated_tax_with_many_digits_may_be_off_by_a_billionth() {
    let stated = ("flop_tax", "20.000000000000");
    assert_findings(&[stated, (RECOMPUTE, "20.000000019")], &[]);
    assert_findings(&[stated, (RECOMPUTE, "20.00000002")], &[]);
    assert_findings(&[stated, (RECOMPUTE, "20.000000021")], &[MISMATCH]);
    assert_findings(&[(FORWARD, "3"), (RECOMPUTE, "1"), (LIMIT, "50"), ("flop_tax", "33.33333333333333")], &[]);
}

#[test]
fn a_fraction_stated_as_the_tax_is_named() {
    assert_says(&check_with(&[("flop_tax", "0.2")])["issues"][0]["message"], &["a fraction", "state 20, or remove"]);
}

#[test]
fn every_required_key_is_required_and_null_does_not_supply_it() {
    for (key, _) in REQUIRED {
        for absent in ["", "null"] {
            assert_eq!(refusal(&check_with(&[(key, absent)]), "missing-key")["field"], key);
        }
    }
}

#[test]
fn a_missing_fact_stays_unknown_and_the_other_checks_still_run() {
    let report = check_with(&[(FORWARD, ""), (SAVED, "81")]);
    assert_eq!(report["status"], "invalid");
    assert_eq!(codes(&report), ["missing-key", "saving-exceeds-vram"]);
    assert!(report["flop_tax"].is_null());
    assert_eq!([outcome(&report, OVER), outcome(&report, "recompute-exceeds-forward")], ["unknown"; 2]);
}

#[test]
fn null_in_an_optional_key_means_unknown() {
    let optional = ["flop_tax", "basis", "scenario", "tolerance_percent", "schema_version", "peak_gb", "note"];
    let report = check_with(&optional.map(|key| (key, "null")));
    assert_eq!([&report["status"], outcome(&report, MISMATCH)], ["pass", "unknown"]);
}

#[test]
fn only_the_forward_pass_and_the_vram_must_be_above_zero() {
    for key in [FORWARD, VRAM] {
        ["0", "-0.0", "0e5"].iter().for_each(|zero| _ = refusal(&check_with(&[(key, zero)]), "not-positive"));
    }
    assert_findings(&[(FORWARD, "1e-300"), (VRAM, "1e-300"), (RECOMPUTE, "-0"), (LIMIT, "0"), (SAVED, "0.0")], &[]);
}

#[test]
fn a_figure_is_a_number_that_is_not_negative() {
    for key in [FORWARD, RECOMPUTE, LIMIT, SAVED, VRAM, "flop_tax", "tolerance_percent"] {
        assert_eq!(refusal(&check_with(&[(key, "-1e-300")]), "negative")["field"], key);
        for value in ["true", "\"20\"", "\"1e\"", "[20]", "{}"] {
            assert_eq!(refusal(&check_with(&[(key, value)]), "wrong-type")["field"], key);
        }
    }
}

#[test]
fn another_key_that_ends_in_a_unit_must_be_a_number() {
    for key in ["a_gb", "a_gib", "a_ms", "a_percent", "a_tflops", "a_tokens", "A_GB"] {
        assert_findings(&[(key, "1.5")], &[]);
        ["\"1.5\"", "false", "[]"].iter().for_each(|value| _ = refusal(&check_with(&[(key, value)]), "wrong-type"));
    }
    assert_findings(&[("items", "\"many\""), ("gb_note", "true"), ("inner", r#"{"a_gb": "text", "b": -1}"#)], &[]);
}

#[test]
fn only_a_delta_a_drift_or_a_gain_may_be_negative() {
    for key in ["delta", "loss_drift", "memory_delta_gb", "speedGain", "gains", "VRAMDeltas", "DRIFT_MS"] {
        assert_findings(&[(key, "-1")], &[]);
    }
    for key in ["loss", "bargain", "again_ms", "drifting", "deltaic"] {
        assert_eq!(refusal(&check_with(&[(key, "-1")]), "negative")["field"], key);
    }
}

#[test]
fn the_population_is_text_that_is_not_blank() {
    for blank in [r#""""#, r#"" \t\n""#, r#""\u00a0\u200b""#] {
        refusal(&check_with(&[("population", blank)]), "blank");
    }
    refusal(&check_with(&[("population", "7")]), "wrong-type");
}

#[test]
fn the_basis_is_one_of_four() {
    for basis in ["measured", "traced", "estimated", "synthetic"] {
        assert_eq!(check_with(&[("basis", &format!("{basis:?}"))])["basis"], basis);
    }
    let report = check_with(&[("basis", "\"mesured\"")]);
    assert_says(&refusal(&report, "unknown-value")["message"], &["nearest choice is measured"]);
}

#[test]
fn only_version_1_is_read() {
    assert_findings(&[("schema_version", "1")], &[]);
    assert_says(&refusal(&check_with(&[("schema_version", "2")]), "unsupported-version")["message"], &["newer"]);
    assert_says(&refusal(&check_with(&[("schema_version", "0")]), "unsupported-version")["message"], &["Write 1"]);
}

#[test]
fn each_fixture_has_the_status_of_its_folder() {
    for status in ["pass", "review", "invalid"] {
        let folder = std::fs::read_dir(format!("{}/fixtures/{status}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        paths.iter().for_each(|path| assert_eq!(check(std::fs::read(path).unwrap())["status"], status, "{path:?}"));
    }
}

#[test]
fn all_problems_and_findings_are_reported_at_once() {
    let broken = check(include_bytes!("../fixtures/invalid/broken.json"));
    assert_eq!(codes(&broken), ["bad-date", "negative", "wrong-type", "missing-key"]);
    let contradiction = check(include_bytes!("../fixtures/review/contradiction.json"));
    assert_eq!(codes(&contradiction), [OVER, "recompute-exceeds-forward", "saving-exceeds-vram", MISMATCH]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_limit_is_exact_at_any_scale(forward in 1..u128::from(u64::MAX), limit in 1..10_000u128, scale in -200..200) {
        // The limit is in hundredths of a percent.
        let over = |recompute: u128| {
            let (recompute, forward) = (format!("{recompute}e{}", scale - 4), format!("{forward}e{scale}"));
            codes(&check_with(&[(FORWARD, &forward), (RECOMPUTE, &recompute), (LIMIT, &format!("{limit}e-2"))])) == [OVER]
        };
        prop_assert_eq!([forward * limit - 1, forward * limit, forward * limit + 1].map(over), [false, false, true]);
    }
}

#[test]
fn swapped_figures_and_a_factor_of_ten_are_named_without_a_scenario() {
    for (changes, words) in [
        (
            &[(FORWARD, "96"), (RECOMPUTE, "480")][..],
            "may be swapped, or one may be off by a factor of ten, as 480 for 48",
        ),
        (&[(FORWARD, "4"), (RECOMPUTE, "480")], "may be swapped, or in different units"),
        (&[(LIMIT, "0.95")], "The limit looks like a fraction"),
        (&[(VRAM, "24"), (SAVED, "80")], "may be swapped"),
        (&[(FORWARD, "480"), (RECOMPUTE, "96"), ("flop_tax", "2.0")], "factor of ten"),
        (&[(FORWARD, "480"), (RECOMPUTE, "96"), ("flop_tax", "500")], "the other way round"),
    ] {
        let report = check_with(changes).to_string();
        assert!(report.contains(words), "{words} in {report}");
    }
}
