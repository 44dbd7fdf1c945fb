//! What the published checkpoint is beyond its language model's shape: its towers, and how its weights are stored.

mod modules;
mod patterns;
mod quantisation;
mod saved;
mod towers;
mod vision;

pub use self::vision::{Vision, VisionKind};
use super::{Architecture, Matrices, StoredBits};
use crate::common::choice::choices;
use crate::common::json::Json;
use crate::common::problem::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Checkpoint {
    pub multimodal: bool,
    /// Unknown if the config does not describe them.
    pub towers: Option<Towers>,
    /// None unless its work on images can be counted.
    pub vision: Option<Vision>,
    pub quantisation: Option<Quantisation>,
    /// The narrowest type among its weights. Unknown for a method that we do not know.
    pub weight_type: Option<WeightType>,
    /// Its config asks for an fp8 cache.
    pub fp8_cache: bool,
}

/// The vision and audio towers, with their projectors.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Towers {
    pub parameters: f64,
    /// vLLM's tensor parallel splits them.
    pub are_split: bool,
}

choices! {
    /// By a `quantization_config`'s `quant_method`.
    pub enum Quantisation {
        Fp8 = "fp8" | "mxfp8",
        FbgemmFp8 = "fbgemm_fp8",
        Mxfp4 = "mxfp4",
        CompressedTensors = "compressed-tensors",
        Modelopt = "modelopt" | "modelopt_fp4" | "modelopt_mixed" | "modelopt_mxfp8",
        Awq = "awq",
        Gptq = "gptq",
        Bitsandbytes = "bitsandbytes",
        Other = "other",
    }
}

choices! {
    pub enum WeightType {
        Fp8 = "fp8" | "float8" | "fp8_e4m3" | "float8_e4m3fn",
        Int8 = "int8" | "8bit" | "load_in_8bit",
        Nf4 = "nf4" | "4bit" | "load_in_4bit" | "bnb-4bit" | "qlora",
        Int4 = "int4" | "awq" | "gptq" | "w4a16",
        Mxfp4 = "mxfp4",
        Nvfp4 = "nvfp4",
    }
}

impl WeightType {
    /// For each value, with its share of the scales, where no checkpoint says more.
    pub fn bits(self, double_quant: bool) -> f64 {
        match self {
            Self::Fp8 | Self::Int8 => 8.0,
            // A scale for each block of 64: in one byte with an fp32 scale for each 256 of those, or in fp32.
            Self::Nf4 if double_quant => 4.0 + (8.0 + 32.0 / 256.0) / 64.0,
            Self::Nf4 => 4.0 + 32.0 / 64.0,
            // A 16-bit scale and a zero point for each 128.
            Self::Int4 => 4.0 + 20.0 / 128.0,
            Self::Mxfp4 => 4.0 + 8.0 / 32.0,
            Self::Nvfp4 => 4.0 + 8.0 / 16.0,
        }
    }
}

impl Checkpoint {
    /// From a published config, or from one that `save` has written to. It gives the layers and the head their bits.
    pub(super) fn read(
        config: &Json,
        architecture: &mut Architecture,
        notes: &mut Vec<String>,
    ) -> Result<Self, Problem> {
        let mut checkpoint = saved::read(config, architecture)?;
        if config.get("text_config").or(config.get("vision_config")).is_some() {
            (checkpoint.multimodal, checkpoint.towers) = (true, towers::read(config, architecture.hidden));
            checkpoint.vision = Vision::read(config);
            notes.push(match checkpoint.towers {
                Some(_) => "This is a multimodal model. Its towers count as weights. For a run that has images, give images.",
                None => "This is a multimodal model whose towers' sizes we cannot read. Only its language model is counted.",
            }.into());
        }
        let parts = [Some(config), config.get("text_config")];
        let keys = ["quantization_config", "compression_config"];
        if let Some(about) = parts.iter().flatten().find_map(|part| keys.iter().find_map(|key| part.get(key)))
            && let Err(why) = quantisation::apply(about, config, &mut checkpoint, architecture)
        {
            notes.push(format!("The config's quantization_config is not applied: {why}."));
            checkpoint.quantisation = Some(Quantisation::Other);
        }
        Ok(checkpoint)
    }

    pub(super) fn save(self, architecture: &Architecture, config: &mut Json) {
        saved::write(self, architecture, config);
    }
}
