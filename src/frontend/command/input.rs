//! Files, standard input and flags.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::arguments;
use crate::audit::record::fields;
use crate::common::code::Code;
use crate::common::json::{Document, Json, MAX_BYTES, decode};
use crate::common::problem::Problem;
use crate::common::quantity::typed_for;
use crate::estimator::launch::TrainerFile;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::{Changes, Domain, Key};

/// Reads only as far as it takes to know that an input is over `limit`.
pub fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Problem> {
    let source: std::io::Result<Box<dyn Read>> = match path.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => std::fs::File::open(path).map(|file| Box::new(file) as _),
    };
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(Problem::new(Code::Unreadable, "", format!("{} cannot be read: {error}.", path.display()))),
    }
}

pub fn name(path: &Path) -> String {
    if path.as_os_str() == "-" { "standard input".into() } else { path.display().to_string() }
}

/// In UTC.
pub fn today() -> String {
    time::OffsetDateTime::now_utc().date().to_string()
}

fn document(path: &Path) -> Result<Document, Problem> {
    Ok(Document::read(&bytes(path, MAX_BYTES)?)?)
}

/// The scenario keys that flags give.
pub fn flags(matches: &ArgMatches) -> Result<Changes, Problem> {
    let flags = Key::ALL.iter().filter_map(|&key| Some((key, arguments::text(matches, key.name())?)));
    flags.map(|(key, text)| Ok((key, flag_value(key, text)?))).collect()
}

/// If a file that is no record is a trainer's file, the message says so.
pub fn record(path: &Path) -> Result<Document, Problem> {
    let bytes = bytes(path, MAX_BYTES)?;
    let document = Document::read(&bytes);
    let has_figures = |document: &Document| {
        document.value.members().iter().any(|(key, _)| fields::find(key).is_some_and(|field| field.required))
    };
    match (!document.as_ref().is_ok_and(has_figures))
        .then(|| TrainerFile::recognise("", &decode(&bytes).ok()?.text).ok()?)
    {
        Some(Some(file)) => {
            let message = format!(
                "This is {}'s file, not an audit record. Give it to estimate, plan or record.",
                file.format.title
            );
            Err(Problem::new(Code::UnsupportedFile, "", message))
        }
        _ => Ok(document?),
    }
}

fn flag_value(key: Key, text: &str) -> Result<Json, Problem> {
    let about_flag = |problem: Problem| {
        let message = format!("In the value of {}: {}", arguments::flag(key), problem.located());
        Problem::new(problem.code, key.name(), message)
    };
    let path = Path::new(text);
    let may_be_path = key.description().domain == Domain::Model && !catalogue::is_name(text);
    let parsed = match text {
        _ if text.starts_with(['{', '[']) => {
            Document::read(text.as_bytes()).map(|document| document.value).map_err(Problem::from)
        }
        _ if may_be_path && path.is_dir() && !path.join("config.json").exists() && catalogue::find(text).is_some() => {
            return Ok(text.into());
        }
        _ if may_be_path && path.is_dir() => config(&path.join("config.json")),
        _ if may_be_path && (path.exists() || text.ends_with(".json") || text == "-") => config(path),
        "null" => return Ok(Json::Null),
        _ => return Ok(typed_for(key.name(), text)),
    };
    parsed.map_err(about_flag)
}

/// ModelOpt may describe a checkpoint's quantisation only in a second file beside its config, which vLLM then reads.
pub fn quantisation_beside(config: &Path) -> Option<PathBuf> {
    let prefix = config.file_name()?.to_str()?.strip_suffix("config.json")?;
    Some(config.with_file_name(format!("{prefix}hf_quant_config.json"))).filter(|beside| beside.is_file())
}

fn config(path: &Path) -> Result<Json, Problem> {
    let mut config = document(path)?.value;
    let lacks_it = config.is_object() && config.get("quantization_config").is_none();
    if let Some(beside) = quantisation_beside(path).filter(|_| lacks_it) {
        config.set("quantization_config", document(&beside)?.value);
    }
    Ok(config)
}
