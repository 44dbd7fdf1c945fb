//! What is read with a note, what is refused with its cause, and the limits.

#[path = "support/records.rs"]
mod records;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use records::*;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn other_encodings_are_read_like_a_clean_file_with_a_note() {
    let text = record(&[("population", "\"synthétique 😀\"")]);
    let marked = format!("\u{FEFF}{text}");
    for (bytes, note) in [
        (marked.clone().into_bytes(), "byte-order mark"),
        (utf16(&marked, u16::to_le_bytes), "UTF-16"),
        (utf16(&marked, u16::to_be_bytes), "UTF-16"),
        (utf16(&text, u16::to_le_bytes), "UTF-16"),
        (utf16(&text, u16::to_be_bytes), "UTF-16"),
    ] {
        let mut report = check(bytes);
        assert_says(&std::mem::replace(&mut report["notes"], parsed("[]")), &[note]);
        assert_eq!(report, check(&text));
    }
}

#[test]
fn line_endings_change_neither_the_verdict_nor_a_position() {
    for text in [record(&[]), record(&[(VRAM, "\"80\"")]), record(&[(VRAM, "NaN")])] {
        ["\r\n", "\r"].iter().for_each(|ending| assert_eq!(check(text.replace('\n', ending)), check(&text)));
    }
}

#[test]
fn bytes_that_are_not_text_are_refused_with_the_cause() {
    let cases: [(&[u8], &str); 4] = [
        (b"{\n\"population\": \"caf\xE9\"}", "line 2 has the byte 0xE9"),
        (b"\xFF\xFE{\0}", "cut short"),
        (b"\xFF\xFE\0\0{\0\0\0", "UTF-32"),
        (b"\x1F\x8B\x08", "compressed"),
    ];
    cases.iter().for_each(|(bytes, cause)| assert_says(&refusal(&check(bytes), "bad-encoding")["message"], &[cause]));
}

#[test]
fn a_known_key_is_read_in_any_case_or_word_style() {
    for (key, spelling) in [("observedAt", "observed_at"), (VRAM, "Total VRAM GB"), (FORWARD, "forwardFlopsTflops")] {
        let report = check(record(&[]).replace(key, spelling));
        assert_eq!(report["status"], "pass");
        assert_says(&report["notes"], &[spelling, key]);
    }
}

#[test]
fn a_misspelt_key_gets_a_suggestion_and_is_not_used() {
    let report = check(record(&[]).replace(RECOMPUTE, "recompute_flop_tflops"));
    assert_says(&refusal(&report, "missing-key")["message"], &["\"recompute_flop_tflops\""]);
    assert!(report["flop_tax"].is_null());
    assert_says(&check_with(&[("tolerence_percent", "5")])["notes"], &["Did you mean tolerance_percent?"]);
}

