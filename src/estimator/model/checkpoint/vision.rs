//! The vision towers whose work on images is counted, as transformers 5.27 builds them.

use super::Checkpoint;
use crate::common::choice::{Choice, choices};
use crate::common::json::Json;
use crate::estimator::model::architecture::Head;
use crate::estimator::model::{
    Activation, Architecture, AttentionCore, Body, Branch, Embedding, Gate, GroupedAttention, Layer, Mask, Mlp, Model,
    Norm, QkNorm, Rotary, Rotation, Sharing,
};

/// The published processors' limit for one image.
const MOST_QWEN_TOKENS: f64 = 16384.0;

choices! {
    /// By the whole model's `model_type`.
    pub enum VisionKind {
        Qwen2 = "qwen2_vl",
        Qwen25 = "qwen2_5_vl",
        Qwen3 = "qwen3_vl" | "qwen3_vl_moe",
        Qwen35 = "qwen3_5" | "qwen3_5_moe",
        Gemma3 = "gemma3",
        Gemma4 = "gemma4",
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Vision {
    pub kind: VisionKind,
    pub layers: f64,
    pub width: f64,
    pub mlp_width: f64,
    pub heads: f64,
    /// Each linear layer clamps its input and its result, as in the small Gemma 4 models.
    pub clamps: bool,
}

fn size(config: &Json, key: &str, most: f64) -> Option<f64> {
    config.get(key)?.as_f64().filter(|size| (1.0..=most).contains(size) && size.fract() == 0.0)
}

fn is_on(config: &Json, key: &str) -> bool {
    config.get(key) == Some(&Json::Bool(true))
}

impl Vision {
    /// From a published config. A size that it leaves out has transformers' default.
    pub(super) fn read(config: &Json) -> Option<Self> {
        use VisionKind::*;
        let (kind, own) = (VisionKind::spelt(config.get("model_type")?.as_text()?)?, config.get("vision_config")?);
        let (keys, defaults) = match kind {
            Qwen2 => (["depth", "embed_dim", "num_heads"], [32.0, 1280.0, 16.0, 5120.0]),
            Qwen25 => (["depth", "hidden_size", "num_heads"], [32.0, 3584.0, 16.0, 3420.0]),
            Qwen3 | Qwen35 => (["depth", "hidden_size", "num_heads"], [27.0, 1152.0, 16.0, 4304.0]),
            Gemma3 => (["num_hidden_layers", "hidden_size", "num_attention_heads"], [12.0, 768.0, 12.0, 3072.0]),
            Gemma4 => (["num_hidden_layers", "hidden_size", "num_attention_heads"], [16.0, 768.0, 12.0, 3072.0]),
        };
        let or_default = |key: &str, default: f64| own.get(key).map_or(Some(default), |_| size(own, key, 1e5));
        let [layers, width, heads] = [0, 1, 2].map(|index| or_default(keys[index], defaults[index]));
        let mlp_width = match kind {
            Qwen2 => width? * or_default("mlp_ratio", 4.0)?,
            _ => or_default("intermediate_size", defaults[3])?,
        };
        let clamps = is_on(own, "use_clipped_linears");
        let vision = Self {
            kind,
            clamps,
            layers: layers.filter(|&layers| layers <= 1e3)?,
            width: width?,
            mlp_width,
            heads: heads?,
        };
        // Another size of patch would give other numbers of tokens.
        (or_default("patch_size", vision.patch_side())? == vision.patch_side()).then_some(vision)
    }

    pub(super) fn from_saved(saved: &Json) -> Option<Self> {
        Some(Self {
            kind: VisionKind::spelt(saved.get("kind")?.as_text()?)?,
            layers: size(saved, "layers", 1e3)?,
            width: size(saved, "width", 1e5)?,
            mlp_width: size(saved, "mlp_width", 1e10)?,
            heads: size(saved, "heads", 1e5)?,
            clamps: is_on(saved, "clamps"),
        })
    }

    pub(super) fn saved(self) -> Json {
        let sizes =
            [("layers", self.layers), ("width", self.width), ("mlp_width", self.mlp_width), ("heads", self.heads)];
        let members =
            [("kind", self.kind.name().into())].into_iter().chain(sizes.map(|(key, size)| (key, size.into())));
        Json::object(members.chain(self.clamps.then(|| ("clamps", true.into()))))
    }

    fn patch_side(self) -> f64 {
        if matches!(self.kind, VisionKind::Qwen2 | VisionKind::Qwen25 | VisionKind::Gemma3) { 14.0 } else { 16.0 }
    }

    /// Gemma scales every image to so many tokens, whatever its size.
    fn fixed_tokens(self) -> Option<f64> {
        match self.kind {
            VisionKind::Gemma3 => Some(256.0),
            VisionKind::Gemma4 => Some(280.0),
            _ => None,
        }
    }

    /// None where the size of an image does not matter.
    pub fn pixels_per_token(self) -> Option<f64> {
        self.fixed_tokens().is_none().then(|| self.patches(1.0) * self.patch_side().powi(2))
    }

    /// Of an image with at most so many pixels, where there is `room` for so many tokens.
    pub fn tokens(self, pixels: Option<f64>, room: f64) -> f64 {
        let of_size = pixels.zip(self.pixels_per_token()).map(|(pixels, each)| (pixels / each).floor().max(1.0));
        self.fixed_tokens().unwrap_or(of_size.unwrap_or(MOST_QWEN_TOKENS).min(room))
    }

    /// Those that are merged into so many tokens.
    pub fn patches(self, tokens: f64) -> f64 {
        tokens
            * match self.kind {
                VisionKind::Gemma3 => 16.0,
                VisionKind::Gemma4 => 9.0,
                _ => 4.0,
            }
    }

    /// The MLPs that merge patches into tokens. Qwen3-VL has three more for DeepStack, and Gemma pools its patches.
    pub fn mergers(self) -> f64 {
        match self.kind {
            VisionKind::Gemma3 | VisionKind::Gemma4 => 0.0,
            VisionKind::Qwen3 => 4.0,
            _ => 1.0,
        }
    }

    /// Qwen has each image twice, as two frames of a video.
    pub fn values_per_patch(self) -> f64 {
        3.0 * self.patch_side().powi(2) * if self.fixed_tokens().is_some() { 1.0 } else { 2.0 }
    }

    /// The patches that one attends to in this layer, if not all of its image's.
    pub fn window(self, layer: usize) -> Option<f64> {
        (self.kind == VisionKind::Qwen25 && layer % 8 != 7).then_some(64.0)
    }

    /// The names by which LoRA's targets find its linear layers.
    pub fn modules(self) -> &'static [&'static str] {
        match self.kind {
            VisionKind::Qwen2 => &["qkv", "proj", "fc1", "fc2"],
            VisionKind::Qwen25 => &["qkv", "proj", "gate_proj", "up_proj", "down_proj"],
            VisionKind::Qwen3 | VisionKind::Qwen35 => &["qkv", "proj", "linear_fc1", "linear_fc2"],
            VisionKind::Gemma3 => &["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"],
            VisionKind::Gemma4 => &["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"],
        }
    }

    fn is_gated(self) -> bool {
        matches!(self.kind, VisionKind::Qwen25 | VisionKind::Gemma4)
    }

    /// Those of its layers' matrices.
    pub fn layer_parameters(self) -> f64 {
        self.layers * self.width * (4.0 * self.width + self.mlp_width * if self.is_gated() { 3.0 } else { 2.0 })
    }

    fn attention(self) -> GroupedAttention {
        let (head_size, is_gemma4) = ((self.width / self.heads).ceil(), self.kind == VisionKind::Gemma4);
        let rotation = match self.kind {
            VisionKind::Gemma3 => None,
            VisionKind::Gemma4 => Some(Rotation::RotateHalf),
            _ => Some(Rotation::RotateHalfInFp32),
        };
        // Gemma 4 pads its patches, and masks the padding.
        let mask = if is_gemma4 { Mask::AlwaysBuilt } else { Mask::Causal };
        GroupedAttention {
            heads: self.heads,
            kv_heads: self.heads,
            head_size,
            value_size: head_size,
            packed: self.fixed_tokens().is_none(),
            projections: &[],
            qkv_bias: !is_gemma4,
            output_bias: !is_gemma4,
            qk_norm: is_gemma4.then_some(QkNorm::EachHead(Norm::RmsScaledInFp32)),
            value_norm: is_gemma4.then_some(Norm::RmsUnscaled),
            keys_are_values: false,
            sharing: Sharing::Own,
            indexer: None,
            rotary: rotation.map(|rotation| Rotary::new(head_size, rotation)),
            output_gate: false,
            core: AttentionCore { mask, soft_cap: false, sinks: None, fp32_softmax: true, dropout: false },
        }
    }

    /// Its layers as a model, which has no vocabulary.
    pub fn model(self) -> Model {
        let (norm, activation) = match self.kind {
            VisionKind::Qwen2 => (Norm::Layer, Activation::QuickGelu),
            VisionKind::Qwen25 => (Norm::Rms, Activation::Silu),
            VisionKind::Gemma4 => (Norm::RmsScaledInFp32, Activation::Gelu),
            _ => (Norm::Layer, Activation::Gelu),
        };
        let is_gemma4 = self.kind == VisionKind::Gemma4;
        let gate = self.is_gated().then_some(Gate::Separate);
        let mlp = Mlp { width: self.mlp_width, activation, gate, bias: !is_gemma4 };
        let branch =
            |name, body| Branch { norm_after: is_gemma4.then_some(norm), ..Branch::pre_norm(name, norm, body) };
        let layer =
            Layer::of(vec![branch("attn", Body::GroupedAttention(self.attention())), branch("mlp", Body::Mlp(mlp))]);
        let architecture = Architecture {
            hidden: self.width,
            streams: 1.0,
            vocabulary: 0.0,
            max_length: None,
            clamps_linears: self.clamps,
            embedding: Embedding::default(),
            layers: std::iter::repeat_n(layer, self.layers as usize).collect(),
            head: Head { norm, tied: false, bias: false, scaling: None, bits: None },
        };
        let (name, checkpoint) = (self.kind.name(), Checkpoint::default());
        Model { name: name.into(), family: name, architecture, checkpoint, config: Json::Null, notes: Vec::new() }
    }
}
