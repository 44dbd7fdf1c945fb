//! Exit codes, streams and flags.

#[path = "support/records.rs"]
mod records;

use records::*;
use serde_json::Value;

const PASS: &str = "fixtures/pass/synthetic.json";
const REVIEW: &str = "fixtures/review/contradiction.json";
const INVALID: &str = "fixtures/invalid/broken.json";
const SCENARIO: &str = r#"{"model": "llama-3.2-1b", "sequence_length": 2048, "policy": "full", "reentrant": true}"#;

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// The exit code and the one line of JSON, which is all that the command may print.
fn json(line: &str, stdin: &str) -> (i32, Value) {
    let output = run(&[words(line), vec!["--json"]].concat(), stdin);
    assert_eq!((output.stdout.lines().count(), output.stderr.as_str()), (1, ""), "{}", output.stdout);
    (output.code, parsed(&output.stdout))
}

#[test]
fn check_exits_with_the_worst_status() {
    for (files, code) in [
        (&[PASS][..], 0),
        (&[REVIEW], 1),
        (&[INVALID], 2),
        (&[REVIEW, PASS], 1),
        (&[PASS, INVALID, REVIEW], 2),
        (&["absent.json", PASS], 2),
    ] {
        for format in ["text", "markdown", "json"] {
            assert_eq!(run(&[&["check", "--format", format], files].concat(), "").code, code, "{files:?}");
        }
    }
}

#[test]
fn check_prints_for_people_by_default() {
    let output = run(&["check", PASS, REVIEW], "");
    let expected = ["synthetic.json: pass", "100 × 96 / 480", "Scope:", "2 records: 1 pass, 1 review, 0 invalid"];
    assert_says(&output.stdout.into(), &expected);
}

#[test]
fn check_gives_a_line_of_json_for_each_input_and_a_bad_one_does_not_stop_it() {
    let files = ["absent.json", "-", "fixtures", REVIEW, PASS];
    let output = run(&[&["check", "--json"][..], &files].concat(), "{");
    let reports: Vec<Value> = output.stdout.lines().map(parsed).collect();
    let statuses: Vec<_> = reports.iter().map(|report| &report["status"]).collect();
    assert_eq!(statuses, ["invalid", "invalid", "invalid", "review", "pass"]);
    assert_says(&refusal(&reports[0], "unreadable")["message"], &["absent.json"]);
    assert_eq!(reports[4]["file"], PASS);
}

#[test]
fn the_command_and_the_library_agree() {
    let text = record(&[(RECOMPUTE, "30")]);
    assert_eq!(json("check -", &text), (1, check(&text)));
    assert_eq!(json("estimate -", SCENARIO), (0, estimate(SCENARIO)));
    assert_eq!(json("plan -", SCENARIO), (0, parsed(&recompute_tax::plan(SCENARIO.as_bytes()).to_string())));
}

#[test]
fn plan_exits_with_1_when_nothing_fits_and_estimate_does_not() {
    let flags = "--model llama-3.1-70b --sequence-length 1k --gpu t4";
    let (code, plan) = json(&format!("plan {flags}"), "");
    assert_eq!((code, plan.get("best")), (1, Some(&Value::Null)));
    assert_eq!(run(&words(&format!("plan {flags}")), "").code, 1);
    let (code, estimate) = json(&format!("estimate {flags}"), "");
    assert_eq!((code, &estimate["fits"]), (0, &false.into()));
}

#[test]
fn a_refusal_exits_with_2_and_goes_to_standard_error_unless_json_is_asked_for() {
    for (line, code, cause) in [
        ("", "bad-usage", "Usage"),
        ("check", "bad-usage", "FILE"),
        ("estimate - --polcy full", "bad-usage", "--polcy"),
        ("record -", "bad-usage", "--max-tax"),
        ("estimate --model gpt2", "missing-key", "sequence_length"),
        ("estimate - --model absent.json", "unreadable", "absent.json"),
        ("estimate - --sequence-length 32.000", "wrong-type", "32.000"),
        ("estimate - --gpu {", "not-json", "--gpu"),
        ("estimate fixtures/pass/synthetic.json", "missing-key", "no scenario"),
        ("plan - --policy ful", "unknown-value", "nearest choice is full"),
        ("record - --max-tax -1", "negative", LIMIT),
        ("record - --max-tax 90 --observed-at 08/10/2026", "bad-date", "2026-08-10"),
    ] {
        let output = run(&words(line), SCENARIO);
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{line}");
        assert_says(&output.stderr.into(), &[cause]);
        let (exit, answer) = json(line, SCENARIO);
        assert_eq!(exit, 2);
        assert_says(&refusal(&answer, code)["message"], &[cause]);
    }
}

