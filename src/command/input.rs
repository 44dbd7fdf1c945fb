//! Files, standard input and flags.

use std::io::Read;
use std::path::Path;

use clap::ArgMatches;

use super::arguments;
use crate::answer::scenario_json;
use crate::json::{Document, Json, MAX_BYTES};
use crate::problem::Problem;
use crate::scenario::keys::{KEYS, Key, Kind};
use crate::scenario::{self, Reading};

/// Reads only as far as it takes to know that an input is over `limit`.
pub fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Problem> {
    let source: std::io::Result<Box<dyn Read>> = match path.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => std::fs::File::open(path).map(|file| Box::new(file) as _),
    };
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(Problem::new("unreadable", "", format!("{} cannot be read: {error}.", path.display()))),
    }
}

pub fn document(path: &Path) -> Result<Document, Problem> {
    Ok(Document::read(&bytes(path, MAX_BYTES)?)?)
}

pub fn scenario(matches: &ArgMatches) -> Result<Reading, Vec<Problem>> {
    let read = || {
        let json = match arguments::files(matches).next() {
            Some(path) => scenario_json(&bytes(path, MAX_BYTES)?)?,
            None => Json::object([]),
        };
        let given = KEYS.iter().filter_map(|key| Some((key, arguments::text(matches, key.name)?)));
        let changes =
            given.map(|(key, text)| Ok((key.name, flag_value(key, text)?))).collect::<Result<Vec<_>, Problem>>()?;
        Ok(if json.is_object() { scenario::edited(&json, &changes) } else { json })
    };
    scenario::read(&read().map_err(|problem: Problem| vec![problem])?)
}

fn flag_value(key: &Key, text: &str) -> Result<Json, Problem> {
    let about_flag = |problem: Problem| {
        let message = format!("In the value of --{}: {}", key.name.replace('_', "-"), problem.located());
        Problem::new(problem.code, key.name, message)
    };
    let path = Path::new(text);
    let is_preset = crate::model::presets::config(text).is_some();
    let parsed = match key.kind {
        _ if text.starts_with(['{', '[']) => Document::read(text.as_bytes()).map_err(Problem::from),
        Kind::Model if !is_preset && path.is_dir() => document(&path.join("config.json")),
        Kind::Model if !is_preset && (path.exists() || text.ends_with(".json") || text == "-") => document(path),
        Kind::Switch if text == "true" || text == "false" => return Ok((text == "true").into()),
        // As a JSON number, "32.000" would pass for 32.
        Kind::Tokens if text.ends_with(".000") => return Ok(text.into()),
        _ if text == "null" => return Ok(Json::Null),
        _ => return Ok(Json::typed(text)),
    };
    parsed.map(|document| document.value).map_err(about_flag)
}
