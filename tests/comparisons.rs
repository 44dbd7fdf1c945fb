//! Records and scenarios side by side, as a table and as a file.

#[path = "support/records.rs"]
mod records;

use records::*;

const SAVED_FILE: &str = include_str!("../fixtures/comparisons/version-1.json");
const SYNTHETIC: &str = "fixtures/pass/synthetic.json";

#[test]
fn a_comparison_of_version_1_opens_for_ever() {
    let table = run(&["compare", "-", "--format", "markdown"], SAVED_FILE).stdout;
    assert_says(&table.into(), &["3 rows", "| pass |", "| review |", "lora.json", "1 × A100-80"]);
    let (then, now) = (parsed(SAVED_FILE), parsed(&run(&["compare", "-", "--format", "json"], SAVED_FILE).stdout));
    for (then, now) in (0..3).map(|row| (&then["rows"][row], &now["rows"][row])) {
        assert_eq!([&then["name"], &then["follows"]], [&now["name"], &now["follows"]]);
        assert_eq!(then["record"]["population"], now["record"]["population"]);
    }
}

#[test]
fn a_record_keeps_its_text_in_the_file() {
    let text = record(&[(SAVED, "4.0E+1")]).replace('\n', "\r\n");
    let file = run(&["compare", SYNTHETIC, "-", "--format", "json"], &text).stdout;
    assert_eq!(parsed(&file)["rows"][1]["text"], text);
    assert_eq!(run(&["compare", "-", "--format", "json"], &file).stdout, file);
}

#[test]
fn rows_are_sorted_with_the_unknown_last() {
    let files = ["fixtures/invalid/broken.json", "fixtures/review/contradiction.json", SYNTHETIC];
    let sorted = parsed(&run(&[&["compare", "--format", "json", "--sort", "tax"], &files[..]].concat(), "").stdout);
    assert_eq!([2, 1, 0].map(|place| sorted["rows"][place]["name"].as_str().unwrap()), files);
}

#[test]
fn a_file_cannot_pass_other_figures_off_as_our_estimate() {
    let saved = |text: String| parsed(&run(&["compare", "-", "--format", "json"], text).stdout);
    let original = saved(r#"{"model": "gpt2", "sequence_length": 64}"#.into());
    let mut file = original.clone();
    file["rows"][0]["record"][SAVED] = 1.into();
    assert_eq!(saved(file.to_string()), original);
    // Without its run, a row with a limit and other figures than ours is somebody's claim.
    file["rows"][0].as_object_mut().unwrap().remove("run");
    file["rows"][0]["record"][LIMIT] = 50.into();
    let row = &saved(file.to_string())["rows"][0];
    assert_eq!((&row["follows"], &row["record"][SAVED]), (&false.into(), &1.into()));
}

#[test]
fn a_damaged_or_newer_comparison_is_refused_by_name() {
    for (file, cause) in [
        (r#"{"comparison_version": 2, "rows": []}"#, "newer"),
        (r#"{"comparison_version": 1, "rows": 3}"#, "must be a list"),
        (r#"{"comparison_version": 1, "rows": [{"name": "a", "record": 1}]}"#, "needs a name"),
    ] {
        assert_says(&run(&["compare", "-", "--format", "markdown"], file).stdout.into(), &["invalid", cause]);
    }
    assert_says(&check(SAVED_FILE)["issues"], &["This is a comparison"]);
}

#[test]
fn only_fields_whose_values_differ_are_listed() {
    let own = include_str!("../fixtures/pass/synthetic.json");
    assert_says(&run(&["compare", SYNTHETIC, "-"], own.replace("480", "4.800e2")).stdout.into(), &["No field differs"]);
    let longer = run(&["compare", SYNTHETIC, "-"], own.replace("480", "480.0000000000000000001")).stdout;
    assert_says(&longer.into(), &["480.0000000000000000001"]);
}

#[test]
fn a_comparisons_report_has_its_chosen_pair() {
    let mut saved = parsed(SAVED_FILE);
    (saved["from"], saved["to"]) = ("scenarios/lora.json".into(), "pass/synthetic.json".into());
    let report = run(&["compare", "-", "--format", "markdown"], saved.to_string()).stdout;
    assert_says(&report.into(), &["Field by field: scenarios/lora.json and pass/synthetic.json"]);
}
