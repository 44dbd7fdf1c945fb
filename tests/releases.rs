//! What earlier releases answered and saved. Programs written against them keep working, and their files open.
//!
//! Each folder of fixtures/releases is one release. Only its corrections.json may change: it names the answers that
//! were wrong, with the reason and the keys whose values differ since. Its "every answer" names the endings of keys
//! whose values may differ anywhere, and its "upgrade" the flags that docs/changelog.md tells a program to add.

#[path = "support/records.rs"]
mod records;

use std::fs;
use std::path::{Path, PathBuf};

use records::{estimate, parsed, run};
use serde_json::Value;

/// Sentences for people. They keep their type, and may be reworded.
const PROSE: [&str; 14] = [
    "advice", "code", "comment", "detail", "evidence", "formula", "label", "launch", "message", "missing", "notes",
    "scope", "version", "warnings",
];

fn releases() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/releases");
    let releases: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

fn json_lines(path: PathBuf) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(parsed).collect()
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().flat_map(Value::as_str).collect()
}

/// The paths at which `now` has lost or changed something of `then`. New keys are allowed.
fn differences(path: &str, then: &Value, now: Option<&Value>) -> Vec<String> {
    let key = path.rsplit('/').next().unwrap();
    // An issue's code is a name; the code of settings is text to paste.
    let is_prose = PROSE.contains(&key) && (key != "code" || path == "/code");
    let same = match (then, now) {
        (_, Some(now)) if is_prose => std::mem::discriminant(then) == std::mem::discriminant(now),
        (Value::Object(members), Some(now @ Value::Object(_))) => {
            let inner = |(key, value)| differences(&format!("{path}/{key}"), value, now.get(key));
            return members.iter().flat_map(inner).collect();
        }
        (Value::Array(items), Some(Value::Array(now))) if items.len() == now.len() => {
            return items.iter().zip(now).flat_map(|(item, now)| differences(path, item, Some(now))).collect();
        }
        _ => now == Some(then),
    };
    if same { Vec::new() } else { vec![path.into()] }
}

#[test]
fn answers_keep_their_keys_values_and_exit_codes() {
    for release in releases() {
        let corrections = parsed(&fs::read_to_string(release.join("corrections.json")).unwrap());
        let everywhere = texts(&corrections["every answer"]["keys"]);
        let mut unexpected = Vec::new();
        for case in json_lines(release.join("answers.jsonl")) {
            let mut arguments = texts(&case["arguments"]);
            let upgrade = texts(&corrections["upgrade"][arguments[0]]);
            let lacking: Vec<&[&str]> = upgrade.chunks(2).filter(|flag| !arguments.contains(&flag[0])).collect();
            arguments.extend(lacking.concat());
            let (name, output) = (case["name"].as_str().unwrap(), run(&arguments, ""));
            let mut changed = differences("", &case["answer"], Some(&parsed(&output.stdout)));
            changed.extend((case["exit"] != output.code).then(|| "exit".into()));
            changed.retain(|key| !everywhere.iter().any(|ending| key.ends_with(ending)));
            changed.sort();
            changed.dedup();
            let corrected = corrections[name]["keys"].as_array().cloned().unwrap_or_default();
            if corrected != changed {
                unexpected.push(format!("{name}: {changed:?}"));
            }
        }
        assert!(unexpected.is_empty(), "{}:\n{}", release.display(), unexpected.join("\n"));
    }
}

#[test]
fn a_lost_key_or_a_changed_value_would_be_noticed() {
    let then = parsed(r#"{"a": {"b": 1, "c": [{"code": "x"}], "d": 2}, "notes": ["old"]}"#);
    let now = parsed(r#"{"a": {"b": 1.0, "c": [{"code": "y"}], "new": 3}, "notes": []}"#);
    assert_eq!(differences("", &then, Some(&now)), ["/a/b", "/a/c/code", "/a/d"]);
}

#[test]
fn links_open_to_the_very_record_and_its_scenario_is_read() {
    for release in releases() {
        for case in json_lines(release.join("links.jsonl")) {
            let record = fs::read_to_string(release.join("records").join(case["record"].as_str().unwrap())).unwrap();
            assert_eq!(run(&["read-link", case["link"].as_str().unwrap()], "").stdout, record);
            assert!(estimate(&record)["parameters"].is_u64(), "{}", case["record"]);
        }
    }
}
