//! What was read in another way than it was written, and which keys have no effect.

use super::defaults::{FOLLOWING_KEYS, defaults_of};
use crate::common::json::Json;
use crate::common::quantity::print::count;
use crate::common::words::{listed, quoted};
use crate::estimator::scenario::{Generator, Scope};
use crate::estimator::scenario::{
    Given, Key, LoraTargets, Mode, Policies, Policy, Scenario, Stack, Trainer, WeightType,
};
use crate::estimator::trainers;

pub fn spellings(json: &Json, given: &Given) -> Vec<String> {
    let respelt = |key: &Key| {
        let (typed, read) = (json.get(key.name())?.as_text()?, given.spelling(*key));
        let is_other_name = read.as_text().is_some_and(|name| name != typed);
        // The model's own note says what a name that is not in the catalogue was taken for.
        let is_other_name =
            is_other_name && (*key != Key::Model || given.model.iter().all(|model| model.notes.is_empty()));
        is_other_name.then(|| format!("{} {} was read as {}.", key.name(), quoted(typed), read.plain()))
    };
    Key::ALL.iter().filter_map(respelt).collect()
}

/// A saved scenario spells its trainer's defaults out. They are the trainer's all the same.
fn is_trainers_default(given: &Given, key: Key) -> bool {
    let has_trainer = given.trainer.is_some_and(|trainer| trainer != Trainer::Loop);
    has_trainer && FOLLOWING_KEYS.contains(&key) && defaults_of(given, &[key]) == [given.spelling(key)]
}

/// The keys that `given` leaves to their defaults and that `read` has at other values than usual, as far as `plan` keeps them.
pub fn defaults_taken(given: &Given, read: &Scenario, plan: &Scenario) -> Option<String> {
    let is_taken = |&key: &Key| {
        let is_unusual = ![Json::Null, key.description().default].contains(&read.value(key));
        let is_kept = plan.value(key) == read.value(key) && lacks_effect(key, plan).is_none();
        is_unusual && is_kept && (!given.has(key) || is_trainers_default(given, key))
    };
    let keys = FOLLOWING_KEYS
        .into_iter()
        .filter(|key| ![Key::Mode, Key::Stack, Key::WeightDtype].contains(key))
        .filter(is_taken);
    let taken: Vec<String> = keys.map(|key| format!("{} {}", key.name(), read.value(key).plain())).collect();
    let whose = match Trainer::of(read) {
        Trainer::Loop => "Defaults that follow from the other keys".into(),
        trainer => format!("The defaults of {}", trainer.framework().version),
    };
    (!taken.is_empty()).then(|| format!("{whose}: {}.", listed(&taken, "and")))
}

/// How a quantised checkpoint's weights are counted, where the input leaves that to it.
pub fn checkpoint_weights(given: &Given, scenario: &Scenario) -> Option<String> {
    let weight_type = scenario.model.checkpoint.weight_type.filter(|_| scenario.has_frozen_weights())?;
    if scenario.follows_checkpoint() {
        return Some(format!(
            "The weights are counted as the checkpoint stores them: {weight_type}, with its scales and the modules that it leaves out."
        ));
    }
    let reason = trainers::why_unpacked(scenario).filter(|_| !given.has(Key::WeightDtype))?;
    Some(format!("The checkpoint is {weight_type}, and its weights are counted unquantised: {reason}."))
}

/// Why a key does nothing in this scenario, whatever its value.
fn lacks_effect(key: Key, scenario: &Scenario) -> Option<&'static str> {
    let (holds, reason) = match key {
        Key::Reentrant => (!scenario.policies().contains(&Policy::Full), "no layer has the policy full"),
        Key::Offload => (!scenario.offloads(), "no layer has the policy full, keep-attention or keep-matmuls"),
        Key::Kernels => (!trainers::liger_patches(scenario), "Liger has no kernels for this model in this stack"),
        Key::MlpTiles => (!scenario.tiles_mlp(), "every layer has experts, which are not tiled"),
        Key::LoraKernels => (
            !scenario.takes_lora_kernels(),
            "they are described for Axolotl's and Unsloth's plainer runs of dense models",
        ),
        Key::KbitUpcast => (scenario.weight_dtype.is_none(), "no weight is quantised"),
        Key::DoubleQuant => (scenario.weight_dtype != Some(WeightType::Nf4), "it is for nf4 weights"),
        Key::QuantiseExperts => {
            (!(scenario.layers().has_experts() && scenario.uses_bitsandbytes()), "it is for experts under bitsandbytes")
        }
        Key::ZeroStage => (!scenario.uses_zero(), "there is one GPU to shard over"),
        Key::Deepspeed => (!scenario.uses_deepspeed(), "no ZeRO stage runs in transformers here"),
        Key::SyncEachBatch => (!scenario.accumulates_under_fsdp(), "it is for gradient accumulation under FSDP"),
        Key::ReshardAfterForward | Key::WrapLayers => (!scenario.uses_fsdp(), "it is for FSDP"),
        Key::ShardQuantised => (!scenario.has_4bit_under_fsdp(), "it is for bitsandbytes' nf4 weights under FSDP"),
        Key::Allocator => (scenario.reserve_gib.is_some(), "reserve_gib stands for what the allocator loses"),
        Key::BucketValues => (!scenario.uses_deepspeed(), "it is for DeepSpeed"),
        Key::UnquantisedShare => (scenario.weight_dtype.is_none(), "no weight is quantised"),
        Key::VllmShare | Key::VllmTensorParallel if scenario.generates() => {
            (!scenario.generator.is_colocated(), "vLLM does not run on these GPUs")
        }
        Key::OffloadWhileGenerating if scenario.generates() => {
            (scenario.generator != Generator::Sleeping, "it is for a vLLM that sleeps")
        }
        Key::ImagePixels if scenario.vision().is_some_and(|vision| vision.pixels_per_token().is_none()) => {
            (true, "this model scales every image to one size")
        }
        _ if key.scope() == Scope::Grpo => (!scenario.generates(), "it is for the objective grpo"),
        _ if key.scope() == Scope::Images => (scenario.images.is_none(), "the run has no images"),
        Key::TrainedTables => (scenario.lora_rank.is_none(), "without lora_rank every weight trains"),
        _ => (false, ""),
    };
    holds.then_some(reason)
}

