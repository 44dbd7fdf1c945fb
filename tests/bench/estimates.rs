//! How long the public functions take natively, reading the JSON and making the answer included. It prints a line of
//! JSON for each case, which run.mjs then runs in WebAssembly.

use std::hint::black_box;
use std::time::{Duration, Instant};

use recompute_tax::{Answer, estimate, plan};

fn report(label: &str, function: fn(&[u8]) -> Answer, keys: &str) {
    let verb = label.split(',').next();
    let scenario = format!("{{{keys}}}");
    assert_ne!(function(scenario.as_bytes()).exit_code(), 2, "{scenario} is refused");
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_secs(1) {
        let call = Instant::now();
        black_box(function(black_box(scenario.as_bytes())));
        times.push(call.elapsed());
    }
    times.sort();
    let microseconds = 1e6 * times[times.len() / 2].as_secs_f64();
    println!(
        "{}",
        serde_json::json!({"label": label, "verb": verb, "scenario": scenario, "microseconds": microseconds})
    );
}

fn main() {
    let llama = r#""model": "llama-3.1-8b""#;
    for length in ["4k", "32k", "128M"] {
        report(
            &format!("estimate, full, {length}"),
            estimate,
            &format!(r#"{llama}, "policy": "full", "sequence_length": "{length}""#),
        );
    }
    for chunk in [65536, 16] {
        let common = format!(r#"{llama}, "sequence_length": "1M""#);
        let chunks = (1 << 20) / chunk;
        report(
            &format!("estimate, 1M, loss in {chunks} chunks"),
            estimate,
            &format!(r#"{common}, "loss": "chunked", "loss_chunk_tokens": {chunk}"#),
        );
        report(
            &format!("estimate, 1M, prefill in {chunks} chunks"),
            estimate,
            &format!(r#"{common}, "mode": "prefill", "chunk_tokens": {chunk}"#),
        );
    }
    report(
        "plan, 32 layers",
        plan,
        &format!(r#"{llama}, "sequence_length": "32k", "data_parallel": 8, "zero_stage": 3"#),
    );
    report(
        "plan, 126 layers",
        plan,
        r#""model": "llama-3.1-405b", "sequence_length": "4k", "data_parallel": 512, "zero_stage": 3"#,
    );
    let large = r#""model": "deepseek-v4-flash", "sequence_length": "128k", "gpus": 1024, "allow_offload": true"#;
    report("plan, DeepSeek V4 on 1,024 GPUs", plan, &format!(r#"{large}, "trainer": "axolotl""#));
    report("plan, the same in Megatron-LM", plan, &format!(r#"{large}, "trainer": "megatron""#));
}
