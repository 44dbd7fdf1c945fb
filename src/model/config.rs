//! From a Hugging Face config to a `Model`.

use super::family::{self, FAMILY_NAMES, Family, Router};
use super::keys::Keys;
use super::{Activation, Experts, Latent, LayerKind, Model, presets};
use crate::json::Json;
use crate::problem::Problem;
use crate::words::{listed, quoted, shortened};

const NOTES: &str = "reading_notes";
const MAX_LAYERS: f64 = 1024.0;

/// Reads a preset's name or a config. `treat_as` names the family to take an unknown `model_type` for.
pub fn read(model: &Json, treat_as: Option<&str>) -> Result<Model, Vec<Problem>> {
    match model {
        Json::Text(name) => match presets::config(name) {
            Some(config) => read_config(&config, None),
            None => Err(vec![Problem::not_a_choice("model", model, &presets::names())]),
        },
        Json::Object(_) => read_config(model, treat_as),
        _ => Err(vec![Problem::wrong_type("model", "a preset's name or the object in a config.json", model)]),
    }
}

fn read_config(outer: &Json, treat_as: Option<&str>) -> Result<Model, Vec<Problem>> {
    let config = outer.get("text_config").filter(|inner| inner.is_object()).unwrap_or(outer);
    let either = |key: &str| config.get(key).or(outer.get(key));
    let model_type = either("model_type").and_then(Json::as_text);
    let mut notes = Vec::new();
    let (family, saved_type) =
        choose_family(config, model_type, treat_as, &mut notes).map_err(|problem| vec![problem])?;
    let chosen = notes.len();
    if outer.get("text_config").or(outer.get("vision_config")).is_some() {
        notes.push("This is a multimodal model. Only its language model is counted.".into());
    }
    if either("quantization_config").is_some() {
        notes.push("The config has a quantization_config, which is not applied. Set weight_dtype to count it.".into());
    }
    let name = outer.get("name").or(outer.get("_name_or_path")).and_then(Json::as_text).filter(|name| !name.is_empty());
    let name = shortened(name.unwrap_or(saved_type), 80);
    // A multimodal config may say only at its top level that the embeddings are tied.
    let mut inner = config.clone();
    inner.set("tie_word_embeddings", either("tie_word_embeddings").cloned().into());
    let mut keys =
        Keys::new(&inner, family, Json::object([("name", name.as_str().into()), ("model_type", saved_type.into())]));
    let model = read_shape(&mut keys, family);
    if !keys.problems.is_empty() {
        return Err(keys.problems.into_iter().map(|problem| problem.under("model")).collect());
    }
    if !keys.defaulted.is_empty() {
        notes.push(format!(
            "The config leaves these to {}'s own defaults: {}.",
            family.name,
            keys.defaulted.join(", ")
        ));
    }
    // The saved config is complete and flat, so it carries what was said of the one that it came from.
    let earlier = config.get(NOTES).map(Json::items).unwrap_or_default().iter().filter_map(Json::as_text).take(4);
    notes.extend(earlier.map(|note| shortened(note, 300)));
    if notes.len() > chosen {
        keys.used.set(NOTES, Json::array(notes[chosen..].to_vec()));
    }
    Ok(Model { name, config: keys.used, notes, ..model })
}

/// The family, and the `model_type` to save.
fn choose_family<'a>(
    config: &Json,
    model_type: Option<&'a str>,
    treat_as: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<(&'static Family, &'a str), Problem> {
    let refusal = |message| Problem::new("unsupported-model", "model.model_type", message);
    let shown = model_type.map_or("A config with no model_type".into(), |name| format!("model_type {}", quoted(name)));
    if let Some(layers) = foreign_layers(config) {
        return Err(refusal(format!("{shown} has {layers}, whose memory this cost model does not describe.")));
    }
    if let Some(family) = model_type.and_then(family::find) {
        return Ok((family, family.name));
    }
    let Some(family) = treat_as.and_then(family::find) else {
        return Err(refusal(format!(
            "{shown} is not supported. If its layers are those of a known family, set treat_as to {}.",
            listed(&FAMILY_NAMES, "or")
        )));
    };
    let has_experts =
        ["num_local_experts", "num_experts", "n_routed_experts"].iter().any(|key| config.get(key).is_some());
    if has_experts && family.router == Router::None {
        return Err(refusal(format!("{shown} has experts, and {} has none. Choose another treat_as.", family.name)));
    }
    notes.push(format!("{shown} is treated as {}, by your choice. Whatever differs is not counted.", family.name));
    Ok((family, model_type.unwrap_or("unknown")))
}

