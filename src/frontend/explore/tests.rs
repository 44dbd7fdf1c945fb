use super::RunQuery;
use super::headline::Headline;
use super::options::{self, Card};
use super::outlook;
use super::panel::{self, PanelRequest, Plot, View};
use crate::api::plan::Prospect;
use crate::api::{Patch, Resolved, Run};
use crate::common::json::{Document, Json};
use crate::common::quantity::Unit;
use crate::estimator::cost::{self, Fit, MemoryPart};
use crate::estimator::plan::Candidate;
use crate::estimator::plan::changes::Change;
use crate::estimator::reading;
use crate::estimator::scenario::Scenario;
use crate::estimator::trainers::length_step;
use crate::frontend::chart::{Chart, Size, svg};

const SIZE: Size = Size { width: 900.0, height: 240.0 };
const MODELS: [&str; 6] = ["llama-3.1-8b", "llama-3.2-1b", "gemma-2-9b", "qwen3-30b-a3b", "deepseek-v2-lite", "gpt2"];
const SETTINGS: [&str; 12] = [
    r#""policy": "none""#,
    r#""policy": "full", "data_parallel": 8, "zero_stage": 3, "trainer": "transformers""#,
    r#""policy": "keep-attention", "loss": "chunked", "gradient_accumulation": 4"#,
    r#""policy": "full", "loss": "fused", "lora_rank": 16, "weight_dtype": "nf4""#,
    r#""policy": "mlp", "attention": "eager", "precision": "bf16-autocast""#,
    r#""policy": "full", "pipeline_parallel": 1, "context_parallel": 3, "zero_stage": 2"#,
    r#""policy": "full", "every_n_layers": 2, "trainer": "trl", "objective": "dpo""#,
    r#""policy": "full", "loss": "fused", "offload": true, "optimizer": "adamw-foreach""#,
    r#""trainer": "megatron", "pipeline_parallel": 2, "gradient_accumulation": 8"#,
    r#""mode": "prefill""#,
    r#""mode": "prefill", "chunk_tokens": 5000, "logits": "all""#,
    r#""trainer": "vllm", "tensor_parallel": 2, "kv_dtype": "fp8""#,
];

fn json(keys: &str) -> Json {
    Document::read(format!("{{{keys}}}").as_bytes()).unwrap().value
}

fn scenario(json: &Json) -> Scenario {
    reading::read(json).unwrap().scenario
}

