//! The parameters of a multimodal model outside its language model, as transformers 5.27 builds them. A size that a
//! config leaves out has that library's default.

use super::Towers;
use crate::common::json::Json;

/// The vectors of a norm.
const LAYER_NORM: f64 = 2.0;
const RMS_NORM: f64 = 1.0;

/// `text` is the language model's hidden size.
pub fn read(config: &Json, text: f64) -> Option<Towers> {
    let (outer, vision) = (Sizes(config), Sizes(config.get("vision_config")?));
    let model_type = config.get("model_type")?.as_text()?;
    let parameters = match model_type {
        "qwen2_vl" | "qwen2_5_vl" | "qwen3_vl" | "qwen3_vl_moe" | "qwen3_5" | "qwen3_5_moe" => qwen(model_type, vision),
        "gemma3" => siglip(vision, text),
        "gemma4" => {
            gemma4(vision, text) + config.get("audio_config").map_or(0.0, |audio| conformer(Sizes(audio), text))
        }
        "llama4" => llama4(vision, text),
        "mistral3" => pixtral(outer, vision, text),
        "kimi_k25" => kimi(vision, text),
        "minimax_m3_vl" => minimax(outer, vision, text),
        _ => return None,
    };
    (parameters <= 1e15).then_some(Towers { parameters, are_split: model_type != "gemma4" })
}

#[derive(Clone, Copy)]
struct Sizes<'a>(&'a Json);

impl Sizes<'_> {
    fn or(self, key: &str, default: f64) -> f64 {
        self.0.get(key).and_then(Json::as_f64).filter(|&size| size >= 1.0).unwrap_or(default)
    }

    /// The values of one patch.
    fn pixels(self, patch: f64) -> f64 {
        self.or("num_channels", 3.0) * self.or("patch_size", patch).powi(2)
    }

    fn patches(self, image: f64, patch: f64) -> f64 {
        (self.or("image_size", image) / self.or("patch_size", patch)).floor().powi(2)
    }
}

/// With its bias.
fn linear(inputs: f64, outputs: f64) -> f64 {
    (inputs + 1.0) * outputs
}

fn mlp(inputs: f64, width: f64, outputs: f64) -> f64 {
    linear(inputs, width) + linear(width, outputs)
}

/// A vision transformer's layer, with biases and two LayerNorms.
fn block(hidden: f64, width: f64) -> f64 {
    4.0 * linear(hidden, hidden) + mlp(hidden, width, hidden) + 2.0 * LAYER_NORM * hidden
}

fn qwen(model_type: &str, vision: Sizes) -> f64 {
    let (is_second, is_gated) = (model_type.starts_with("qwen2"), model_type == "qwen2_5_vl");
    let (hidden, width, outputs) = match model_type {
        "qwen2_vl" => {
            let hidden = vision.or("embed_dim", 1280.0);
            (hidden, hidden * vision.or("mlp_ratio", 4.0), vision.or("hidden_size", 3584.0))
        }
        _ => {
            let [hidden, width] = if is_gated { [3584.0, 3420.0] } else { [1152.0, 4304.0] };
            (
                vision.or("hidden_size", hidden),
                vision.or("intermediate_size", width),
                vision.or("out_hidden_size", 3584.0),
            )
        }
    };
    let merged = hidden * vision.or("spatial_merge_size", 2.0).powi(2);
    let pixels = vision.or("temporal_patch_size", 2.0) * vision.pixels(if is_second { 14.0 } else { 16.0 });
    let input = if is_second {
        pixels * hidden
    } else {
        linear(pixels, hidden) + vision.or("num_position_embeddings", 2304.0) * hidden
    };
    let norm = if is_gated { RMS_NORM } else { LAYER_NORM };
    let layer = block(hidden, width) + if is_gated { linear(hidden, width) - 2.0 * hidden } else { 0.0 };
    // Qwen3-VL also merges the outputs of a few inner layers.
    let listed = vision.0.get("deepstack_visual_indexes").map_or(3, |layers| layers.items().len());
    let inner_mergers = if model_type.starts_with("qwen3_vl") { listed as f64 } else { 0.0 };
    let merger = mlp(merged, merged, outputs);
    input
        + vision.or("depth", if is_second { 32.0 } else { 27.0 }) * layer
        + norm * hidden
        + merger
        + inner_mergers * (norm * merged + merger)
}