#[test]
fn an_input_over_the_limit_is_refused() {
    refusal(&json("check -", &" ".repeat(5 << 20)).1, "too-large");
}

#[test]
fn a_flag_overrides_the_file_and_leaves_the_rest() {
    let (_, answer) = json("estimate --sequence-length 32k --reentrant false --offload - --micro-batch 2", SCENARIO);
    let expected = r#"{"model": "llama-3.2-1b", "sequence_length": 32768, "policy": "full", "offload": true,
        "micro_batch": 2}"#;
    assert_eq!(answer, estimate(expected));
}

#[test]
fn a_config_may_be_the_file_or_the_model() {
    let config = r#"{"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "vocab_size": 50257}"#;
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("a model");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("config.json"), config).unwrap();
    let [folder, file] = [folder.clone(), folder.join("config.json")].map(|path| path.display().to_string());
    for source in [&[file.as_str()][..], &["--model", &file], &["--model", &folder], &["--model", "-"]] {
        let output = run(&[&["estimate", "--json", "--sequence-length", "1k"], source].concat(), config);
        assert_eq!(parsed(&output.stdout)["parameters"], 124_439_808, "{source:?}");
    }
}

#[test]
fn a_record_has_the_contracts_figures_and_spells_out_its_scenario() {
    let output = run(&words("record - --max-tax 95 --population mine --observed-at 2026-10-08"), SCENARIO);
    let record = parsed(&output.stdout);
    assert_eq!([&record["population"], &record["observedAt"], &record["basis"]], ["mine", "2026-10-08", "estimated"]);
    assert_eq!(record[LIMIT], 95);

    let (full, none) = (estimate(SCENARIO), estimate(&SCENARIO.replace("full", "none")));
    let number = |value: &Value| value.as_f64().unwrap();
    for (key, expected) in [
        (FORWARD, number(&full["flops"]["forward"]) / 1e12),
        (RECOMPUTE, number(&full["flops"]["recompute"]) / 1e12),
        (SAVED, (number(&none["memory"]["held_bytes"]) - number(&full["memory"]["held_bytes"])) / 1e9),
        (VRAM, 79.18 * 1.073_741_824),
    ] {
        assert!((number(&record[key]) / expected - 1.0).abs() < 1e-6, "{key}");
    }

    let scenario = &record["scenario"];
    assert_eq!([&scenario["model"]["hidden_size"], &scenario["micro_batch"]], [2048, 1]);
    assert!(scenario["gpu"]["vram_gib"] == 79.18 && scenario["allocator"] == "native");
    assert_eq!([&scenario["precision"], &scenario["attention"], &scenario["loss"]], ["bf16", "flash", "plain"]);
    assert_eq!(estimate(&output.stdout)["memory"], full["memory"]);
}

#[test]
fn a_record_passes_its_own_check_at_any_tolerance() {
    for flags in [
        "",
        "--policy none --loss chunked",
        "--offload --lora-rank 8 --weight-dtype nf4",
        "--policy keep-matmuls --every-n-layers 3 --attention eager --gpu a100-40",
        "--stack megatron --tensor-parallel 2 --pipeline-parallel 2 --gradient-accumulation 4",
        "--mode prefill --chunk-tokens 256 --evicted-fraction 0.25",
    ] {
        let mut record = parsed(&run(&words(&format!("record - --max-tax 100 {flags}")), SCENARIO).stdout);
        record["tolerance_percent"] = 0.into();
        let report = check(record.to_string());
        assert_eq!([&report["status"], outcome(&report, "scenario-mismatch")], ["pass"; 2], "{flags}: {report}");
        assert_says(&report["population"], &["llama-3.2-1b", "2,048"]);
    }
}

