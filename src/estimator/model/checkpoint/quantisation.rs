//! A `quantization_config`, read as vLLM 0.35 reads it: which matrices are quantised, and to how many bits.

use super::modules::{self, HEAD};
use super::patterns::Patterns;
use super::{Checkpoint, Matrices, Quantisation, StoredBits, WeightType};
use crate::common::choice::Choice;
use crate::common::json::Json;
use crate::common::words::quoted;
use crate::estimator::model::Architecture;

const EXCLUSION_KEYS: [&str; 5] =
    ["modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules", "llm_int8_skip_modules"];

#[derive(Clone, Copy)]
struct Format {
    weight_type: WeightType,
    /// For each value, with its share of the scales and zero points.
    bits: f64,
}

impl From<WeightType> for Format {
    fn from(weight_type: WeightType) -> Self {
        Self { weight_type, bits: weight_type.bits(false) }
    }
}

/// The format of each module.
struct Scheme {
    excluded: Patterns<()>,
    listed: Patterns<Format>,
    /// For the layers' other linear modules, for their routed experts if those differ, and for the head.
    linear: Option<Format>,
    experts: Option<Format>,
    head: Option<Format>,
    /// A scale for each output stands for about so many values.
    row: f64,
}

/// Fails with the reason, and then has changed nothing.
pub fn apply(
    about: &Json,
    config: &Json,
    checkpoint: &mut Checkpoint,
    architecture: &mut Architecture,
) -> Result<(), String> {
    // ModelOpt's hf_quant_config.json has its keys one level down.
    let about = about.get("quantization").filter(|inner| inner.is_object()).unwrap_or(about);
    let method = method(about)?;
    let scheme = Scheme::read(method, about, config, architecture)?;
    let (layers, differ) =
        (&architecture.layers, scheme.excluded.tells_layers_apart() || scheme.listed.tells_layers_apart());
    let formats_of = |number: usize, layer| -> Vec<(Matrices, Format)> {
        let modules = modules::of_layer(number, layer).into_iter();
        modules.filter_map(|(matrices, name)| Some((matrices, scheme.of_layers(matrices, &name)?))).collect()
    };
    let formats: Vec<Vec<(Matrices, Format)>> = if differ {
        layers.iter().enumerate().map(|(number, layer)| formats_of(number, layer)).collect()
    } else {
        layers.kinds().iter().map(|layer| formats_of(0, layer)).collect()
    };
    let narrowest =
        formats.iter().flatten().map(|(_, format)| format).min_by(|one, other| one.bits.total_cmp(&other.bits));
    checkpoint.weight_type = Some(narrowest.ok_or("it quantises no module of this model's layers")?.weight_type);
    checkpoint.quantisation = Some(method);
    checkpoint.fp8_cache = has_fp8_cache(about);
    architecture.head.bits =
        scheme.format(HEAD, scheme.head).filter(|_| !architecture.head.tied).map(|format| format.bits);
    architecture.layers = layers.stored_as(|layer| {
        let mut bits = StoredBits::default();
        for (matrices, format) in &formats[if differ { layer } else { layers.kind_of(layer) }] {
            bits[*matrices as usize] = Some(format.bits);
        }
        bits
    });
    Ok(())
}

fn method(about: &Json) -> Result<Quantisation, String> {
    match about.get("quant_method").map(Json::plain) {
        Some(name) => Quantisation::spelt(&name)
            .filter(|&method| method != Quantisation::Other)
            .ok_or(format!("we do not know the method {}", quoted(&name))),
        None if about.get("quant_algo").is_some() => Ok(Quantisation::Modelopt),
        None if is_on(about, "load_in_4bit") || is_on(about, "load_in_8bit") => Ok(Quantisation::Bitsandbytes),
        None => Err("it names no quant_method".into()),
    }
}

fn is_on(object: &Json, key: &str) -> bool {
    object.get(key) == Some(&Json::Bool(true))
}

fn text(object: &Json, key: &str) -> String {
    object.get(key).map(Json::plain).unwrap_or_default().to_ascii_lowercase()
}

