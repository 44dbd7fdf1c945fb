//! Programs that are not modelled. Their files give only the model and the length.

use std::sync::LazyLock;

use regex::Regex;

use super::findings::{Origin, Question};
use super::reader::{Format, Reader};
use crate::common::files::ConfigFile;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::{Key, Trainer};

pub const FORMAT: Format = Format {
    title: "another program",
    trainer: Some(Trainer::Transformers),
    schema: &[],
    recognises: |file| program(file).is_some(),
    read,
    finish: |_, _| {},
};

/// Each with words that only its files have.
#[rustfmt::skip]
const PROGRAMS: [(&str, &[&str]); 10] = [
    ("torchtune", &["_component_:", "tune run "]),
    ("torchtitan", &["torchtitan.train", "[parallelism]", "[activation_checkpoint]"]),
    ("verl", &["actor_rollout_ref", "verl.trainer"]),
    ("OpenRLHF", &["openrlhf.cli"]),
    ("NeMo", &["exp_manager:", "nemo_automodel"]),
    ("LitGPT", &["litgpt finetune", "litgpt pretrain", "checkpoint_dir: checkpoints/"]),
    ("Megatron-SWIFT", &["megatron sft", "megatron pt", "megatron rlhf"]),
    ("TRL's PPO trainer", &["PPOTrainer(", "RLOOTrainer("]),
    ("TRL's CPO trainer", &["CPOTrainer("]),
    ("TRL's reward trainer", &["RewardTrainer("]),
];

/// Where the prompt and the answer each have a limit, a sequence has both.
const LENGTHS: [&[&str]; 2] = [
    &["max_prompt_length|prompt_max_len", "max_response_length|max_completion_length|generate_max_len"],
    &["max_seq_length|max_seq_len|max_length|max_len|seq_len|seq_length"],
];

static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)(?:^|\s)#.*").expect("a valid pattern"));

fn program(file: &ConfigFile) -> Option<&'static str> {
    let text = COMMENT.replace_all(&file.text, "");
    PROGRAMS.iter().find(|(_, signs)| signs.iter().any(|sign| text.contains(sign))).map(|(name, _)| *name)
}

fn read(reader: &mut Reader) {
    let file = reader.files[0];
    let (program, text) = (program(file).unwrap_or(FORMAT.title), COMMENT.replace_all(&file.text, ""));
    let origin = || Origin { file: file.name.clone(), path: None, line: None };
    let named =
        ["model_name", "model", "model_name_or_path"].into_iter().find_map(|path| file.all(path).pop()?.as_text());
    reader.found.model = named.or_else(|| catalogue::mentioned_in(&text)).map(|name| (name.into(), origin()));
    let number = |names: &&str| {
        let pattern =
            Regex::new(&format!(r"(?:^|\W)(?:{names})\s*[=: ]\s*([1-9][0-9]{{0,7}})\b")).expect("a valid pattern");
        pattern.captures(&text)?[1].parse::<f64>().ok()
    };
    if let Some(length) = LENGTHS.iter().find_map(|parts| parts.iter().map(number).sum::<Option<f64>>()) {
        reader.found.put(Key::SequenceLength, length.into(), Some(origin()));
    }
    reader.found.put(Key::NotCounted, format!("all that {program} does otherwise").into(), Some(origin()));
    let text = format!(
        "This is a file for {program}, which is not modelled. Which trainer is the nearest? Only the model and the length are taken from it."
    );
    reader.found.missing.insert(0, Question::new(Key::Trainer, &text));
}
