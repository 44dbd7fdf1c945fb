//! What the pages of earlier releases stored, linked and exported opens as it was shown.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::*;
use crate::audit::record::fields::FORWARD;

fn fixture(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)).unwrap()
}

fn json_lines(path: &str) -> Vec<Value> {
    fixture(path).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn with_storage(entries: impl IntoIterator<Item = (String, String)>, visit: Visit) -> Page {
    Page::visit(Arc::new(Storage { entries: Mutex::new(entries.into_iter().collect()), ..Storage::default() }), visit)
}

fn assert_shows(page: &mut Page, case: &Value) {
    let (name, shown) = (&case["name"], &case["shown"]);
    assert_eq!(page.refused, None, "{name}");
    match shown["tab"].as_str().unwrap() {
        "Explore" => assert_eq!(page.peak(), shown["peak_bytes"].as_f64(), "{name}"),
        "Audit" => {
            assert_eq!(page.status().name(), shown["status"], "{name}");
            assert_eq!(page.text("json"), *shown.get("text").unwrap_or(&case["exported"]), "{name}");
        }
        _ => assert_eq!(Value::from(page.row_names()), shown["rows"], "{name}"),
    }
}

#[test]
fn the_second_releases_links_storage_and_exports_open() {
    for case in json_lines("releases/b11d0a6/page.jsonl") {
        let entries =
            case["storage"].as_object().unwrap().iter().map(|(key, text)| (key.clone(), text.as_str().unwrap().into()));
        assert_shows(&mut with_storage(entries.clone(), Visit::default()), &case);
        let Some(link) = case["link"].as_str() else { continue };
        let mut linked = Page::of_link(link);
        assert_shows(&mut linked, &case);
        assert_eq!(linked.showing.tab.name(), case["shown"]["tab"]);
        assert_eq!(Value::from(linked.pair_names().map(Vec::from)), case["shown"]["pair"]);
        // The update's own reload.
        assert_shows(
            &mut with_storage(entries, Visit { link: Some(link.into()), is_reload: true, ..Visit::default() }),
            &case,
        );

        let mut imported = Page::pasted(&[case["exported"].as_str().unwrap()]);
        if case["shown"]["tab"] == "Explore" && case["shown"]["peak_bytes"].is_number() {
            imported.explore_record();
        } else if case["shown"]["tab"] == "Explore" {
            assert_eq!(imported.text("json"), case["exported"]);
            continue;
        }
        assert_shows(&mut imported, &case);
    }
}

#[test]
fn a_stored_what_if_keeps_its_limit_its_half_typed_text_and_its_other_mode() {
    let cases = json_lines("releases/b11d0a6/page.jsonl");
    let opened = |name: &str| {
        let storage = cases.iter().find(|case| case["name"] == name).unwrap()["storage"].as_object().unwrap();
        with_storage(storage.iter().map(|(key, text)| (key.clone(), text.as_str().unwrap().into())), Visit::default())
    };
    assert_eq!(["limit", "price_per_gpu_hour"].map(|key| opened("an edited what-if").text(key)), ["90", "2.5"]);
    assert_eq!(opened("a what-if with a half-typed length").text("sequence_length"), "1e");
    let mut page = opened("a what-if with the other mode set aside");
    page.set(&[("mode", "training")]);
    assert_eq!(page.scenario().lora_rank, Some(64.0));
}

#[test]
fn both_releases_links_open_to_the_very_record() {
    for release in ["7735c32", "b11d0a6"] {
        for case in json_lines(&format!("releases/{release}/links.jsonl")) {
            let record = fixture(&format!("releases/{release}/records/{}", case["record"].as_str().unwrap()));
            assert_eq!(Page::of_link(case["link"].as_str().unwrap()).draft().document.text, record);
        }
    }
}

#[test]
fn the_first_releases_storage_opens() {
    let page = with_storage([("recompute-tax:record:1".into(), fixture("storage/version-1.txt"))], Visit::default());
    assert_eq!((page.draft().name.as_str(), page.text(FORWARD).as_str()), ("synthetic.json", "500"));
    assert_eq!(page.draft().imported.text, RECORD);
}
