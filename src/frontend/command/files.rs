//! The run that a command's files and flags describe.

use std::path::Path;

use clap::ArgMatches;

use super::{arguments, input};
use crate::api::{File, MOST_FILE_BYTES, Resolved, Run};
use crate::common::problem::Problem;

pub fn file(path: &Path) -> Result<File, Problem> {
    Ok(File::new(&input::name(path), input::bytes(path, MOST_FILE_BYTES)?))
}

/// `others` are files that came under another argument.
pub fn run(matches: &ArgMatches, mut others: Vec<File>) -> Result<Run, Problem> {
    for path in arguments::files(matches) {
        others.push(file(path)?);
        others.extend(input::quantisation_beside(path).as_deref().map(file).transpose()?);
    }
    let flags = input::flags(matches)?;
    Ok(flags.into_iter().fold(Run::of_files(&others)?, |run, (key, value)| run.with(key, value.masked())))
}

pub fn resolved(matches: &ArgMatches) -> Result<Resolved, Vec<Problem>> {
    run(matches, Vec::new()).map_err(|problem| vec![problem])?.resolve()
}