fn foreign_layers(config: &Json) -> Option<String> {
    let state_space = |key: &str| key.starts_with("ssm_") || key == "state_size" || key == "mamba_d_state";
    if config.members().iter().any(|(key, _)| state_space(key)) {
        return Some("state-space (Mamba) layers".into());
    }
    let types = config.get("layer_types")?.items().iter();
    let foreign = types.map(Json::plain).find(|name| name != "full_attention" && name != "sliding_attention")?;
    Some(format!("{} layers", quoted(&foreign)))
}

fn read_shape(keys: &mut Keys, family: &'static Family) -> Model {
    let name = family.name;
    let gpt2 = name == "gpt2";
    let gemma = name.starts_with("gemma");
    let spelt = |usual, in_gpt2| if gpt2 { in_gpt2 } else { usual };

    let layers_key = spelt("num_hidden_layers", "n_layer");
    let layers = keys.whole(layers_key, 1.0, MAX_LAYERS);
    let layers = keys.required(layers_key, layers) as usize;
    let hidden = keys.size(spelt("hidden_size", "n_embd"));
    let mlp_width = if gpt2 { keys.size_or("n_inner", 4.0 * hidden) } else { keys.size("intermediate_size") };
    let heads_key = spelt("num_attention_heads", "n_head");
    let heads = keys.size(heads_key);
    let kv_heads =
        if family.gated && family.router != Router::Fp32 { keys.size_or("num_key_value_heads", heads) } else { heads };
    keys.require(
        heads % kv_heads == 0.0,
        "num_key_value_heads",
        &format!("({kv_heads}) must divide the {heads} heads"),
    );
    let (head_size, rotary_size, latent) = read_heads(keys, family, hidden / heads);
    keys.require(head_size.fract() == 0.0, heads_key, &format!("({heads}) must divide the hidden size, {hidden}"));
    let vocabulary = keys.size("vocab_size");
    let max_length = keys.optional_size(spelt("max_position_embeddings", "n_positions"));
    let experts = read_experts(keys, family, mlp_width);
    let attention_bias = match name {
        "gpt2" => true,
        "qwen2" | "mistral" | "mixtral" | "phi3" => false,
        _ => keys.switch("attention_bias", matches!(name, "gpt_neox" | "gpt_oss")),
    };
    let (residual_dropout, embedding_dropout) = match name {
        "gpt2" => (keys.is_positive("resid_pdrop"), keys.is_positive("embd_pdrop")),
        "phi3" => (keys.is_positive("resid_pdrop"), false),
        "gpt_neox" => [keys.is_positive("hidden_dropout"); 2].into(),
        _ => (false, false),
    };
    Model {
        name: String::new(),
        family,
        layers: read_layers(keys, family, layers),
        hidden,
        vocabulary,
        heads,
        kv_heads,
        head_size,
        rotary_size,
        mlp_width,
        activation: read_activation(keys, name),
        max_length,
        tied_embeddings: keys.switch("tie_word_embeddings", gpt2 || gemma),
        qkv_bias: attention_bias || name == "qwen2",
        output_bias: attention_bias,
        mlp_bias: !family.gated || matches!(name, "llama" | "deepseek_v2") && keys.switch("mlp_bias", false),
        parallel_residual: name == "gpt_neox" && keys.switch("use_parallel_residual", true),
        capped_scores: name == "gemma2" && keys.is_positive("attn_logit_softcapping"),
        capped_logits: gemma && keys.is_positive("final_logit_softcapping"),
        attention_dropout: keys.is_positive(spelt("attention_dropout", "attn_pdrop")),
        residual_dropout,
        embedding_dropout,
        experts,
        latent,
        config: Json::Null,
        notes: Vec::new(),
    }
}

