//! Runs with images. `virtual_gpu.rs` holds their figures to real runs.

#[path = "support/launches.rs"]
mod launches;
#[path = "support/records.rs"]
mod records;
#[path = "support/scenarios.rs"]
mod scenarios;

use launches::{ask, changed_lines, fixture};
use records::parsed;
use scenarios::{estimate, figure, held, items, peak, says, with};
use serde_json::{Value, json};

fn seeing(changes: Value) -> Value {
    estimate(&with(&parsed(&fixture("scenarios/images.json")), changes))
}

#[test]
fn each_family_makes_its_own_number_of_tokens() {
    for (model, tokens) in [
        ("qwen2-vl-2b", "1,280"),
        ("qwen2.5-vl-3b", "1,280"),
        ("qwen3-vl-2b", "980"),
        ("qwen3.5-2b", "980"),
        ("gemma-3-4b-it", "256"),
        ("gemma-4-e2b", "280"),
    ] {
        let answer = seeing(json!({"model": model, "image_pixels": 1_003_520}));
        assert!(says(&answer, "notes", &format!("An image makes up to {tokens} tokens")), "{model}");
    }
}

#[test]
fn a_published_config_gives_the_same_tower_as_its_preset() {
    let mut config = seeing(json!({}))["scenario"]["model"].clone();
    config.as_object_mut().unwrap().retain(|key, _| !key.starts_with("checkpoint_"));
    let vision =
        json!({"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16, "out_hidden_size": 3584});
    let published = json!({"model_type": "qwen2_5_vl", "text_config": config, "vision_config": vision});
    assert_eq!(seeing(json!({"model": published}))["memory"], seeing(json!({}))["memory"]);
}

#[test]
fn a_tower_that_trains_keeps_each_layers_input_and_a_frozen_one_nothing() {
    let [text, frozen, trained] = [json!({"images": null}), json!({"train_tower": false}), json!({})].map(seeing);
    assert_eq!(held(&frozen), held(&text));
    let patches = 2.0 * 16384.0;
    let (inputs, pixels, merger, merged) = (32.0 * 1280.0, 1176.0, 4.0 * 1280.0, 3584.0 / 4.0);
    assert_eq!(held(&trained) - held(&frozen), patches * (inputs + pixels + merger + merged) * 2.0);
    assert!(figure(&frozen, "flops/forward") > figure(&text, "flops/forward"));
    assert_eq!(trained["parameters"], text["parameters"]);
}

#[test]
fn eager_attention_in_the_tower_sets_the_peak_and_is_named() {
    let answer = seeing(json!({"attention": "eager", "train_tower": false}));
    assert_eq!(answer["memory"]["peak_moment"], "in the forward pass of the vision tower");
    assert!(peak(&answer) > 2.0 * 16.0 * 16384.0 * 16384.0 * 4.0);
}

#[test]
fn a_tower_that_is_not_described_leaves_the_verdict_unknown() {
    for model in ["mistral-small-3.1-24b", "qwen3-4b"] {
        assert_eq!(seeing(json!({"model": model, "gpu": "b200"}))["fit"], "unknown");
        assert_eq!(seeing(json!({"model": model, "gpu": "b200", "images": 0}))["fit"], "fits");
    }
}

#[test]
fn every_trainers_limit_on_pixels_is_read() {
    for file in [
        "swift sft --model Qwen/Qwen3-VL-4B-Instruct --max_length 4096 --max_pixels 1048576",
        "MAX_PIXELS=1048576 swift sft --model Qwen/Qwen3-VL-4B-Instruct --max_length 4096 --max_pixels 2000000",
        "IMAGE_MAX_TOKEN_NUM=1024 swift sft --model Qwen/Qwen3-VL-4B-Instruct --max_length 4096",
        "model_name_or_path: Qwen/Qwen3-VL-4B-Instruct\nfinetuning_type: lora\nimage_max_pixels: 1048576\n",
        "base_model: Qwen/Qwen3-VL-4B-Instruct\nsequence_len: 4096\nimage_size: 1024\n",
        "import trl\nprocessor = AutoProcessor.from_pretrained('x', max_pixels=1024 * 1024)\ntrl.SFTTrainer('Qwen/Qwen3-VL-4B-Instruct')",
    ] {
        let answer = ask("estimate", &[file]);
        assert_eq!(
            json!([answer["scenario"]["images"], answer["scenario"]["image_pixels"]]),
            json!([1, 1_048_576]),
            "{file}"
        );
        assert!(answer["files"]["questions"].to_string().contains("How many images"));
    }
}

#[test]
fn max_pixels_is_offered_as_a_fix() {
    let command =
        "swift sft \\\n  --model Qwen/Qwen2.5-VL-7B-Instruct \\\n  --max_length 20480 \\\n  --freeze_vit false\n";
    let error = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 11.60 GiB. GPU 0 has a total capacity of 47.43 GiB";
    let answer = ask("diagnose --gpu rtx-a6000", &[error, command]);
    let fix = items(&answer["fixes"]).iter().find(|fix| fix["changes"]["image_pixels"].is_number()).unwrap();
    let lines = changed_lines(&fix["diff"]).join("\n");
    assert!(lines.contains("--max_pixels") && lines.contains("--max_length"), "{lines}");
}

#[test]
fn the_longest_context_has_room_for_the_images() {
    let summary = |tokens: u32| {
        let scenario = json!({
            "model": "qwen2.5-vl-7b", "trainer": "swift", "gpu": "rtx-4090", "sequence_length": 4096, "micro_batch": 4,
            "lora_rank": 8, "images": 1, "image_pixels": 28 * 28 * tokens,
        });
        records::run(&["estimate", "-"], scenario.to_string()).stdout
    };
    assert!(summary(64).contains("Longest context with a safe margin"));
    assert!(summary(1280).contains("No length fits"));
}