fn siglip(vision: Sizes, text: f64) -> f64 {
    let (hidden, width) = (vision.or("hidden_size", 768.0), vision.or("intermediate_size", 3072.0));
    let has_head = vision.0.get("vision_use_head") != Some(&Json::Bool(false));
    let head = if has_head { block(hidden, width) - hidden } else { 0.0 };
    linear(vision.pixels(16.0), hidden)
        + vision.or("num_hidden_layers", 12.0) * block(hidden, width)
        + head
        + (vision.patches(224.0, 16.0) + LAYER_NORM + RMS_NORM + text) * hidden
}

fn gemma4(vision: Sizes, text: f64) -> f64 {
    let (hidden, head) = (vision.or("hidden_size", 768.0), vision.or("head_dim", 64.0));
    let attention = 2.0 * head * (vision.or("num_attention_heads", 12.0) + vision.or("num_key_value_heads", 12.0));
    let layer = (attention + 3.0 * vision.or("intermediate_size", 3072.0) + 4.0 * RMS_NORM) * hidden + 2.0 * head;
    let ends = (vision.pixels(16.0) + 2.0 * vision.or("position_embedding_size", 10240.0) + text) * hidden;
    ends + vision.or("num_hidden_layers", 16.0) * layer
}

fn conformer(audio: Sizes, text: f64) -> f64 {
    let (hidden, outputs) = (audio.or("hidden_size", 1024.0), audio.or("output_proj_dims", 1536.0));
    let channels = audio.0.get("subsampling_conv_channels").map(Json::items).unwrap_or_default();
    let [first, second] = [(0, 128.0), (1, 32.0)]
        .map(|(index, default)| channels.get(index).and_then(Json::as_f64).unwrap_or(default).max(1.0));
    let subsampling = 10.0 * first + linear(9.0 * first, second) + (first / 4.0).floor() * second * hidden;
    // Two MLPs of four times the width, five matrices in attention and three around the convolution.
    let layer = (24.0 * hidden + 9.0 + audio.or("conv_kernel_size", 5.0)) * hidden
        + (hidden / audio.or("num_attention_heads", 8.0)).floor();
    subsampling + audio.or("num_hidden_layers", 12.0) * layer + linear(hidden, outputs) + outputs * text
}

fn llama4(vision: Sizes, text: f64) -> f64 {
    let (hidden, width) = (vision.or("hidden_size", 768.0), vision.or("intermediate_size", 5632.0));
    let adapter = width * vision.or("projector_input_dim", 4096.0) + vision.or("projector_output_dim", 4096.0).powi(2);
    (vision.pixels(14.0) + vision.patches(448.0, 14.0) + 2.0 + 2.0 * LAYER_NORM) * hidden
        + vision.or("num_hidden_layers", 34.0) * block(hidden, width)
        + adapter
        + vision.or("vision_output_dim", 7680.0) * text
}

fn pixtral(outer: Sizes, vision: Sizes, text: f64) -> f64 {
    let hidden = vision.or("hidden_size", 1024.0);
    let layer = (4.0 * hidden + 3.0 * vision.or("intermediate_size", 4096.0) + 2.0 * RMS_NORM) * hidden;
    let merger = outer.or("spatial_merge_size", 2.0).powi(2) * hidden * hidden;
    let biases = if outer.0.get("multimodal_projector_bias") == Some(&Json::Bool(true)) { 2.0 } else { 0.0 };
    (vision.pixels(16.0) + 2.0 * RMS_NORM) * hidden
        + vision.or("num_hidden_layers", 24.0) * layer
        + merger
        + (hidden + text + biases) * text
}

fn kimi(vision: Sizes, text: f64) -> f64 {
    let size = |key: &str, default: f64| {
        vision.or(&format!("vt_{key}"), vision.or(&format!("init_{key}"), vision.or(key, default)))
    };
    let (hidden, positions) = (size("hidden_size", 1152.0), size("pos_emb_height", 64.0) * size("pos_emb_width", 64.0));
    linear(vision.pixels(14.0), hidden)
        + (positions + 2.0 * LAYER_NORM) * hidden
        + size("num_hidden_layers", 27.0) * block(hidden, size("intermediate_size", 4304.0))
        + mlp(4.0 * hidden, 4.0 * hidden, text)
}

fn minimax(outer: Sizes, vision: Sizes, text: f64) -> f64 {
    let (hidden, width) = (vision.or("hidden_size", 1280.0), outer.or("projector_hidden_size", 6144.0));
    (vision.or("temporal_patch_size", 2.0) * vision.pixels(14.0) + LAYER_NORM) * hidden
        + vision.or("num_hidden_layers", 32.0) * block(hidden, vision.or("intermediate_size", 5120.0))
        + mlp(hidden, width, text)
        + mlp(text * vision.or("spatial_merge_size", 2.0).powi(2), width, text)
}
