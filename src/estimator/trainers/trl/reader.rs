//! A run of one of TRL's trainers: its YAML, its command, or a script.

use crate::common::code::Code;
use crate::common::files::{ConfigFile, PROGRAM};
use crate::estimator::scenario::{Key, Objective, Scenario, Trainer};
use crate::estimator::trainers::findings::Question;
use crate::estimator::trainers::hugging_face::grpo;
use crate::estimator::trainers::hugging_face::loading::{self, Defaults};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::schema;
use crate::estimator::trainers::scripts::{self, TRAINING_ARGUMENTS};

/// The calls that a script has for each objective.
const CALLS: [(Objective, [&str; 2]); 5] = [
    (Objective::Grpo, [scripts::GRPO_TRAINER, scripts::GRPO_CONFIG]),
    (Objective::Orpo, [scripts::ORPO_TRAINER, scripts::ORPO_CONFIG]),
    (Objective::Kto, [scripts::KTO_TRAINER, scripts::KTO_CONFIG]),
    (Objective::Dpo, [scripts::DPO_TRAINER, scripts::DPO_CONFIG]),
    (Objective::Sft, [scripts::SFT_TRAINER, scripts::SFT_CONFIG]),
];

pub const KEYS: &str = include_str!("keys.txt");

pub const FORMAT: Format = Format {
    title: "TRL",
    trainer: Some(Trainer::Trl),
    schema: &[KEYS, schema::TRAINER, schema::FSDP],
    recognises,
    read,
    finish,
};

fn recognises(file: &ConfigFile) -> bool {
    let is_its_script =
        ["sft.py", "dpo.py", "grpo.py", "orpo.py", "kto.py"].contains(&file.program()) && file.has("dataset_name");
    let has_its_flags = file.has_any(&["use_peft", "packing", "dataset_text_field", "loss_type"])
        || file.has_any(&OF_DPO)
        || file.has_any(&OF_GRPO);
    match () {
        () if file.is_script() => CALLS.iter().any(|(_, calls)| file.has_any(calls)),
        () if file.is_command() => {
            file.program().starts_with("trl") || is_its_script || has_its_flags && file.has("model_name_or_path")
        }
        () => file.has("model_name_or_path") || file.has("per_device_train_batch_size") && !file.has("model"),
    }
}

const OLDER_LENGTH: &str = "max_seq_length";

/// Its files do not name their trainer, so keys that only one has must tell.
const OF_DPO: [&str; 5] =
    ["beta", "max_prompt_length", "precompute_ref_log_probs", "f_divergence_type", "sync_ref_model"];
#[rustfmt::skip]
const DPO_LOSSES: [&str; 16] = [
    "sigmoid", "sigmoid_norm", "hinge", "ipo", "exo_pair", "nca_pair", "robust", "bco_pair", "sppo_hard", "aot", "aot_pair",
    "aot_unpaired", "apo_zero", "apo_down", "discopop", "kto_pair",
];
const OF_GRPO: [&str; 3] = ["num_generations", "reward_funcs", "use_vllm"];
const OF_KTO: [&str; 2] = ["desirable_weight", "undesirable_weight"];
const OF_OTHER_TRAINERS: [&str; 2] = ["reward_model_path", "teacher_model_name_or_path"];
/// The limit that older releases had.
const USUAL_PROMPT_TOKENS: f64 = 512.0;
const PROMPT: &str = "max_prompt_length";

const UNMODELLED: &[(&[&str], &str)] = &[
    (&["precompute_ref_log_probs"], "a reference model that need not stay on the GPU"),
    (&["kernel_config", "use_kernels"], "other kernels, which usually take less"),
];

