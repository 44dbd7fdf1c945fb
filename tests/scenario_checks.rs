//! A record against its scenario: the two checks, and the slips that explain a mismatch.

#[path = "support/records.rs"]
mod records;

use records::*;
use serde_json::Value;

const MISMATCH: &str = "scenario-mismatch";
const NO_FIT: &str = "scenario-does-not-fit";
const GIB: f64 = 1_073_741_824.0;

/// Sizes chosen so that the FLOPs are round. A token costs two FLOPs a weight, and 4 × length × hidden in attention.
const MODEL: &str = r#"{"model_type": "llama", "num_hidden_layers": 10, "hidden_size": 1000, "vocab_size": 10000,
    "intermediate_size": 4000, "num_attention_heads": 10}"#;
/// 10 layers × 10,000 tokens × (2 × 16e6 + 4 × 10,000 × 1,000), in TFLOP.
const LAYERS: f64 = 7.2;
/// The layers, and 10,000 tokens × 2 × 1e7 for the head.
const WHOLE: f64 = 7.4;

const SCENARIO: [(&str, &str); 6] = [
    ("model", MODEL),
    ("sequence_length", "10000"),
    ("attention_flops", "\"dense\""),
    ("policy", "\"full\""),
    ("reentrant", "true"),
    ("gpu", r#"{"vram_gib": 93.1322574615478515625, "tflops": 500, "bandwidth_gb_per_s": 2000}"#),
];

fn memory(changes: &[(&str, &str)], key: &str) -> f64 {
    estimate(&object(&SCENARIO, changes))["memory"][key].as_f64().unwrap()
}

/// What the baseline holds and what the scenario saves, in GB.
fn held_and_saved(changes: &[(&str, &str)]) -> (f64, f64) {
    let baseline = memory(&[changes, &[("policy", "\"none\"")]].concat(), "held_bytes");
    (baseline / 1e9, (baseline - memory(changes, "held_bytes")) / 1e9)
}

/// Audits the figures that are true of the unchanged scenario, on its GPU of 100 GB, with `claims` over them.
fn audit(changes: &[(&str, &str)], claims: &[(&str, f64)]) -> Value {
    let honest = [(FORWARD, WHOLE), (RECOMPUTE, LAYERS), (LIMIT, 1e9), (SAVED, held_and_saved(&[]).1), (VRAM, 100.0)];
    let figures: Vec<_> = honest.iter().chain(claims).map(|(key, value)| (*key, value.to_string())).collect();
    let scenario = object(&SCENARIO, changes);
    let members = figures.iter().map(|(key, text)| (*key, text.as_str())).chain([("scenario", scenario.as_str())]);
    check_with(&members.collect::<Vec<_>>())
}

fn mismatch(changes: &[(&str, &str)], claims: &[(&str, f64)]) -> Option<Value> {
    let about_first = |issue: &&Value| issue["code"] == MISMATCH && issue["field"] == claims[0].0;
    audit(changes, claims)["issues"].as_array().unwrap().iter().find(about_first).map(|issue| issue["message"].clone())
}

#[track_caller]
fn assert_slip(changes: &[(&str, &str)], claims: &[(&str, f64)], phrase: &str) {
    assert_says(&mismatch(changes, claims).expect("a mismatch"), &[phrase]);
}

#[test]
fn true_figures_pass_both_checks() {
    let report = audit(&[], &[]);
    assert_eq!([&report["status"], outcome(&report, MISMATCH), outcome(&report, NO_FIT)], ["pass"; 3]);
    let derived = [FORWARD, RECOMPUTE, VRAM].map(|key| report["derived"][key].as_f64().unwrap());
    assert_eq!(derived, [WHOLE, LAYERS, 100.0]);
}

#[test]
fn a_figure_may_lie_ten_percent_from_the_derived_value() {
    for (key, low, high) in [(FORWARD, 6.66, 8.14), (RECOMPUTE, 6.48, 7.92), (VRAM, 90.0, 110.0)] {
        let fires = [low - 1e-9, low, high, high + 1e-9].map(|claim| mismatch(&[], &[(key, claim)]).is_some());
        assert_eq!(fires, [true, false, false, true], "{key}");
    }
    let saved = held_and_saved(&[]).1;
    let fires = [0.899, 0.901, 1.099, 1.101].map(|share| mismatch(&[], &[(SAVED, share * saved)]).is_some());
    assert_eq!(fires, [true, false, false, true]);
    assert_eq!(audit(&[], &[(VRAM, 111.0)])["status"], "review");
}

#[test]
fn the_record_may_set_its_tolerance() {
    let fires = |vram, tolerance| mismatch(&[], &[(VRAM, vram), ("tolerance_percent", tolerance)]).is_some();
    assert_eq!([fires(150.0, 50.0), fires(150.001, 50.0)], [false, true]);
    assert_eq!([fires(100.0, 0.0), fires(100.001, 0.0)], [false, true]);
    assert_eq!(outcome(&audit(&[], &[("tolerance_percent", -1.0)]), MISMATCH), "unknown");
}

#[test]
fn a_difference_under_half_a_point_of_tax_or_a_hundredth_of_the_baseline_never_fires() {
    let none = [("policy", "\"none\"")];
    let fires = |key, claim| mismatch(&none, &[(key, claim)]).is_some();
    assert_eq!([0.036_999, 0.037, 0.037_001].map(|claim| fires(RECOMPUTE, claim)), [false, true, true]);
    let held = held_and_saved(&[]).0;
    assert_eq!([0.009_999, 0.010_001].map(|share| fires(SAVED, share * held)), [false, true]);
}

#[test]
fn a_run_fits_up_to_the_last_byte() {
    let peak = memory(&[], "peak_bytes");
    let fit = |spare_bytes: f64| {
        let gpu = format!(r#"{{"vram_gib": {}}}"#, 2.0 + (peak + spare_bytes) / GIB);
        outcome(&audit(&[("gpu", &gpu), ("reserve_gib", "2")], &[]), NO_FIT).clone()
    };
    assert_eq!([1.0, 0.0, -1.0].map(fit), ["pass", "pass", "review"]);
}

#[test]
fn a_scenario_with_no_gpu_takes_the_records_vram_as_its_capacity() {
    let least = (memory(&[], "peak_bytes") + memory(&[], "reserve_bytes")) / 1e9;
    let with = |vram| audit(&[("gpu", "")], &[(VRAM, vram)]);
    assert_eq!(outcome(&with(least + 0.001), NO_FIT), "pass");
    let too_small = with(least - 0.001);
    assert!(codes(&too_small).contains(&NO_FIT));
    assert_eq!(outcome(&too_small, MISMATCH), "pass");
    assert_eq!(outcome(&with(-1.0), NO_FIT), "unknown");
}

#[test]
fn an_estimate_of_a_record_does_not_guess_its_capacity_or_its_scenario() {
    let scenario = object(&SCENARIO, &[("gpu", "")]);
    let with = |change| estimate(&record(&[("scenario", &scenario), change]));
    assert_eq!(with((FORWARD, "-1"))["memory"]["capacity_bytes"], 80_000_000_000_u64);
    assert_eq!(refusal(&with((VRAM, "\"24 GB\"")), "wrong-type")["field"], VRAM);
    refusal(&with(("Scenario", "{}")), "duplicate-key");
}

#[test]
fn an_absent_textual_or_unsupported_scenario_leaves_its_checks_unknown() {
    let unsupported = r#"{"model": {"model_type": "rwkv"}, "sequence_length": 1024}"#;
    for scenario in ["", "\"a long run\"", unsupported] {
        let report = check_with(&[("scenario", scenario)]);
        assert_eq!(report["status"], "pass");
        assert_eq!([outcome(&report, MISMATCH), outcome(&report, NO_FIT)], ["unknown"; 2]);
    }
    assert_says(&check_with(&[("scenario", unsupported)])["notes"], &["rwkv", "not supported"]);
}

#[test]
fn a_malformed_scenario_makes_the_record_invalid() {
    assert_eq!(refusal(&audit(&[("policy", "\"ful\"")], &[]), "unknown-value")["field"], "scenario.policy");
    refusal(&check_with(&[("scenario", "[]")]), "wrong-type");
    refusal(&check_with(&[("scenario", r#"{"model": {"model_type": "rwkv"}}"#)]), "missing-key");
}

#[test]
fn the_other_counting_of_attention_is_named() {
    // Causal counting halves the 4 TFLOP of attention.
    assert_slip(&[], &[(FORWARD, WHOLE - 2.0)], "matches causal counting");
    assert_slip(&[], &[(RECOMPUTE, LAYERS - 2.0)], "matches causal counting");
    assert_slip(&[("attention_flops", "\"causal\"")], &[(FORWARD, WHOLE)], "matches dense counting");
}

#[test]
fn a_whole_step_taken_for_the_forward_pass_is_named() {
    // A fused kernel's backward pass is 2.5 times its forward, which adds 2 TFLOP.
    for step in [3.0 * WHOLE, 3.0 * WHOLE + 2.0, 3.0 * WHOLE + 2.0 + LAYERS] {
        assert_slip(&[], &[(FORWARD, step)], "a whole step, forward and backward;");
    }
    assert_slip(&[], &[(FORWARD, 3.0 * (WHOLE - 2.0))], "a whole step, forward and backward, with causal counting");
}

#[test]
fn gib_for_gb_is_named() {
    let narrow = ("tolerance_percent", 5.0);
    assert_slip(&[], &[(VRAM, 93.13), narrow], "the figure in GiB");
    assert_slip(&[], &[(VRAM, 107.4), narrow], "converted as if it were GiB");
    assert_slip(&[], &[(SAVED, held_and_saved(&[]).1 * 1e9 / GIB), narrow], "the figure in GiB");
}

#[test]
fn a_factor_of_ten_and_swapped_figures_are_named() {
    for claim in [(FORWARD, 10.0 * WHOLE), (RECOMPUTE, LAYERS / 10.0)] {
        assert_slip(&[], &[claim], "factor of ten");
    }
    assert_slip(&[], &[(SAVED, 100.0)], "may be swapped");
}

#[test]
fn a_factor_of_a_thousand_is_named() {
    for claim in [(FORWARD, 7400.0), (RECOMPUTE, 0.0072), (SAVED, 1000.0 * held_and_saved(&[]).1), (VRAM, 0.1)] {
        assert_slip(&[], &[claim], "factor of 1,000");
    }
}

#[test]
fn a_rate_for_an_amount_is_named() {
    assert_slip(&[], &[(FORWARD, 500.0)], "matches the GPU's rate");
    assert_slip(&[], &[(FORWARD, 210.0)], "could be a rate");
}

#[test]
fn the_total_over_several_gpus_is_named() {
    assert_slip(&[("tensor_parallel", "2")], &[(FORWARD, WHOLE)], "total over 2 GPUs");
    for claim in
        [(FORWARD, 8.0 * WHOLE), (RECOMPUTE, 8.0 * LAYERS), (SAVED, 8.0 * held_and_saved(&[]).1), (VRAM, 800.0)]
    {
        assert_slip(&[("data_parallel", "8")], &[claim], "total over 8 GPUs");
    }
    assert_slip(&[("tensor_parallel", "2"), ("data_parallel", "8")], &[(FORWARD, 8.0 * WHOLE)], "total over 16 GPUs");
}

#[test]
fn another_unit_is_named() {
    assert_slip(&[], &[(FORWARD, WHOLE * 1e12)], "the figure in FLOPs");
    assert_slip(&[], &[(RECOMPUTE, LAYERS / 2.0)], "multiply-adds");
    assert_slip(&[], &[(VRAM, 1e11)], "the figure in bytes");
    assert_slip(&[], &[(VRAM, 95_367.0)], "the figure in MiB");
}

#[test]
fn gib_for_gb_is_noted_where_it_passes() {
    let report = audit(&[], &[(VRAM, 93.13)]);
    assert_eq!(report["status"], "pass");
    assert_says(&report["notes"], &["total_vram_gb is within the tolerance. It matches the figure in GiB"]);
    assert!(!audit(&[], &[(VRAM, 97.0)])["notes"].to_string().contains("GiB"));
}

#[test]
fn the_savings_of_eager_attention_under_a_fused_kernel_are_named() {
    assert_slip(&[], &[(SAVED, held_and_saved(&[("attention", "\"eager\"")]).1)], "the saving under eager attention");
    let claim = (SAVED, 0.7 * held_and_saved(&[]).0);
    assert_slip(&[("policy", "\"core-attention\"")], &[claim], "Such savings belong to eager attention");
}

#[test]
fn a_checkpointing_saving_in_prefill_is_named() {
    for policy in ["\"full\"", ""] {
        let prefill = [("mode", "\"prefill\""), ("policy", policy)];
        assert_slip(&prefill, &[(SAVED, 30.0)], "Prefill has no backward pass");
        assert_slip(&prefill, &[(RECOMPUTE, LAYERS)], "Prefill has no backward pass");
    }
}

#[test]
fn a_mismatch_that_no_slip_explains_gets_no_explanation() {
    for (forward, tolerance) in [(11.0, 10.0), (7.55, 1.0)] {
        let message = mismatch(&[], &[(FORWARD, forward), ("tolerance_percent", tolerance)]).unwrap();
        assert!(message.as_str().unwrap().ends_with(&format!("the tolerance is {tolerance} %.")), "{message}");
    }
}
