//! A checkpoint's facts as a saved config has them. One that lacks a key keeps the figures that it had without it.

use super::{Checkpoint, Matrices, Quantisation, StoredBits, Towers, Vision, WeightType};
use crate::common::choice::Choice;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::model::Architecture;

const MULTIMODAL: &str = "checkpoint_is_multimodal";
const TOWERS: &str = "checkpoint_tower_parameters";
const WHOLE_TOWERS: &str = "checkpoint_towers_stay_whole";
const VISION: &str = "checkpoint_vision";
const QUANTISATION: &str = "checkpoint_quantisation";
const WEIGHT_TYPE: &str = "checkpoint_weight_type";
const FP8_CACHE: &str = "checkpoint_has_fp8_cache";
const HEAD_BITS: &str = "checkpoint_head_bits";
/// Runs of layers, each with its length and the bits of its quantised matrices.
const LAYER_BITS: &str = "checkpoint_layer_bits";

pub fn read(config: &Json, architecture: &mut Architecture) -> Result<Checkpoint, Problem> {
    let is_set = |key| config.get(key) == Some(&Json::Bool(true));
    let mut bits: Vec<StoredBits> = Vec::new();
    for run in config.get(LAYER_BITS).map(Json::items).unwrap_or_default() {
        let mut stored = StoredBits::default();
        for matrices in Matrices::ALL {
            stored[*matrices as usize] = number(run, matrices.name(), 32.0)?;
        }
        let length = number(run, "layers", 1e6)?.unwrap_or(0.0) as usize;
        bits.extend(vec![stored; length.min(architecture.layers.len() - bits.len())]);
    }
    // The number of layers may have been edited since. Those that were added are like the last.
    if let Some(&last) = bits.last() {
        architecture.layers = architecture.layers.stored_as(|layer| bits.get(layer).copied().unwrap_or(last));
    }
    architecture.head.bits = number(config, HEAD_BITS, 32.0)?;
    let weight_type = config.get(WEIGHT_TYPE).map(|name| {
        WeightType::spelt(&name.plain()).ok_or_else(|| Problem::not_a_choice(WEIGHT_TYPE, name, WeightType::NAMES))
    });
    Ok(Checkpoint {
        multimodal: is_set(MULTIMODAL),
        towers: number(config, TOWERS, 1e15)?.map(|parameters| Towers { parameters, are_split: !is_set(WHOLE_TOWERS) }),
        vision: config.get(VISION).and_then(Vision::from_saved),
        quantisation: config
            .get(QUANTISATION)
            .map(|name| Quantisation::spelt(&name.plain()).unwrap_or(Quantisation::Other)),
        weight_type: weight_type.transpose()?,
        fp8_cache: is_set(FP8_CACHE),
    })
}

fn number(object: &Json, key: &str, most: f64) -> Result<Option<f64>, Problem> {
    let read = |value: &Json| {
        let valid = value.as_f64().filter(|number| (1.0..=most).contains(number));
        valid.ok_or_else(|| Problem::wrong_type(key, &format!("a number from 1 to {most}"), value))
    };
    object.get(key).map(read).transpose()
}

pub fn write(checkpoint: Checkpoint, architecture: &Architecture, config: &mut Json) {
    let bits: Vec<StoredBits> = architecture.layers.iter().map(|layer| layer.bits).collect();
    let runs = bits.chunk_by(|one, next| one == next).map(|run| {
        let quantised = Matrices::NAMES.iter().zip(run[0]).filter_map(|(name, bits)| Some((*name, bits?.into())));
        Json::object([("layers", (run.len() as f64).into())].into_iter().chain(quantised))
    });
    let flag = |holds: bool| holds.then_some(Json::Bool(true));
    for (key, value) in [
        (MULTIMODAL, flag(checkpoint.multimodal)),
        (TOWERS, checkpoint.towers.map(|towers| towers.parameters.into())),
        (WHOLE_TOWERS, flag(checkpoint.towers.is_some_and(|towers| !towers.are_split))),
        (VISION, checkpoint.vision.map(Vision::saved)),
        (QUANTISATION, checkpoint.quantisation.map(|method| method.name().into())),
        (WEIGHT_TYPE, checkpoint.weight_type.map(|weight_type| weight_type.name().into())),
        (FP8_CACHE, flag(checkpoint.fp8_cache)),
        (HEAD_BITS, architecture.head.bits.map(Json::from)),
        (LAYER_BITS, checkpoint.weight_type.map(|_| Json::array(runs))),
    ] {
        if let Some(value) = value {
            config.set(key, value);
        }
    }
}
