//! Loads the model, quantises it and gives it its adapters.

use super::{boolean, call};
use crate::estimator::scenario::{Attention, Precision, Scenario, WeightType};
use crate::estimator::trainers::hugging_face::{self, MULTIMODAL_NOTE, adapters};
use crate::estimator::trainers::text::Text;
use crate::estimator::trainers::{checkpoint, liger};

/// The type of the matrix products, as PyTorch names it.
pub fn compute_dtype(precision: Precision) -> &'static str {
    match precision.plain() {
        Precision::Bf16 => "bfloat16",
        Precision::Fp16 => "float16",
        _ => "float32",
    }
}

/// `variable = …from_pretrained(…)`, with `more` arguments.
pub fn load(scenario: &Scenario, variable: &str, in_fp32: bool, more: &[String]) -> String {
    let checkpoint = scenario.model.checkpoint;
    let dtype = if in_fp32 { "float32" } else { compute_dtype(scenario.precision) };
    let kernel = match scenario.attention {
        // accelerate's context parallel takes only this name, and runs PyTorch's own flash kernel under it.
        Attention::Flash if scenario.context_parallel > 1.0 => "\"sdpa\"".into(),
        // The whole may refuse a kernel that its language model takes.
        Attention::Flash if checkpoint.multimodal && scenario.images.is_none() => {
            format!("{{\"text_config\": \"{}\"}}", hugging_face::attention_name(scenario))
        }
        _ => format!("\"{}\"", hugging_face::attention_name(scenario)),
    };
    let mut arguments = vec!["MODEL".into(), format!("dtype=\"{dtype}\""), format!("attn_implementation={kernel}")];
    arguments.extend(quantisation(scenario, dtype).map(|config| format!("quantization_config=transformers.{config}")));
    arguments.extend_from_slice(more);
    let class = if checkpoint.multimodal { "AutoModelForImageTextToText" } else { "AutoModelForCausalLM" };
    call(&format!("{variable} = transformers.{class}.from_pretrained"), &arguments)
}

fn quantisation(scenario: &Scenario, loaded_dtype: &str) -> Option<String> {
    match scenario.weight_dtype {
        _ if scenario.follows_checkpoint() => None,
        Some(WeightType::Nf4) => {
            let (compute, double) = (compute_dtype(scenario.precision), boolean(scenario.double_quant));
            // FSDP shards only tensors of a floating type.
            let storage = if scenario.uses_fsdp() && scenario.shard_quantised {
                format!(", bnb_4bit_quant_storage=\"{loaded_dtype}\"")
            } else {
                String::new()
            };
            Some(format!(
                "BitsAndBytesConfig(\n        load_in_4bit=True, bnb_4bit_quant_type=\"nf4\", bnb_4bit_use_double_quant={double},\n        \
                 bnb_4bit_compute_dtype=\"{compute}\"{storage},\n    )"
            ))
        }
        Some(WeightType::Int8) => Some("BitsAndBytesConfig(load_in_8bit=True)".into()),
        Some(WeightType::Fp8) => Some("FineGrainedFP8Config()".into()),
        Some(WeightType::Int4 | WeightType::Mxfp4 | WeightType::Nvfp4) => None,
        None => checkpoint::dequantiser(scenario).map(|config| format!("{config}(dequantize=True)")),
    }
}

/// It scales the images down to their limit.
pub fn processor(scenario: &Scenario) -> String {
    let limit = scenario.image_pixels.map_or(String::new(), |pixels| format!(", max_pixels={pixels}"));
    format!("processor = transformers.AutoProcessor.from_pretrained(MODEL{limit})\n")
}

/// `distributed_config=…`, if any of these sizes is above 1.
pub fn distributed(sizes: &[(&str, f64)], more: &[&str]) -> Option<String> {
    let sizes: Vec<String> =
        sizes.iter().filter(|(_, size)| *size > 1.0).map(|(name, size)| format!("{name}_size={size}")).collect();
    let arguments: Vec<&str> = sizes.iter().map(String::as_str).chain(more.iter().copied()).collect();
    (!sizes.is_empty()).then(|| format!("distributed_config=transformers.DistributedConfig({})", arguments.join(", ")))
}

/// All that is done to the model for training, before its policies.
pub fn prepare(scenario: &Scenario, applies_liger: bool, out: &mut Text) {
    let freezes_towers = hugging_face::freezes_towers(scenario);
    out.note_if(freezes_towers, MULTIMODAL_NOTE);
    if freezes_towers && scenario.lora_rank.is_none() {
        out.launch += "model.requires_grad_(False)\nmodel.get_decoder().requires_grad_(True)\nmodel.get_output_embeddings().requires_grad_(True)\n";
    }
    out.launch += "model.config.get_text_config().use_cache = False\n";
    if applies_liger && liger::is_used(scenario) {
        let switches = liger::switches(scenario).into_iter().map(|(name, on)| format!("{name}={}", boolean(on)));
        out.launch += "from liger_kernel.transformers import _apply_liger_kernel_to_instance\n";
        out.launch += &format!("_apply_liger_kernel_to_instance(model, {})\n", switches.collect::<Vec<_>>().join(", "));
    }
    if scenario.kbit_upcast {
        out.launch += "model = peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)\n";
    }
    let Some(rank) = scenario.lora_rank else { return };
    let targets = adapters::target_names(scenario).map_or("\"all-linear\"".into(), |names| format!("{names:?}"));
    let mut arguments =
        vec![format!("r={rank}, lora_dropout={}", scenario.lora_dropout), format!("target_modules={targets}")];
    arguments.extend(adapters::trained_table_names(scenario).map(|names| format!("modules_to_save={names:?}")));
    arguments.extend(hugging_face::without_adapters(scenario).map(|modules| format!("exclude_modules=\"{modules}\"")));
    out.launch += &call("adapters = peft.LoraConfig", &arguments);
    out.launch += "model = peft.get_peft_model(model, adapters)\n";
}