pub fn has_policy_in_prefill(given: &Given, scenario: &Scenario) -> bool {
    scenario.mode == Mode::Prefill
        && match &given.policy {
            Some(Policies::Named(policy)) => *policy != Policy::None,
            Some(Policies::Runs(runs)) => runs.iter().any(|&(policy, layers)| policy != Policy::None && layers > 0.0),
            None => false,
        }
}

pub fn without_effect(given: &Given, scenario: &Scenario) -> Vec<String> {
    let mut notes = Vec::new();
    let is_set = |key: Key| ![Json::Null, key.description().default].contains(&given.spelling(key));
    let of_other_mode = Key::ALL.iter().filter(|&&key| key != Key::Policy && !key.scope().includes(scenario.mode));
    let of_other_mode: Vec<&str> = of_other_mode.filter(|&&key| is_set(key)).map(|key| key.name()).collect();
    if !of_other_mode.is_empty() {
        notes.push(format!("Without effect in {}: {}.", scenario.mode, listed(&of_other_mode, "and")));
    }

    let mut note = |holds: bool, text: &str| notes.extend(holds.then(|| text.into()));
    let training = scenario.mode == Mode::Training;
    note(
        has_policy_in_prefill(given, scenario),
        "policy has no effect in prefill: there is no backward pass, so checkpointing saves nothing. The levers here \
         are chunk_tokens, kv_dtype and evicted_fraction.",
    );
    for &key in Key::ALL.iter().filter(|&&key| training && is_set(key) && !is_trainers_default(given, key)) {
        let reason = lacks_effect(key, scenario);
        note(reason.is_some(), &format!("{} has no effect: {}.", key.name(), reason.unwrap_or_default()));
    }
    note(
        scenario.uses_bitsandbytes() && scenario.layers().has_experts() && !scenario.quantise_experts,
        "bitsandbytes does not quantise experts. In training, Axolotl can: set quantise_experts.",
    );
    note(
        !training && scenario.model.checkpoint.fp8_cache && scenario.kv_dtype.is_none(),
        "The checkpoint was made for an fp8 cache. Set kv_dtype to use one.",
    );
    if let Some(tokens) = scenario.tokens_per_image() {
        let (each, all) = (count(tokens), count(scenario.image_tokens()));
        note(true, &format!("An image makes up to {each} tokens, so {all} of a sample's tokens are its images."));
    }
    note(
        scenario.generates() && scenario.completion_length.is_none(),
        "Without completion_length, each phase is counted as if the whole length were its own: all prompt, or all completion.",
    );
    note(
        scenario.generates() && scenario.generator == Generator::Server,
        "vLLM's server needs GPUs of its own, which are not counted here.",
    );
    note(
        scenario.optimizer.is_paged(),
        "Paged state is counted on the host. It stays on the GPU while there is room, and PyTorch's figures leave it out.",
    );
    note(
        training && is_set(Key::EveryNLayers) && matches!(given.policy, Some(Policies::Runs(_))),
        "every_n_layers has no effect on runs of layers.",
    );
    note(
        given.weight_dtype.flatten().is_some() && scenario.weight_dtype.is_none(),
        "weight_dtype has no effect: it is for frozen weights, and without lora_rank every weight trains.",
    );
    note(
        training
            && scenario.lora_rank.is_none()
            && (is_set(Key::LoraDropout)
                || given.lora_targets.is_some_and(|targets| targets != LoraTargets::AllLinear)),
        "lora_targets and lora_dropout have no effect without lora_rank.",
    );
    note(
        is_set(Key::ExpertParallel) && scenario.expert_parallel == 1.0,
        "expert_parallel has no effect: the model has no experts.",
    );
    note(
        scenario.sequence_parallel && scenario.tensor_parallel == 1.0,
        "sequence_parallel has no effect without tensor_parallel.",
    );
    note(
        scenario.expert_parallel > scenario.data_parallel * scenario.context_parallel,
        "expert_parallel exceeds the data- and context-parallel GPUs, so as many GPUs as it names are assumed.",
    );
    note(
        scenario.utilisation.is_some(),
        "utilisation replaces the measured rates of the products and of attention. Leave it out to use those.",
    );
    note(
        scenario.gpus.is_some_and(|gpus| gpus != scenario.world_size()),
        "gpus has no effect: these figures are for the parallel sizes as they are, which take another number.",
    );
    for key in [Key::GpuMemoryUtilization, Key::KvCacheGib, Key::MaxNumSeqs] {
        note(
            !training && is_set(key) && scenario.stack != Stack::Vllm,
            &format!("{} has no effect: the stack is not vllm.", key.name()),
        );
    }
    if let Some(precision) = given.precision.filter(|&precision| precision != scenario.precision) {
        notes.push(format!(
            "precision {precision} is {} here: vLLM keeps no fp32 copy of the weights.",
            scenario.precision
        ));
    }
    notes
}
