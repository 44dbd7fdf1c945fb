//! The files of a run within one text: a bug report, a terminal's session or a notebook.

use crate::estimator::measured::Measurement;
use std::sync::LazyLock;

use regex::Regex;

use super::run_file::RunFile;
use crate::audit::record::{self, DocumentKind};
use crate::common::code::Code;
use crate::common::files::MOST_BYTES;
use crate::common::files::notebook::Notebook;
use crate::common::files::pieces::{self, Piece};
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::python;
use crate::estimator::diagnosis::OutOfMemory;
use crate::estimator::gpu;
use crate::estimator::launch::TrainerFile;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::Key;

/// Of a long log, only so much of its start is searched for files.
const MOST_SEARCHED_BYTES: usize = 4 * MOST_BYTES;

/// A line that starts as a sentence does, which no line of a config or a command does.
static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^(?:\*\*)?(?:[A-Z][a-z']*,?|i|i'm|my|hi,?|when|using|trying|and|but|it|then)(?: [^\s=:]+){2,}|^[\u{4E00}-\u{9FFF}]",
    )
    .expect("a valid pattern")
});

/// How the run in a text went: its error, or else its measured figures. Those of a run that failed say too little.
/// `plain` is the text without colours, and `file` its bytes.
pub fn outcome(name: &str, text: &str, plain: &str, file: &[u8]) -> Option<RunFile> {
    let error = OutOfMemory::in_text(text).map(|error| RunFile::Error { name: name.into(), error });
    error.or_else(|| Some(RunFile::Measured { name: name.into(), measurement: Measurement::in_log(plain, file)? }))
}

/// Whether a text is more than one file. A script may speak of its outcome, and have prose in its strings.
pub fn is_report(text: &str, has_outcome: bool) -> bool {
    let has_more_than_comments = || {
        let rest = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n");
        outcome("", &rest, &rest, &[]).is_some()
    };
    let is_one_script = || {
        text.len() <= MOST_BYTES
            && text.lines().any(pieces::starts_script)
            && !text.contains("%%")
            && python::valid_lines(text).is_ok()
    };
    (pieces::has_parts(text) || PROSE.is_match(text) || has_outcome && has_more_than_comments()) && !is_one_script()
}

pub fn files_in(name: &str, text: &str, outcome: Option<RunFile>) -> Result<Vec<RunFile>, Problem> {
    with_files_in(Vec::new(), name, text, outcome)
}

pub fn files_in_notebook(name: &str, notebook: &Notebook, file: &[u8]) -> Result<Vec<RunFile>, Problem> {
    let script = TrainerFile::recognise(name, &notebook.script);
    let own = Vec::from_iter(script.clone().ok().flatten().map(RunFile::Trainer));
    let text = pieces::unquoted(&notebook.rest);
    let mut files = with_files_in(own, name, &text, outcome(name, &text, &text, file))?;
    files.retain(|file| !matches!(file, RunFile::Mentions { .. }));
    let nothing = || {
        Problem::new(
            Code::UnsupportedFile,
            "",
            "No cell of this notebook loads a language model or starts a trainer.".into(),
        )
    };
    if files.is_empty() { Err(script.err().unwrap_or_else(nothing)) } else { Ok(files) }
}

