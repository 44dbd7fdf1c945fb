//! A sample's images, as tokens for the language model and as a run of the vision tower.

use std::sync::Arc;

use super::choices::{Counting, KernelLibrary, Objective, Stack, TrainedTables};
use super::keys::Scenario;
use super::targets::LoraTargets;
use crate::estimator::model::Vision;
use crate::estimator::trainers;

impl Scenario {
    /// None without images, and for a tower that is not described.
    pub fn vision(&self) -> Option<Vision> {
        self.model.checkpoint.vision.filter(|_| self.images.is_some() && self.stack == Stack::Transformers)
    }

    /// Those of one image. Trainers drop or refuse a sample whose images alone pass its length.
    pub fn tokens_per_image(&self) -> Option<f64> {
        let room = (self.sequence_length / self.images?).floor().max(1.0);
        Some(self.vision()?.tokens(self.image_pixels, room))
    }

    /// Those of all the images in a sample.
    pub fn image_tokens(&self) -> f64 {
        self.images.zip(self.tokens_per_image()).map_or(0.0, |(images, tokens)| images * tokens)
    }

    pub fn trains_tower(&self) -> bool {
        self.train_tower && self.vision().is_some()
    }

    /// The tower as a model of its own, for which each image is a sequence of patches. It is never split.
    pub fn of_tower(&self) -> Option<Self> {
        let (vision, images) = (self.vision()?, self.images? * self.sequences());
        let patches = vision.patches(self.tokens_per_image()?);
        let is_quantised = self.uses_bitsandbytes() && trainers::kernels(self).quantises_tower;
        Some(self.changed(|s| {
            (s.model, s.images) = (Arc::new(vision.model()), None);
            (s.objective, s.micro_batch, s.sequence_length) = (Objective::Sft, images, patches);
            (s.data_parallel, s.context_parallel, s.tensor_parallel) = (self.replicas(), 1.0, 1.0);
            s.weight_dtype = self.weight_dtype.filter(|_| is_quantised);
            (s.lora_targets, s.trained_tables) = (LoraTargets::AllLinear, TrainedTables::None);
            (s.kernels, s.mlp_tiles, s.attention_flops) = (KernelLibrary::Torch, 1.0, Counting::Dense);
        }))
    }
}
