//! What each stack makes of a quantised checkpoint as it loads it.

use crate::estimator::model::Quantisation;
use crate::estimator::scenario::{Mode, Scenario, Stack, Trainer, WeightType};

/// The type that the weights keep, or none if they are unpacked to the model's precision.
pub fn loaded_type(scenario: &Scenario) -> Option<WeightType> {
    let checkpoint = scenario.model.checkpoint;
    checkpoint.weight_type.filter(|_| scenario.has_frozen_weights() && why_unpacked(scenario).is_none())
}

pub fn why_unpacked(scenario: &Scenario) -> Option<&'static str> {
    use Quantisation::*;
    let (checkpoint, trains) = (scenario.model.checkpoint, scenario.mode == Mode::Training);
    let is_older_than = |capability: f64| scenario.gpu.compute_capability().is_some_and(|own| own < capability);
    Some(match (scenario.stack, checkpoint.quantisation?) {
        (Stack::Vllm, _) | (Stack::Transformers, Awq | Gptq | Bitsandbytes | Other) => return None,
        (Stack::Megatron, _) => "Megatron-LM trains a converted copy",
        (_, Modelopt) => "transformers cannot load ModelOpt's format, so it needs the original",
        (_, CompressedTensors) => "transformers unpacks compressed-tensors in the first forward pass",
        (_, Fp8 | FbgemmFp8) if is_older_than(8.9) => "this GPU has no fp8 arithmetic",
        (_, Mxfp4) if is_older_than(7.5) => "this GPU is too old for the MXFP4 kernels",
        _ if !trains => return None,
        (_, FbgemmFp8) => "transformers cannot train through this format, so it needs the original",
        _ if checkpoint.weight_type != Some(WeightType::Fp8) => {
            "transformers has no backward pass for its 4-bit weights"
        }
        _ if scenario.trainer == Trainer::LlamaFactory => "LLaMA-Factory unpacks fp8 checkpoints",
        _ if scenario.trainer == Trainer::Torchtitan => "torchtitan trains a converted copy",
        _ if scenario.uses_zero() || scenario.splits_layers() => {
            "we know of no way to shard its fp8 layers for training"
        }
        _ => return None,
    })
}

/// The config that has transformers unpack the checkpoint as it loads it, where the run needs that and there is one.
pub fn dequantiser(scenario: &Scenario) -> Option<&'static str> {
    match scenario.model.checkpoint.quantisation.filter(|_| scenario.weight_dtype.is_none())? {
        Quantisation::Fp8 => Some("FineGrainedFP8Config"),
        Quantisation::Mxfp4 => Some("Mxfp4Config"),
        Quantisation::CompressedTensors => Some("CompressedTensorsConfig"),
        _ => None,
    }
}

/// What the checkpoint that the user names must be, if the text does not convert the scenario's own.
pub fn needed(scenario: &Scenario) -> Option<String> {
    let can_unpack = scenario.stack == Stack::Transformers && dequantiser(scenario).is_some();
    match scenario.weight_dtype {
        _ if scenario.follows_checkpoint() => None,
        None if scenario.model.checkpoint.quantisation.is_none() || can_unpack => None,
        None => Some("The estimate is for unquantised weights. Name the model's original checkpoint.".into()),
        Some(own) if scenario.model.checkpoint.weight_type.is_some() => Some(format!(
            "The estimate is for {own} weights. Name a checkpoint of that type, or the original to quantise."
        )),
        Some(WeightType::Fp8 | WeightType::Nf4) => None,
        Some(WeightType::Int8) if scenario.stack == Stack::Transformers => None,
        Some(other) => {
            Some(format!("It cannot quantise to {other} as it loads. Name a checkpoint that is {other} already."))
        }
    }
}
