//! The kinds of file that are read, each known by its content.

use std::fmt;

use super::reader::Format;
use super::{StartedRun, accelerate, axolotl, deepspeed, llama_factory, megatron, peft, trl, vllm};
use crate::common::code::Code;
use crate::common::files::{ConfigFile, Syntax, text_of};
use crate::common::problem::Problem;
use crate::common::words::listed;
use crate::estimator::scenario::{Scenario, Trainer};

/// The first that recognises a file reads it.
const FORMATS: [&Format; 8] = [
    &axolotl::reader::FORMAT,
    &llama_factory::reader::FORMAT,
    &trl::reader::FORMAT,
    &accelerate::FORMAT,
    &deepspeed::reader::FORMAT,
    &peft::FORMAT,
    &vllm::reader::FORMAT,
    &megatron::reader::FORMAT,
];

/// Programs whose files are not read, each with words that only its files have.
const OTHERS: [(&str, &[&str]); 9] = [
    ("torchtune", &["_component_:"]),
    ("torchtitan", &["torchtitan", "[parallelism]", "[activation_checkpoint]"]),
    ("verl", &["actor_rollout_ref"]),
    ("NeMo", &["exp_manager:", "nemo_automodel"]),
    ("LitGPT", &["litgpt", "checkpoint_dir: checkpoints/"]),
    ("ms-swift", &["swift sft", "swift rlhf", "megatron sft", "train_type:"]),
    ("SGLang", &["sglang"]),
    ("Unsloth", &["import unsloth", "from unsloth"]),
    ("Python", &["import torch", "from transformers ", "import transformers", "from trl "]),
];

#[derive(Clone)]
pub struct TrainerFile {
    pub format: &'static Format,
    pub file: ConfigFile,
}

impl PartialEq for TrainerFile {
    fn eq(&self, other: &Self) -> bool {
        (&self.file.name, &self.file.text) == (&other.file.name, &other.file.text)
    }
}

impl fmt::Debug for TrainerFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.file.name, self.format.title)
    }
}

impl TrainerFile {
    pub fn is(&self, format: &Format) -> bool {
        self.format.title == format.title
    }

    pub fn is_yaml(&self) -> bool {
        self.format.syntax == Syntax::Yaml
    }

    pub fn is_accelerates(&self) -> bool {
        self.is(&accelerate::FORMAT)
    }

    pub fn is_deepspeeds(&self) -> bool {
        self.is(&deepspeed::reader::FORMAT)
    }

    /// None if nothing in it suggests any program's settings.
    pub fn recognise(name: &str, bytes: &[u8]) -> Result<Option<Self>, Problem> {
        let text = without_fence(&text_of(bytes)?);
        let [yaml, shell] = [Syntax::Yaml, Syntax::Shell].map(|syntax| ConfigFile::parse(name, &text, syntax));
        let as_format = |format: &'static Format| {
            let file = if format.syntax == Syntax::Yaml { &yaml } else { &shell }.as_ref().ok()?;
            (format.recognises)(file).then(|| Self { format, file: file.clone() })
        };
        if let Some(known) = FORMATS.into_iter().find_map(as_format) {
            return Ok(Some(known));
        }
        if let Some((program, _)) = OTHERS.iter().find(|(_, signs)| signs.iter().any(|sign| text.contains(sign))) {
            return Err(unsupported(&format!("This is a {program} file, which is not read.")));
        }
        let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', '-']));
        let starts_with_key = first
            .and_then(|line| line.split_once(':'))
            .is_some_and(|(key, _)| key.chars().all(|c| c.is_alphanumeric() || c == '_'));
        match (yaml, shell) {
            (Err(problem), _) if starts_with_key => Err(problem),
            (_, Err(problem)) if text.contains(" --") => Err(problem),
            _ if starts_with_key || text.contains(" --") => {
                Err(unsupported("Its keys are of no program that is read."))
            }
            _ => Ok(None),
        }
    }
}

fn unsupported(cause: &str) -> Problem {
    let known = listed(&FORMATS.map(|format| format.title), "and");
    let message = format!("{cause} The files of {known} are. For any other run, give the scenario's keys.");
    Problem::new(Code::UnsupportedFile, "", message)
}

/// Text that is copied from a chat or a README. The fence's lines stay, as comments, so that lines keep their numbers.
fn without_fence(text: &str) -> String {
    text.split_inclusive('\n')
        .map(|line| if line.starts_with("```") { format!("# {line}") } else { line.into() })
        .collect()
}

/// The files that we would write for a run. None if its trainer has no reader, or they cannot say all of it.
pub fn printed(scenario: &Scenario) -> Option<Vec<TrainerFile>> {
    let run = Some(StartedRun::of(scenario, scenario.trainer)).filter(|run| run.missing.is_empty())?;
    let text = super::text(&run);
    let all = match scenario.trainer {
        Trainer::Trl => trl::reader::files(scenario)?,
        _ => [("config.yaml", text.code)].into_iter().chain(text.files).collect(),
    };
    let file = |(name, text): (&str, String)| TrainerFile::recognise(name, text.as_bytes()).ok()?;
    all.into_iter().map(file).collect()
}
