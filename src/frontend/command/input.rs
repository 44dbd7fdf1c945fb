//! Files, standard input and flags.

use std::io::Read;
use std::path::Path;

use clap::ArgMatches;

use super::arguments;
use crate::api::scenario_json;
use crate::common::code::Code;
use crate::common::json::{Document, Json, MAX_BYTES};
use crate::common::problem::Problem;
use crate::estimator::model::presets;
use crate::estimator::reading::{self, Reading};
use crate::estimator::scenario::Given;
use crate::estimator::scenario::{self, Changes, Domain, Key};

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

pub fn document(path: &Path) -> Result<Document, Problem> {
    Ok(Document::read(&bytes(path, MAX_BYTES)?)?)
}

/// The file's scenario, with the flags in place of its keys.
pub fn scenario(matches: &ArgMatches) -> Result<Reading, Vec<Problem>> {
    let (json, changes) = file_and_flags(matches).map_err(|problem| vec![problem])?;
    if !json.is_object() {
        return reading::read(&json);
    }
    let given = Given::of(&json);
    let mut reading = reading::read(&reading::edited(&json, &given, &changes))?;
    let saved = reading.scenario.to_json();
    for key in reading::defaults_that_follow(&json, &given, &changes).into_iter().map(Key::name) {
        let [before, now] = [&json, &saved].map(|scenario| scenario.get(key).map_or("absent".into(), Json::plain));
        if before != now {
            reading
                .interpreted
                .push(format!("{key} was at its default, {before}, so it follows the flags and is now {now}."));
        }
    }
    Ok(reading)
}

fn file_and_flags(matches: &ArgMatches) -> Result<(Json, Changes), Problem> {
    let json = match arguments::files(matches).next() {
        Some(path) => {
            let mut json = scenario_json(&bytes(path, MAX_BYTES)?)?;
            if let Some(model) = json.get(Key::Model.name()).cloned() {
                json.set(Key::Model.name(), with_quantisation_beside(Path::new(path), model)?);
            }
            json
        }
        None => Json::object([]),
    };
    let flags = Key::ALL.iter().filter_map(|&key| Some((key, arguments::text(matches, key.name())?)));
    let changes = flags.map(|(key, text)| Ok((key, flag_value(key, text)?))).collect::<Result<_, Problem>>()?;
    Ok((json, changes))
}

fn flag_value(key: Key, text: &str) -> Result<Json, Problem> {
    let about_flag = |problem: Problem| {
        let message = format!("In the value of {}: {}", arguments::flag(key), problem.located());
        Problem::new(problem.code, key.name(), message)
    };
    let path = Path::new(text);
    let may_be_path = key.description().domain == Domain::Model && !presets::is_name(text);
    let config = |path: &Path| with_quantisation_beside(path, document(path)?.value);
    let parsed = match text {
        _ if text.starts_with(['{', '[']) => {
            Document::read(text.as_bytes()).map(|document| document.value).map_err(Problem::from)
        }
        _ if may_be_path && path.is_dir() => config(&path.join("config.json")),
        _ if may_be_path && (path.exists() || text.ends_with(".json") || text == "-") => config(path),
        "null" => return Ok(Json::Null),
        _ => return Ok(Json::typed(text)),
    };
    parsed.map_err(about_flag)
}

/// ModelOpt may describe a checkpoint's quantisation only in a second file, which vLLM then reads.
fn with_quantisation_beside(path: &Path, mut config: Json) -> Result<Json, Problem> {
    let prefix = path.file_name().and_then(|name| name.to_str()?.strip_suffix("config.json"));
    let beside = prefix.map(|prefix| path.with_file_name(format!("{prefix}hf_quant_config.json")));
    let lacks_it = config.is_object() && config.get("quantization_config").is_none();
    if let Some(beside) = beside.filter(|beside| lacks_it && beside.is_file()) {
        config.set("quantization_config", document(&beside)?.value);
    }
    Ok(config)
}