/// A head's size, its rotary part, and the latent ranks where there are any.
fn read_heads(keys: &mut Keys, family: &Family, even_share: f64) -> (f64, f64, Option<Latent>) {
    if family.router == Router::Fp32 {
        let (plain, rotary) = (keys.size("qk_nope_head_dim"), keys.size("qk_rope_head_dim"));
        let query_rank = keys.optional_size("q_lora_rank");
        let latent = Latent { query_rank, kv_rank: keys.size("kv_lora_rank"), value_size: keys.size("v_head_dim") };
        keys.used.set("num_key_value_heads", keys.used.get("num_attention_heads").cloned().into());
        return (plain + rotary, rotary, Some(latent));
    }
    let size = if family.gated { keys.size_or("head_dim", even_share) } else { even_share };
    let share = match family.name {
        "gpt2" => Some(0.0),
        "gpt_neox" => keys.fraction("rotary_pct"),
        "phi3" => keys.fraction("partial_rotary_factor"),
        _ => None,
    };
    (size, (size * share.unwrap_or(1.0)).floor(), None)
}

fn read_activation(keys: &mut Keys, family: &str) -> Activation {
    let (key, default) = match family {
        "gpt2" => ("activation_function", "gelu_new"),
        "gpt_neox" => ("hidden_act", "gelu"),
        "gemma2" | "gemma3_text" => ("hidden_activation", "gelu_pytorch_tanh"),
        _ => ("hidden_act", "silu"),
    };
    match keys.choice(key, &["relu", "relu2", "gelu_new", "silu", "swish", "gelu", "gelu_pytorch_tanh"], default) {
        0 => Activation::Relu,
        1 => Activation::SquaredRelu,
        2 => Activation::SpeltOutGelu,
        _ => Activation::Fused,
    }
}

fn read_experts(keys: &mut Keys, family: &Family, mlp_width: f64) -> Option<Experts> {
    let (count, width, shared) = match family.router {
        Router::None => return None,
        Router::Softmax | Router::TopKFirst => (keys.size("num_local_experts"), mlp_width, 0.0),
        Router::SoftmaxCastBack => (keys.size("num_experts"), keys.size("moe_intermediate_size"), 0.0),
        Router::Fp32 => {
            // These do not change the memory, but the config must still build in transformers.
            keys.optional_size("n_group");
            keys.optional_size("topk_group");
            (keys.size("n_routed_experts"), keys.size("moe_intermediate_size"), keys.count("n_shared_experts"))
        }
    };
    let per_token = keys.size("num_experts_per_tok");
    keys.require(per_token <= count, "num_experts_per_tok", &format!("({per_token}) exceeds the {count} experts"));
    Some(Experts { count, per_token, width, shared })
}

fn read_layers(keys: &mut Keys, family: &Family, count: usize) -> Vec<LayerKind> {
    let name = family.name;
    let windowed = match name {
        "qwen2" | "qwen3" | "qwen3_moe" => keys.switch("use_sliding_window", false),
        "mistral" | "mixtral" | "phi3" | "gemma2" | "gemma3_text" | "gpt_oss" => true,
        _ => false,
    };
    let window = windowed.then(|| keys.optional_size("sliding_window")).flatten();
    let types = window.and_then(|_| keys.list("layer_types"));
    keys.require(
        types.is_none_or(|types| types.len() >= count),
        "layer_types",
        &format!("must list all {count} layers"),
    );
    let (first_windowed, full_every) = match name {
        _ if window.is_none() || types.is_some() => (0, usize::MAX),
        "qwen2" | "qwen3" => (keys.count("max_window_layers") as usize, usize::MAX),
        "gemma2" | "gpt_oss" => (0, 2),
        "gemma3_text" => (0, keys.size("sliding_window_pattern") as usize),
        _ => (0, usize::MAX),
    };
    let (first_sparse, sparse_every, dense) = match family.router {
        Router::None => (count, 1, None),
        Router::Fp32 => (keys.count("first_k_dense_replace") as usize, 1, None),
        Router::SoftmaxCastBack => (0, keys.size("decoder_sparse_step") as usize, keys.list("mlp_only_layers")),
        _ => (0, 1, None),
    };
    let dense: Vec<f64> = dense.unwrap_or_default().iter().take(count).filter_map(Json::as_f64).collect();
    let kind = |index: usize| {
        let slides = match types.and_then(|types| types.get(index)) {
            Some(listed) => listed.as_text() == Some("sliding_attention"),
            None => index >= first_windowed && !(index + 1).is_multiple_of(full_every),
        };
        let sparse =
            index >= first_sparse && (index + 1).is_multiple_of(sparse_every) && !dense.contains(&(index as f64));
        LayerKind { window: window.filter(|_| slides), sparse }
    };
    (0..count).map(kind).collect()
}
