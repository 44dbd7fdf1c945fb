use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Document, Json, repaired};

const WRITTEN: &str = r#"{
  "zeta": 1.50,
  "Total VRAM GB": 8E+1,
  "forward_flops_tflops": "1e",
  "alpha": [
    -0,
    0.10000000000000000000000001,
    {
      "twice": null,
      "twice": true
    },
    [],
    {}
  ],
  "": "é \"\\ \n \u001b 😀"
}
"#;

fn read(text: &str) -> Json {
    Document::read(text.as_bytes()).unwrap().value
}

#[test]
fn order_unknown_keys_and_number_spelling_survive() {
    assert_eq!(read(WRITTEN).pretty(), WRITTEN);
}

#[test]
fn an_unedited_document_keeps_its_layout_too() {
    let text = "{ \"a\":1,\r\n\t\"b\": \"\\u0041\" }";
    assert_eq!(Document::read(text.as_bytes()).unwrap().text, text);
}

#[test]
fn each_obvious_slip_of_syntax_is_repaired() {
    for (broken, mended) in [
        ("{\"a\": 1 // one\n}", "{\"a\": 1 \n}"),
        ("{\"a\": 1 # one\n}", "{\"a\": 1 \n}"),
        ("{/* // */\"a\": \"/* kept */\"}", "{\"a\": \"/* kept */\"}"),
        ("```json\n{}\n```", "\n{}\n"),
        ("{\"a\": [1,],\n}", "{\"a\": [1]\n}"),
        ("{“a”: “it’s”}", "{\"a\": \"it’s\"}"),
        ("{\"a”: 1,\n\"b\": \"“kept”\"}", "{\"a\": 1,\n\"b\": \"“kept”\"}"),
        ("{'a': 'b'}", "{\"a\": \"b\"}"),
        ("{a: 1}", "{\"a\": 1}"),
        ("{\"a\": True, \"b\": False,\n\"c\": None\n}", "{\"a\": true, \"b\": false,\n\"c\": null\n}"),
        ("{\"a\":\u{A0}1,\u{200B}\"b\": 2}", "{\"a\": 1, \"b\": 2}"),
        ("{\"a\": \"x\ty\"}", "{\"a\": \"x\\u0009y\"}"),
        ("{\"a\": −1}", "{\"a\": -1}"),
        ("{\"a\": 12,50, \"b\": [12,5]}", "{\"a\": 12.50, \"b\": [12,5]}"),
    ] {
        assert!(Document::read(broken.as_bytes()).is_err(), "{broken}");
        assert_eq!(repaired(broken).unwrap().text, mended);
    }
}

#[test]
fn a_repair_lists_each_change_with_its_line_in_the_original() {
    let changes = repaired("/* one\ntwo */\n{'a': 12,5,\n\"b\": None,\n}").unwrap().changes;
    let expected = [
        "Line 1: removed /* one\\ntwo */.",
        "Line 3: changed 'a' to \"a\".",
        "Line 3: changed a comma to a decimal point.",
        "Line 4: changed None to null.",
        "Line 4: removed a comma.",
    ];
    assert_eq!(changes, expected);
}

#[test]
fn no_repair_is_a_guess() {
    for value in ["1,500", "1,500e3", "NaN", "80 GiB", "1 \"b\": 2", "[1", "007"] {
        assert_eq!(repaired(&format!("{{\"a\": {value},}}")), None, "{value}");
    }
}

fn any_json() -> impl Strategy<Value = Json> {
    let text = || proptest::collection::vec(any::<char>(), 0..8).prop_map(String::from_iter);
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Json::from),
        r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?([eE][+-]?[0-2]?[0-9]{1,2})?".prop_map(Json::Number),
        text().prop_map(Json::Text),
    ];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..6).prop_map(Json::Array),
            proptest::collection::vec((text(), inner), 0..6).prop_map(Json::Object),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_value_survives_writing(value in any_json()) {
        for text in [value.compact(), value.pretty()] {
            prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok());
            prop_assert_eq!(&read(&text), &value);
        }
    }

    #[test]
    fn any_finite_float_is_written_so_that_it_can_be_read(value in any::<f64>()) {
        let back = read(&Json::from(value).compact()).as_f64().unwrap();
        prop_assert!((back - value).abs() <= 1e-308 && (back == 0.0) == (value == 0.0));
    }
}
