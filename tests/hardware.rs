//! A budget over types and numbers of GPUs, and how many users a server holds.

#[path = "support/records.rs"]
mod records;
#[path = "support/scenarios.rs"]
mod scenarios;

use records::{assert_says, parsed, run};
use scenarios::{assert_near, estimate, figure, items, plan, with};
use serde_json::{Value, json};

fn gpus(scenario: &Value) -> Vec<Value> {
    items(&parsed(&run(&["compare-gpus", "-", "--json"], scenario.to_string()).stdout)["gpus"]).to_vec()
}

fn row<'a>(rows: &'a [Value], gpu: &str) -> &'a Value {
    rows.iter().find(|row| row["gpu"] == gpu).unwrap()
}

fn fits(scenario: &Value) -> bool {
    estimate(scenario)["fits"] == true
}

#[test]
fn each_gpu_is_priced_with_the_plan_that_it_would_get_alone() {
    let base = json!({"model": "llama-3.1-70b", "sequence_length": 8192, "trainer": "megatron", "gpus": 64});
    let rows = gpus(&with(&base, json!({"price_per_gpu_hour": 2.5})));
    let hours = |gpu| figure(row(&rows, gpu), "estimate/speed/gpu_hours_per_billion_tokens");
    assert!(hours("h200") <= hours("h100-sxm"));
    for gpu in ["h100-pcie", "h200", "a100-80"] {
        let alone = plan(&with(&base, json!({"gpu": gpu})));
        assert_near(hours(gpu), figure(&alone, "best/estimate/speed/gpu_hours_per_billion_tokens"), 0.01);
        assert_near(figure(row(&rows, gpu), "equal_cost_price"), 2.5 * hours("h100-sxm") / hours(gpu), 0.1);
    }
}

#[test]
fn a_budget_picks_a_number_of_gpus_that_meets_the_deadline_and_costs_what_it_says() {
    let job = json!({"model": "qwen3-32b", "sequence_length": "128k", "trainer": "torchtitan", "gpus": 8,
        "training_tokens": "2B", "deadline_days": 3, "gpu_prices": {"h100-sxm": 2.5, "h200": 3.5}});
    let rows = gpus(&job);
    for (gpu, price) in [("h100-sxm", 2.5), ("h200", 3.5)] {
        let pick = row(&rows, gpu);
        let typed = with(&job, pick["changes"].clone());
        let speed = &estimate(&typed)["speed"];
        let hours = 2e9 / figure(speed, "tokens_per_second") / 3600.0;
        assert!(fits(&typed) && hours <= 72.0 && speed["within_deadline"] == true, "{speed}");
        assert_near(figure(pick, "estimate/speed/total_hours"), hours, 0.1);
        assert_near(figure(pick, "estimate/speed/total_cost"), hours * figure(pick, "count") * price, 0.1);
        assert!(items(&pick["counts"]).len() >= 3);
    }
    assert!(row(&rows, "a100-80")["estimate"]["speed"]["total_cost"].is_null());
}

#[test]
fn without_a_deadline_each_gpu_has_its_cheapest_number() {
    let job = json!({"model": "qwen3-32b", "sequence_length": "128k", "trainer": "axolotl", "training_tokens": "2B"});
    for row in gpus(&job).iter().filter(|row| row["runs"] == true) {
        let hours = |setup: &Value| figure(setup, "estimate/speed/gpu_hours_per_billion_tokens");
        assert!(items(&row["counts"]).iter().all(|other| hours(row) <= 1.031 * hours(other)), "{}", row["gpu"]);
    }
}

#[test]
fn a_report_states_the_deadline_and_the_cheapest_gpu() {
    let job = json!({"model": "llama-3.1-8b", "sequence_length": "8k", "gpus": 8, "training_tokens": "2B",
        "deadline_days": 3, "gpu_prices": {"h100-sxm": 2, "h200": 9}});
    let report = run(&["estimate", "-", "--format", "markdown"], job.to_string()).stdout;
    assert_says(&report.into(), &["meets the deadline of 3.00 days", "H100 SXM (cheapest)", "Train all the weights"]);
}

#[test]
fn a_servers_command_says_how_many_users_its_share_holds() {
    let served = json!({"model": "llama-3.1-8b", "sequence_length": 8192, "trainer": "vllm"});
    let held = figure(&estimate(&with(&served, json!({"gpu_memory_utilization": 0.9}))), "memory/most_sequences");
    assert!(held < figure(&estimate(&served), "memory/most_sequences"));
    let text = run(&["settings", "-"], served.to_string()).stdout;
    assert_says(&text.into(), &["--gpu-memory-utilization 0.9", &format!("holds {held} users")]);
}

#[test]
fn the_command_prints_a_budget() {
    let line =
        "plan --model llama-3.1-8b --sequence-length 8k --gpus 8 --training-tokens 2B --price-per-gpu-hour $2.50";
    let output = run(&line.split(' ').collect::<Vec<_>>(), "");
    assert_says(&output.stdout.into(), &["2B tokens", "cost 170 at 2.50 a GPU-hour", "Break-even", "8 × H100 SXM"]);
}

#[test]
fn the_most_users_fit_and_one_more_does_not() {
    for keys in [
        json!({"gpu": "rtx-4090", "gpus": 2}),
        json!({"gpu": "h100-sxm", "gpus": 8}),
        json!({"gpu": "l4", "model": "qwen3-4b", "kv_dtype": "fp8"}),
        json!({"gpu": "a100-80", "model": "gemma-2-9b", "tensor_parallel": 2}),
    ] {
        let base = with(&json!({"model": "llama-3.1-8b", "sequence_length": 8192, "trainer": "vllm"}), keys);
        let serving = |users: f64| with(&base, json!({"micro_batch": users}));
        let most = figure(&estimate(&base), "memory/most_sequences");
        assert_eq!([most, most + 1.0].map(|users| fits(&serving(users))), [true, false], "{base}: {most}");
        assert_eq!(figure(&estimate(&serving(most)), "memory/most_sequences"), most);
    }
}

#[test]
fn an_automatic_layout_shares_the_users_among_its_copies() {
    let answer = estimate(&json!({"model": "llama-3.2-1b", "sequence_length": 4096, "trainer": "vllm", "gpus": 2,
        "tensor_parallel": 1, "micro_batch": 20}));
    assert_eq!(["data_parallel", "micro_batch"].map(|key| figure(&answer["scenario"], key)), [2.0, 10.0]);
}
