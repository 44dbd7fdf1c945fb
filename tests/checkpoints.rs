//! Quantised checkpoints, and the towers of multimodal ones.

#[path = "support/scenarios.rs"]
mod scenarios;

use scenarios::{assert_near, estimate, figure, language_model, model, plan, says, try_estimate, with};
use serde_json::{Value, json};

/// The values of one of Llama 3.1 8B's 32 layers, and of its head.
const ATTENTION: f64 = 4096.0 * (2.0 * 4096.0 + 2.0 * 1024.0);
const MLP: f64 = 3.0 * 4096.0 * 14336.0;
const HEAD: f64 = 4096.0 * 128_256.0;
const LAYERS: f64 = 32.0 * (ATTENTION + MLP);

fn served(model: Value) -> Value {
    json!({"model": model, "sequence_length": 1024, "mode": "prefill", "stack": "vllm"})
}

fn llama(quantisation: Value) -> Value {
    served(model("llama-3.1-8b", json!({"quantization_config": quantisation})))
}

fn weights(scenario: &Value) -> f64 {
    figure(&estimate(scenario), "memory/peak_parts/weights")
}

/// Each part is so many values at so many bits. All the other weights have 16.
#[track_caller]
fn assert_stored(quantisation: Value, parts: &[(f64, f64)]) {
    let saved: f64 = parts.iter().map(|(values, bits)| values * (16.0 - bits) / 8.0).sum();
    let scenario = llama(quantisation);
    assert_near(weights(&scenario), weights(&llama(Value::Null)) - saved, 1e-5);
    let answer = estimate(&scenario);
    assert_eq!(estimate(&answer["scenario"])["memory"], answer["memory"], "it is saved whole");
}