fn runs() -> impl Iterator<Item = Json> {
    let run = |model, keys| json(&format!(r#""model": "{model}", "sequence_length": 12288, {keys}"#));
    let all = MODELS.into_iter().flat_map(move |model| SETTINGS.map(|keys| run(model, keys)));
    all.filter(|json| reading::read(json).is_ok())
}

fn resolved(json: &Json) -> Resolved {
    Run::of_scenario(json).resolve().unwrap()
}

fn query(json: &Json) -> RunQuery {
    RunQuery::about(&resolved(json), Unit::Gib, None)
}

fn patched(json: &Json, patch: &Patch) -> Candidate {
    Run::of_scenario(json).changed(&patch.changes()).resolve().unwrap().candidate()
}

fn chart(json: &Json, plot: Plot) -> Chart {
    panel::answer(&PanelRequest { query: query(json), view: View::TradeOffs(plot), chart_size: SIZE })
        .unwrap()
        .chart
        .unwrap()
}

/// Without that of the run as it is.
fn cards(json: &Json) -> Vec<Card> {
    options::answer(&query(json)).unwrap().cards.into_iter().filter(|card| !card.patch.is_empty()).collect()
}

#[test]
fn the_tensors_that_have_a_shape_are_all_of_the_weights_and_most_of_the_activations() {
    let mut cases = 0;
    for json in runs() {
        let scenario = scenario(&json);
        let estimate = cost::estimate(&scenario);
        let (inventory, peak) = (cost::inventory(&scenario, &estimate), estimate.memory().peak);
        let share = |part| {
            let shaped = inventory.of_part(part).filter(|entry| !entry.shape.is_empty());
            shaped.map(cost::Entry::total_bytes).sum::<f64>() / peak[part]
        };
        assert!((share(MemoryPart::Weights) - 1.0).abs() < 1e-8, "{}", json.compact());
        if peak[MemoryPart::Activations] > 0.1 * peak.total() {
            assert!(share(MemoryPart::Activations) > 0.75, "{}", json.compact());
            cases += 1;
        }
    }
    assert!(cases > 20, "{cases}");
}

#[test]
fn a_run_that_does_not_fit_names_its_largest_tensor() {
    let json = json(r#""model": "llama-3.1-8b", "sequence_length": "64k", "policy": "full""#);
    let in_the_way = outlook::answer(&query(&json)).unwrap().in_the_way.unwrap();
    // 65,536 × 128,256 × 4 bytes.
    assert!(in_the_way.ends_with(": 31.3 GiB (1 × 65,536 × 128,256, fp32)."), "{in_the_way}");
    let bar = Headline::of(&Candidate::of(scenario(&json)), None, Unit::Gib, None).bar;
    assert!(bar.usable < bar.capacity && bar.capacity < bar.peak);
    assert!((bar.segments.iter().map(|segment| segment.share).sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn every_card_leads_to_a_run_that_fits_at_the_peak_that_it_states() {
    let mut seen = 0;
    for json in runs().step_by(5) {
        for card in cards(&json) {
            let run = patched(&json, &card.patch);
            assert!(run.estimate().fits(), "{} for {}", card.title, json.compact());
            assert_eq!(card.facts.contains("tight"), run.estimate().fit() == Fit::Tight);
            assert!(card.facts.starts_with(&Unit::Gib.bytes(run.estimate().peak_bytes())));
            seen += 1;
        }
    }
    assert!(seen > 13, "{seen}");
}

#[test]
fn a_run_that_fits_is_offered_only_what_gains_three_percent() {
    let (mut offered, mut left_out) = (0, 0);
    for json in runs().step_by(3) {
        let run = resolved(&json);
        let Prospect::Fits { picks, .. } = run.plans(None, 1).prospect else { continue };
        let (now, cards) = (run.candidate(), cards(&json));
        if now.estimate().fit() == Fit::Fits {
            for plan in cards.iter().map(|card| patched(&json, &card.patch)) {
                let is_faster = plan.pace().unwrap() >= 1.03 * now.pace().unwrap();
                assert!(
                    is_faster || plan.estimate().peak_bytes() <= 0.97 * now.estimate().peak_bytes(),
                    "{}",
                    json.compact()
                );
            }
            offered += cards.len();
            left_out += picks.len() - cards.len();
        }
    }
    assert!(offered > 5 && left_out > 2, "{offered} and {left_out}");
}

#[test]
fn the_longest_context_is_what_typing_gives() {
    for keys in [
        r#""trainer": "megatron", "gpus": 16, "policy": "full""#,
        r#""trainer": "transformers", "gpus": 8, "policy": "full""#,
        r#""trainer": "vllm", "gpus": 4, "gpu": "rtx-4090", "micro_batch": 3"#,
    ] {
        let at =
            |tokens: f64| resolved(&json(&format!(r#""model": "llama-3.1-8b", "sequence_length": {tokens}, {keys}"#)));
        let fits = |tokens| at(tokens).candidate().estimate().fit() == Fit::Fits;
        for longest in [2048.0, 65536.0].map(|tokens| at(tokens).longest().unwrap()) {
            // The allocator's loss jumps about, so a length just beyond may fit too.
            let beyond = (1.05 * longest.tokens / 64.0).ceil() * 64.0;
            assert_eq!([longest.round_tokens, longest.tokens, beyond].map(fits), [true, true, false], "{keys}");
        }
    }
}

#[test]
fn a_length_that_the_gpus_cannot_split_is_explained_and_padded() {
    let at = |tokens| {
        json(&format!(r#""model": "llama-3.1-8b", "trainer": "megatron", "gpus": 8, "sequence_length": {tokens}"#))
    };
    assert_eq!(outlook::answer(&query(&at(100_000))).unwrap().uneven_length, None);
    let why = outlook::answer(&query(&at(100_001))).unwrap().uneven_length.unwrap();
    assert!(why.contains("100,001") && why.contains("100,016"), "{why}");
}

#[test]
fn the_larger_micro_batch_on_offer_is_the_last_that_keeps_the_margin() {
    let run = resolved(&json(r#""model": "llama-3.2-1b", "sequence_length": 4096, "policy": "full""#));
    let [Change::MicroBatch { size, .. }] = run.further()[0].changes[..] else { panic!() };
    let is_safe = |size| cost::estimate(&run.scenario.changed(|s| s.micro_batch = size)).fit() == Fit::Fits;
    assert_eq!([is_safe(size), is_safe(size + 1.0)], [true, false]);
}

#[test]
fn every_point_of_a_chart_is_a_valid_run_and_says_whether_that_fits() {
    for keys in [
        r#""context_parallel": 3"#,
        r#""trainer": "transformers", "context_parallel": 3"#,
        r#""tensor_parallel": 2, "sequence_parallel": true, "context_parallel": 3"#,
        r#""trainer": "vllm", "context_parallel": 3"#,
    ] {
        let json = json(&format!(r#""model": "llama-3.2-1b", "sequence_length": 49152, {keys}"#));
        for plot in [Plot::TradeOff, Plot::MemoryByLength] {
            let points = chart(&json, plot).points;
            assert!(points.len() > 10);
            for point in points {
                let run = patched(&json, &point.readout.patch.unwrap());
                assert_eq!(run.scenario.sequence_length % length_step(&run.scenario), 0.0);
                let fits = run.estimate().fits();
                assert_eq!(point.readout.text.contains(". Fits:"), fits, "{}", point.readout.text);
            }
        }
    }
}

#[test]
fn a_saved_chart_has_its_title_and_its_run_as_text() {
    let json = json(r#""model": "gpt2", "sequence_length": 1024, "gpu": {"name": "<b>&", "vram_gib": 8}"#);
    let chart = chart(&json, Plot::TradeOff);
    let file = svg::standalone(&chart, |_| "black".into());
    assert!(file.contains("<title>Peak against tax</title>") && file.contains("tokens on &lt;b&gt;&amp;."));
    assert_eq!(svg::file_name(&chart), "peak-against-tax-gpt2.svg");
}