fn with_files_in(
    mut files: Vec<RunFile>,
    name: &str,
    text: &str,
    outcome: Option<RunFile>,
) -> Result<Vec<RunFile>, Problem> {
    let text = &text[..text.floor_char_boundary(MOST_SEARCHED_BYTES)];
    let mut fault = None;
    for (whole, within) in pieces::parts(text) {
        let is_one_file = |piece: &Piece| {
            !PROSE.is_match(&piece.text) && self::outcome("", &piece.text, &piece.text, &[]).is_none()
                || python::valid_lines(&piece.text).is_ok()
        };
        let as_whole = whole.filter(is_one_file).map(|piece| (file_of(name, &piece), piece));
        let found = match as_whole {
            Some((Ok(Some(file)), piece)) => vec![(Ok(Some(file)), piece)],
            // Its blocks would each give a part of a file that is broken.
            Some((Err(problem), piece)) if is_broken_config(&problem, &piece) && !is_script(&piece) => {
                vec![(Err(problem), piece)]
            }
            _ => within.into_iter().map(|piece| (file_of(name, &piece), piece)).collect(),
        };
        for (file, piece) in found {
            match file {
                Ok(file) => file.into_iter().for_each(|file| add(&mut files, file)),
                Err(problem) if is_broken_config(&problem, &piece) => {
                    fault = fault.or(Some((problem, is_script(&piece))))
                }
                Err(_) => {}
            }
        }
    }
    // A script in a report is often an excerpt, which is no reason to leave the outcome unexplained.
    let is_fatal = |(_, is_script): &(Problem, bool)| !(*is_script && outcome.is_some());
    if let Some((problem, _)) = fault.filter(is_fatal).filter(|_| !files.iter().any(RunFile::is_trainers_own)) {
        return Err(problem);
    }
    files.extend(outcome);
    let keys = mentions(text);
    let tells_of_run = !files.is_empty() || keys.get(Key::Model.name()).is_some();
    files.extend((tells_of_run && !keys.members().is_empty()).then(|| RunFile::Mentions { name: name.into(), keys }));
    Ok(files)
}

fn file_of(name: &str, piece: &Piece) -> Result<Option<RunFile>, Problem> {
    let name = piece.name.as_deref().unwrap_or(name);
    let json = Document::read(piece.text.as_bytes()).ok().map(|document| document.value);
    match json.filter(|json| record::kind_of(json) == DocumentKind::Config) {
        Some(json) => Ok(Some(RunFile::Config { name: name.into(), json: json.masked() })),
        None => Ok(TrainerFile::recognise(name, &piece.as_file())?.map(RunFile::Trainer)),
    }
}

fn is_broken_config(problem: &Problem, piece: &Piece) -> bool {
    let is_of_run =
        |line: &str| ["base_model:", "model_name_or_path:", "services:"].iter().any(|key| line.starts_with(key));
    problem.code == Code::BadSyntax && (piece.text.lines().any(is_of_run) || is_script(piece))
}

fn is_script(piece: &Piece) -> bool {
    piece.text.contains(".from_pretrained(")
}

/// The first of each kind counts, and the first trainer.
fn add(files: &mut Vec<RunFile>, new: RunFile) {
    // A command with no flags of its trainer's says too little to stand in another's way.
    files.retain(|known| !(known.is_bare_command() && known.clashes_with(&new)));
    match (files.iter_mut().find(|known| known.clashes_with(&new)), &new) {
        (Some(RunFile::Trainer(first)), RunFile::Trainer(other))
            if first.is(other.format) && first.file.syntax == other.file.syntax =>
        {
            first.passed_over += usize::from(first.file.value != other.file.value && !new.is_bare_command())
        }
        (Some(_), _) => {}
        (None, _) => files.push(new),
    }
}

/// The model and the GPUs that the text names outside its tracebacks.
fn mentions(text: &str) -> Json {
    let is_own = |line: &&str| line.len() < 1000 && !line.contains(".py") && !line.contains("site-packages");
    let prose = text.lines().filter(is_own).take(2000).collect::<Vec<_>>().join("\n");
    let (gpu, count) = gpu::mentioned_in(&prose).unzip();
    let keys = [
        (Key::Model, catalogue::mentioned_in(&prose).map(Json::from)),
        (Key::Gpu, gpu.map(|gpu| gpu.name.into())),
        (Key::Gpus, count.flatten().map(Json::from)),
    ];
    Json::object(keys.into_iter().filter_map(|(key, value)| Some((key.name(), value?))))
}
