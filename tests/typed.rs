//! The Rust API's typed results.

use recompute_tax::File;
use recompute_tax::typed::{self, Code, Fit, MemoryPart, RoughTime, Status};

#[test]
fn an_estimate_has_the_figures_of_the_json_answer() {
    let scenario = br#"{"model": "llama-3.1-8b", "sequence_length": "32k", "policy": "full"}"#;
    let (figures, json) =
        (typed::estimate(scenario).unwrap().figures, serde_json::to_value(recompute_tax::estimate(scenario)).unwrap());
    assert_eq!((figures.parameters, figures.fit), (8_030_261_248.0, Fit::DoesNotFit));
    assert_eq!(json["memory"]["peak_bytes"].as_u64(), Some(figures.memory.peak_bytes as u64));
    assert_eq!(figures.memory.peak_parts[&MemoryPart::Weights], 2.0 * figures.parameters);
    assert!(matches!(figures.rough_time, RoughTime::Training { step_ms: Some(_), .. }));
}

#[test]
fn a_plans_scenario_can_be_estimated_again() {
    let best = typed::plan(br#"{"model": "llama-3.2-1b", "sequence_length": "64k"}"#).unwrap().best.unwrap();
    let again = typed::estimate(best.scenario.to_string().as_bytes()).unwrap();
    assert_eq!(again.figures.memory.peak_bytes, best.estimate.memory.peak_bytes);
}

#[test]
fn a_refusal_is_an_error_with_typed_codes() {
    let refusal = typed::plan(br#"{"model": "gpt2"}"#).unwrap_err();
    assert_eq!(
        (refusal.issues[0].code, refusal.issues[0].field.as_deref()),
        (Code::MissingKey, Some("sequence_length"))
    );
    assert!(Box::<dyn std::error::Error>::from(refusal).to_string().contains("has no sequence_length"));
    let report = typed::check(include_bytes!("../fixtures/pass/synthetic.json"));
    assert_eq!((report.status, report.flop_tax), (Status::Pass, Some(20.0)));
}

#[test]
fn files_load_as_one_run_whose_fix_fits() {
    let config = File::new("run.yml", include_str!("../fixtures/trainers/axolotl.yaml"));
    let run = recompute_tax::load(&[File::new("log", include_str!("../fixtures/errors/logits.log")), config]).unwrap();
    assert_eq!(run.estimate().unwrap().figures.fit, Fit::DoesNotFit);
    let fix = run.diagnose().unwrap().fixes.remove(0);
    assert!(fix.diff.unwrap().starts_with("--- run.yml"));
    let fixed = run.with_keys(fix.changes.to_string().as_bytes()).unwrap().estimate().unwrap().figures;
    assert_eq!((fixed.fit, fixed.memory.peak_bytes), (Fit::Fits, fix.estimate.memory.peak_bytes));
}