/// A size of at least 1. A group size of −1 is none.
fn size(object: &Json, keys: &[&str]) -> Option<f64> {
    keys.iter().find_map(|key| object.get(key)?.as_f64()).filter(|size| (1.0..=1e9).contains(size))
}

fn has_fp8_cache(about: &Json) -> bool {
    let scheme = about.get("kv_cache_scheme").or(about.get("kv_cache_quant_algo"));
    scheme.is_some_and(|scheme| size(scheme, &["num_bits"]) == Some(8.0) || scheme.plain().eq_ignore_ascii_case("fp8"))
}

impl Scheme {
    fn read(method: Quantisation, about: &Json, config: &Json, architecture: &Architecture) -> Result<Self, String> {
        let (layers, row) = (architecture.layers.len(), architecture.hidden);
        let mut scheme = Self {
            excluded: Patterns::new(layers),
            listed: Patterns::new(layers),
            linear: None,
            experts: None,
            head: None,
            row,
        };
        match method {
            Quantisation::Fp8 | Quantisation::FbgemmFp8 => scheme.fp8(method, about, config)?,
            Quantisation::Mxfp4 => scheme.experts = Some(WeightType::Mxfp4.into()),
            Quantisation::CompressedTensors => scheme.compressed_tensors(about)?,
            Quantisation::Modelopt => scheme.modelopt(about)?,
            Quantisation::Awq | Quantisation::Gptq => scheme.grouped_integers(about)?,
            Quantisation::Bitsandbytes if is_on(about, "load_in_4bit") => {
                let bits = WeightType::Nf4.bits(is_on(about, "bnb_4bit_use_double_quant"));
                scheme.linear = Some(Format { weight_type: WeightType::Nf4, bits });
            }
            Quantisation::Bitsandbytes => {
                scheme.linear = Some(Format { weight_type: WeightType::Int8, bits: 8.0 + 32.0 / row })
            }
            Quantisation::Other => {}
        }
        // Where ModelOpt has requantised an fp8 checkpoint's experts, its list is of the modules that stay in fp8.
        if about.get("moe_quant_algo").is_none() {
            for name in EXCLUSION_KEYS.iter().filter_map(|key| about.get(key)).flat_map(Json::items) {
                scheme.excluded.add(&name.plain(), ())?;
            }
        }
        Ok(scheme)
    }

    fn format(&self, module: &str, default: Option<Format>) -> Option<Format> {
        self.listed.find(module).or(default).filter(|_| self.excluded.find(module).is_none())
    }

    fn of_layers(&self, matrices: Matrices, module: &str) -> Option<Format> {
        self.format(module, self.experts.filter(|_| matrices == Matrices::Experts).or(self.linear))
    }

    fn fp8(&mut self, method: Quantisation, about: &Json, config: &Json) -> Result<(), String> {
        let sides =
            about.get("weight_block_size").map(|sides| sides.items().iter().filter_map(Json::as_f64).product::<f64>());
        let scale_bits = match sides.filter(|&values| values >= 2.0) {
            _ if text(about, "quant_method") == "mxfp8" => 8.0 / 32.0,
            Some(values) => 32.0 / values,
            None if method == Quantisation::FbgemmFp8 => 32.0 / self.row,
            None => 0.0,
        };
        self.linear = Some(Format { weight_type: WeightType::Fp8, bits: 8.0 + scale_bits });
        let has_fp4_experts = [config, about].iter().any(|part| text(part, "expert_dtype").ends_with("fp4"));
        self.experts = match about.get("moe_quant_algo") {
            Some(name) => Some(self.algorithm(&name.plain(), about)?),
            None => has_fp4_experts.then(|| WeightType::Mxfp4.into()),
        };
        Ok(())
    }