fn read(reader: &mut Reader) {
    if objective(reader) == Objective::Grpo {
        generation(reader);
    } else {
        let length = reader.either(&["max_length", OLDER_LENGTH]);
        reader.copy_size(length, Key::SequenceLength);
        // With null it cuts no sequence, and the length stays a question.
        if !reader.has(length) {
            reader.default(Key::SequenceLength, 1024u32);
        }
    }
    loading::read(reader, defaults(reader));
    let liger = reader.either(&["use_liger_kernel", "use_liger"]);
    if reader.is_on(liger) {
        reader.set(Key::Kernels, "liger", liger);
    }
    if let Some(sign) = sign_of_age(reader) {
        let (loss, path) = if reader.is_on(liger) { ("fused", liger) } else { ("plain", sign) };
        reader.set(Key::Loss, loss, path);
        let question = format!(
            "Which loss does it use? Only older releases of TRL take {sign}, so these figures are for their defaults. \
             With a recent release, delete that setting."
        );
        reader.found.assumed.push(Question::new(Key::Loss, &question));
    }
    reader.leaves_out_any(UNMODELLED);
}

/// A script names its trainer. Other files do not, so their program or a key that only one trainer has must tell.
pub fn objective(reader: &mut Reader) -> Objective {
    let program = reader.file(PROGRAM).program();
    let is_another = ["rloo", "reward", "ppo", "cpo"].iter().any(|name| program.contains(name));
    if let Some(path) = OF_OTHER_TRAINERS.into_iter().find(|path| reader.has(path)).or(is_another.then_some(PROGRAM)) {
        let reason =
            "belongs to a trainer of TRL's other than SFT, DPO, GRPO, ORPO and KTO, which alone are estimated.";
        reader.refuse(Code::UnsupportedFile, path, reason);
    }
    let has_dpo_loss = reader.names("loss_type").iter().any(|loss| DPO_LOSSES.contains(&&loss[..]));
    let first_of = |objective, paths: &[&'static str]| Some((objective, *paths.iter().find(|path| reader.has(path))?));
    let by_call = CALLS.iter().find_map(|(objective, calls)| first_of(*objective, calls));
    let by_program = CALLS[..4].iter().find(|(objective, _)| program.contains(objective.name()));
    let by_keys = [(Objective::Grpo, &OF_GRPO[..]), (Objective::Kto, &OF_KTO), (Objective::Dpo, &OF_DPO)];
    let sign = by_call
        .or(by_program.map(|(objective, _)| (*objective, PROGRAM)))
        .or(by_keys.into_iter().find_map(|(objective, keys)| first_of(objective, keys)))
        .or(has_dpo_loss.then_some((Objective::Dpo, "loss_type")));
    match sign.filter(|(objective, _)| *objective != Objective::Sft) {
        Some((objective, path)) => reader.set(Key::Objective, objective.name(), path),
        None => reader.default(Key::Objective, "sft"),
    }
    sign.map_or(Objective::Sft, |(objective, _)| objective)
}

/// Only older releases cut the prompts. They also have a reference model unless they are told not to.
fn generation(reader: &mut Reader) {
    let is_older = reader.has(PROMPT);
    let older = grpo::Dialect { is_colocated: false, has_reference: true, completion_tokens: 256.0, ..grpo::TRL };
    let completion = grpo::read(reader, if is_older { older } else { grpo::TRL });
    match reader.size_if_known(PROMPT).zip(completion) {
        Some((prompt, completion)) => reader.set(Key::SequenceLength, prompt + completion, PROMPT),
        None => {
            let tokens = USUAL_PROMPT_TOKENS + completion.unwrap_or(0.0);
            reader.assumes_length(tokens, "TRL does not cut prompts", "max_completion_length");
        }
    }
}

/// Releases up to 0.19 build all the logits, and neither checkpoint nor turn bf16 on unless they are told to.
fn sign_of_age(reader: &Reader) -> Option<&'static str> {
    let generates = reader.found.get(Key::Objective).is_some_and(|objective| objective.value.plain() == "grpo");
    let signs = [OLDER_LENGTH, "evaluation_strategy", "tokenizer"].into_iter().chain(generates.then_some(PROMPT));
    signs.into_iter().find(|path| reader.has(path))
}

fn defaults(reader: &Reader) -> Defaults {
    let has_its_own = sign_of_age(reader).is_none() && !reader.has(TRAINING_ARGUMENTS);
    Defaults { checkpoints: has_its_own, is_mixed: has_its_own, loads_fp32: !loading::loads_as_saved(reader) }
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    loading::finish(reader, scenario, defaults(reader));
    grpo::finish(reader, scenario, grpo::TRL);
}