#[test]
fn the_simplest_plan_is_one_that_the_framework_has_a_setting_for() {
    let scenario = r#"{"model": "llama-3.1-8b", "sequence_length": "32k", "data_parallel": 8, "zero_stage": 3}"#;
    let said = |framework| {
        run(&["plan", "-", "--margin-percent", "0", "--framework", framework], scenario).stdout.replace('\n', " ")
    };
    // With the plain loss only keep-attention and full fit, and only Axolotl has a setting for the first.
    assert!(
        said("axolotl")
            .contains("no code: keep-attention on every layer, with expandable segments, and the plain loss")
    );
    assert!(said("transformers").contains("no code: full on every layer, and the plain loss"));
}

#[test]
fn a_flag_drops_no_key_that_the_user_wrote() {
    for (stack, chunk) in [("transformers", r#""8k""#), ("transformers", "8192"), ("vllm", r#""8k""#), ("vllm", "8192")]
    {
        let scenario = format!(
            r#"{{"model": "qwen3-8b", "sequence_length": "64k", "mode": "prefill", "stack": "{stack}",
            "chunk_tokens": {chunk}, "reserve_gib": 4.1672}}"#
        );
        for flag in ["--gpu h200", "--gpu a100-80", "--stack transformers", "--mode prefill"] {
            let read = &json(&format!("estimate - {flag}"), &scenario).1["scenario"];
            assert_eq!([&read["chunk_tokens"], &read["reserve_gib"]], [8192.0, 4.1672], "{scenario} {flag}");
        }
    }
}

#[test]
fn the_defaults_in_a_saved_scenario_follow_the_gpu() {
    let saved = estimate(r#"{"model": "qwen3-8b", "sequence_length": "64k", "mode": "prefill", "stack": "vllm"}"#);
    let (_, moved) = json("estimate - --gpu a100-40", &saved["scenario"].to_string());
    assert_eq!([&moved["scenario"]["chunk_tokens"], &moved["scenario"]["reserve_gib"]], [2048.0, 2.5796]);
}

#[test]
fn check_points_a_scenario_and_a_config_to_estimate() {
    for (file, what) in [(SCENARIO, "a scenario"), (r#"{"model_type": "gpt2"}"#, "a model's config")] {
        assert_says(&refusal(&json("check -", file).1, "missing-key")["message"], &[what, "recompute-tax estimate"]);
    }
}

#[test]
fn nothing_but_code_is_wider_than_the_terminal() {
    for line in [
        "plan --model llama-3.1-70b --sequence-length 1M",
        "plan --model llama-3.1-70b --sequence-length 1M --mode prefill",
        "estimate --explain --model deepseek-v3 --sequence-length 32k",
        "check fixtures/measured/baseline-too-large.json",
        "compare fixtures/review/llama-4k-full.json fixtures/measured/prefill.json",
    ] {
        let printed = |columns: usize| {
            let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_recompute-tax"));
            String::from_utf8(command.args(words(line)).env("COLUMNS", columns.to_string()).output().unwrap().stdout)
                .unwrap()
        };
        for columns in [40, 60, 80, 100] {
            let text = printed(columns);
            assert!(text.lines().all(|line| line.chars().count() <= columns), "{columns} columns:\n{text}");
            // No figure is cut in two or lost.
            let is_figure = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || ",.−".contains(c));
            assert!(printed(400).split_whitespace().filter(is_figure).all(|figure| text.contains(figure)), "{text}");
        }
    }
}

#[test]
fn a_quantisation_in_the_file_beside_a_config_is_read() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("modelopt");
    std::fs::create_dir_all(&folder).unwrap();
    let config = estimate(r#"{"model": "qwen3-8b", "sequence_length": 64}"#)["scenario"]["model"].to_string();
    std::fs::write(folder.join("config.json"), config).unwrap();
    std::fs::write(folder.join("hf_quant_config.json"), r#"{"quantization": {"quant_algo": "NVFP4"}}"#).unwrap();
    let file = folder.join("config.json");
    for input in [&["--model", folder.to_str().unwrap()][..], &[file.to_str().unwrap()]] {
        let output =
            run(&[&["estimate", "--trainer", "vllm", "--sequence-length", "1k", "--json"], input].concat(), "");
        assert_eq!(parsed(&output.stdout)["scenario"]["weight_dtype"], "nvfp4", "{input:?}");
    }
}
