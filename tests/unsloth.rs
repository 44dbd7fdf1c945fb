//! Unsloth's scripts and checkpoints. `virtual_gpu.rs` holds its figures to real runs.

#[path = "support/launches.rs"]
mod launches;
#[path = "support/records.rs"]
mod records;
#[path = "support/scenarios.rs"]
mod scenarios;

use launches::{ask, changed_lines, first_diff, fixture, refusal, trainer};
use records::parsed;
use scenarios::{GIB, assert_near, estimate, figure, items, model, says, with};
use serde_json::{Value, json};

fn on_a_t4() -> Value {
    parsed(&fixture("scenarios/unsloth-t4.json"))
}

/// The sizes of the downloads that the notebooks of unslothai/notebooks show at bdda2efc, in GB.
#[test]
fn its_checkpoints_have_the_size_of_their_downloads() {
    #[rustfmt::skip]
    let downloads = [
        ("gemma-3-4b-it", 4.56), ("llama-3.1-8b", 5.96), ("llama-3.2-3b", 2.35), ("phi-4", 10.39), ("qwen2.5-3b", 2.36),
        ("qwen2.5-vl-7b", 6.90), ("qwen3-14b", 11.12), ("qwen3-32b", 19.20), ("qwen3-vl-8b", 7.70), ("gpt-oss-20b", 12.53),
        ("mistral-7b-v0.3", 4.14), ("gemma-2-9b", 6.13),
    ];
    for (model, gb) in downloads {
        let changes = json!({"model": model, "lora_rank": 1, "lora_targets": ["o_proj"]});
        assert_near(figure(&estimate(&with(&on_a_t4(), changes)), "memory/peak_parts/weights"), gb * 1e9, 1.0);
    }
}

/// Its notebook for this run reserves 14.07 of 14.74 GiB on Colab.
#[test]
fn qwen3_14b_fits_a_colab_t4_at_its_notebooks_settings_and_not_at_four_times_the_length() {
    assert_eq!(estimate(&on_a_t4())["fits"], true);
    assert_eq!(estimate(&with(&on_a_t4(), json!({"sequence_length": 8192})))["fits"], false);
}

#[test]
fn the_name_decides_which_checkpoint_is_loaded() {
    let script = trainer("unsloth.py");
    let share = |name: &str| {
        ask("estimate", &[&script.replace("\"unsloth/Qwen3-14B\"", name)])["scenario"]["unquantised_share"].clone()
    };
    assert_eq!(share("\"Qwen/Qwen3-14B\""), 0.061);
    assert_eq!(share("\"unsloth/Qwen3-14B-unsloth-bnb-4bit\""), 0.061);
    for plain in
        ["\"unsloth/Qwen3-14B-bnb-4bit\"", "\"/models/Qwen3-14B\"", "\"Qwen/Qwen3-14B\", use_exact_model_name=True"]
    {
        assert_eq!(share(plain), 0, "{plain}");
    }
    let unknown = ask("estimate", &[&script.replace("14B", "8B")]);
    assert_eq!(unknown["scenario"]["unquantised_share"], 0.15);
    assert!(unknown["files"]["questions"].to_string().contains("Its config.json says"));
}

#[test]
fn a_checkpoints_own_config_takes_the_place_of_the_share() {
    let quantisation = json!({
        "quant_method": "bitsandbytes", "load_in_4bit": true, "bnb_4bit_use_double_quant": true,
        "llm_int8_skip_modules": ["lm_head", "model.layers.6.mlp"],
    });
    let config = model("qwen3-14b", json!({"name": null, "quantization_config": quantisation}));
    let own = ask("estimate", &[&trainer("unsloth.py"), &config.to_string()]);
    let plain = ask("estimate --unquantised-share 0", &[&trainer("unsloth.py")]);
    let one_mlp = 3.0 * 5120.0 * 17408.0 * (16.0 - 4.127) / 8.0;
    assert_near(figure(&own, "memory/peak_parts/weights") - figure(&plain, "memory/peak_parts/weights"), one_mlp, 0.1);
}

#[test]
fn a_script_that_is_too_large_gets_its_own_checkpointing_as_a_diff() {
    let script = trainer("unsloth.py");
    assert_eq!(ask("estimate --gpu t4-colab", &[&script])["fit"], "does not fit");
    let plans = ask("plan --gpu t4-colab --allow-offload true", &[&script]);
    let changed = ["-    use_gradient_checkpointing=True,", "+    use_gradient_checkpointing=\"unsloth\","];
    assert_eq!(changed_lines(first_diff(&plans)), changed);
}

#[test]
fn generating_after_training_leaves_the_verdict_known() {
    assert_eq!(ask("estimate", &[&trainer("unsloth.py")])["fit"], "fits");
    let only_generates =
        "from unsloth import FastModel\nmodel, _ = FastModel.from_pretrained('unsloth/Qwen3-4B')\nmodel.generate()";
    assert!(refusal("estimate", &[only_generates]).contains("gives it to no trainer"));
}

/// unsloth issue 3373. Its allocator rounded the 2.50 GiB up.
#[test]
fn a_trained_embedding_on_a_t4_is_named_and_mended() {
    let script = trainer("unsloth.py")
        .replace("Qwen3-14B", "gemma-3-4b-it")
        .replace("\"down_proj\"]", "\"down_proj\", \"embed_tokens\", \"lm_head\"]");
    let error = "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.56 GiB. GPU 0 has a total capacity of 14.74 GiB of which \
                 1.83 GiB is free. Of the allocated memory 12.67 GiB is allocated by PyTorch, and 91.94 MiB is reserved by PyTorch but unallocated.";
    let answer = ask("diagnose", &[error, &script]);
    assert_eq!(answer["candidates"][0]["shape"], json!([262_208, 2560]));
    let fix = items(&answer["fixes"]).iter().find(|fix| fix["label"].to_string().contains("frozen")).unwrap();
    assert!(!changed_lines(&fix["diff"])[1].contains("embed_tokens"));
}

#[test]
fn its_loss_takes_smaller_chunks_where_little_is_free() {
    let run = json!({"trainer": "unsloth", "model": "gemma-3-1b-it", "sequence_length": 512, "lora_rank": 8});
    let on = |gib: f64| estimate(&with(&run, json!({"gpu": {"vram_gib": gib}})));
    let (roomy, full) = (on(24.0), on(3.2));
    assert_eq!(figure(&roomy, "memory/peak_bytes"), figure(&on(80.0), "memory/peak_bytes"));
    assert!(figure(&full, "memory/peak_bytes") < figure(&roomy, "memory/peak_bytes") - 0.1 * GIB);
    assert!(says(&roomy, "notes", "The defaults of Unsloth"));
}
