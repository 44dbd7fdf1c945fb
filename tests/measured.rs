//! Logs and snapshots against their runs' estimates. The snapshots are PyTorch's own, from the virtual GPU.

#[path = "support/records.rs"]
mod records;

use std::fs;

use recompute_tax::{Answer, File, load};
use records::{assert_says, codes, outcome, parsed, refusal, run};
use serde_json::{Value, json};

const GIB: f64 = 1024.0 * 1024.0 * 1024.0;
const MIB: f64 = 1024.0 * 1024.0;
const SCENARIO: &str = "fixtures/snapshots/scenario.json";
const WITH: &str = "fixtures/snapshots/as-stated.pickle";
const WITHOUT: &str = "fixtures/snapshots/checkpointing-off.pickle";
const LORA: &str = r#"{"model": "llama-3.1-8b", "sequence_length": 4096, "lora_rank": 16, "policy": "full"}"#;

fn fixture(path: &str) -> Vec<u8> {
    fs::read(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn answer(files: &[&[u8]]) -> Value {
    let files: Vec<File> =
        files.iter().enumerate().map(|(index, bytes)| File::new(&format!("file {index}"), *bytes)).collect();
    parsed(&Answer::from(load(&files).and_then(|run| run.estimate())).to_string())
}

fn measured(scenario: &str, log: &str) -> Value {
    let answer = answer(&[scenario.as_bytes(), log.as_bytes()]);
    assert!(answer["status"].is_null(), "{answer} for {log}");
    answer["measured"].clone()
}

fn of_snapshot(name: &str) -> Value {
    answer(&[&fixture(SCENARIO), &fixture(&format!("fixtures/snapshots/{name}.pickle"))])["measured"].clone()
}

fn changed(scenario: &str, keys: Value) -> String {
    let mut scenario = parsed(scenario);
    scenario.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    scenario.to_string()
}

fn peak_of(scenario: &str) -> f64 {
    records::estimate(scenario)["memory"]["peak_bytes"].as_f64().unwrap()
}

fn axolotl(gib: f64) -> String {
    format!(
        "{{'loss': '1.2', 'memory/max_active (GiB)': '{gib:.2}', 'memory/max_allocated (GiB)': '{gib:.2}', 'epoch': '0.1'}}\n"
    )
}

#[test]
fn a_snapshots_peaks_are_pytorchs_own_to_the_byte() {
    for line in String::from_utf8(fixture("fixtures/snapshots/measured.jsonl")).unwrap().lines().map(parsed) {
        let read = of_snapshot(line["name"].as_str().unwrap());
        for key in ["peak_bytes", "peak_reserved_bytes"] {
            assert_eq!(read[key], line["measured"][key], "{key} of {}", line["name"]);
        }
    }
}

#[test]
fn a_snapshot_is_explained_by_what_differed_and_only_then() {
    let agreeing = of_snapshot("as-stated");
    assert_eq!((&agreeing["verdict"], &agreeing["explanations"]), (&json!("agrees"), &json!([])));
    assert!(agreeing["growth_bytes_per_step"].is_null());
    for (name, label, changes) in [
        ("checkpointing-off", "checkpointing off", json!({"policy": "none", "every_n_layers": 1})),
        ("mid-run", "a length of 5,000", json!({"sequence_length": 5000})),
    ] {
        let read = of_snapshot(name);
        assert_eq!((&read["verdict"], &read["explanations"][0]["label"]), (&json!("explained"), &json!(label)));
        assert_eq!(read["explanations"][0]["changes"], changes);
    }
}

#[test]
fn settings_that_the_run_did_not_have_are_found_alone_and_in_pairs() {
    let stated = String::from_utf8(fixture(SCENARIO)).unwrap();
    for (keys, label) in [
        (json!({"precision": "bf16-autocast"}), "bf16 weights"),
        (json!({"loss": "fused", "optimizer": "adamw-8bit"}), "all logits built at once"),
        (json!({"lora_rank": 16}), "every weight trained"),
        (json!({"sequence_length": 30_000, "policy": "none"}), "checkpointing on"),
    ] {
        let read = &answer(&[changed(&stated, keys).as_bytes(), &fixture(WITH)])["measured"];
        assert_says(&read["explanations"][0]["label"], &[label]);
    }
}

#[test]
fn growth_is_pointed_out_with_the_blocks_that_stay() {
    let read = of_snapshot("growing");
    let logits = 16384 * 16000 * 2;
    assert_eq!((&read["verdict"], &read["growth_bytes_per_step"]), (&json!("grows"), &json!(logits)));
    let largest = &read["unexpected_blocks"][0];
    assert_eq!((&largest["block_bytes"], &largest["part"]), (&json!(logits), &json!("loss")));
    assert!(!largest["origin"].as_str().unwrap().contains('/'));

    let log = |rise: f64| (0..8).map(|step| axolotl(20.0 + rise * f64::from(step))).collect::<String>();
    assert_eq!(measured(LORA, &log(0.25))["growth_bytes_per_step"].as_f64(), Some(0.25 * GIB));
    assert!(measured(LORA, &(log(0.25) + &axolotl(21.75)))["growth_bytes_per_step"].is_number(), "a peak may repeat");
    assert!([0.0, 0.01].iter().all(|&rise| measured(LORA, &log(rise))["growth_bytes_per_step"].is_null()));
}

#[test]
fn a_snapshot_of_another_model_is_not_explained_away() {
    let read = &answer(&[br#"{"model": "qwen2.5-0.5b", "sequence_length": 1000, "lora_rank": 8}"#, &fixture(WITH)])["measured"];
    assert_eq!((&read["verdict"], &read["explanations"]), (&json!("unexplained"), &json!([])));
    assert!(read["unexpected_blocks"][0]["total_bytes"].as_f64() > Some(0.5 * GIB));
}

/// The lines have each program's form, with synthetic figures.
#[test]
fn each_log_gives_its_figures_under_the_keys_for_what_they_count() {
    let summary = "|        Metric         | Cur Usage  | Peak Usage | Tot Alloc  | Tot Freed  |\n\
                   | Allocated memory      |  15000 MiB |  20480 MiB |   9000 GiB |   8985 GiB |\n\
                   |       from large pool |  14000 MiB |  20000 MiB |   8000 GiB |   7985 GiB |\n\
                   | GPU reserved memory   |  22528 MiB |  22528 MiB |  22528 MiB |      0 B   |\n";
    let smi = "|   0  NVIDIA H100 80GB HBM3          On  |   00000000:18:00.0 Off |                    0 |\n\
               | N/A   52C    P0            610W /  700W |   23552MiB /  81559MiB |    100%      Default |\n\
               | N/A   31C    P0             70W /  700W |       4MiB /  81559MiB |      0%      Default |\n";
    let megatron = " iteration 1/ 50 | elapsed time per iteration (ms): 9000.0 | learning rate: 1.0E-05 |\n\
        [Rank 0] (after 1 iterations) memory (MB) | allocated: 900.5 | max allocated: 20480.0 | reserved: 1126.0 | max reserved: 22528.0\n \
        iteration 2/ 50 | elapsed time per iteration (ms): 2000.0 |\n iteration 3/ 50 | elapsed time per iteration (ms): 2000.0 |\n";
    let metrics = "***** train metrics *****\n  before_init_mem_gpu        =    15000MB\n  init_mem_gpu_alloc_delta   =       -8MB\n  \
        train_mem_gpu_alloc_delta  =      488MB\n  train_mem_gpu_peaked_delta =     5000MB\n  train_steps_per_second     =        0.5\n";
    let (allocated, reserved, step) = (Some(20.0 * GIB), Some(22.0 * GIB), Some(2000.0));
    let logs = [
        (
            " 10%|█         | 1/10 [00:09<01:21,  9.00s/it]\r 20%|██        | 2/10 [00:11<00:16,  2.00s/it]\n\
             {'memory/max_allocated (GiB)': '20', 'memory/device_reserved (GiB)': '22'}\n",
            [allocated, reserved, None, step],
        ),
        (
            "{'loss': 1.0, 'memory/max_mem_allocated(gib)': 20.0, 'memory/device_mem_reserved(gib)': 22.0}",
            [allocated, reserved, None, None],
        ),
        (
            "[rank0]:[titan] INFO - \u{1b}[31mstep:  2  \u{1b}[32mloss:  7.6  \u{1b}[36mmemory: 22.00GiB(27.78%)  \u{1b}[34mtps: 2,048  tflops: 314.71  mfu: 13.99%\u{1b}[39m",
            [None, reserved, None, step],
        ),
        (megatron, [allocated, reserved, None, step]),
        (
            "Num Epochs = 1 | Total steps = 60\n120.0 seconds used for training.\nPeak reserved memory = 22.0 GB.\nPeak reserved memory for training = 3.1 GB.\n",
            [None, reserved, None, step],
        ),
        ("{'loss': '1', 'memory(GiB)': '22', 'train_speed(s/it)': '2'}", [None, reserved, None, step]),
        (r#"{"loss": 1.0, "memory(GiB)": 22.0, "train_speed(iter/s)": 0.5}"#, [None, reserved, None, step]),
        (
            "[INFO] cuda memory usage while training: 6.000GB (+16.000GB cache, +0.500GB misc)",
            [None, reserved, None, None],
        ),
        (
            "step: 1  memory: 22.00GiB(27.78%)  tps: 400  tflops: 1\nstep: 10  memory: 22.00GiB(27.78%)  tps: 2,048  tflops: 9",
            [None, reserved, None, step],
        ),
        (
            "index, memory.used [MiB], memory.total [MiB]\n0, 23552 MiB, 81559 MiB\n1, 4 MiB, 81559 MiB\n",
            [None, None, Some(23552.0 * MIB), None],
        ),
        (
            "max_memory_allocated: 20 GiB\ntorch.cuda.max_memory_reserved()=23622320128\n",
            [allocated, reserved, None, None],
        ),
        (metrics, [allocated, None, None, step]),
        (summary, [allocated, reserved, None, None]),
        (smi, [None, None, Some(23552.0 * MIB), None]),
    ];
    for (log, expected) in logs {
        let utf16: Vec<u8> = format!("\u{FEFF}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [
            log.as_bytes(),
            log.replace('\n', "\r\n").as_bytes(),
            &utf16,
            format!("My run:\n```\n{log}\n```\nWhy?").as_bytes(),
        ] {
            let answer = answer(&[LORA.as_bytes(), saved]);
            let figures = ["peak_bytes", "peak_reserved_bytes", "process_bytes", "step_time_ms"]
                .map(|key| answer["measured"][key].as_f64());
            assert_eq!(figures, expected, "{log}\n{answer}");
        }
    }
}

#[test]
fn vllms_start_is_held_against_its_weights_activations_and_cache() {
    let server =
        r#"{"model": "llama-3.1-8b", "sequence_length": 8192, "trainer": "vllm", "gpu_memory_utilization": 0.9}"#;
    let log = |weights: f64| {
        format!(
            "(EngineCore pid=1) INFO Model loading took {weights} GiB memory and 3.6 seconds\nINFO Available KV cache memory: 53.3 GiB\n\
             INFO Actual usage is {weights} GiB for weight, 1.89 GiB for peak activation, 0.07 GiB for non-torch memory\n"
        )
    };
    let read = measured(server, &log(14.99));
    assert_eq!(read["verdict"], "agrees");
    assert!(read["peak_bytes"].is_null() && read["kv_cache_bytes"].as_f64() == Some((53.3 * GIB).round()));
    assert_eq!(read["comparisons"].as_array().unwrap().iter().filter(|one| one["agrees"] == true).count(), 3);
    assert_eq!(measured(server, &log(8.49))["explanations"][0]["changes"], json!({"weight_dtype": "fp8"}));
    assert_eq!(measured(LORA, &log(14.99))["verdict"], "unknown");
    let on_4090 =
        log(14.99) + "the current vLLM instance can use total_gpu_memory (23.52GiB) x gpu_memory_utilization (0.90)";
    assert_eq!(answer(&[server.as_bytes(), on_4090.as_bytes()])["scenario"]["gpu"]["name"], "rtx-4090");
}

#[test]
fn reserved_memory_is_not_taken_for_tensors() {
    let native = changed(LORA, json!({"sequence_length": 20_000, "allocator": "native"}));
    let swift = |gib: f64| measured(&native, &format!("{{'memory(GiB)': {gib:.2}}}"));
    let most = swift(1.0)["comparisons"][0]["most_estimated_bytes"].as_f64().unwrap();
    assert!(most > 1.06 * peak_of(&native));
    assert_eq!(swift(most / GIB)["verdict"], "agrees");
    assert_ne!(measured(&native, &axolotl(most / GIB))["verdict"], "agrees");
}

#[test]
fn a_logs_gap_gets_the_settings_that_would_give_it() {
    for (keys, label) in [
        (json!({"policy": "none"}), "checkpointing off"),
        (json!({"precision": "bf16-autocast"}), "fp32 weights"),
        (json!({"micro_batch": 2}), "a micro-batch of 2"),
        (json!({"sequence_length": 2100}), "a length of 2,100"),
    ] {
        let read = measured(LORA, &axolotl(peak_of(&changed(LORA, keys)) / GIB - 0.01));
        assert_eq!((&read["verdict"], &read["explanations"][0]["label"]), (&json!("explained"), &json!(label)));
    }
    assert_eq!(measured(LORA, &axolotl(peak_of(LORA) / GIB))["verdict"], "agrees");
    assert_eq!(measured(LORA, &axolotl(1.5))["verdict"], "unexplained");
}

#[test]
fn what_is_no_measurement_is_not_taken_for_one() {
    let failed = format!("{}{}", axolotl(20.0), String::from_utf8(fixture("fixtures/errors/logits.log")).unwrap());
    assert!(measured(LORA, &failed).is_null());
    for text in [
        "| N/A   31C    P0   70W /  700W |       4MiB /  81559MiB |      0% |",
        "100%|██| 4/4 [00:08<00:00,  2.00s/it]",
    ] {
        assert_eq!(answer(&[LORA.as_bytes(), text.as_bytes()])["status"], "invalid");
    }
    for rate in ["0.0", "0.4e-30"] {
        let read = measured(LORA, &format!("{{'memory(GiB)': 26.5, 'train_speed(iter/s)': {rate}}}"));
        assert_eq!((read["peak_reserved_bytes"].as_f64(), &read["step_time_ms"]), (Some(26.5 * GIB), &Value::Null));
    }
}

#[test]
fn a_config_and_its_log_may_come_as_one_text() {
    let text = format!("{}\n{}", String::from_utf8(fixture("fixtures/trainers/axolotl.yaml")).unwrap(), axolotl(60.0));
    let answer = answer(&[text.as_bytes()]);
    assert_eq!(
        (answer["scenario"]["micro_batch"].as_f64(), answer["measured"]["peak_bytes"].as_f64()),
        (Some(16.0), Some(60.0 * GIB))
    );
}

#[test]
fn a_pickle_that_is_no_whole_snapshot_is_refused_with_the_cause() {
    let snapshot = fixture(WITH);
    let pickles: [(&[u8], &str, &str); 6] = [
        (&snapshot[..snapshot.len() / 2], "bad-syntax", "cut short"),
        (b"\x80\x04\x8c\x02os\x8c\x06getcwd\x93)R.", "unsupported-file", "Nothing in it was run"),
        (b"\x80\x04]K\x01a.", "unsupported-file", "no memory snapshot"),
        (b"\x80\x04}\x8c\x08segments]s.", "unsupported-file", "_record_memory_history"),
        (&[b"\x80\x04", &[b'('; 100][..]].concat(), "too-deep", "nests"),
        (&[b"\x80\x04", &vec![b'N'; 256 << 20][..]].concat(), "too-large", "256 MiB"),
    ];
    for (pickle, code, words) in pickles {
        assert_says(&refusal(&answer(&[LORA.as_bytes(), pickle]), code)["message"], &[words]);
    }
}

fn measured_record(files: [&str; 2]) -> Value {
    parsed(&run(&["record", SCENARIO, files[0], files[1], "--max-tax", "100"], "").stdout)
}

fn confirm(record: &Value, files: &[&str]) -> Value {
    let confirm = ["--confirm"].iter().filter(|_| !files.is_empty()).chain(files).copied();
    parsed(&run(&["check", "-", "--json"].into_iter().chain(confirm).collect::<Vec<_>>(), record.to_string()).stdout)
}

#[test]
fn two_snapshots_in_either_order_make_a_record_that_they_confirm() {
    let record = measured_record([WITH, WITHOUT]);
    assert_eq!(record, measured_record([WITHOUT, WITH]));
    let [with, without] = ["as-stated", "checkpointing-off"].map(of_snapshot);
    let saved = (without["peak_bytes"].as_f64().unwrap() - with["peak_bytes"].as_f64().unwrap()) / 1e9;
    assert!((record["activation_memory_saved_gb"].as_f64().unwrap() - saved).abs() < 1e-5);
    assert_eq!((&record["basis"], record["step_time_delta_percent"].is_number()), (&json!("measured"), true));
    let sources = &record["measurement"]["sources"];
    assert_eq!([&sources["activation_memory_saved_gb"], &sources["recompute_flops_tflops"]], ["measured", "derived"]);
    let named = &record["measurement"]["with_recomputation"];
    assert_eq!((&named["name"], &named["sha256"]), (&json!("as-stated.pickle"), &with["files"][0]["sha256"]));

    for (files, expected) in [(&[][..], "unknown"), (&[WITHOUT, WITH], "pass")] {
        let report = confirm(&record, files);
        assert_eq!(
            (report["status"].as_str(), outcome(&report, "measurement-mismatch").as_str()),
            (Some("pass"), Some(expected)),
            "{report}"
        );
        assert_eq!(outcome(&report, "scenario-mismatch"), "pass");
    }
}

#[test]
fn a_changed_figure_or_another_file_calls_for_review() {
    let record = measured_record([WITH, WITHOUT]);
    let edited = |pointer: &str, factor: f64| {
        let mut record = record.clone();
        let figure = record.pointer_mut(pointer).unwrap();
        *figure = json!(factor * figure.as_f64().unwrap());
        record
    };
    for (record, files, words) in [
        (edited("/activation_memory_saved_gb", 1.05), &[][..], "the two files' figures give"),
        (edited("/step_time_delta_percent", 0.1), &[], "step_time_delta_percent"),
        (edited("/measurement/with_recomputation/bytes", 1.0001), &[WITH, WITHOUT], "but the file has"),
        (record.clone(), &[WITH, "fixtures/snapshots/growing.pickle"], "neither of the record's files"),
    ] {
        let report = confirm(&record, files);
        assert_eq!(codes(&report), ["measurement-mismatch"]);
        assert_says(&report["issues"][0]["message"], &[words]);
    }
    assert_says(&refusal(&confirm(&record, &[WITH]), "bad-usage")["message"], &["the run without recomputation"]);
    assert_says(&confirm(&record, &[SCENARIO])["issues"][0]["message"], &["no snapshot"]);
}

#[test]
fn a_measured_record_needs_the_run_that_recomputes() {
    let output = run(&["record", SCENARIO, WITH, WITHOUT, "--policy", "none", "--max-tax", "100"], "");
    assert!(output.code == 2 && output.stderr.contains("the run that recomputes"), "{}", output.stderr);
    let of_one = run(&["record", SCENARIO, WITH, "--max-tax", "100"], "");
    assert!(parsed(&of_one.stdout)["basis"] == "estimated" && of_one.stderr.contains("takes two snapshots or logs"));
}

#[test]
fn the_settings_that_a_log_repeats_give_way_to_the_runs_own_file() {
    let config = "base_model: Qwen/Qwen3-8B\nsequence_len: 2048\nmicro_batch_size: 2\n";
    let echo = |model: &str| {
        format!(
            "[INFO] config:\n{{\n  \"base_model\": \"{model}\",\n  \"micro_batch_size\": 3,\n  \"batch_size\": 3,\n  \"gradient_accumulation_steps\": 1,\n  \"sequence_len\": 2048\n}}\n"
        )
    };
    for outcome in [axolotl(60.0), String::from_utf8(fixture("fixtures/errors/logits.log")).unwrap()] {
        let log = echo("Qwen/Qwen3-8B") + &outcome;
        let batch = |files: &[&[u8]]| answer(files)["scenario"]["micro_batch"].as_f64();
        assert_eq!(batch(&[log.as_bytes()]), Some(3.0));
        assert_eq!(answer(&[log.as_bytes()])["files"]["unmodelled"], json!([]));
        assert_eq!(
            [batch(&[log.as_bytes(), config.as_bytes()]), batch(&[config.as_bytes(), log.as_bytes()])],
            [Some(2.0); 2]
        );
        let of_another = echo("Qwen/Qwen3-4B") + &outcome;
        assert_says(
            &refusal(&answer(&[config.as_bytes(), of_another.as_bytes()]), "bad-usage")["message"],
            &["cannot be of one run"],
        );
    }
}

#[test]
fn a_model_of_a_like_size_is_not_taken_for_the_snapshots() {
    let mut scenario = parsed(&String::from_utf8(fixture(SCENARIO)).unwrap());
    scenario["model"]["intermediate_size"] = json!(14_000);
    let text = run(&["estimate", "-", WITHOUT], scenario.to_string()).stdout;
    assert!(text.contains("its weights do not have this model's sizes"), "{text}");
}

#[test]
fn two_logs_of_a_run_give_the_higher_peak_and_an_ambiguous_unit_is_named() {
    let both = answer(&[LORA.as_bytes(), axolotl(9.0).as_bytes(), b"max_memory_allocated: 20 GiB"]);
    assert_eq!(both["measured"]["peak_bytes"].as_f64(), Some(20.0 * GIB));
    assert_says(&refusal(&answer(&[b"max_memory_allocated: 19.7 GB"]), "wrong-type")["message"], &["write GiB"]);
}

#[test]
fn two_files_that_are_both_off_by_as_much_call_for_review() {
    let mut record = measured_record([WITH, WITHOUT]);
    for run in ["with_recomputation", "without_recomputation"] {
        record["measurement"][run]["bytes"] = json!(record["measurement"][run]["bytes"].as_f64().unwrap() - 3e9);
    }
    assert_eq!(codes(&confirm(&record, &[])), ["scenario-mismatch"; 2]);
    let leaking = run(&["record", SCENARIO, WITHOUT, "fixtures/snapshots/growing.pickle", "--max-tax", "100"], "");
    assert!(leaking.stderr.contains("differ in more than recomputation"), "{}", leaking.stderr);
}

#[test]
fn a_run_that_took_more_is_offered_no_plan_that_takes_more_still() {
    let planned_peak = |log: &str| {
        let files = [File::new("run.json", LORA.as_bytes()), File::new("train.log", log.as_bytes())];
        let plan = parsed(&Answer::from(load(&files).and_then(|run| run.plan())).to_string());
        plan["best"]["estimate"]["memory"]["peak_bytes"].as_f64().unwrap()
    };
    let own = peak_of(LORA);
    assert!(planned_peak(&axolotl(own / GIB)) > 1.2 * own);
    assert_eq!(planned_peak(&axolotl(own / GIB + 5.0)), own);
}