    /// AWQ and GPTQ: a 16-bit scale and a zero point for each group.
    fn grouped_integers(&mut self, about: &Json) -> Result<(), String> {
        let bits = size(about, &["bits", "w_bit"]).filter(|&bits| bits <= 8.0).ok_or("it gives no bits from 1 to 8")?;
        let is_given = about.get("group_size").or(about.get("q_group_size")).is_some();
        let group = size(about, &["group_size", "q_group_size"]).unwrap_or(if is_given { self.row } else { 128.0 });
        self.linear = Some(integers(bits, (16.0 + bits) / group));
        self.head = self.linear.filter(|_| is_on(about, "lm_head"));
        for (rule, changes) in about.get("dynamic").map(Json::members).unwrap_or_default() {
            match rule.strip_prefix("-:") {
                Some(expression) => self.excluded.add(&format!("re:{expression}"), ())?,
                None => {
                    let bits = size(changes, &["bits"]).unwrap_or(bits).min(8.0);
                    let format = integers(bits, (16.0 + bits) / size(changes, &["group_size"]).unwrap_or(group));
                    self.listed.add(&format!("re:{}", rule.trim_start_matches("+:")), format)?;
                }
            }
        }
        Ok(())
    }

    fn compressed_tensors(&mut self, about: &Json) -> Result<(), String> {
        for (_, group) in about.get("config_groups").map(Json::members).unwrap_or_default() {
            let Some(weights) = group.get("weights") else { continue };
            let bits = size(weights, &["num_bits"])
                .filter(|&bits| bits <= 8.0)
                .ok_or("a group has no num_bits from 1 to 8")?;
            let values = match text(weights, "strategy").as_str() {
                "channel" => self.row,
                "block" => 128.0 * 128.0,
                _ => size(weights, &["group_size"]).unwrap_or(f64::INFINITY),
            };
            let zero_point = if weights.get("symmetric") == Some(&Json::Bool(false)) { bits } else { 0.0 };
            let format = match text(weights, "type").as_str() {
                "float" if bits == 4.0 && values == 32.0 => WeightType::Mxfp4.into(),
                "float" if bits == 4.0 => Format { weight_type: WeightType::Nvfp4, bits: 4.0 + 8.0 / values },
                "float" => Format {
                    weight_type: WeightType::Fp8,
                    bits: bits + if values == 32.0 { 8.0 } else { 32.0 } / values,
                },
                _ => integers(bits, (16.0 + zero_point) / values),
            };
            for target in group.get("targets").map(Json::items).unwrap_or_default().iter().map(Json::plain) {
                if target == "Linear" { self.linear = Some(format) } else { self.listed.add(&target, format)? }
            }
        }
        Ok(())
    }

    fn modelopt(&mut self, about: &Json) -> Result<(), String> {
        let name = about.get("quant_algo").map(Json::plain).unwrap_or_default();
        if !name.eq_ignore_ascii_case("mixed_precision") {
            self.linear = Some(self.algorithm(&name, about)?);
            self.head = self.linear;
        }
        for (module, own) in about.get("quantized_layers").map(Json::members).unwrap_or_default() {
            let format = self.algorithm(&own.get("quant_algo").map(Json::plain).unwrap_or_default(), own)?;
            self.listed.add(module, format)?;
        }
        Ok(())
    }

    /// One of ModelOpt's, with its `settings`.
    fn algorithm(&self, name: &str, settings: &Json) -> Result<Format, String> {
        let group = |usual: f64| size(settings, &["group_size"]).unwrap_or(usual);
        let fp8 = |scale_bits: f64| Format { weight_type: WeightType::Fp8, bits: 8.0 + scale_bits };
        Ok(match name.to_ascii_uppercase().as_str() {
            "FP8" => fp8(0.0),
            "FP8_PER_CHANNEL_PER_TOKEN" => fp8(32.0 / self.row),
            "FP8_PB_WO" => fp8(32.0 / (128.0 * 128.0)),
            "MXFP8" => fp8(8.0 / 32.0),
            "MXFP4" => WeightType::Mxfp4.into(),
            "NVFP4" | "W4A16_NVFP4" => Format { weight_type: WeightType::Nvfp4, bits: 4.0 + 8.0 / group(16.0) },
            _ => return Err(format!("we do not know ModelOpt's quant_algo {}", quoted(name))),
        })
    }
}

fn integers(bits: f64, scale_bits: f64) -> Format {
    Format { weight_type: if bits > 4.0 { WeightType::Int8 } else { WeightType::Int4 }, bits: bits + scale_bits }
}