#[test]
fn each_method_has_its_bits_with_its_scales() {
    let group = |weights: Value| json!({"quant_method": "compressed-tensors", "config_groups": {"g": {"targets": ["Linear"], "weights": weights}}});
    for (quantisation, bits) in [
        (json!({"quant_method": "fp8"}), 8.0),
        (json!({"quant_method": "fp8", "weight_block_size": [64, 32]}), 8.0 + 32.0 / 2048.0),
        (json!({"quant_method": "mxfp8"}), 8.25),
        (json!({"quant_method": "fbgemm_fp8"}), 8.0 + 32.0 / 4096.0),
        (json!({"quant_method": "awq", "bits": 4, "group_size": 64}), 4.0 + 20.0 / 64.0),
        (json!({"quant_method": "gptq", "bits": 8, "group_size": -1}), 8.0 + 24.0 / 4096.0),
        (json!({"quant_method": "bitsandbytes", "load_in_4bit": true}), 4.5),
        (json!({"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["lm_head"]}), 4.5),
        (json!({"quantization": {"quant_algo": "FP8", "exclude_modules": ["lm_head"]}}), 8.0),
        (group(json!({"type": "int", "num_bits": 4, "strategy": "group", "group_size": 32})), 4.5),
        (group(json!({"type": "int", "num_bits": 4, "group_size": 128, "symmetric": false})), 4.0 + 20.0 / 128.0),
        (group(json!({"type": "float", "num_bits": 4, "group_size": 32})), 4.25),
    ] {
        assert_stored(quantisation, &[(LAYERS, bits)]);
    }
}

#[test]
fn modules_are_left_out_by_name_wildcard_or_expression() {
    for (names, left_out) in [
        (json!(["self_attn"]), 32.0 * ATTENTION),
        (json!(["model.layers.*.self_attn"]), 32.0 * ATTENTION),
        (json!(["re:.*self_attn.*"]), 32.0 * ATTENTION),
        (json!(["*.o_proj"]), 32.0 * 4096.0 * 4096.0),
        (json!(["*_attn"]), 32.0 * ATTENTION),
        (json!(["model.layers.1*", "language_model.model.layers.31.mlp*"]), ATTENTION + 2.0 * MLP),
        (json!([r"re:model\.layers\.[0-2]\.mlp\.down_proj"]), MLP),
        (json!(["gate", "visual", "mtp.layers.0*", "model.layers.32*", "lm_head"]), 0.0),
    ] {
        assert_stored(json!({"quant_method": "fp8", "modules_to_not_convert": names}), &[(LAYERS - left_out, 8.0)]);
    }
}

#[test]
fn a_mixed_checkpoint_has_each_modules_own_format() {
    let listed = json!({
        "model.layers.0.mlp.down_proj": {"quant_algo": "FP8"},
        "lm_head": {"quant_algo": "W4A16_NVFP4", "group_size": 32},
    });
    let mixed = json!({"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": listed});
    assert_stored(mixed, &[(MLP / 3.0, 8.0), (HEAD, 4.25)]);
}

#[test]
fn what_cannot_be_applied_is_named_and_warned_of() {
    for (quantisation, cause) in [
        (json!({"quant_method": "hqq"}), "hqq"),
        (json!({"bits": 4}), "no quant_method"),
        (json!({"quant_method": "modelopt", "quant_algo": "INT3"}), "INT3"),
        (json!({"quant_method": "awq"}), "no bits"),
        (json!({"quant_method": "fp8", "ignore": ["re:(?!x)"]}), "(?!x)"),
        (json!({"quant_method": "fp8", "ignore": vec!["re:x"; 65]}), "more than 64"),
        (json!({"quant_method": "mxfp4"}), "no module"),
    ] {
        let scenario = llama(quantisation);
        let saved = estimate(&estimate(&scenario)["scenario"]);
        assert!(says(&saved, "notes", cause) && says(&saved, "warnings", "too large"), "{saved}");
        assert_eq!(weights(&scenario), weights(&llama(Value::Null)));
    }
}

#[test]
fn gpt_oss_120b_is_served_on_one_h100() {
    let scenario = with(&served("gpt-oss-120b".into()), json!({"sequence_length": "128k"}));
    // Its published files take 65.2 GB.
    assert_near(weights(&scenario), 65.2e9, 1.0);
    assert_eq!(plan(&scenario)["best"]["scenario"]["weight_dtype"], "mxfp4");
    // Marlin pads the experts' 2,880 columns to 3,072 and 2,944.
    let experts = 36.0 * 128.0 * 3.0 * 4.25 / 8.0;
    let on_a100 = weights(&with(&scenario, json!({"gpu": "a100-80"})));
    let unpadded = weights(&with(&scenario, json!({"stack": "transformers"})));
    assert_near(on_a100 - unpadded, experts * (3072.0 * 2944.0 - 2880.0 * 2880.0), 1e-4);
}

#[test]
fn the_default_is_how_the_stack_loads_it_and_weight_dtype_overrides_that() {
    let lora = json!({"mode": "training", "stack": "transformers", "lora_rank": 8});
    for (preset, keys, expected) in [
        ("Qwen/Qwen3-8B-FP8", json!({}), json!("fp8")),
        ("Qwen/Qwen3-8B-FP8", json!({"weight_dtype": "auto"}), json!("fp8")),
        ("Qwen/Qwen3-8B-FP8", json!({"weight_dtype": "bf16"}), json!("unquantised")),
        ("Qwen/Qwen3-8B-FP8", json!({"stack": "transformers", "gpu": "a100-80"}), json!("unquantised")),
        ("Qwen/Qwen3-8B-FP8", lora.clone(), json!("fp8")),
        ("Qwen/Qwen3-8B-FP8", with(&lora, json!({"trainer": "llama-factory"})), json!("unquantised")),
        ("Qwen/Qwen3-8B-FP8", with(&lora, json!({"lora_rank": null})), Value::Null),
        ("gpt-oss-20b", lora, json!("unquantised")),
        ("kimi-k2.5", json!({}), json!("int4")),
        ("kimi-k2.5", json!({"stack": "transformers"}), json!("unquantised")),
        ("qwen3-8b", json!({"weight_dtype": "unquantised"}), Value::Null),
    ] {
        let answer = estimate(&with(&served(preset.into()), keys.clone()));
        assert_eq!(answer["scenario"]["weight_dtype"], expected, "{preset} {keys}");
        let bytes = figure(&answer, "memory/peak_parts/weights") / figure(&answer, "parameters");
        assert_eq!(bytes < 2.0, expected.is_string() && expected != "unquantised", "{preset} {keys}");
        assert_eq!(estimate(&answer["scenario"])["memory"], answer["memory"]);
    }
}

#[test]
fn a_config_saved_with_only_the_methods_name_stays_unquantised() {
    let earlier = language_model("gpt-oss-20b", json!({}));
    let earlier = with(&earlier, json!({"checkpoint_quantisation": "mxfp4", "checkpoint_is_multimodal": true}));
    let answer = estimate(&served(earlier));
    assert_eq!(figure(&answer, "memory/peak_parts/weights"), 2.0 * figure(&answer, "parameters"));
}

#[test]
fn a_saved_checkpoint_survives_an_edit_and_names_a_bad_value() {
    let layers = |count: u32| weights(&served(model("gpt-oss-20b", json!({"num_hidden_layers": count}))));
    assert_near(layers(30) - layers(24), layers(24) - layers(18), 1e-6);
    let bad = model("gpt-oss-20b", json!({"checkpoint_layer_bits": [{"layers": 2, "experts": "few"}]}));
    assert_eq!(try_estimate(&served(bad)).expect_err("refused")["issues"][0]["field"], "model.experts");
}

#[test]
fn towers_have_the_parameters_that_transformers_builds() {
    let siglip = json!({
        "hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27, "image_size": 896, "patch_size": 14,
        "vision_use_head": false,
    });
    for (model_type, hidden, vision, parameters) in [
        ("gemma3", 5376, siglip, 423_060_336),
        ("qwen2_vl", 1536, json!({"hidden_size": 1536}), 665_271_296),
        ("qwen2_5_vl", 3584, json!({"hidden_size": 1280}), 676_550_144),
        ("qwen3_vl", 4096, json!({"out_hidden_size": 4096}), 576_388_336),
        ("qwen3_5", 5120, json!({"out_hidden_size": 5120}), 460_730_096),
        ("mistral3", 5120, json!({"patch_size": 14}), 438_958_080),
        ("kimi_k25", 7168, json!({}), 471_143_920),
        ("minimax_m3_vl", 6144, json!({}), 865_567_232),
        ("gemma4", 1536, json!({}), 168_544_256),
    ] {
        let text = model("llama-3.2-1b", json!({"hidden_size": hidden}));
        let whole = served(json!({"model_type": model_type, "text_config": text, "vision_config": vision}));
        assert_eq!(weights(&whole) - weights(&served(text)), 2.0 * f64::from(parameters), "{model_type}");
    }
}

#[test]
fn towers_are_frozen_weights_where_the_stack_loads_them() {
    let more = |preset: &str, keys: Value| {
        let peak = |model: Value| figure(&estimate(&with(&served(model), keys.clone())), "memory/peak_bytes");
        peak(preset.into()) - peak(language_model(preset, json!({})))
    };
    assert_eq!(more("gemma-3-27b-it", json!({"mode": "training", "stack": "transformers"})), 2.0 * 423_060_336.0);
    assert_eq!(more("gemma-3-27b-it", json!({"mode": "training", "stack": "megatron"})), 0.0);
    assert_eq!(more("gemma-3-27b-it", json!({"tensor_parallel": 2})), 423_060_336.0);
    assert_eq!(more("gemma-4-31b", json!({"tensor_parallel": 2})), 2.0 * 575_741_232.0);
}

#[test]
fn vllm_keeps_fourteen_bytes_a_logit_for_each_sequence_that_it_may_run() {
    let peak = |keys: Value| {
        figure(
            &estimate(&with(&with(&llama(Value::Null), json!({"sequence_length": 2048})), keys)),
            "memory/peak_bytes",
        )
    };
    assert_eq!(peak(json!({})) - peak(json!({"max_num_seqs": 512})), 14.0 * 512.0 * 128_256.0);
    assert_eq!(peak(json!({"gpu": "a100-80"})), peak(json!({"max_num_seqs": 256})));
    let tight = with(&llama(Value::Null), json!({"gpu": {"vram_gib": 17.5}, "reserve_gib": 0, "max_num_seqs": 1024}));
    assert!(says(&estimate(&tight), "advice", "lower its --max-num-seqs"));
}