#[test]
fn a_key_that_stands_twice_is_refused_and_neither_value_is_used() {
    for second in [VRAM, "Total VRAM GB"] {
        let report = check(record(&[("second", "8")]).replace("second", second));
        let problem = refusal(&report, "duplicate-key");
        assert_eq!((problem["field"].as_str(), problem["line"].as_u64()), (Some(VRAM), Some(9)));
        assert_eq!(outcome(&report, "saving-exceeds-vram"), "unknown");
    }
    refusal(&check_with(&[("run_id", "1"), ("runId", "1")]), "duplicate-key");
    let nested = check_with(&[("extra", r#"[{"a": 1, "a": 2}]"#)]);
    assert_says(&refusal(&nested, "duplicate-key")["message"], &["extra.a"]);
}

fn check_date(date: &str) -> serde_json::Value {
    check_with(&[("observedAt", &format!("\"{date}\""))])
}

#[test]
fn a_standard_date_or_timestamp_is_taken_as_it_is() {
    for date in ["2024-02-29", "2000-02-29", "2026-10-08T23:59:60Z", "2026-10-08t00:00:00.125-07:30"] {
        let report = check_date(date);
        assert_eq!((&report["observedAt"], &report["notes"]), (&date.into(), &parsed("[]")));
    }
}

#[test]
fn a_date_with_one_reading_is_read_with_a_note() {
    for (date, day) in [
        ("2026/10/08", "2026-10-08"),
        ("8 Oct 2026", "2026-10-08"),
        ("October 8, 2026", "2026-10-08"),
        ("2026-10-08 14:30", "2026-10-08"),
        ("13/10/2026", "2026-10-13"),
        ("10/13/2026", "2026-10-13"),
        ("10.10.2026", "2026-10-10"),
    ] {
        let report = check_date(date);
        assert_eq!([&report["status"], &report["observedAt"]], ["pass", day]);
        assert_says(&report["notes"], &[date, day]);
    }
}

#[test]
fn any_other_date_is_refused_with_the_cause() {
    let refused =
        |date: &str, phrases: &[&str]| assert_says(&refusal(&check_date(date), "bad-date")["message"], phrases);
    refused("08/10/2026", &["line 3, column 15", "2026-10-08", "2026-08-10"]);
    for date in ["2026-02-29", "1900-02-29", "2026-04-31", "2026-13-01", "2026-10-00", "2026-02-30T00:00:00Z"] {
        refused(date, &["no day in the calendar"]);
    }
    for date in ["", "yesterday", "08/10/26", "2026-10", "2026-10-08T24:00:00Z", "2026-10-08T12:00:00+25:00"] {
        refused(date, &["like 2026-10-08"]);
    }
    refusal(&check_with(&[("observedAt", "20261008")]), "wrong-type");
}

#[test]
fn a_refusal_gives_the_line_the_column_the_cause_and_the_repair() {
    // The value stands on line 8, from column 18.
    for (value, code, column, cause, repair) in [
        ("80 // H100", "not-json", 21, "comments", "Remove"),
        ("/* H100 */ 80", "not-json", 18, "comments", "Remove"),
        ("80,", "not-json", 20, "trailing comma", "Remove"),
        ("“80”", "not-json", 18, "Curly quotes", "straight"),
        ("\"é”,\n\"a\": 1", "not-json", 20, "Curly quotes", "straight"),
        ("'80'", "not-json", 18, "Single quotes", "double"),
        ("\"80\"", "wrong-type", 18, "the text \"80\"", "Write 80,"),
        ("\"80 GB\"", "wrong-type", 18, "the text \"80 GB\"", "Write 80,"),
        ("\"12,5\"", "wrong-type", 18, "the text \"12,5\"", "Write 12.5,"),
        ("12,5", "not-json", 20, "decimal comma", "point"),
        ("1,500", "not-json", 19, "thousands separator", "Remove"),
        ("80 GB", "not-json", 18, "\"80 GB\"", "no unit"),
        ("25%", "not-json", 18, "\"25%\"", "no unit"),
        ("NaN", "not-json", 18, "NaN", "null"),
        ("-Infinity", "not-json", 18, "Infinity", "finite"),
        ("nan", "not-json", 18, "\"nan\"", "null"),
        ("080", "not-json", 18, "\"080\"", "Write a number like"),
        ("1 000", "not-json", 18, "\"1 000\"", "Write a number like"),
        ("1e", "not-json", 18, "\"1e\"", "Write a number like"),
        ("2026-10-08", "not-json", 18, "\"2026-10-08\"", "double quotes"),
        ("None", "not-json", 18, "Python", "null"),
        ("\u{A0}80", "not-json", 18, "U+00A0", "plain space"),
        ("\"C:\\Users\"", "not-json", 21, "backslash", "\\\\"),
        ("\"é\ta\"", "not-json", 20, "control character", "\\u0009"),
        ("\"80", "not-json", 18, "closing quote", "cut short"),
        ("80\n\"a\": 1", "not-json", 20, "comma is missing", "comma"),
    ] {
        let report = check_with(&[(VRAM, value)]);
        let problem = refusal(&report, code);
        assert_says(&problem["message"], &[&format!("line 8, column {column}:"), cause, repair]);
        assert_eq!([&problem["line"], &problem["column"]], [8, column]);
    }
}

#[test]
fn a_record_is_one_whole_object() {
    let whole = record(&[]);
    for (text, code, cause) in [
        (" \n", "not-json", "empty"),
        ("population,observedAt\nx,y", "not-json", "starts with \"population,observedAt\""),
        (&whole[..whole.len() - 2], "not-json", "cut short"),
        (&whole.repeat(2), "not-json", "one object in each file"),
        (&format!("[{whole}]"), "not-an-object", "a list"),
        ("null", "not-an-object", "null"),
    ] {
        assert_says(&refusal(&check(text), code)["message"], &[cause]);
    }
}

#[test]
fn a_record_that_names_a_model_type_is_no_config_and_may_not_hold_nan() {
    let text = record(&[("model_type", "\"llama\""), ("loss", "NaN")]);
    ["population", "Population"]
        .iter()
        .for_each(|key| _ = refusal(&check(text.replace("population", key)), "not-json"));
}

#[test]
fn a_file_may_have_4_mib() {
    let mut bytes = record(&[]).into_bytes();
    bytes.resize(4 << 20, b' ');
    assert_eq!(check(&bytes)["status"], "pass");
    bytes.push(b' ');
    assert_says(&refusal(&check(&bytes), "too-large")["message"], &["4 MiB"]);
}

#[test]
fn nesting_may_have_64_levels() {
    for (open, close) in [("[", "]"), ("{\"a\":", "}")] {
        // The record itself is the first level.
        let nested = |levels: usize| check_with(&[("a", &(open.repeat(levels - 1) + "0" + &close.repeat(levels - 1)))]);
        assert_eq!(nested(64)["status"], "pass");
        [65, 100_000]
            .into_iter()
            .for_each(|n| assert_says(&refusal(&nested(n), "too-deep")["message"], &["64 levels"]));
    }
}

#[test]
fn a_number_may_have_100_digits_and_an_exponent_of_308() {
    for number in [&"9".repeat(100), &format!("1.{}", "0".repeat(99)), "1e308", "1E-308"] {
        assert_eq!(check_with(&[(SAVED, "0"), (VRAM, number)])["status"], "pass", "{number}");
    }
    for (number, limit) in [
        ("9".repeat(101).as_str(), "100 digits"),
        (&format!("1.{}", "0".repeat(100)), "100 digits"),
        ("1e309", "±308"),
        ("1e-309", "±308"),
        ("1e99999999999999999999", "±308"),
    ] {
        assert_says(&refusal(&check_with(&[("a", number)]), "number-too-large")["message"], &[limit]);
    }
}

#[test]
fn a_flood_of_problems_is_cut_short_with_a_note() {
    let keys: Vec<String> = (0..500).map(|index| format!("key{index}")).collect();
    let report = check_with(&keys.iter().map(|key| (key.as_str(), "-1")).collect::<Vec<_>>());
    assert_eq!(codes(&report), ["negative"; 100]);
    assert_says(&report["notes"], &["first 100"]);
}

#[test]
fn a_length_is_read_as_people_type_it_unless_it_has_two_readings() {
    let length = |typed: &str| estimate(&format!(r#"{{"model": "gpt2", "sequence_length": "{typed}"}}"#));
    for (typed, tokens) in
        [("32k", 32_768), ("1M", 1_048_576), ("1.5 K", 1536), ("32,768", 32_768), ("1", 1), ("128M", 1 << 27)]
    {
        assert_eq!(length(typed)["scenario"]["sequence_length"], tokens);
    }
    ["0", "134217729", "0.3k"].iter().for_each(|typed| _ = refusal(&length(typed), "out-of-range"));
    for typed in ["", "k", "-1", "1,5k", "1,500k", "0,125", "32kb", "1e3", "inf"] {
        assert_says(&refusal(&length(typed), "wrong-type")["message"], &["sequence_length", "like 4096 or 32k"]);
    }
    assert_says(&refusal(&length("32.000"), "wrong-type")["message"], &["ambiguous", "32000 or 32"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_bytes_are_refused_without_a_panic(
        bytes in prop_oneof![any::<Vec<u8>>(), r#"[\[\]{}",:\\/*'“”0-9a.e\n -]{0,40}"#.prop_map(String::into_bytes)],
    ) {
        for read in [recompute_tax::check, recompute_tax::estimate, recompute_tax::plan] {
            prop_assert_eq!(&parsed(&read(&bytes).to_string())["status"], "invalid");
        }
    }

    #[test]
    fn any_population_comes_back_as_it_was(text in proptest::collection::vec(any::<char>(), 0..40)) {
        let population = serde_json::Value::from(format!("x{}", String::from_iter(text)));
        prop_assert_eq!(&check_with(&[("population", &population.to_string())])["population"], &population);
    }
}
