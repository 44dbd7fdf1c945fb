//! The kinds of file that are read, each known by its content.

use std::fmt;
use std::sync::LazyLock;

use super::reader::Format;
use super::{StartedRun, accelerate, deepspeed, others, peft, scripts, transformers, trl, vllm};
use crate::common::code::Code;
use crate::common::files::{self, ConfigFile, KnownCall, Syntax};
use crate::common::problem::Problem;
use crate::common::words::listed;
use crate::estimator::scenario::{Scenario, Stack, Trainer};

/// The first that recognises a file reads it. A trainer comes before those that it is built on, which are higher in the list.
static FORMATS: LazyLock<Vec<&Format>> = LazyLock::new(|| {
    let trainers = Trainer::ALL.iter().rev().filter(|&&trainer| trainer != Trainer::Transformers);
    let of_stack = |is_transformers: bool| {
        let frameworks = trainers.clone().map(|trainer| trainer.framework());
        frameworks.filter(move |own| (own.stack == Stack::Transformers) == is_transformers).filter_map(|own| own.format)
    };
    let beside = [&accelerate::FORMAT, &deepspeed::reader::FORMAT, &peft::FORMAT];
    let all = [&others::FORMAT].into_iter().chain(of_stack(true)).chain(beside).chain(of_stack(false));
    all.chain([&transformers::reader::FORMAT]).collect()
});

/// A trainer's own come before the general ones.
static CALLS: LazyLock<Vec<KnownCall>> = LazyLock::new(|| {
    Trainer::ALL.iter().flat_map(|trainer| trainer.framework().calls).chain(scripts::CALLS).copied().collect()
});

#[derive(Clone)]
pub struct TrainerFile {
    pub format: &'static Format,
    pub file: ConfigFile,
    /// How many more of its kind the text had that it was a part of.
    pub passed_over: usize,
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

    pub fn is_accelerates(&self) -> bool {
        self.is(&accelerate::FORMAT)
    }

    pub fn is_deepspeeds(&self) -> bool {
        self.is(&deepspeed::reader::FORMAT)
    }

    /// Whether it is of a program that is not modelled.
    pub fn is_anothers(&self) -> bool {
        self.is(&others::FORMAT)
    }

    /// A config is overridden by a script, and both by a command.
    pub fn precedence(&self) -> u8 {
        u8::from(self.file.is_script()) + 2 * u8::from(self.file.is_command())
    }

    /// Whether both are the trainer's own, and one run can have both, as it has a command and the config that this names.
    pub fn goes_with(&self, other: &Self) -> bool {
        let (first, later) = if self.precedence() < other.precedence() { (self, other) } else { (other, self) };
        let refers = later.file.program().ends_with(".py")
            || later.file.has("config")
            || later.file.has(files::ARGUMENTS) && !later.is(&vllm::reader::FORMAT);
        let has_no_model = !later.file.has_any(&["model_name_or_path", "model", "model_path", files::ARGUMENTS]);
        // Any script may be started so, and any trainer's arguments may be in a config.
        let is_general = |file: &Self| file.is(&transformers::reader::FORMAT);
        let is_same_program =
            later.is(first.format) || is_general(later) || is_general(first) && later.is(&trl::reader::FORMAT);
        [first, later].iter().all(|file| file.format.trainer.is_some())
            && first.precedence() < later.precedence()
            && is_same_program
            && (refers || has_no_model || later.file.is_script() && later.file.unknown("model_name_or_path").is_some())
    }

    /// None if nothing in it suggests any program's settings.
    pub fn recognise(name: &str, text: &str) -> Result<Option<Self>, Problem> {
        files::check_size(text.len())?;
        let plain = files::pieces::unquoted(text);
        let first = plain.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', '-', '`']));
        let starts_with_key = first
            .and_then(|line| line.split_once(':'))
            .is_some_and(|(key, _)| key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)));
        let is_like_python = plain.lines().any(files::pieces::starts_script) && !starts_with_key;
        let syntaxes: &[Syntax] = match () {
            () if is_like_python => &[Syntax::Python(&CALLS), Syntax::Shell],
            () if plain.lines().any(|line| line.trim_end() == "services:") => &[Syntax::Compose],
            () if text.contains("vllm") || text.contains("sglang") => {
                &[Syntax::Yaml, Syntax::Compose, Syntax::YamlOfFlags, Syntax::Shell]
            }
            () => &[Syntax::Yaml, Syntax::YamlOfFlags, Syntax::Shell],
        };
        let mut fault = None;
        for &syntax in syntaxes {
            let is_likely = match syntax {
                Syntax::Python(_) => true,
                Syntax::Shell => text.contains(" --"),
                _ => starts_with_key,
            };
            match ConfigFile::read(name, text, syntax) {
                // Broken YAML may still have words with `=` or dashes.
                Ok(file) if fault.is_none() || !file.program().is_empty() || (others::FORMAT.recognises)(&file) => {
                    if let Some(format) = FORMATS.iter().copied().find(|format| format.takes(&file)) {
                        return Ok(Some(Self { format, file, passed_over: 0 }));
                    }
                }
                Err(problem) if is_likely => fault = fault.or(Some(problem)),
                _ => {}
            }
        }
        match fault {
            Some(problem) => Err(problem),
            None if is_like_python => {
                Err(unsupported("The script loads no language model, and has no trainer's arguments."))
            }
            None if starts_with_key || text.contains(" --") => {
                Err(unsupported("Its keys are of no program that is read."))
            }
            None => Ok(None),
        }
    }
}

impl Format {
    fn takes(&self, file: &ConfigFile) -> bool {
        // Only the servers take their flags from YAML.
        let is_server = matches!(self.trainer, Some(Trainer::Vllm | Trainer::Sglang));
        let has_syntax =
            if is_server { !file.is_yaml() } else { !matches!(file.syntax, Syntax::YamlOfFlags | Syntax::Compose) };
        has_syntax && (self.recognises)(file)
    }
}

fn unsupported(cause: &str) -> Problem {
    let known = listed(&Vec::from_iter(FORMATS[1..].iter().map(|format| format.title)), "and");
    let message = format!("{cause} The files of {known} are read. For any other run, give the scenario's keys.");
    Problem::new(Code::UnsupportedFile, "", message)
}

/// The files that we would write for a run, the trainer's own first. None if its trainer has no reader, or they cannot
/// say all of it.
pub fn printed(scenario: &Scenario) -> Option<Vec<TrainerFile>> {
    let run = Some(StartedRun::of(scenario, scenario.trainer)).filter(|run| run.missing.is_empty())?;
    let framework = scenario.trainer.framework();
    let (format, all) = (framework.format?, (framework.settings)(&run)?);
    let file = |(name, text): (&str, String)| TrainerFile::recognise(name, &text).ok()?;
    let mut files: Vec<TrainerFile> = all.into_iter().map(file).collect::<Option<_>>()?;
    files[0].format = format;
    Some(files)
}
