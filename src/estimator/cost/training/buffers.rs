//! What FSDP, DeepSpeed, DistributedDataParallel and offloading hold on one GPU beside the model's own state.

use super::step::Step;
use crate::estimator::cost::graph::{Dtype, Weights};
use crate::estimator::kernels::{Fsdp, Gathered, Sharding};
use crate::estimator::scenario::Precision;

/// DeepSpeed's defaults, in values: `stage3_max_live_parameters` and `sub_group_size`.
const DEEPSPEED_LIVE: f64 = 1e9;
const DEEPSPEED_SUB_GROUP: f64 = 1e9;

/// A stage's weights.
pub struct StageWeights {
    pub all: Weights,
    pub layers: Vec<Weights>,
    /// The embedding's and the head's together, and each alone. One that the stage lacks is empty.
    pub ends: Weights,
    pub embedding: Weights,
    pub head: Weights,
}

/// Bytes at each point of a step.
#[derive(Default)]
pub struct Buffers {
    /// At every moment, the optimizer's included.
    pub always: f64,
    /// Before the first layer works.
    pub at_start: f64,
    /// In a layer's forward pass, or its backward pass.
    pub at_layer: f64,
    /// The part of that in which a layer's weights arrive. It is zero if the layers are gathered all at once.
    pub arriving: f64,
    /// Beside that, each layer stays gathered from its forward pass to its backward pass.
    pub layers_stay_gathered: bool,
    /// The layers' gradients stay whole until the backward pass ends.
    pub layer_gradients_wait: bool,
    pub at_head: f64,
    /// In the embedding's backward pass.
    pub at_embedding: f64,
    /// The unsharded gradients of a layer, or of the head, while they are reduced.
    pub layer_in_transit: f64,
    pub head_in_transit: f64,
    pub embedding_in_transit: f64,
    /// The head's gradient stays whole until the backward pass ends.
    pub head_gradient_waits: bool,
    /// While ZeRO 3 saves the model.
    pub at_saving: f64,
    /// DeepSpeed's fp32 copy of the gradients that it is applying.
    pub update_gradients: f64,
}

impl Buffers {
    pub fn of(step: &Step, weights: &StageWeights) -> Self {
        let (scenario, gradients) = (step.scenario, step.gradients);
        let largest = |bytes: fn(&Weights) -> f64| weights.layers.iter().map(bytes).fold(0.0, f64::max);
        let layer = largest(|layer| layer.gathered_bytes);
        let in_transit = |bytes: f64| if gradients.sharded { bytes } else { 0.0 };
        let mut buffers = Self {
            always: if gradients.bucketed { weights.all.full_gradient_bytes } else { 0.0 },
            layer_in_transit: in_transit(largest(|layer| layer.full_gradient_bytes)),
            head_gradient_waits: gradients.tied,
            arriving: layer,
            ..Self::default()
        };
        // A layer works while the next arrives, and the last one's buffer is still there when the head works.
        let gathered = |ends: [f64; 3], layer: f64| (ends[0] + 2.0 * layer, ends[1] + layer, ends[2]);
        let own_ends = [0.0, weights.head.gathered_bytes, weights.embedding.gathered_bytes];
        (buffers.at_layer, buffers.at_head, buffers.at_embedding) = match step.kernels.sharding {
            Sharding::Ideal => gathered([weights.ends.gathered_bytes; 3], layer),
            Sharding::Fsdp(Fsdp { gathered: Gathered::WholeStep, .. }) => {
                buffers.arriving = 0.0;
                gathered([weights.all.gathered_bytes; 3], 0.0)
            }
            Sharding::Fsdp(Fsdp { gathered: Gathered::AsOneUnit, .. }) => {
                let all = &weights.all;
                // The weights arrive in one buffer and are copied out of it, and the gradients leave in another.
                (buffers.at_start, buffers.arriving, buffers.layer_in_transit) = (2.0 * all.gathered_bytes, 0.0, 0.0);
                buffers.embedding_in_transit = all.full_gradient_bytes + all.stored_gradient_bytes;
                (buffers.layer_gradients_wait, buffers.head_gradient_waits) = (!gradients.whole, true);
                gathered([all.gathered_bytes; 3], 0.0)
            }
            Sharding::Fsdp(fsdp) if fsdp.ends_are_units && !gradients.tied => {
                buffers.head_in_transit = weights.head.full_gradient_bytes;
                buffers.embedding_in_transit = weights.embedding.full_gradient_bytes;
                (2.0 * layer, weights.head.gathered_bytes, weights.embedding.gathered_bytes)
            }
            Sharding::Fsdp(_) => {
                buffers.head_gradient_waits = true;
                gathered([weights.ends.gathered_bytes; 3], layer)
            }
            Sharding::DeepSpeed => {
                let value_bytes = if scenario.precision == Precision::Fp32 { Dtype::Fp32 } else { Dtype::Half }.bytes();
                let at_once = if scenario.zero_stage == 3 { DEEPSPEED_SUB_GROUP } else { f64::INFINITY };
                buffers.update_gradients = weights.all.updated_values.min(at_once) * Dtype::Fp32.bytes();
                // It keeps what it will soon use again, which at the turn of the passes is the last layers.
                let live = (DEEPSPEED_LIVE * value_bytes).min(weights.all.gathered_bytes);
                let (at_layer, at_head, at_embedding) = gathered(own_ends, layer);
                let bucket = scenario.bucket_values * value_bytes;
                // Below stage 3 it makes its buckets when the first gradient comes.
                let early = if scenario.zero_stage == 3 { bucket } else { 0.0 };
                // To save a weight, it gathers it into one tensor and copies it into another.
                buffers.at_saving =
                    if scenario.zero_stage == 3 { bucket + 2.0 * step.largest_weight_bytes() } else { 0.0 };
                (bucket + at_layer.max(live), early + at_head.max(live), bucket + at_embedding)
            }
        };
        if step.kernels.fsdp().is_some_and(|fsdp| fsdp.gathered == Gathered::UntilBackward) {
            buffers.layers_stay_gathered = true;
            buffers.at_head += weights.all.gathered_bytes - weights.ends.gathered_bytes;
        }
        let leaving = step.leaving_bytes();
        (buffers.at_layer, buffers.at_head) = (buffers.at_layer + leaving, buffers.at_head + leaving);
        buffers
    }
}
