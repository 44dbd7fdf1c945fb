//! Builds records as text, so that a test decides how each number is spelt, and reads the answers.

// Each test file uses its own part of this.
#![allow(dead_code)]

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

pub const FORWARD: &str = "forward_flops_tflops";
pub const RECOMPUTE: &str = "recompute_flops_tflops";
pub const LIMIT: &str = "max_allowed_flop_tax_percent";
pub const SAVED: &str = "activation_memory_saved_gb";
pub const VRAM: &str = "total_vram_gb";

/// A passing record with a tax of 20 %.
pub const REQUIRED: [(&str, &str); 7] = [
    ("population", "\"synthetic\""),
    ("observedAt", "\"2026-10-08\""),
    (FORWARD, "100"),
    (RECOMPUTE, "20"),
    (LIMIT, "25"),
    (SAVED, "40"),
    (VRAM, "80"),
];

/// An object with a member on each line from line 2. A change replaces or adds one; an empty value removes it.
pub fn object(base: &[(&str, &str)], changes: &[(&str, &str)]) -> String {
    let mut members = base.to_vec();
    for &(key, value) in changes {
        match members.iter_mut().find(|member| member.0 == key) {
            Some(member) => member.1 = value,
            None => members.push((key, value)),
        }
    }
    let kept = members.iter().filter(|member| !member.1.is_empty());
    format!("{{\n{}\n}}\n", kept.map(|(key, value)| format!("\"{key}\": {value}")).collect::<Vec<_>>().join(",\n"))
}

pub fn record(changes: &[(&str, &str)]) -> String {
    object(&REQUIRED, changes)
}

/// Every audit must state its scope, and have the exit code of its status.
pub fn check(bytes: impl AsRef<[u8]>) -> Value {
    let answer = recompute_tax::check(bytes.as_ref());
    let report = parsed(&answer.to_string());
    assert_eq!(report["status"], ["pass", "review", "invalid"][usize::from(answer.exit_code())]);
    assert_eq!(report["status"] == "pass", codes(&report).is_empty());
    assert_says(&report["scope"], &["supplied JSON only", "proves no measurement", "no verdict"]);
    report
}

pub fn check_with(changes: &[(&str, &str)]) -> Value {
    check(record(changes))
}

pub fn estimate(scenario: &str) -> Value {
    parsed(&recompute_tax::estimate(scenario.as_bytes()).to_string())
}

pub fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

pub fn codes(report: &Value) -> Vec<&str> {
    report["issues"].as_array().into_iter().flatten().map(|issue| issue["code"].as_str().unwrap()).collect()
}

/// The one problem of a refusal.
#[track_caller]
pub fn refusal<'a>(report: &'a Value, code: &str) -> &'a Value {
    assert_eq!((report["status"].as_str(), codes(report)), (Some("invalid"), vec![code]), "{report}");
    &report["issues"][0]
}

pub fn outcome<'a>(report: &'a Value, code: &str) -> &'a Value {
    &report["checks"].as_array().unwrap().iter().find(|check| check["code"] == code).unwrap()["outcome"]
}

#[track_caller]
pub fn assert_says(value: &Value, phrases: &[&str]) {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in {text}"));
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command in the project's root.
pub fn run(arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_recompute-tax"));
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).env_remove("COLUMNS");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The command may refuse an input before it has read all of it.
    child.stdin.take().unwrap().write_all(stdin.as_ref()).ok();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { code: output.status.code().unwrap(), stdout, stderr }
}
