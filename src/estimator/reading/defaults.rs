//! The keys whose default follows from the trainer and from other keys.

use crate::common::json::Json;
use crate::estimator::scenario::{Given, Key};
use crate::estimator::trainers;

#[rustfmt::skip]
pub const FOLLOWING_KEYS: [Key; 30] = [
    Key::Mode, Key::Stack, Key::Policy, Key::Loss, Key::Attention, Key::Reentrant, Key::LossChunkTokens, Key::Kernels,
    Key::Precision, Key::LoraTargets, Key::DoubleQuant, Key::ZeroStage, Key::Deepspeed, Key::SyncEachBatch,
    Key::SequenceParallel, Key::WeightDtype, Key::Allocator, Key::ChunkTokens, Key::MaxNumSeqs,
    Key::GpuMemoryUtilization, Key::Offload, Key::Optimizer, Key::LoraKernels, Key::LoraDropout, Key::UnquantisedShare,
    Key::QuantiseExperts, Key::ReferenceModel, Key::VllmShare, Key::PaddingFree, Key::BucketValues,
];

pub fn with_trainers_defaults(given: Given) -> Given {
    let defaults = trainers::defaults(&given);
    given.or(defaults)
}

/// What each of `keys` would be if none of them were given.
pub fn defaults_of(given: &Given, keys: &[Key]) -> Vec<Json> {
    let mut given = given.clone();
    keys.iter().for_each(|&key| given.remove(key));
    // No default depends on the length, which may be half typed.
    given.sequence_length.get_or_insert(1.0);
    let defaults = trainers::defaults(&given);
    let default = |&key: &Key| if defaults.has(key) { defaults.spelling(key) } else { key.description().default };
    keys.iter().map(default).collect()
}

/// What a scenario would have for a key if it left it out.
pub fn default_in(given: &Given, key: Key) -> Json {
    if !FOLLOWING_KEYS.contains(&key) {
        return key.description().default;
    }
    defaults_of(given, &[key]).remove(0)
}
